"""An app version, compiled. A run parses nothing, and changes nothing here."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from tailrace.executions import Node, Values
from tailrace_dsl.fields import Selector
from tailrace_engine.core.behaviour import Behaviour
from tailrace_engine.core.masking import Secrets
from tailrace_engine.core.moderation import Moderation


class Recourse(NamedTuple):
    """What follows a failed attempt: retries first, and then the strategy."""

    retries: int = 0
    retry_seconds: float = 0.0
    strategy: Literal["default-value", "fail-branch"] | None = None
    defaults: Values | None = None


class Step(Node):
    """A node in its place in a graph."""

    behaviour: Behaviour
    recourse: Recourse
    branches: bool
    body: Graph | None
    edges: list[tuple[str, Step]] = []
    """Each is a handle and a target."""
    incoming: int = 0

    def __repr__(self) -> str:
        return f"Step({self.id!r})"


class Reference(NamedTuple):
    """A variable that an outlet shows."""

    selector: Selector
    awaits: frozenset[str]
    """The nodes that must have finished or been skipped before it is read."""
    streams: bool


class Outlet(NamedTuple):
    """An answer or end node, as the gate sees it."""

    rank: int
    parts: tuple[str | Reference, ...]


class Lock(NamedTuple):
    """Outlets that the same steps hold back."""

    blockers: frozenset[Step]
    outlets: Mapping[Step, Outlet]


@dataclass(frozen=True, eq=False)
class Graph:
    steps: list[Step]
    """Each after all that lead to it."""
    entries: list[Step]
    locks: list[Lock]
    watched: frozenset[Step]
    """The steps whose fate matters to the gate."""
    streamed: frozenset[str]
    """The nodes whose `text` an outlet shows."""
    writes: frozenset[tuple[str, str]]


@dataclass(frozen=True)
class Plan:
    graph: Graph
    answers: bool
    """The run's outputs include its text."""
    has_forms: bool
    environment: Values
    secrets: Secrets | None
    moderation: Moderation | None
    cites: bool
