"""The answer gate: a filter that releases the text of answer and end nodes as early as it is certain.

A step is certain once an edge from a certain step reaches it, and that edge does not block or is taken.
Certain outlets queue, and each is sent whole, from left to right, before the next.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from typing import Any, cast

from msgspec import Struct
from msgspec.structs import replace

from tailrace import events
from tailrace.executions import Values
from tailrace.files import File, files_in
from tailrace_engine.core.frames import Chunks, Frame, FrameClosed, FrameOpened, Job, Restarted, StepSkipped
from tailrace_engine.core.plan import Outlet, Plan, Reference, Step
from tailrace_engine.core.text import as_markdown


class _Watch(Struct):
    """What the gate knows of one frame."""

    frame: Frame
    certain: list[set[Step]]
    """One set for each lock of the graph."""
    settled: set[str] = set()
    chunks: dict[str, list[str]] = {}
    shown: set[str] = set()
    unlocked: dict[Step, _Pending] = {}
    closed: bool = False


class _Pending(Struct):
    """An unlocked outlet."""

    step: Step
    parts: tuple[str | Reference, ...]
    position: int = 0
    values: dict[Reference, Any] = {}
    """Read when its node ran, before later assigners could change them."""
    text: str | None = None
    """Set once it is sent."""
    held: events.NodeFinished | None = None
    """An answer's output is what was sent, so its event waits for that."""


