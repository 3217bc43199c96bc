"""Knows which runs are in memory, brings others there from their journals, and sets them to work."""

from __future__ import annotations

import asyncio
import contextvars
import logging
import time
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any
from weakref import WeakValueDictionary

from tailrace_engine.catalog import Catalog, Version
from tailrace_engine.compiler import Program
from tailrace_engine.core.entries import Ended, Recovered, Resumed
from tailrace_engine.layers.quota import Ledger
from tailrace_engine.running.live import LiveRun, Parting, Surroundings
from tailrace_engine.running.locks import Locks
from tailrace_engine.running.precedents import Precedents
from tailrace_engine.running.replay import Replay
from tailrace_engine.store.runs import Header, RequestKey
from tailrace_rpc.refusals import Refusal, not_found, unavailable

log = logging.getLogger(__name__)

_SHUTTING_DOWN = "The engine is shutting down. Runs that have begun go on at its next start."
_RETRY_SECONDS = 1


class Runs:
    def __init__(self, catalog: Catalog, ledger: Ledger, surroundings: Surroundings) -> None:
        self.stores = surroundings.stores
        self.live: dict[str, LiveRun] = {}
        self.turns = Locks()
        """Of conversations."""
        self.reserved: dict[str, asyncio.Lock] = {}
        """The turns of interrupted runs, kept for them until they are loaded."""
        self._draining = False
        self._closed = False
        self._catalog = catalog
        self._ledger = ledger
        self._surroundings = surroundings
        self._loading = Locks()
        self._arrivals: WeakValueDictionary[str, asyncio.Event] = WeakValueDictionary()
        self._proceeding: set[LiveRun] = set()
        self._tasks: set[asyncio.Task[None]] = set()
        self._parted = asyncio.Event()

    async def find(self, run_id: str) -> Header:
        if header := self.live[run_id].state.header if run_id in self.live else await self.stores.runs.find(run_id):
            return header
        raise not_found("There is no such run.")

    async def replay(self, header: Header) -> Replay:
        """With nothing read yet."""
        return Replay(header, await self.version_of(header), self.stores)

    async def version_of(self, header: Header) -> Version:
        version = await self._catalog.version(header.version_id)
        if header.parent_id and (parent := await self.stores.runs.find(header.parent_id)):
            return version.under(await self.version_of(parent))
        return version

    def arrival(self, run_id: str) -> asyncio.Event:
        """Set when the run next comes into memory."""
        return self._arrivals.setdefault(run_id, asyncio.Event())

    def add(self, state: Replay, key: RequestKey | None = None) -> LiveRun:
        if self._closed or (self._draining and not state.batches and not state.header.parent_id):
            raise unavailable(_SHUTTING_DOWN)
        run = self.live[state.header.id] = LiveRun(state, self._surroundings, self._part, key)
        if arrival := self._arrivals.pop(state.header.id, None):
            arrival.set()
        return run

    async def load(self, header: Header) -> LiveRun:
        """The run in memory, though not yet at work. If it is paused or over, it leaves again with its next commit."""
        async with self._loading[header.id]:
            if header.id in self.live:
                return self.live[header.id]
            await self.stores.committer.barrier()  # If it has only just left, its last commit may be under way.
            state = await self.replay(header)
            await state.skip_to_end()
            run = self.add(state)
            run.turn = self.reserved.pop(header.id, None)
            if state.status == "running":
                run.apply(Recovered(time.time()))
            self.stores.committer.request(run)
            return run

    def proceed(self, run: LiveRun) -> None:
        """Set a run to work, if it has any to do and is not at it."""
        if not run.working and run not in self._proceeding and run.state.status in ("running", "queued"):
            self._proceeding.add(run)
            self.spawn(self._proceed(run))

    async def wake(self, header: Header) -> None:
        """See that a run is at work, if it has any."""
        if header.id not in self.live:
            self.proceed(await self.load(header))

    async def learn_precedents(self, program: Program, origin: tuple[str, str]) -> Precedents:
        precedents = Precedents(program.graph)
        if header := await self.stores.runs.find(origin[0]):  # It may have been pruned.
            await precedents.learn(await self.replay(header), origin[1])
        return precedents

    def release(self, run_id: str) -> None:
        """Give up the turn of a run that will not be loaded."""
        if turn := self.reserved.pop(run_id, None):
            turn.release()

    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        """For work that no caller waits on. It is cancelled when the engine stops."""
        task = asyncio.create_task(work, context=contextvars.Context())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def drain(self, seconds: float) -> None:
        self._draining = True
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self.live:
                    self._parted.clear()
                    await self._parted.wait()

    async def close(self) -> None:
        self._draining = self._closed = True
        for task in self._tasks:
            task.cancel()
        for run in self.live.values():
            run.interrupt()
        await self.stores.committer.drain()
        left = list(self.live.values())
        for run in left:
            run.leave("closed", unavailable(_SHUTTING_DOWN))
        with suppress(Refusal):  # This was no crash, and is held against none of them.
            await self.stores.runs.set_crashes([run.state.header.id for run in left], 0)

    async def _proceed(self, run: LiveRun) -> None:
        state, scheduler = run.state, run.state.fold.scheduler
        try:
            await run.settled()  # Nothing is done in a new epoch until that is stored.
            if state.header.parent_id and await self.stores.runs.is_finished(state.header.parent_id):
                _stop(run)
            await self._ledger.load(state.header.app_id, state.version.program.name)
            if scheduler.origin and run.precedents is None:
                run.precedents = await self.learn_precedents(state.version.program, scheduler.origin)
            variables = await self._take_turn(run)
            if not run.gone and scheduler.result is None:
                run.work(Resumed(time.time(), variables) if scheduler.paused else None)
        except Refusal as refusal:
            run.lost(refusal)
        finally:
            self._proceeding.discard(run)

    async def _take_turn(self, run: LiveRun) -> dict[str, Any] | None:
        """The conversation's variables, if other turns may have changed them."""
        header = run.state.header
        if not header.conversation_id or run.turn is not None:
            return None
        turn = await self.turns.acquire(header.conversation_id)
        try:
            conversation = await self.stores.conversations.find(header.conversation_id, header.app_id, header.end_user)
            if run.gone or run.state.fold.scheduler.result or conversation is None:
                return None
            run.turn = turn
            return run.state.version.program.variables_from(conversation.variables)
        finally:
            if run.turn is not turn:
                turn.release()

    def _part(self, run: LiveRun, parting: Parting) -> None:
        header = run.state.header
        del self.live[header.id]
        self._parted.set()
        if parting in ("lost", "broke") and not self._closed:
            if run.turn:
                self.reserved[header.id] = run.turn
            self.spawn(self._take_up(header, parting))
        elif run.turn:
            run.turn.release()
        if parting == "rested" and run.state.status in ("failed", "stopped", "partial-succeeded"):
            self.spawn(self._stop_children(header.id))

    async def _stop_children(self, run_id: str) -> None:
        """One that a crash lets slip is stopped when it next has work."""
        with suppress(Refusal):
            for child in await self.stores.runs.unfinished_children(run_id):
                _stop(await self.load(child))

    async def _take_up(self, header: Header, parting: Parting) -> None:
        """Go back to what is stored of a run. If it broke, it would break again, and is failed."""
        await asyncio.sleep(_RETRY_SECONDS if parting == "lost" else 0)
        while True:
            try:
                await self.stores.committer.barrier()
                if await self.stores.runs.find(header.id) is None:
                    return self.release(header.id)
                run = await self.load(header)
            except Refusal:
                await asyncio.sleep(_RETRY_SECONDS)
                continue
            if parting == "broke" and run.state.fold.scheduler.result is None:
                run.apply(Ended(time.time(), "The run met a fault in the engine. Its log has more."))
            return self.proceed(run)


def _stop(run: LiveRun) -> None:
    if run.state.fold.scheduler.result is None:
        run.apply(Ended(time.time(), stopped=True))
