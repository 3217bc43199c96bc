"""What a node type implements. A behaviour is built once for a plan, and serves all its runs."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Literal, NamedTuple, Protocol

from msgspec.structs import replace

from tailrace.executions import Failure, Form, Log, Outcome, Values
from tailrace.files import File
from tailrace_dsl.references import Part
from tailrace_engine.core.diary import Diary
from tailrace_engine.core.entries import Note
from tailrace_engine.core.scope import Scope


class NodeError(Exception):
    """Fails an attempt."""

    def __init__(self, type: str, message: str) -> None:
        super().__init__(message)
        self.outcome = Outcome(failure=Failure(type, message))


@contextmanager
def keeping(so_far: Outcome) -> Iterator[Outcome]:
    """If the attempt fails inside, it still reports what the node had read, made and spent by then."""
    try:
        yield so_far
    except NodeError as error:
        error.outcome = replace(so_far, failure=error.outcome.failure)
        raise


class Need(NamedTuple):
    """Something outside the file that a node cannot run without."""

    kind: Literal[
        "model",
        "price",
        "secret",
        "sandbox",
        "package",
        "tool",
        "strategy",
        "layer",
        "asset",
        "dataset",
        "feature",
        "node",
    ]
    name: str


class Doubt(NamedTuple):
    message: str
    fix: str = "Correct it, or the node will fail."
    fatal: bool = False
    """The app is not imported."""


class Behaviour:
    branches = False
    """It takes only the edges of the handle that it chooses."""
    needs: Sequence[Need] = ()
    doubts: Sequence[Doubt] = ()
    """What the author should know of the node, though its app can be imported."""
    writes: frozenset[tuple[str, str]] = frozenset()
    """The owner and name of each conversation or loop variable that it may change."""
    shows: Sequence[Part] | None = None
    """The text that it adds to the run's stream."""
    gives: Literal["answer", "outputs"] | None = None
    """What it adds to the run's result."""

    async def review(self) -> Sequence[Doubt]:
        """What is wrong with its settings, where only another service can tell."""
        return ()


class Inline(Behaviour):
    """Only computes, and so runs on the spot."""

    def compute(self, scope: Scope) -> Outcome:
        raise NotImplementedError


class Turn(NamedTuple):
    query: str
    answer: str
    files: Sequence[File] = ()
    rounds: Sequence[Values] = ()
    """The tool calls of an agent app."""


class Call(Protocol):
    """What one attempt of a waiting node can ask of its run."""

    @property
    def owner(self) -> tuple[str, str]:
        """The app and the end user. The node may read their files, and those that it makes are theirs."""

    @property
    def idempotency_key(self) -> str:
        """The same when an attempt is made again after a crash or a failure."""

    @property
    def run_id(self) -> str: ...

    @property
    def retries(self) -> int: ...

    @property
    def stopped(self) -> bool:
        """Once it is cancelled: whether the node is over, and not only interrupted until its run is recovered."""

    def stream(self, texts: list[str], reasoning: bool = False) -> None:
        """Send the next pieces of the `text` output, or of the reasoning, which an empty piece ends."""

    async def history(self, most_turns: int) -> list[Turn]:
        """The conversation's last turns before this one, oldest first."""

    @property
    def lane(self) -> list[int]:
        """The round of each parallel container around it."""

    @property
    def diary(self) -> Diary:
        """For a resumable node."""

    def begin(self, start: bytes) -> None: ...

    def note(self, note: Note) -> None: ...

    def log(self, log: Log) -> None: ...

    async def settled(self) -> bool:
        """Returns when every note is committed. False if the run is held, and must start no more calls."""


class Waiting(Behaviour):
    """Waits for something else, in a task of its own."""

    has_effects = False
    """It changes the world outside, and so starts only when all before it is committed."""

    async def perform(self, scope: Scope, call: Call) -> Outcome:
        raise NotImplementedError


class Resumable(Waiting):
    """Keeps a diary, and so may raise Suspended, to be attempted again later."""

    has_effects = True

    def stands_alone(self, diary: Diary) -> bool:
        """Whether another run can take over what it did. Not so if that has left something in this run's keeping."""
        return True


class Suspended(Exception):
    def __init__(self, form: Callable[[str, float], Form] | None = None, call: tuple[str, str] | None = None) -> None:
        """`form` takes a token and the time. Without one, the node waits for the run's approval."""
        self.form, self.call = form, call


class Asking(Behaviour):
    """Waits for a person, with no task and no memory."""

    def ask(self, scope: Scope, token: str, now: float) -> Form:
        raise NotImplementedError


class Rounds(Protocol):
    """One execution of a container. The scheduler drives it in replays too, so it reads nothing but scopes."""

    inputs: Values
    most_rounds: int

    def next(self) -> Scope | None:
        """The scope of another round, if one may start now."""

    def ended(self, index: int, scope: Scope, failure: Failure | None) -> None:
        """Raises NodeError to fail the container."""

    def outcome(self) -> Outcome:
        """Asked when no round is running and none may start."""


class Container(Behaviour):
    """Runs the graph inside it, in rounds."""

    parallel = False

    def open(self, scope: Scope) -> Rounds:
        """Raises NodeError."""
        raise NotImplementedError
