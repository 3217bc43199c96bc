"""Hands a live run's events to its listeners, in one order, as soon as each may be seen."""

from __future__ import annotations

from typing import Protocol

from tailrace.events import Event, ReasoningChunk, TextChunk
from tailrace_engine.core.fold import Cursor, Page
from tailrace_rpc.refusals import Refusal

_CHUNKS = (TextChunk, ReasoningChunk)


class Listener(Protocol):
    def deliver(self, page: Page) -> None: ...

    def end(self, refusal: Refusal | None) -> None:
        """No more will come from here: the run has left memory, and with a refusal, not by its own course."""


class Feed:
    """An event waits for its commit. A chunk of text waits for earlier events, and never for itself."""

    def __init__(self, cursor: Cursor) -> None:
        self.listeners: list[Listener] = []
        self._held: list[Event] = []
        self.released = self.end = cursor

    def add(self, page: Page) -> None:
        if not self._held:
            self.released = page.before
        self._held += page.events
        self.end = page.end
        self.release(self.released)

    def release(self, committed: Cursor) -> None:
        held = self._held
        count = max(0, committed.position - self.released.position)
        while count < len(held) and type(held[count]) in _CHUNKS:
            count += 1
        if count:
            page = Page(self.released, held[:count])
            self._held, self.released = held[count:], page.end
            for listener in self.listeners.copy():
                listener.deliver(page)

    def close(self, refusal: Refusal | None) -> None:
        listeners, self.listeners = self.listeners, []
        for listener in listeners:
            listener.end(refusal)
