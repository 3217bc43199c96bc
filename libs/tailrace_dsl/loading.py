"""From a file's bytes to an app."""

from __future__ import annotations

from typing import Any, Literal

from pydantic import Field, ValidationError

from tailrace_dsl.app import App, Mode, Node, Variable
from tailrace_dsl.document import Document
from tailrace_dsl.features import Features
from tailrace_dsl.fields import Shape, Text
from tailrace_dsl.graphs import Wire, build_graph
from tailrace_dsl.legacy import modernise
from tailrace_dsl.problems import InvalidApp, Problem, problems_in
from tailrace_dsl.simple_apps import ModelConfig, simple_graph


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
    features: Features = Features()


class _Header(Shape):
    name: Text = "Untitled"
    mode: Mode


class _File(Shape):
    kind: Literal["app"] = "app"
    app: _Header


class _GraphFile(_File):
    workflow: _Workflow


class _SimpleFile(_File):
    settings: ModelConfig = Field(ModelConfig(), validation_alias="model_config")
    features: Features = Field(Features(), validation_alias="model_config")


def load_app(source: bytes) -> App:
    """Raises InvalidApp."""
    document = _unwrap(Document(source))
    if not isinstance(document.value, dict) or "app" not in document.value:
        fix = "Use the file that 'Export DSL' gives in Dify. It has 'app:' at the top level."
        raise InvalidApp(Problem("This is not a Dify app", fix))
    try:
        if _File.model_validate(document.value).app.mode in ("workflow", "advanced-chat"):
            return _graph_app(_GraphFile.model_validate(document.value), document)
        return _simple_app(_SimpleFile.model_validate(document.value), document)
    except ValidationError as error:
        raise InvalidApp(*problems_in(error, document.line)) from None


def _graph_app(file: _GraphFile, document: Document) -> App:
    workflow = file.workflow
    nodes = [_node(node, index) for index, node in enumerate(workflow.graph.nodes) if node.type != "custom-note"]
    modernise(nodes)
    graph, warnings = build_graph(nodes, workflow.graph.edges, document)
    variables = workflow.conversation_variables, workflow.environment_variables
    return App(file.app.name, file.app.mode, graph, *variables, workflow.features, document, warnings)


def _simple_app(file: _SimpleFile, document: Document) -> App:
    if not file.settings.model and file.app.mode != "agent":
        message = f"model_config.model is missing, which an app of the mode {file.app.mode} needs"
        fix = "For an app with a graph, set app.mode to workflow or advanced-chat."
        raise InvalidApp(Problem(message, fix, document.line(("app", "mode"))))
    graph, _ = build_graph(*simple_graph(file.settings, file.app.mode), document)
    return App(file.app.name, file.app.mode, graph, [], [], file.features, document)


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
