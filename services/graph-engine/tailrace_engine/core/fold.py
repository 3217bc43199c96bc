"""A run's state: the scheduler and the filters behind it, fed with the journal's entries."""

from __future__ import annotations

from typing import NamedTuple

from tailrace.events import Event
from tailrace_engine.core.entries import Entry, Recovered
from tailrace_engine.core.forms import FormFilter
from tailrace_engine.core.gate import AnswerGate
from tailrace_engine.core.masking import MaskFilter
from tailrace_engine.core.plan import Plan
from tailrace_engine.core.scheduler import Scheduler


class Cursor(NamedTuple):
    """Names an event. Each recovery begins an epoch, so that ids from a lost tail are never given again."""

    epoch: int = 0
    position: int = 0

    def __str__(self) -> str:
        return f"{self.epoch}-{self.position}"

    @staticmethod
    def parse(event_id: str) -> Cursor:
        """Raises ValueError. A suffix marks a part of an event, so that the event itself is still to come."""
        if event_id == "0":
            return Cursor()
        whole, dot, _ = event_id.partition(".")
        epoch, position = whole.split("-")
        return Cursor(int(epoch), int(position) - bool(dot))


class Page(NamedTuple):
    """Consecutive events of one epoch."""

    before: Cursor
    events: list[Event]

    @property
    def end(self) -> Cursor:
        return Cursor(self.before.epoch, self.before.position + len(self.events))

    def after(self, cursor: Cursor) -> Page:
        if cursor <= self.before:
            return self
        seen = len(self.events) if cursor >= self.end else cursor.position - self.before.position
        return Page(Cursor(self.before.epoch, self.before.position + seen), self.events[seen:])


class Fold:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.events: list[Event] = []
        """Produced, and not yet taken."""
        emit = self.events.append if plan.secrets is None else MaskFilter(plan.secrets, self.events.append).push
        self.gate = AnswerGate(plan, emit)
        self.scheduler = Scheduler(plan, FormFilter(self.gate.push).push if plan.has_forms else self.gate.push)
        self.cursor = Cursor(1, 0)

    def apply(self, entry: Entry) -> None:
        if type(entry) is Recovered:
            assert not self.events, "a page has one epoch"
            self.cursor = Cursor(self.cursor.epoch + 1, 0)
        self.scheduler.apply(entry)

    def take(self) -> Page:
        page = Page(self.cursor, self.events.copy())
        self.events.clear()
        self.cursor = page.end
        return page
