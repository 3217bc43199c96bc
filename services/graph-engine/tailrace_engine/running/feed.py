"""Hands a live run's events to its listeners, in one order, as soon as each may be seen."""

from __future__ import annotations

from typing import Protocol

from tailrace.events import Event, ReasoningChunk, TextChunk
from tailrace_engine.core.fold import Cursor, Page
from tailrace_rpc.refusals import Refusal

_CHUNKS = (TextChunk, ReasoningChunk)


class Listener(Protocol):
    def deliver(self, page: Page) -> None: ...

    def fail(self, refusal: Refusal) -> None:
        """The run has not ended, and no more of it will come from here."""


class Feed:
    """An event waits for its commit. A chunk of text waits for earlier events, and never for itself."""

    def __init__(self) -> None:
        self.listeners: list[Listener] = []
        self._held: list[Event] = []
        self._released = Cursor()
        self.end = Cursor()

    def add(self, page: Page) -> None:
        if not self._held:
            self._released = page.before
        self._held += page.events
        self.end = page.end
        self.release(self._released)

    def release(self, committed: Cursor) -> None:
        held = self._held
        count = max(0, committed.position - self._released.position)
        while count < len(held) and type(held[count]) in _CHUNKS:
            count += 1
        if count:
            page = Page(self._released, held[:count])
            self._held, self._released = held[count:], page.end
            for listener in self.listeners.copy():
                listener.deliver(page)

    def fail(self, refusal: Refusal) -> None:
        listeners, self.listeners = self.listeners, []
        for listener in listeners:
            listener.fail(refusal)
