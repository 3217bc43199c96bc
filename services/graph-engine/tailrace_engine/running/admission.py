"""Whether there is room for another run: in this engine, and within its app's limits."""

from __future__ import annotations

import asyncio
import math
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress

from grpc import StatusCode

from tailrace_engine.catalog import Version
from tailrace_engine.layers.quota import quota_of
from tailrace_engine.metrics import waiting_for
from tailrace_engine.running.locks import Locks
from tailrace_engine.running.runs import SHUTTING_DOWN, Runs
from tailrace_engine.store.owners import NOBODY
from tailrace_rpc.refusals import Refusal, retry_after, unavailable
from tailrace_settings import Settings
from tailrace_settings.schema import Quota

_LONGEST_LINE = 64


class Admission:
    def __init__(self, settings: Settings, runs: Runs) -> None:
        self.open = asyncio.Event()
        """Clear while a run that may be crashing the engine runs alone."""
        self.open.set()
        self._settings = settings
        self._runs = runs
        self._most = settings.engine_runs
        self._draining = False
        self._arriving: Counter[str] = Counter()
        self._in_line: Counter[tuple[str, str, str]] = Counter()
        self._counting = Locks()
        self._quotas: dict[tuple[str, str], Quota] = {}

    @property
    def room(self) -> int:
        is_open = self.open.is_set() and not (self._draining or self._runs.closed)
        return max(0, self._most - len(self._runs.live)) if is_open else 0

    @contextmanager
    def arriving(self, app_id: str, user: str, conversation_id: str) -> Iterator[None]:
        """Raises Refusal. Around all that a request may wait for before it is a run."""
        line = app_id, user, conversation_id
        if self._arriving[app_id] >= self._most:
            raise _too_many(f"The app has {self._most:,} runs waiting to start (engine_runs).")
        if conversation_id and self._in_line[line] >= _LONGEST_LINE:
            raise _too_many(f"The conversation has {_LONGEST_LINE} messages waiting for their turn.")
        self._arriving[app_id] += 1
        self._in_line[line] += 1
        try:
            yield
        finally:
            self._arriving[app_id] -= 1
            self._in_line[line] -= 1
            if not self._in_line[line]:
                del self._in_line[line]
            self._runs.parted.set()

    @asynccontextmanager
    async def seat(self, version: Version, run_id: str) -> AsyncIterator[bool]:
        """Raises Refusal. The run is launched inside. False says that it must go to the cluster's queue."""
        key = app_id, _ = version.app_id, version.program.name
        quota = self._quotas.get(key) or self._quotas.setdefault(key, quota_of(self._settings, *key))
        if not (quota.concurrent_runs or quota.runs_per_minute):
            yield await self._starts_here(app_id, quota)
            return
        async with self._counting[app_id]:
            await self._count(app_id, quota)
            yield await self._starts_here(app_id, quota)
            if run := self._runs.live.get(run_id):  # It must be stored for the next one to count it.
                with suppress(Refusal):  # Its listener hears of that.
                    await run.settled()

    async def drain(self, seconds: float) -> None:
        self._draining = True
        await self.await_empty(seconds)

    async def await_empty(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self._runs.live or self._in_line:
                    self._runs.parted.clear()
                    await self._runs.parted.wait()

    async def _count(self, app_id: str, quota: Quota) -> None:
        store, since = self._runs.stores.runs, time.time() - 60
        if (most := quota.concurrent_runs) and await store.count_unfinished(app_id=app_id) >= most:
            raise _too_many(f"The app has {most:,} runs at work (quota.concurrent_runs).")
        if (most := quota.runs_per_minute) and (oldest := await store.nth_newest(app_id, most, since)):
            raise _too_many(f"The app has had {most:,} runs in a minute (quota.runs_per_minute).", oldest - since)

    async def _starts_here(self, app_id: str, quota: Quota) -> bool:
        runs, share = self._runs, math.ceil(self._most / 2)
        if not (runs.others.exist or self.open.is_set()):
            with waiting_for("room"):
                await self.open.wait()
        if runs.live_by_app[app_id] >= share and not quota.concurrent_runs:
            raise _too_many(f"The app has {share:,} runs at work, which is half of what an engine holds (engine_runs).")
        if self.room:
            return True
        if runs.others.exist and await runs.stores.runs.count_unfinished(owner=NOBODY) < self._most:
            return False
        if self._draining:
            raise unavailable(SHUTTING_DOWN)
        raise _too_many(f"The engine holds {self._most:,} runs, and has no room for more (engine_runs).")


def _too_many(message: str, seconds: float = 1) -> Refusal:
    return Refusal(
        StatusCode.RESOURCE_EXHAUSTED, "too_many_requests", message, [retry_after(max(1, math.ceil(seconds)))]
    )
