"""Picks up the runs that were unfinished when an engine died, and finds the one that killed it, if one did.

Each run counts the deaths that it has been through without getting further. For the first few, all go on at once.
After that they go on one after another. The one that was going at the next death goes on with nothing else in the
engine, and if the engine dies even then, that run is failed.
"""

from __future__ import annotations

import asyncio
import logging
import time

from tailrace_engine.core.entries import Ended
from tailrace_engine.running.admission import Admission
from tailrace_engine.running.runs import Runs
from tailrace_engine.store.runs import Header, Unfinished

log = logging.getLogger(__name__)

_TOGETHER = 3
_IN_TURN, _ALONE, _CONDEMNED = _TOGETHER + 1, _TOGETHER + 2, _TOGETHER + 3
REASON = "The run kept crashing the engine, even when it ran alone."


class Recovery:
    def __init__(self, runs: Runs, admission: Admission) -> None:
        self._runs = runs
        self._admission = admission
        self._one_at_a_time = asyncio.Lock()
        self._store = runs.stores.runs
        self._turns = runs.turns

    async def begin(self) -> None:
        """Call before serving, so that no new turn of a conversation gets ahead of an interrupted one."""
        unfinished = await self._store.unfinished()
        for run in unfinished:
            if run.status == "running" and run.header.conversation_id:
                self._turns.keep(run.header.id, await self._turns.acquire(run.header.conversation_id))
        if any(run.crashes == _IN_TURN for run in unfinished):
            self._admission.open.clear()
        if unfinished:
            log.info("Picking up %d unfinished runs", len(unfinished))
            self._runs.spawn(self._pick_up_all(unfinished))

    async def take_over(self, run: Unfinished, drain_seconds: float) -> None:
        """One run from a cluster's queue. If it had an owner, that has died or frozen."""
        if run.crashes >= _ALONE:
            await self._fail(run)
        elif run.crashes < _TOGETHER:
            await self._store.set_crashes([run.header.id] if run.owner else [], run.crashes + 1)
            await self._pick_up(run.header)
        else:
            async with self._one_at_a_time:
                await (
                    self._try(run.header, _IN_TURN)
                    if run.crashes == _TOGETHER
                    else self._try_alone(run.header, drain_seconds)
                )

    async def _try_alone(self, header: Header, drain_seconds: float) -> None:
        self._admission.open.clear()
        try:
            await self._admission.await_empty(drain_seconds)
            await self._runs.give_up(list(self._runs.live.values()))
            await self._try(header, _ALONE)
        finally:
            self._admission.open.set()

    async def _fail(self, run: Unfinished) -> None:
        header = run.header
        if run.crashes >= _CONDEMNED:  # Even reading its journal kills the engine.
            await self._store.mark_failed(header.id, time.time())
            self._turns.forfeit(header.id)
            self._runs.stir(header.id)
        else:
            await self._store.set_crashes([header.id], _CONDEMNED)
            log.error("Run %s is failed. %s", header.id, REASON)
            await self._pick_up(header, Ended(time.time(), REASON))

    async def _pick_up_all(self, unfinished: list[Unfinished]) -> None:
        def having(crashes: int) -> list[Header]:
            return [run.header for run in unfinished if run.crashes == crashes]

        try:
            for run in unfinished:
                if run.crashes >= _ALONE:
                    await self._fail(run)
            for header in having(_IN_TURN):
                await self._try(header, _ALONE)
        finally:
            self._admission.open.set()
        for crashes in range(_TOGETHER):
            await self._store.set_crashes([header.id for header in having(crashes)], crashes + 1)
        await asyncio.gather(*(self._pick_up(run.header) for run in unfinished if run.crashes < _TOGETHER))
        for header in having(_TOGETHER):
            await self._try(header, _IN_TURN)

    async def _try(self, header: Header, crashes: int) -> None:
        await self._store.set_crashes([header.id], crashes)
        await self._pick_up(header)
        # One that is queued waits for another turn, which may be behind it here.
        if (run := self._runs.live.get(header.id)) and run.advanced and (run.turn or not header.conversation_id):
            await run.advanced.wait()

    async def _pick_up(self, header: Header, ending: Ended | None = None) -> None:
        try:
            run = await self._runs.load(header)
        except Exception as error:
            log.error("Run %s cannot be picked up: %s", header.id, error)
            self._turns.forfeit(header.id)
            return await self._store.set_crashes([header.id], 0)
        if run is None:
            return None
        if ending and run.state.fold.scheduler.result is None:
            run.apply(ending)
        return self._runs.proceed(run)
