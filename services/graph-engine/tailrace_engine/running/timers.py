"""What happens at a time: forms expire, schedules fire, and old runs are pruned. The times are in the database."""

from __future__ import annotations

import asyncio
import logging
import math
import time
from collections.abc import Awaitable, Coroutine
from contextlib import suppress
from typing import Any

from grpc import StatusCode

from tailrace_engine.catalog import Catalog
from tailrace_engine.layers.quota import period_start
from tailrace_engine.nodes.schedule import Schedule
from tailrace_engine.running.commands import Commands
from tailrace_engine.running.starting import Request, Starter, request_key
from tailrace_engine.store.schedules import Due
from tailrace_engine.store.stores import Stores
from tailrace_rpc.refusals import Refusal
from tailrace_settings import Settings

log = logging.getLogger(__name__)

SCHEDULE_USER = "schedule"
_BATCH = 100
# Nothing sleeps longer, in case the clock is set or the machine was suspended.
_LONGEST_SLEEP = 60
# The engine that set a timer may have died since.
_LONGEST_SLEEP_IN_CLUSTER = 3
_RETRY_SECONDS = 2
_PRUNE_SECONDS = 3600


class Timers:
    def __init__(
        self, settings: Settings, stores: Stores, catalog: Catalog, starter: Starter, commands: Commands
    ) -> None:
        self._settings = settings
        self._longest_sleep = _LONGEST_SLEEP_IN_CLUSTER if settings.nats_url else _LONGEST_SLEEP
        self._stores = stores
        self._catalog = catalog
        self._starter = starter
        self._commands = commands

    async def expire_forms(self) -> None:
        changed = self._stores.committer.forms_changed
        while True:
            changed.clear()
            await _sleep(changed, self._expire_due(), self._longest_sleep)

    async def fire_schedules(self) -> None:
        changed = self._catalog.changed
        while self._settings.schedules:
            changed.clear()
            await _sleep(changed, self._fire_due(), self._longest_sleep)

    async def prune(self) -> None:
        while days := self._settings.keep_runs_days:
            before = time.time() - days * 86400
            quotas = [self._settings.quota, *(app.quota for app in self._settings.apps.values())]
            if any(quota.tokens_per_app or quota.cost_per_app for quota in quotas):
                before = min(before, period_start("month"))  # An app's quota is the sum of its stored runs.
            with suppress(Refusal):
                while await self._stores.runs.prune(before):
                    pass
            await asyncio.sleep(_PRUNE_SECONDS)

    async def _expire_due(self) -> float:
        """Gives the time at which to look again."""
        waiting = await self._stores.forms.soonest(_BATCH)
        due = [self._commands.expire(token, run_id) for token, run_id, at in waiting if at <= time.time()]
        return await _settle(due) or min([at for _, _, at in waiting], default=math.inf)

    async def _fire_due(self) -> float:
        waiting = await self._stores.schedules.soonest(_BATCH)
        due = [self._fire(one) for one in waiting if one.due_at <= time.time()]
        return await _settle(due) or min([one.due_at for one in waiting], default=math.inf)

    async def _fire(self, due: Due) -> None:
        version = await self._catalog.current(due.app_id)
        if not version or not isinstance(schedule := version.program.entries.get(due.node_id), Schedule):
            return  # A new version has just replaced the row.
        # If the engine dies before the row moves on, the key keeps the same time from firing again.
        key = request_key(due.app_id, SCHEDULE_USER, f"{due.node_id} {due.due_at}", None)
        try:
            await self._starter.start_stored(version, Request(SCHEDULE_USER, {}, key=key, trigger=due.node_id))
        except Refusal as refusal:
            if refusal.code is StatusCode.UNAVAILABLE or refusal.reason == "too_many_requests":
                raise
            log.warning("The schedule of app %s was due, and its run was refused: %s", due.app_id, refusal.message)
        # Times that passed while the engine was down have fired once, together.
        await self._stores.schedules.move(due, schedule.next_after(max(due.due_at, time.time())))


async def _settle(work: list[Coroutine[Any, Any, None]]) -> float | None:
    """When to look again, if there was any work."""
    errors = [result for result in await asyncio.gather(*work, return_exceptions=True) if result]
    for error in errors[:1]:
        log.error("%d timers could not fire: %r", len(errors), error)
    return time.time() + (_RETRY_SECONDS if errors else 0) if work else None


async def _sleep(changed: asyncio.Event, until: Awaitable[float], longest: float) -> None:
    try:
        seconds = min(await until - time.time(), longest)
    except Refusal:
        seconds = _RETRY_SECONDS
    with suppress(TimeoutError):
        await asyncio.wait_for(changed.wait(), max(seconds, 0.001))
