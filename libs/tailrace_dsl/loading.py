"""From a file's bytes to an app."""

from __future__ import annotations

from typing import Any, Literal

from pydantic import Field, ValidationError

from tailrace_dsl.app import App, Mode, Node, Variable
from tailrace_dsl.document import Document
from tailrace_dsl.fields import Shape, Text
from tailrace_dsl.graphs import Wire, build_graph
from tailrace_dsl.legacy import modernise
from tailrace_dsl.problems import InvalidApp, Problem, problems_in


class _Node(Shape):
    id: Text
    type: str = "custom"
    parent: Text | None = Field(None, alias="parentId")
    data: dict[str, Any] = {}


class _Graph(Shape):
    nodes: list[_Node]
    edges: list[Wire] = []


class _Workflow(Shape):
    graph: _Graph
    conversation_variables: list[Variable] = []
    environment_variables: list[Variable] = []
    features: dict[str, Any] = {}


class _Header(Shape):
    name: Text = "Untitled"
    mode: Mode


class _File(Shape):
    kind: Literal["app"] = "app"
    app: _Header
    workflow: _Workflow | None = None


def load_app(source: bytes) -> App:
    """Raises InvalidApp."""
    document = _unwrap(Document(source))
    if not isinstance(document.value, dict) or "app" not in document.value:
        fix = "Use the file that 'Export DSL' gives in Dify. It has 'app:' at the top level."
        raise InvalidApp(Problem("This is not a Dify app", fix))
    try:
        file = _File.model_validate(document.value)
    except ValidationError as error:
        raise InvalidApp(*problems_in(error, document.line)) from None
    if file.app.mode not in ("workflow", "advanced-chat"):
        message = f"Apps of the mode {file.app.mode} are not supported"
        raise InvalidApp(Problem(message, "Use a workflow or a chatflow.", document.line(("app", "mode"))))
    if file.workflow is None:
        raise InvalidApp(Problem("workflow is missing", "Export the app from Dify again."))

    workflow = file.workflow
    nodes = [_node(node, index) for index, node in enumerate(workflow.graph.nodes) if node.type != "custom-note"]
    modernise(nodes)
    graph, warnings = build_graph(nodes, workflow.graph.edges, document)
    return App(
        file.app.name,
        file.app.mode,
        graph,
        workflow.conversation_variables,
        workflow.environment_variables,
        workflow.features,
        document,
        warnings,
    )


def _unwrap(document: Document) -> Document:
    """Dify's export API puts the file in the `data` field of a JSON object, and people save that."""
    value = document.value
    if isinstance(value, dict) and "app" not in value and isinstance(value.get("data"), str):
        return Document(value["data"].encode())
    return document


def _node(node: _Node, index: int) -> Node:
    data = node.data
    container = node.parent or data.get("iteration_id") or data.get("loop_id")
    return Node(
        id=node.id,
        type=str(data.get("type") or ""),
        title=str(data.get("title") or node.id),
        data=data,
        location=("workflow", "graph", "nodes", index),
        container=str(container) if container else None,
    )
