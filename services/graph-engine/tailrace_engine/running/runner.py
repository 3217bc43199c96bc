"""Does what the scheduler asks, and feeds each outcome back to it. One task for each waiting node, and no more.

A runner serves one stretch of a run: from its start, recovery or resumption to its pause or end.
"""

from __future__ import annotations

import asyncio
import contextvars
import logging
import secrets
from collections.abc import Iterable
from time import time
from traceback import format_tb
from typing import NamedTuple, Protocol

from tailrace.events import RunFinished
from tailrace.executions import Failure, Outcome
from tailrace.usage import Usage
from tailrace_engine.core.behaviour import Asking, Container, Inline, NodeError, Suspended, Turn, Waiting
from tailrace_engine.core.entries import Asked, Attempted, Ended, Entry, Heard, Held, Note, Noted, Opened, Paused
from tailrace_engine.core.fold import Fold, Page
from tailrace_engine.core.frames import Job
from tailrace_engine.layers.onion import LayerFactory, Onion
from tailrace_engine.running.attempt import Attempt
from tailrace_engine.running.sizes import Sizes

log = logging.getLogger(__name__)

# How long nodes that only compute may keep the event loop.
_SLICE_SECONDS = 0.001


class Home(Protocol):
    """What a runner needs of the run that it serves."""

    def record(self, entries: list[Entry], page: Page) -> None:
        """Entries, and the events that came of them."""

    async def settled(self) -> None:
        """Returns when all that was recorded is committed."""

    async def history(self, most_turns: int) -> list[Turn]: ...

    def precedent(self, job: Job) -> Outcome | None:
        """An outcome of the run that this one is a fork of, if it still holds."""

    def earlier_notes(self, job: Job) -> list[Note]:
        """What an agent had done in that run before it was cut short."""

    def broke(self) -> None:
        """The run's state in memory cannot be trusted."""


class Identity(NamedTuple):
    id: str
    app_id: str
    app_name: str
    user: str


