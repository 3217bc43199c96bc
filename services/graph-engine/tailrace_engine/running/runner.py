"""Does what the scheduler asks, and feeds each outcome back to it. One task for each waiting node, and no more."""

from __future__ import annotations

import asyncio
import contextvars
import logging
from collections.abc import Awaitable, Callable, Iterable
from time import time
from traceback import format_tb
from typing import NamedTuple, Protocol

from tailrace.events import RunFinished
from tailrace.executions import Failure, Outcome
from tailrace.usage import Usage
from tailrace_engine.core.behaviour import Inline, NodeError, Turn, Waiting
from tailrace_engine.core.entries import Attempted, Ended, Entry, Opened, Streamed
from tailrace_engine.core.fold import Fold, Page
from tailrace_engine.core.frames import Job
from tailrace_engine.ids import execution_id
from tailrace_engine.layers.onion import LayerFactory, Onion
from tailrace_engine.running.sizes import Sizes

log = logging.getLogger(__name__)

# How long nodes that only compute may keep the event loop.
_SLICE_SECONDS = 0.001


class Sink(Protocol):
    """Where a run's entries and events go."""

    def record(self, entries: list[Entry], page: Page) -> None:
        """Entries, and the events that came of them."""

    async def settled(self) -> None:
        """Returns when all that was recorded is committed."""


class Identity(NamedTuple):
    id: str
    app_id: str
    app_name: str
    user: str


