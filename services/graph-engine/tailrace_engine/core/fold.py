"""A run's state: the scheduler and the filters behind it, fed with the journal's entries."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from tailrace.events import Event
from tailrace_engine.core.entries import Answered, Begun, Ended, Entry, Recovered
from tailrace_engine.core.forms import FormFilter
from tailrace_engine.core.gate import AnswerGate
from tailrace_engine.core.highlights import Highlights
from tailrace_engine.core.masking import MaskFilter
from tailrace_engine.core.moderation import ModerationFilter
from tailrace_engine.core.plan import Plan
from tailrace_engine.core.scheduler import Scheduler

T = TypeVar("T")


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
        self.highlights = Highlights()
        """Of those that were taken."""
        self.begun: Begun | None = None
        emit: Callable[[Event], None] = self.events.append
        self._moderator = plan.moderation and ModerationFilter(plan.moderation, plan.answers, emit)
        emit = self._moderator.push if self._moderator else emit
        self.gate = AnswerGate(plan, MaskFilter(plan.secrets, emit).push if plan.secrets else emit)
        self.scheduler = Scheduler(plan, FormFilter(self.gate.push).push if plan.has_forms else self.gate.push)
        self.cursor = Cursor(1, 0)

    @property
    def refused(self) -> bool:
        """Moderation found a keyword in the inputs, and no node ran."""
        return bool(self._moderator and self._moderator.refused)

    @property
    def answer(self) -> str:
        """The run's text, as it was shown."""
        return self.highlights.outputs.get("answer", "") if self.refused else self.shown(self.gate.text)

    def shown(self, value: T) -> T:
        """As the filters would leave it."""
        value = self.plan.secrets.mask(value) if self.plan.secrets else value
        return self.plan.moderation.clean(value) if self.plan.moderation else value

    def apply(self, entry: Entry) -> None:
        if type(entry) is Begun:
            return self._begin(entry)
        if type(entry) is Recovered:
            assert not self.events, "a page has one epoch"
            self.cursor = Cursor(self.cursor.epoch + 1, 0)
        elif type(entry) is Answered and (form := self.scheduler.running[entry.key].form):
            self.highlights.answers[form.token] = entry.outcome
        return self.scheduler.apply(entry)

    def take(self) -> Page:
        page = Page(self.cursor, self.events.copy())
        self.events.clear()
        self.highlights.note(page.events)
        self.cursor = page.end
        return page

    def _begin(self, entry: Begun) -> None:
        self.begun, moderation = entry, self.plan.moderation
        if moderation and entry.history:  # A caller that keeps the transcript sends refused turns again.
            entry = replace(entry, history=[turn for turn in entry.history if not moderation.refuses(*turn[:2])])
        if not (moderation and self._moderator and moderation.refuses(entry.inputs, entry.system.get("query"))):
            return self.scheduler.apply(entry)
        self._moderator.refused = True
        self.scheduler.apply(entry)
        # A workflow has no answer to put the preset response in, and outputs that are missing must not look right.
        error = "" if self.plan.answers else moderation.inputs.preset_response or "Moderation refused the inputs."
        return self.scheduler.apply(Ended(entry.at, error))