class Runner:
    def __init__(
        self, identity: Identity, fold: Fold, home: Home, layers: Iterable[LayerFactory], value_bytes: int
    ) -> None:
        self.id, self.app_id, self.app_name, self.user = identity
        self.home = home
        self.over = False
        self._fold = fold
        self._scheduler = fold.scheduler
        self._sizes = Sizes(value_bytes)
        self._loop = asyncio.get_running_loop()
        self._entries: list[Entry] = []
        self._tasks: dict[Job, asyncio.Task[None]] = {}
        # The context of each job that has begun an attempt and not ended it, and under None, the run's.
        self._contexts: dict[Job | None, contextvars.Context] = {None: contextvars.copy_context()}
        self._error = ""
        self._hold = ""
        self._layers = Onion(self, layers)
        self._contexts[None].run(self._layers.call, self._layers.before_run)

    @property
    def usage(self) -> Usage:
        return self._scheduler.usage

    @property
    def approvals(self) -> int:
        return self._scheduler.approvals

    def fail(self, reason: str) -> None:
        if not self._error:
            self._error = reason or "A layer failed the run."
            self._loop.call_soon(self.work)

    def pause(self, reason: str) -> None:
        self._hold = reason or "A layer paused the run."

    def work(self, entry: Entry | None = None) -> None:
        """Apply an entry, and then do what can be done."""
        if self.over:
            return
        try:
            if entry is not None:
                self._apply(entry)
            self._advance()
            self._record()
        except Exception as error:
            _log_fault(f"Run {self.id}", error)
            self.home.broke()

    def interrupt(self) -> None:
        """Stop working, and leave the run as its journal has it."""
        if not self.over:
            self._close(None)

    def report(self, job: Job, entry: Entry) -> None:
        """For what an attempt says on its way. It makes no job ready."""
        if job.over or self.over:
            return
        self._apply(entry)
        self._record()
        if type(entry) is Noted and entry.note.usage:
            self._layers.call(self._layers.on_usage, job, entry.note.usage)

    async def settled(self) -> bool:
        await self.home.settled()
        return not (self._hold or self._scheduler.hold or self._error)

    def _advance(self) -> None:
        scheduler, ready = self._scheduler, self._scheduler.ready
        now = began = time()
        while True:
            while scheduler.stopped:
                self._cancel(scheduler.stopped.popleft())
            if not ready or self._error:
                break
            if not 0 <= now - began < _SLICE_SECONDS:
                self._loop.call_soon(self.work)
                return
            if not (job := ready.popleft()).over:
                now = self._do(job)
        if scheduler.result is None and (self._error or not scheduler.running):
            self._apply(Ended(time(), self._error))
        elif scheduler.result is None and not self._tasks:
            self._apply(Paused(time()))
        if scheduler.result or scheduler.paused:
            last = self._fold.events[-1]  # As the filters have left it.
            self._close(last if isinstance(last, RunFinished) else None)

    def _do(self, job: Job) -> float:
        """Take a job as far as it goes without waiting. Gives the time."""
        behaviour = job.node.behaviour
        if isinstance(behaviour, Inline):
            outcome = self._contexts[job.container].run(self._compute, job, behaviour)
            now = time()
            if outcome is not None:
                self._apply(Attempted(now, job.key, outcome))
            return now
        if job.verdict is not None and job.diary:
            self._apply(Heard(time(), job.key))
        elif job.verdict is not None:
            self._conclude(job, self._sizes.check(job.verdict))
        elif isinstance(behaviour, Container):
            if self._enter(job) and job.rounds is None:
                self._apply(Opened(time(), job.key))
        elif job.form is None and job not in self._tasks:
            self._attempt(job)
        return time()

    def _attempt(self, job: Job) -> None:
        behaviour = job.node.behaviour
        if (precedent := self.home.precedent(job)) is not None:
            self._conclude(job, precedent)
        elif isinstance(behaviour, Asking):
            try:
                form = behaviour.ask(job.frame.scope, _form_token(), time())
            except NodeError as error:
                self._conclude(job, error.outcome)
            else:
                self._apply(Asked(time(), job.key, form))
        elif isinstance(behaviour, Waiting) and not self._is_held() and self._enter(job) and not self._is_held():
            for note in self.home.earlier_notes(job):
                self._apply(Noted(job.key, note))
            self._tasks[job] = self._loop.create_task(self._perform(job, behaviour), context=self._contexts[job])

    def _is_held(self) -> bool:
        if self._hold and not self._scheduler.hold:
            self._apply(Held(time(), self._hold))
        self._hold = ""
        return bool(self._scheduler.hold)

    def _enter(self, job: Job) -> bool:
        """Give an attempt its context, and pass it in through the layers. False if one of them ended the run."""
        if job not in self._contexts:
            self._contexts[job] = self._contexts[job.container].copy()
            self._contexts[job].run(self._layers.call, self._layers.before_node, job)
        return not self._error

    def _conclude(self, job: Job, outcome: Outcome) -> None:
        """For an outcome that is known without an attempt."""
        if self._enter(job):
            self._contexts.pop(job).run(self._after_node, job, outcome)
            self._apply(Attempted(time(), job.key, outcome))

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
                await self.home.settled()
            outcome = self._sizes.check(await behaviour.perform(job.frame.scope, Attempt(self, job)))
        except Suspended as suspended:
            return self._set_aside(job, suspended)
        except Exception as error:
            outcome = self._failed(job, error)
        if self._tasks.pop(job, None):
            del self._contexts[job]
            self._after_node(job, outcome)
            self.work(Attempted(time(), job.key, outcome))
        return None

    def _set_aside(self, job: Job, suspended: Suspended) -> None:
        if self._tasks.pop(job, None):
            del self._contexts[job]
            self._after_node(job, Outcome())
            self._scheduler.ready.append(job)
            form = suspended.form and suspended.form(_form_token(), time())
            self.work(Asked(time(), job.key, form, suspended.call) if form else None)

    def _failed(self, job: Job, error: Exception) -> Outcome:
        if isinstance(error, NodeError):
            return error.outcome
        _log_fault(f"Node {job.node.id} of run {self.id}", error)
        return Outcome(failure=Failure(type(error).__name__, f"Unexpected {type(error).__name__}: {error}"))

    def _after_node(self, job: Job, outcome: Outcome | None) -> None:
        if outcome and outcome.usage and not job.is_agent:
            self._layers.call(self._layers.on_usage, job, outcome.usage)
        if self._layers.after_node:
            hidden = self._fold.plan.secrets
            self._layers.call(self._layers.after_node, job, hidden.mask(outcome) if hidden else outcome)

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
            self.home.record(entries, self._fold.take())

    def _cancel(self, job: Job) -> None:
        if task := self._tasks.pop(job, None):
            task.cancel()
        if (context := self._contexts.pop(job, None)) is not None:
            context.run(self._after_node, job, None)

    def _close(self, result: RunFinished | None) -> None:
        self.over = True
        for job in reversed(list(self._contexts)):
            if job is not None:
                self._cancel(job)
        self._contexts[None].run(self._layers.call, self._layers.after_run, result)
        self._layers.close()


def _form_token() -> str:
    return secrets.token_urlsafe(16)


def _log_fault(subject: str, error: Exception) -> None:
    # Without the error's message, which could quote a secret.
    log.error("%s raised %s. Traceback:\n%s", subject, type(error).__name__, "".join(format_tb(error.__traceback__)))
