"""A listener that a coroutine can read at its own pace, up to a point."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import AsyncIterator

from tailrace_engine.core.fold import Page
from tailrace_engine.running.feed import Feed
from tailrace_rpc.refusals import Refusal

MOST_EVENTS = 2048


class Tap:
    def __init__(self, feed: Feed) -> None:
        self._feed = feed
        self._pages: deque[Page] = deque()
        self._events = 0
        self._closed = False
        self._refusal: Refusal | None = None
        self._changed = asyncio.Event()
        feed.listeners.append(self)

    def deliver(self, page: Page) -> None:
        self._pages.append(page)
        self._events += len(page.events)
        if self._events > MOST_EVENTS:
            self.close()
        self._changed.set()

    def end(self, refusal: Refusal | None) -> None:
        self._refusal, self._closed = refusal, True
        self._changed.set()

    def close(self) -> None:
        self._closed = True
        if self in self._feed.listeners:
            self._feed.listeners.remove(self)

    async def pages(self) -> AsyncIterator[Page]:
        """Ends if the reader has fallen too far behind, or the run has left memory."""
        while self._pages or not self._closed:
            if self._pages:
                self._events -= len(self._pages[0].events)
                yield self._pages.popleft()
            else:
                self._changed.clear()
                await self._changed.wait()
        if self._refusal:
            raise self._refusal
