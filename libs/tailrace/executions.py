"""A node, one execution of it, and what came of that."""

from __future__ import annotations

from typing import Any, Literal

from msgspec import Struct

from tailrace.usage import Usage

# Plain JSON values by name. They are shared between readers, so nobody mutates them.
Values = dict[str, Any]
Status = Literal["succeeded", "failed", "partial-succeeded", "stopped"]
Operation = Literal["set", "append", "extend", "remove-first", "remove-last"]
LogKind = Literal["round", "thought", "tool", "other"]


class Node(Struct, eq=False):
    id: str
    type: str
    title: str


class Execution(Struct, eq=False):
    """One execution of a node. Its retries share it."""

    node: Node
    index: int
    """Counts the run's executions from 1."""
    started_at: float
    predecessor: Node | None
    container: Execution | None
    """The iteration or loop that this runs inside."""
    round: tuple[int, ...]
    """The round of each container around it, outermost first, counted from 0."""


class Failure(Struct, frozen=True):
    type: str
    message: str


class Write(Struct, frozen=True, array_like=True):
    """A change to a conversation or loop variable: the operation, not the value that it leaves."""

    owner: str
    name: str
    operation: Operation
    value: Any = None


class Outcome(Struct, omit_defaults=True):
    """What one attempt of a node produced. This is also its stored form in the journal."""

    outputs: Values = {}
    inputs: Values = {}
    details: Values = {}
    handle: str = "source"
    """The branch that the node chose."""
    writes: tuple[Write, ...] = ()
    usage: Usage | None = None
    failure: Failure | None = None
    citations: tuple[Values, ...] = ()
    """The passages of knowledge bases that its model was given."""


class Form(Struct, frozen=True):
    """A question to a person. This is also its stored form in the journal."""

    token: str
    parts: list[str]
    """Its text: pieces of that, with the name of a field between each two."""
    fields: list[Values]
    actions: list[Values]
    defaults: Values
    """For the fields whose default is a variable."""
    expires_at: float

    @property
    def content(self) -> str:
        return "".join(f"{{{{#$output.{part}#}}}}" if index % 2 else part for index, part in enumerate(self.parts))


class Log(Struct, omit_defaults=True):
    """One state of an entry in an agent's log tree. This is also its stored form in the journal."""

    id: str
    parent_id: str
    label: str
    kind: LogKind
    status: Literal["start", "update", "success", "error"] = "start"
    error: str = ""
    data: Values = {}
    usage: Usage | None = None
