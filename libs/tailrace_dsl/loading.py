"""From a file's bytes to an app."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal

from pydantic import Field, ValidationError

from tailrace_dsl.app import App, Mode, Node, Variable
from tailrace_dsl.document import Document
from tailrace_dsl.features import Features
from tailrace_dsl.fields import Shape, Text
from tailrace_dsl.graphs import Wire, build_graph
from tailrace_dsl.legacy import modernise
from tailrace_dsl.packages import Job, Package
from tailrace_dsl.placeholders import filled
from tailrace_dsl.problems import InvalidApp, Problem, problems_in
from tailrace_dsl.simple_apps import ModelConfig, package_graph, simple_graph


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
    agent_packages: dict[Text, Package] = {}


class _Binding(Shape):
    package_ref: Text = ""


class _PackagedAgent(Shape):
    agent_binding: _Binding = _Binding()
    agent_job: Job = Job()


class _AgentFile(_File):
    agent: _Binding = _Binding()
    agent_packages: dict[Text, Package] = {}


class _SimpleFile(_File):
    settings: ModelConfig = Field(ModelConfig(), validation_alias="model_config")
    features: Features = Field(Features(), validation_alias="model_config")


def load_app(source: bytes, secret_of: Callable[[str], str | None] | None = None) -> App:
    """Raises InvalidApp. `secret_of` fills the file's placeholders."""
    document = read_document(source)
    if secret_of:
        document.value = filled(document.value, secret_of)
    if not isinstance(document.value, dict) or "app" not in document.value:
        fix = "Use the file that 'Export DSL' gives in Dify. It has 'app:' at the top level."
        raise InvalidApp(Problem("This is not a Dify app", fix))
    try:
        mode = _File.model_validate(document.value).app.mode
        if mode in ("workflow", "advanced-chat"):
            return _graph_app(_GraphFile.model_validate(document.value), document)
        if mode == "agent":
            return _agent_app(_AgentFile.model_validate(document.value), document)
        return _simple_app(_SimpleFile.model_validate(document.value), document)
    except ValidationError as error:
        raise InvalidApp(*problems_in(error, document.line)) from None


def _graph_app(file: _GraphFile, document: Document) -> App:
    workflow = file.workflow
    nodes = [_node(node, index) for index, node in enumerate(workflow.graph.nodes) if node.type != "custom-note"]
    modernise(nodes)
    for node in nodes:
        if node.type == "agent" and node.data.get("agent_node_kind") == "dify_agent":
            _unpack(node, file, document)
    secrets = [secret for package in file.agent_packages.values() for secret in package.secrets()]
    graph, warnings = build_graph(nodes, workflow.graph.edges, document)
    variables = (
        workflow.conversation_variables,
        list({one.name: one for one in (*secrets, *workflow.environment_variables)}.values()),
    )
    return App(file.app.name, file.app.mode, graph, *variables, workflow.features, document, warnings)


def _unpack(node: Node, file: _GraphFile, document: Document) -> None:
    try:
        agent = _PackagedAgent.model_validate(node.data)
    except ValidationError as error:
        raise InvalidApp(
            *problems_in(error, lambda inside: document.line((*node.location, "data", *inside)), node.id)
        ) from None
    package = _package(file.agent_packages, agent.agent_binding, document.line(node.location))
    node.data = package.for_node(agent.agent_job, file.app.mode == "advanced-chat") | node.data | {"memory": None}


def _agent_app(file: _AgentFile, document: Document) -> App:
    package = _package(file.agent_packages, file.agent, document.line(("agent",)))
    graph, _ = build_graph(*package_graph(package), document)
    return App(file.app.name, file.app.mode, graph, [], package.secrets(), package.soul.app_features, document)


def _package(packages: dict[str, Package], binding: _Binding, line: int) -> Package:
    if binding.package_ref not in packages:
        fix = f"Set package_ref to a key of agent_packages, which has: {', '.join(packages) or 'none'}."
        raise InvalidApp(Problem(f"The file has no agent package {binding.package_ref!r}", fix, line))
    return packages[binding.package_ref]


def _simple_app(file: _SimpleFile, document: Document) -> App:
    if not file.settings.model:
        message = f"model_config.model is missing, which an app of the mode {file.app.mode} needs"
        fix = "For an app with a graph, set app.mode to workflow or advanced-chat."
        raise InvalidApp(Problem(message, fix, document.line(("app", "mode"))))
    graph, _ = build_graph(*simple_graph(file.settings, file.app.mode), document)
    return App(file.app.name, file.app.mode, graph, [], [], file.features, document)


def read_document(source: bytes) -> Document:
    """Dify's export API puts the file in the `data` field of a JSON object, and people save that."""
    document = Document(source)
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
