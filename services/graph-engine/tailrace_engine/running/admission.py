"""Whether there is room for another run: in this engine, and within its app's limits."""

from __future__ import annotations

import asyncio
import math
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from grpc import StatusCode

from tailrace_engine.catalog import Version
from tailrace_engine.layers.quota import quota_of
from tailrace_engine.metrics import waiting_for
from tailrace_engine.running.locks import Locks
from tailrace_engine.running.runs import Runs
from tailrace_engine.store.owners import NOBODY
from tailrace_rpc.refusals import Refusal, retry_after, unavailable
from tailrace_settings import Settings
from tailrace_settings.schema import Quota


class Admission:
    def __init__(self, settings: Settings, runs: Runs) -> None:
        self.open = asyncio.Event()
        """Clear while a run that may be crashing the engine runs alone."""
        self.open.set()
        self._settings = settings
        self._runs = runs
        self._most = settings.engine_runs
        self._counting = Locks()
        self._quotas: dict[tuple[str, str], Quota] = {}

    @property
    def room(self) -> int:
        return max(0, self._most - len(self._runs.live)) if self.open.is_set() and not self._runs.draining else 0

    def limits_of(self, version: Version) -> Quota | None:
        """If the app has any that are counted in the store."""
        key = version.app_id, version.program.name
        quota = self._quotas.get(key) or self._quotas.setdefault(key, quota_of(self._settings, *key))
        return quota if quota.concurrent_runs or quota.runs_per_minute else None

    @asynccontextmanager
    async def counting(self, app_id: str, quota: Quota) -> AsyncIterator[None]:
        """Raises Refusal. The new run must be stored inside, so that the next one counts it."""
        store = self._runs.stores.runs
        async with self._counting[app_id]:
            if (most := quota.concurrent_runs) and await store.count_unfinished(app_id=app_id) >= most:
                raise _too_many(f"The app has {most:,} runs at work (quota.concurrent_runs).")
            since = time.time() - 60
            if (most := quota.runs_per_minute) and (oldest := await store.nth_newest(app_id, most, since)):
                raise _too_many(f"The app has had {most:,} runs in a minute (quota.runs_per_minute).", oldest - since)
            yield

    async def starts_here(self, app_id: str, quota: Quota | None) -> bool:
        """Raises Refusal. False if the run must go to the cluster's queue."""
        runs, share = self._runs, math.ceil(self._most / 2)
        if not (runs.others.exist or self.open.is_set()):
            with waiting_for("room"):
                await self.open.wait()
        if runs.live_by_app[app_id] >= share and not (quota and quota.concurrent_runs):
            raise _too_many(f"The app has {share:,} runs at work, which is half of what an engine holds (engine_runs).")
        if self.room:
            return True
        if runs.others.exist and await runs.stores.runs.count_unfinished(owner=NOBODY) < self._most:
            return False
        if runs.draining:
            raise unavailable("The engine is shutting down. Runs that have begun go on at its next start.")
        raise _too_many(f"The engine holds {self._most:,} runs, and has no room for more (engine_runs).")


def _too_many(message: str, seconds: float = 1) -> Refusal:
    return Refusal(
        StatusCode.RESOURCE_EXHAUSTED, "too_many_requests", message, [retry_after(max(1, math.ceil(seconds)))]
    )
