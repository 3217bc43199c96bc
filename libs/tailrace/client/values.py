"""What the Python API gives: files, forms, events and results."""

from __future__ import annotations

from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

from tailrace.executions import Status, Values
from tailrace.files import files_in
from tailrace.usage import Usage


class File(Struct, frozen=True):
    """A stored file. Give it to a run as an input, or download it."""

    id: str
    name: str
    mime_type: str
    size: int


class Form(Struct, frozen=True):
    """A question to a person."""

    token: str
    content: str
    """Markdown, with {{#$output.NAME#}} where a field goes."""
    fields: dict[str, Values]
    """By name, as the app's file describes them."""
    actions: dict[str, str]
    """Titles, by id."""
    defaults: Values
    expires_at: datetime


class Node(Struct, frozen=True):
    id: str
    type: str
    title: str


class Result(Struct, frozen=True):
    """How a run ended, or where it has paused."""

    run_id: str
    conversation_id: str
    status: Status | Literal["paused"]
    outputs: dict[str, Any]
    usage: Usage
    steps: int
    seconds: float
    error: str = ""
    forms: list[Form] = []
    """Those that a paused run waits for."""
    hold: str = ""
    """Why a paused run waits for the operator, if it does."""

    @property
    def answer(self) -> str:
        """The whole text of a chat or a completion."""
        return str(self.outputs.get("answer", ""))

    @property
    def files(self) -> list[File]:
        """Those among the outputs."""
        found = (file for value in self.outputs.values() for file in files_in(value))
        return [File(file["related_id"], file["filename"], file["mime_type"], file["size"]) for file in found]


class Event(Struct, frozen=True):
    id: str
    """`App.follow` goes on after it."""


class RunStarted(Event, frozen=True):
    inputs: Values


class RunPaused(Event, frozen=True):
    result: Result


class RunResumed(Event, frozen=True): ...


class RunFinished(Event, frozen=True):
    result: Result


class TextChunk(Event, frozen=True):
    text: str


class TextReplaced(Event, frozen=True):
    """Takes back all text so far. Later chunks append to this."""

    text: str


class ReasoningChunk(Event, frozen=True):
    node_id: str
    text: str


class NodeEvent(Event, frozen=True):
    node: Node
    round: tuple[int, ...]
    """Of each iteration or loop around the node, outermost first, counted from 0."""


class NodeStarted(NodeEvent, frozen=True): ...


class NodeSkipped(NodeEvent, frozen=True): ...


class NodeRetried(NodeEvent, frozen=True):
    retry: int
    error: str


class NodeFinished(NodeEvent, frozen=True):
    status: Status
    inputs: Values
    outputs: Values
    error: str
    usage: Usage
    seconds: float


class RoundStarted(NodeEvent, frozen=True):
    """The node is the iteration or loop."""

    number: int


class AgentLogged(NodeEvent, frozen=True):
    """The new state of an entry of an agent's log tree."""

    entry_id: str
    parent_id: str
    label: str
    status: Status | Literal["running"]
    data: Values
    error: str


class FormRequested(NodeEvent, frozen=True):
    form: Form


class FormFilled(Event, frozen=True):
    node: Node
    action: str
    fields: Values


class FormTimedOut(Event, frozen=True):
    node: Node
