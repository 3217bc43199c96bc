"""The public events of a run, as layers see them. `runs/v1/events.proto` has the same ones for the wire."""

from __future__ import annotations

from msgspec import Struct

from tailrace.executions import Execution, Form, Log, Node, Outcome, Status, Values
from tailrace.usage import Usage


class Event(Struct, gc=False):
    """Nothing that an event holds refers back to it, so the garbage collector need not track it."""


class RunStarted(Event):
    inputs: Values


class RunFinished(Event):
    status: Status
    outputs: Values
    error: str
    usage: Usage
    steps: int
    failures: int
    at: float
    citations: tuple[Values, ...] = ()


class NodeStarted(Event):
    execution: Execution


class NodeFinished(Event):
    execution: Execution
    status: Status
    outcome: Outcome
    at: float


class NodeRetried(Event):
    execution: Execution
    outcome: Outcome
    retry: int
    at: float


class NodeSkipped(Event):
    node: Node
    cause: Node
    handle: str
    """The branch that the cause took instead. Empty if the run began there."""
    container: Execution | None
    round: tuple[int, ...]


class RoundsOpened(Event):
    execution: Execution
    inputs: Values
    most_rounds: int


class RoundStarted(Event):
    execution: Execution
    round: int
    at: float


class TextChunk(Event):
    text: str
    selector: tuple[str, ...]


class TextReplaced(Event):
    text: str
    moderated: bool = False


class ReasoningChunk(Event):
    node: Node
    text: str
    last: bool


class AgentLogged(Event):
    execution: Execution
    log: Log
    started_at: float
    at: float


class FormRequested(Event):
    execution: Execution
    form: Form


class RunPaused(Event):
    forms: list[FormRequested]
    hold: str
    """Why it waits for approval, if it does."""
    outputs: Values
    usage: Usage
    steps: int
    at: float


class RunResumed(Event):
    pass


class FormFilled(Event):
    node: Node
    action_id: str
    action_title: str
    content: str
    fields: Values


class FormTimedOut(Event):
    node: Node
    at: float
