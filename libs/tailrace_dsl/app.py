"""An app, as its file describes it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import Field, ValidationInfo, field_validator

from tailrace_dsl import value_types
from tailrace_dsl.document import Document
from tailrace_dsl.features import Features, Lenient
from tailrace_dsl.fields import Shape, Text
from tailrace_dsl.problems import Location, Problem

Mode = Literal["workflow", "advanced-chat", "chat", "agent-chat", "completion", "agent"]


class Variable(Shape):
    """A conversation or environment variable."""

    name: Text
    value_type: str = "string"
    value: Any = Field(None, validate_default=True)
    description: Lenient[Text] = ""

    @field_validator("value_type")
    @classmethod
    def _is_known(cls, value_type: str) -> str:
        if not value_types.is_known(value_type):
            raise ValueError("should be string, secret, number, boolean, object or array[TYPE]")
        return value_type

    @field_validator("value")
    @classmethod
    def _in_its_type(cls, value: Any, info: ValidationInfo) -> Any:
        return value_types.constant(value, info.data["value_type"]) if "value_type" in info.data else value


class Looks(Shape):
    """How a front end presents the app."""

    description: Lenient[Text] = ""
    icon_type: Lenient[Text] = "emoji"
    icon: Lenient[Text] = ""
    icon_background: Lenient[Text] = ""
    use_icon_as_answer_icon: Lenient[bool] = False


@dataclass(eq=False)
class Node:
    id: str
    type: str
    title: str
    data: dict[str, Any]
    """The node's own settings, in today's shape."""
    location: Location
    container: str | None = None
    body: Graph | None = None
    """The nodes inside, if this is an iteration or a loop."""


@dataclass(frozen=True)
class Edge:
    source: str | None
    """None for the way into a graph, which is always taken."""
    handle: str
    target: str


@dataclass(frozen=True)
class Graph:
    """Only nodes that can run, each after all that lead to it."""

    nodes: list[Node]
    edges: list[Edge]

    def walk(self) -> Iterator[Node]:
        for node in self.nodes:
            yield node
            if node.body:
                yield from node.body.walk()

    def downstream(self, node_id: str) -> set[str]:
        """A node, all that follows it or a container around it, and all inside those."""
        sources = defaultdict(list)
        for edge in self.edges:
            sources[edge.target].append(edge.source)
        found: set[str] = set()
        for node in self.nodes:
            if node.id == node_id or not found.isdisjoint(sources[node.id]):
                found |= {node.id, *(inner.id for inner in (node.body.walk() if node.body else ()))}
            elif node.body and (inside := node.body.downstream(node_id)):
                found |= {node.id, *inside}
        return found


@dataclass(frozen=True)
class App:
    name: str
    mode: Mode
    graph: Graph
    conversation_variables: list[Variable]
    environment_variables: list[Variable]
    features: Features
    document: Document
    warnings: list[Problem] = field(default_factory=list)

    @property
    def looks(self) -> Looks:
        return Looks.model_validate(self.document.value["app"])

    @property
    def description(self) -> str:
        return self.looks.description

    def line(self, node: Node, inside: Location = ()) -> int:
        return self.document.line((*node.location, "data", *inside) if inside else node.location)
