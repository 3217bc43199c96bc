"""The scheduler's working state, and what it tells the answer gate beside the public events."""

from __future__ import annotations

from msgspec import Struct

from tailrace.events import Event
from tailrace.executions import Execution, Form, Outcome
from tailrace.usage import Usage
from tailrace_engine.core.behaviour import Rounds
from tailrace_engine.core.diary import Diary
from tailrace_engine.core.entries import Key
from tailrace_engine.core.plan import Graph, Step
from tailrace_engine.core.scope import Scope


class Frame(Struct, eq=False):
    """One pass through a graph: the run's own, or a round of a container."""

    graph: Graph
    scope: Scope
    container: Job | None
    round: tuple[int, ...]
    running: int = 0
    joins: dict[Step, tuple[int, bool]] = {}
    """For each step that waits: how many of its edges are open, and whether one was taken."""


class Job(Execution):
    """An execution, with what the scheduler needs to carry it on."""

    node: Step
    container: Job | None
    frame: Frame
    key: Key
    retries: int = 0
    over: bool = False
    rounds: Rounds | None = None
    rounds_started: int = 0
    rounds_running: int = 0
    spent: Usage = Usage()
    """By a container's rounds."""
    verdict: Outcome | None = None
    """The outcome of a container's rounds or of a form, until the node finishes with it."""
    form: Form | None = None
    diary: Diary | None = None

    @property
    def is_agent(self) -> bool:
        """Its model calls are counted one by one, and not by its outcome."""
        return self.diary is not None and self.diary.start is not None

    def open_diary(self) -> Diary:
        self.diary = self.diary or Diary()
        return self.diary


class FrameOpened(Event):
    frame: Frame
    entries: list[Step]


class FrameClosed(Event):
    frame: Frame


class StepSkipped(Event):
    frame: Frame
    step: Step
    cause: Step
    handle: str


class Chunks(Event):
    job: Job
    texts: list[str]
    reasoning: bool


class Restarted(Event):
    """Every attempt in flight is void, and clients may have seen text that the journal has not."""
