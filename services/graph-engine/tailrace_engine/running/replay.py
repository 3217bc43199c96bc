"""Rebuilds a run from its journal. No node is executed."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable

from tailrace_engine.catalog import Version
from tailrace_engine.core.entries import Entry, Recovered
from tailrace_engine.core.fold import Fold, Page
from tailrace_engine.store.codec import Codec
from tailrace_engine.store.runs import Header
from tailrace_engine.store.stores import Stores

_BATCHES_PER_READ = 32
_EVENTS_PER_PAGE = 256


class Replay:
    """A run's state, as of so many batches of its journal."""

    def __init__(self, header: Header, version: Version, stores: Stores) -> None:
        self.header = header
        self.version = version
        self.fold = Fold(version.program.plan)
        self.codec = Codec()
        self.batches = 0
        self._stores = stores

    @property
    def status(self) -> str:
        """`queued` is a paused run that has got what it waited for, and not yet its conversation's turn."""
        scheduler = self.fold.scheduler
        if scheduler.result:
            return scheduler.result.status
        return "running" if not scheduler.paused else "queued" if scheduler.may_resume else "paused"

    def anew(self) -> Replay:
        return Replay(self.header, self.version, self._stores)

    async def catch_up(self, watch: Callable[[Entry], None] | None = None) -> AsyncIterator[Page]:
        """Apply the batches that are new, and give their events. `watch` sees each entry before it is applied."""
        fold, stores = self.fold, self._stores
        while batches := await stores.runs.batches(self.header.id, self.batches, _BATCHES_PER_READ):
            self.batches += len(batches)
            for entry in (entry for batch in batches for entry in self.codec.decode(stores.vault.unpack(batch))):
                if type(entry) is Recovered or len(fold.events) >= _EVENTS_PER_PAGE:
                    yield fold.take()
                    await asyncio.sleep(0)
                if watch:
                    watch(entry)
                fold.apply(entry)
                fold.scheduler.ready.clear()
                fold.scheduler.stopped.clear()
            yield fold.take()
            if len(batches) < _BATCHES_PER_READ:
                return

    async def skip_to_end(self, watch: Callable[[Entry], None] | None = None) -> None:
        async for _ in self.catch_up(watch):
            pass
