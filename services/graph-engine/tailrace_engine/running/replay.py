"""Rebuilds a run from its journal. No node is executed."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator

from tailrace_engine.catalog import Version
from tailrace_engine.core.entries import Recovered
from tailrace_engine.core.fold import Fold, Page
from tailrace_engine.store.codec import Codec
from tailrace_engine.store.runs import Header, RunStore
from tailrace_engine.store.vault import Vault

_BATCHES_PER_READ = 32
_EVENTS_PER_PAGE = 256


class Replay:
    """A run's state, as of so many batches of its journal."""

    def __init__(self, header: Header, version: Version) -> None:
        self.header = header
        self.version = version
        self.fold = Fold(version.program.plan)
        self.codec = Codec()
        self.batches = 0

    async def catch_up(self, store: RunStore, vault: Vault) -> AsyncIterator[Page]:
        """Apply the batches that are new, and give their events."""
        fold = self.fold
        while batches := await store.batches(self.header.id, self.batches, _BATCHES_PER_READ):
            self.batches += len(batches)
            for entry in (entry for batch in batches for entry in self.codec.decode(vault.unpack(batch))):
                if type(entry) is Recovered or len(fold.events) >= _EVENTS_PER_PAGE:
                    yield fold.take()
                    await asyncio.sleep(0)
                fold.apply(entry)
                fold.scheduler.ready.clear()
                fold.scheduler.stopped.clear()
            yield fold.take()