class AnswerGate:
    def __init__(self, plan: Plan, emit: Callable[[events.Event], None]) -> None:
        self._plan = plan
        self._emit = emit
        self._watches: dict[Frame, _Watch] = {}
        self._queue: deque[tuple[_Watch, _Pending]] = deque()
        self._sent: list[str] = []
        self._files: list[File] = []
        self._head_start = 0  # Where in `_sent` the first outlet of the queue begins.
        self._head_chunks = 0  # How many chunks of its present part it has sent.

    @property
    def text(self) -> str:
        """All that has been sent and not taken back."""
        return "".join(self._sent)

    def push(self, event: events.Event) -> None:
        handler = _HANDLERS.get(type(event))
        if handler is None:
            self._emit(event)
        else:
            handler(self, event)

    def _frame_opened(self, event: FrameOpened) -> None:
        graph = event.frame.graph
        watch = self._watches[event.frame] = _Watch(event.frame, [set() for _ in graph.locks])
        self._reach(watch, event.entries, through=None)

    def _frame_closed(self, event: FrameClosed) -> None:
        if watch := self._watches.pop(event.frame, None):
            watch.closed = True
            if event.frame.container is not None:
                self._advance()

    def _skipped(self, event: StepSkipped) -> None:
        self._emit(events.NodeSkipped(event.step, event.cause, event.handle, event.frame.container, event.frame.round))
        if event.step in event.frame.graph.watched and (watch := self._watches.get(event.frame)):
            watch.settled.add(event.step.id)
            self._advance()

    def _chunks(self, event: Chunks) -> None:
        step, watch = event.job.node, self._watches.get(event.job.frame)
        if watch is None:
            return
        if event.reasoning:
            if step.id in watch.shown:
                for text in event.texts:
                    self._emit(events.ReasoningChunk(step, text, last=not text))
        elif step.id in watch.frame.graph.streamed:
            watch.chunks.setdefault(step.id, []).extend(event.texts)
            self._advance()

    def _retried(self, event: events.NodeRetried) -> None:
        job = cast(Job, event.execution)
        self._emit(event)
        if watch := self._watches.get(job.frame):
            self._discard_chunks(watch, job.node.id)

    def _restarted(self, event: Restarted) -> None:
        del self._sent[len(self._sent) - self._head_chunks :]
        self._head_chunks = 0
        for watch in self._watches.values():
            watch.chunks = {node_id: texts for node_id, texts in watch.chunks.items() if node_id in watch.settled}
        self._emit(events.TextReplaced(self.text))

    def _finished(self, event: events.NodeFinished) -> None:
        job: Job = event.execution  # type: ignore[assignment]  # A cast is a call, and this is the hot path.
        step = job.node
        watch = self._watches.get(job.frame) if step in job.frame.graph.watched else None
        if watch is None or event.status in ("failed", "stopped"):
            return self._emit(event)
        if step.id in watch.chunks:
            text = as_markdown(event.outcome.outputs.get("text"))
            if not text.startswith("".join(watch.chunks[step.id])):
                self._discard_chunks(watch, step.id)
        watch.settled.add(step.id)
        self._advance()
        if pending := watch.unlocked.get(step):
            self._outlet_ran(watch, pending, event)
        else:
            self._emit(event)
        taken = [target for handle, target in step.edges if not step.branches or handle == event.outcome.handle]
        return self._reach(watch, taken, through=step)

    def _run_finished(self, event: events.RunFinished) -> None:
        while self._queue:
            self._retire()
        self._emit(event if event.error else replace(event, outputs=self._with_answer(event.outputs)))

    def _run_paused(self, event: events.RunPaused) -> None:
        self._emit(replace(event, outputs=self._with_answer(event.outputs)))

    def _with_answer(self, outputs: Values) -> Values:
        return outputs | {"answer": self.text, "files": self._files.copy()} if self._plan.answers else outputs

    def _reach(self, watch: _Watch, steps: list[Step], through: Step | None) -> None:
        """Make steps certain, with all that follows them unblocked, and queue the outlets among those."""
        found: list[tuple[Outlet, Step]] = []
        for lock, certain in zip(watch.frame.graph.locks, watch.certain, strict=True):
            frontier = list(steps) if through is None or through in lock.blockers else []
            while frontier:
                if (step := frontier.pop()) not in certain:
                    certain.add(step)
                    if step not in lock.blockers:
                        for _, target in step.edges:
                            frontier.append(target)
                    elif step in lock.outlets:
                        found.append((lock.outlets[step], step))
        if found:
            for outlet, step in sorted(found, key=lambda pair: pair[0].rank):
                watch.unlocked[step] = _Pending(step, outlet.parts)
                watch.shown.update([part.selector[0] for part in outlet.parts if not isinstance(part, str)])
                self._queue.append((watch, watch.unlocked[step]))
            self._advance()

    def _outlet_ran(self, watch: _Watch, pending: _Pending, event: events.NodeFinished) -> None:
        for part in pending.parts[pending.position :]:
            if not isinstance(part, str) and part.awaits <= watch.settled:
                pending.values[part] = watch.frame.scope.get(part.selector)
        if pending.step.behaviour.gives != "answer":
            return self._emit(event)
        pending.held = event
        return self._release(pending)

    def _release(self, pending: _Pending) -> None:
        if pending.held is not None and pending.text is not None:
            outcome = pending.held.outcome
            outcome = replace(outcome, outputs=outcome.outputs | {"answer": pending.text})
            self._emit(replace(pending.held, outcome=outcome))
            pending.held = None

    def _advance(self) -> None:
        while self._queue and self._send(*self._queue[0]):
            self._retire()

    def _retire(self) -> None:
        _, pending = self._queue.popleft()
        pending.text = "".join(self._sent[self._head_start :])
        self._head_start, self._head_chunks = len(self._sent), 0
        self._release(pending)

    def _send(self, watch: _Watch, pending: _Pending) -> bool:
        """Send what is there of an outlet. True if no more will come."""
        while pending.position < len(pending.parts):
            part = pending.parts[pending.position]
            if isinstance(part, str):
                self._say([part], (pending.step.id, "answer"))
            else:
                chunks = watch.chunks.get(part.selector[0], []) if part.streams else []
                self._say(chunks[self._head_chunks :], part.selector)
                self._head_chunks = len(chunks)
                if not part.awaits <= watch.settled:
                    return watch.closed
                value = pending.values[part] if part in pending.values else watch.frame.scope.get(part.selector)
                self._files += files_in(value)
                if rest := as_markdown(value)[sum(map(len, chunks)) :]:
                    self._say([rest], part.selector)
                self._head_chunks = 0
            pending.position += 1
        return True

    def _say(self, texts: list[str], selector: tuple[str, ...]) -> None:
        self._sent += texts
        for text in texts:
            self._emit(events.TextChunk(text, selector))

    def _discard_chunks(self, watch: _Watch, node_id: str) -> None:
        """Forget what an attempt streamed, and take back any of it that was sent."""
        if watch.chunks.pop(node_id, None) and self._head_chunks:
            head_watch, head = self._queue[0]
            if head_watch is watch and cast(Reference, head.parts[head.position]).selector[0] == node_id:
                del self._sent[-self._head_chunks :]
                self._head_chunks = 0
                self._emit(events.TextReplaced(self.text))


_HANDLERS: dict[type[events.Event], Callable[[AnswerGate, Any], None]] = {
    FrameOpened: AnswerGate._frame_opened,
    FrameClosed: AnswerGate._frame_closed,
    StepSkipped: AnswerGate._skipped,
    Chunks: AnswerGate._chunks,
    Restarted: AnswerGate._restarted,
    events.NodeRetried: AnswerGate._retried,
    events.NodeFinished: AnswerGate._finished,
    events.RunPaused: AnswerGate._run_paused,
    events.RunFinished: AnswerGate._run_finished,
}