class Runner:
    def __init__(
        self,
        identity: Identity,
        fold: Fold,
        sink: Sink,
        layers: Iterable[LayerFactory],
        history: Callable[[int], Awaitable[list[Turn]]],
        value_bytes: int,
    ) -> None:
        self._sizes = Sizes(value_bytes)
        self.id, self.app_id, self.app_name, self.user = identity
        self.history = history
        self._fold = fold
        self._scheduler = fold.scheduler
        self._sink = sink
        self._loop = asyncio.get_running_loop()
        self._entries: list[Entry] = []
        self._tasks: dict[Job, asyncio.Task[None]] = {}
        # The context of each job that has begun an attempt and not ended it, and under None, the run's.
        self._contexts: dict[Job | None, contextvars.Context] = {None: contextvars.copy_context()}
        self._error = ""
        self._over = False
        self._layers = Onion(self, layers)

    @property
    def usage(self) -> Usage:
        return self._scheduler.usage

    def start(self, entry: Entry) -> None:
        """`Begun` for a new run, or `Recovered` for one whose journal the fold has been fed."""
        self._contexts[None].run(self._layers.call, self._layers.before_run)
        self._apply(entry)
        self._work()

    def fail(self, reason: str) -> None:
        if not self._error:
            self._error = reason or "A layer failed the run."
            self._loop.call_soon(self._work)

    def interrupt(self) -> None:
        """Stop working, and leave the run as its journal has it."""
        if not self._over:
            self._close(None)

    def stream(self, job: Job, texts: list[str], reasoning: bool) -> None:
        if not (job.over or self._over):
            self._apply(Streamed(job.key, texts, reasoning))
            self._record()

    def _work(self) -> None:
        if self._over:
            return
        ready, stopped = self._scheduler.ready, self._scheduler.stopped
        now = time()
        began = now
        while ready and not self._error:
            if not 0 <= now - began < _SLICE_SECONDS:
                self._loop.call_soon(self._work)
                break
            job = ready.popleft()
            if not job.over:
                now = self._do(job)
            while stopped:
                self._cancel(stopped.pop(0))
        while stopped:
            self._cancel(stopped.pop(0))
        if self._error or not self._scheduler.running:
            self._apply(Ended(time(), self._error))
            result = self._fold.events[-1]
            assert isinstance(result, RunFinished)
            self._close(result)
        self._record()

    def _do(self, job: Job) -> float:
        """Take a job as far as it goes without waiting. Gives the time."""
        behaviour = job.node.behaviour
        if isinstance(behaviour, Inline):
            outcome = self._contexts[job.container].run(self._compute, job, behaviour)
            now = time()
            if outcome is not None:
                self._apply(Attempted(now, job.key, outcome))
            return now
        if job not in self._contexts:
            self._contexts[job] = self._contexts[job.container].copy()
            self._contexts[job].run(self._layers.call, self._layers.before_node, job)
        if self._error:
            pass
        elif isinstance(behaviour, Waiting):
            self._tasks[job] = self._loop.create_task(self._perform(job, behaviour), context=self._contexts[job])
        elif job.verdict is not None:
            verdict = self._sizes.check(job.verdict)
            self._contexts.pop(job).run(self._after_node, job, verdict)
            self._apply(Attempted(time(), job.key, verdict))
        elif job.rounds is None:
            self._apply(Opened(time(), job.key))
        return time()

    def _compute(self, job: Job, behaviour: Inline) -> Outcome | None:
        layers = self._layers
        layers.call(layers.before_node, job)
        try:
            outcome = None if self._error else self._sizes.check(behaviour.compute(job.frame.scope))
        except Exception as error:
            outcome = self._failed(job, error)
        if layers.after_node:
            self._after_node(job, outcome)
        return outcome

    async def _perform(self, job: Job, behaviour: Waiting) -> None:
        try:
            if job.retries:
                await asyncio.sleep(job.node.recourse.retry_seconds)
            if behaviour.has_effects:
                await self._sink.settled()
            outcome = self._sizes.check(await behaviour.perform(job.frame.scope, _Call(self, job)))
        except Exception as error:
            outcome = self._failed(job, error)
        if self._tasks.pop(job, None):
            del self._contexts[job]
            self._after_node(job, outcome)
            self._apply(Attempted(time(), job.key, outcome))
            self._work()

    def _failed(self, job: Job, error: Exception) -> Outcome:
        if isinstance(error, NodeError):
            return error.outcome
        # The traceback only: the message could quote a secret.
        log.error(
            "Node %s of run %s raised %s\n%s",
            job.node.id,
            self.id,
            type(error),
            "".join(format_tb(error.__traceback__)),
        )
        return Outcome(failure=Failure(type(error).__name__, f"Unexpected {type(error).__name__}: {error}"))

    def _after_node(self, job: Job, outcome: Outcome | None) -> None:
        if self._layers.after_node:
            secrets = self._fold.plan.secrets
            self._layers.call(self._layers.after_node, job, secrets.mask(outcome) if secrets else outcome)

    def _apply(self, entry: Entry) -> None:
        self._entries.append(entry)
        known = len(self._fold.events)
        self._fold.apply(entry)
        if self._layers.on_event:
            for event in self._fold.events[known:]:
                self._layers.call(self._layers.on_event, event)

    def _record(self) -> None:
        if self._entries:
            entries, self._entries = self._entries, []
            self._sink.record(entries, self._fold.take())

    def _cancel(self, job: Job) -> None:
        if task := self._tasks.pop(job, None):
            task.cancel()
        if (context := self._contexts.pop(job, None)) is not None:
            context.run(self._after_node, job, None)

    def _close(self, result: RunFinished | None) -> None:
        self._over = True
        for job in reversed(list(self._contexts)):
            if job is not None:
                self._cancel(job)
        self._contexts[None].run(self._layers.call, self._layers.after_run, result)


class _Call(NamedTuple):
    runner: Runner
    job: Job

    @property
    def owner(self) -> tuple[str, str]:
        return self.runner.app_id, self.runner.user

    @property
    def idempotency_key(self) -> str:
        return execution_id(self.runner.id, self.job.index)

    def stream(self, texts: list[str], reasoning: bool = False) -> None:
        self.runner.stream(self.job, texts, reasoning)

    async def history(self, most_turns: int) -> list[Turn]:
        return await self.runner.history(most_turns)
