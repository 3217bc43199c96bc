"""Knows which runs are in memory, brings others there from their journals, and sets them to work."""

from __future__ import annotations

import asyncio
import contextvars
import logging
import time
from collections import Counter
from collections.abc import Coroutine, Sequence
from contextlib import suppress
from typing import Any
from weakref import WeakValueDictionary

from tailrace_engine.catalog import Catalog, Version
from tailrace_engine.compiler import Program
from tailrace_engine.core.entries import Ended, Recovered, Resumed
from tailrace_engine.layers.quota import Ledger
from tailrace_engine.metrics import waiting_for
from tailrace_engine.running.live import Fenced, LiveRun, Parting, Surroundings
from tailrace_engine.running.locks import Locks
from tailrace_engine.running.orders import Order, Stop
from tailrace_engine.running.precedents import Precedents
from tailrace_engine.running.relinking import new_links
from tailrace_engine.running.replay import Replay
from tailrace_engine.store.runs import Header, RequestKey
from tailrace_engine.store.schema import RUNNABLE
from tailrace_rpc.refusals import Refusal, not_found, unavailable

log = logging.getLogger(__name__)

SHUTTING_DOWN = "The engine is shutting down. Runs that have begun go on at its next start."
_RETRY_SECONDS = 1


class Runs:
    def __init__(self, catalog: Catalog, ledger: Ledger, surroundings: Surroundings) -> None:
        self.stores = surroundings.stores
        self.live: dict[str, LiveRun] = {}
        self.live_by_app: Counter[str] = Counter()
        self.others = surroundings.others
        self.turns = self.others.turns
        self.closed = False
        self._catalog = catalog
        self._ledger = ledger
        self._surroundings = surroundings
        self._loading = Locks()
        self._arrivals: WeakValueDictionary[str, asyncio.Event] = WeakValueDictionary()
        self._proceeding: set[LiveRun] = set()
        self._tasks: set[asyncio.Task[None]] = set()
        self.parted = asyncio.Event()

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
        """Set when the run next comes into memory, or is stirred."""
        return self._arrivals.setdefault(run_id, asyncio.Event())

    def stir(self, run_id: str) -> None:
        if arrival := self._arrivals.pop(run_id, None):
            arrival.set()

    def add(self, state: Replay, key: RequestKey | None = None) -> LiveRun:
        header = state.header
        if self.closed or header.id in self.live:
            raise unavailable(SHUTTING_DOWN if self.closed else "The run has begun already.")
        run = self.live[header.id] = LiveRun(state, self._surroundings, self._part, key)
        self.live_by_app[header.app_id] += 1
        self.stir(header.id)
        return run

    async def load(self, header: Header) -> LiveRun | None:
        """The run in memory, though not yet at work, unless another engine has it.

        If it is paused or over, it leaves again with its next commit.
        """
        async with self._loading[header.id]:
            if header.id in self.live:
                return self.live[header.id]
            await self.stores.committer.barrier()  # If it has only just left, its last commit may be under way.
            state = await self.replay(header)
            await state.skip_to_end()
            if not state.batches:  # It has just been deleted, and must not be stored again.
                raise not_found("There is no such run.")
            if state.status in RUNNABLE and not await self.others.claim(header.id):
                return None
            run = self.add(state)
            if state.status == "running":
                if header.conversation_id:
                    run.turn = self.turns.reclaim(header.id)
                run.apply(Recovered(time.time()))
            self.turns.forfeit(header.id)
            self.stores.committer.request(run)
            return run

    async def send(self, header: Header, order: Order) -> bool:
        """Whether it applied. What came of it is stored when this returns."""
        while True:
            with suppress(Fenced):
                if run := await self.load(header):
                    applied = run.obey(order)
                    self.proceed(run)
                    await run.settled()
                    return applied
                if (verdict := await self.others.send(header, order)) is not None:
                    return verdict
                if await self.stores.runs.is_finished(header.id):
                    return False

    def proceed(self, run: LiveRun) -> None:
        """Set a run to work, if it has any to do and is not at it."""
        if not run.working and run not in self._proceeding and run.state.status in RUNNABLE:
            self._proceeding.add(run)
            self.spawn(self._proceed(run))

    async def wake(self, header: Header) -> None:
        """See that a run is at work, if it has any."""
        if header.id not in self.live and (run := await self.load(header)):
            self.proceed(run)

    async def learn_precedents(self, program: Program, origin: tuple[str, str]) -> Precedents:
        precedents = Precedents(program.graph)
        if header := await self.stores.runs.find(origin[0]):  # It may have been pruned.
            await precedents.learn(await self.replay(header), origin[1], self._surroundings.storage)
        return precedents

    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        """For work that no caller waits on. It is cancelled when the engine stops."""
        task = asyncio.create_task(work, context=contextvars.Context())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def give_up(self, left: Sequence[LiveRun], refusal: Refusal | None = None) -> None:
        """Leave runs as their journals have them. This is no crash, and is held against none of them."""
        for run in left:
            run.interrupt()
        await asyncio.gather(*(run.settled() for run in left), return_exceptions=True)
        left = [run for run in left if not run.gone]
        for run in left:
            run.leave("closed", refusal)
        with suppress(Refusal):
            await self.stores.runs.set_crashes([run.state.header.id for run in left if run.advanced], 0)
            await self.others.hand_over([run.state.header.id for run in left])

    async def close(self) -> None:
        self.closed = True
        for task in self._tasks:
            task.cancel()
        await self.give_up(list(self.live.values()), unavailable(SHUTTING_DOWN))
        await self.stores.committer.drain()

    async def _proceed(self, run: LiveRun) -> None:
        state, scheduler = run.state, run.state.fold.scheduler
        try:
            await run.settled()  # Nothing is done in a new epoch until that is stored.
            if state.header.parent_id and await self.stores.runs.is_finished(state.header.parent_id):
                run.obey(Stop())
            await self._ledger.load(state.header.app_id, state.version.program.name)
            if scheduler.origin and run.precedents is None:
                run.precedents = await self.learn_precedents(state.version.program, scheduler.origin)
            variables = await self._take_turn(run)
            links = await self._new_links(state, variables or {}) if scheduler.paused else {}
            if not run.gone and scheduler.result is None:
                run.work(Resumed(time.time(), variables, links) if scheduler.paused else None)
        except Refusal as refusal:
            run.lost(refusal)
        except Exception:
            log.exception("Run %s cannot be set to work", state.header.id)
            run.broke()
        finally:
            self._proceeding.discard(run)

    async def _new_links(self, state: Replay, conversation: dict[str, Any]) -> dict[str, str]:
        held = [scope.all_of(owner) for scope in state.fold.scheduler.scopes() for owner in scope.owners]
        return await new_links(self._surroundings.storage, state.header.owner, [conversation, *held])

    async def _take_turn(self, run: LiveRun) -> dict[str, Any] | None:
        """The conversation's variables, if other turns may have changed them."""
        header = run.state.header
        if not header.conversation_id or run.turn is not None:
            return None
        with waiting_for("turn"):
            turn = await self.turns.acquire(header.conversation_id)
        try:
            conversation = await self.stores.conversations.find(header.conversation_id, *header.owner)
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
        self.live_by_app[header.app_id] -= 1
        self.parted.set()
        if parting in ("lost", "broke") and not self.closed:
            if run.turn:
                self.turns.keep(header.id, run.turn)
            self.spawn(self._take_up(header.id, parting))
        elif run.turn:
            run.turn.release()
        if parting == "rested":
            self.others.rested(header.id)
            if run.state.status in ("failed", "stopped", "partial-succeeded"):
                self.spawn(self._stop_children(header.id))

    async def _stop_children(self, run_id: str) -> None:
        """One that a crash lets slip is stopped when it next has work."""
        with suppress(Refusal):
            for child in await self.stores.runs.unfinished_children(run_id):
                await self.send(child, Stop())

    async def _take_up(self, run_id: str, parting: Parting) -> None:
        """Go back to what is stored of a run. If it broke, it would break again, and is failed."""
        await asyncio.sleep(_RETRY_SECONDS if parting == "lost" else 0)
        while True:
            try:
                await self.stores.committer.barrier()
                # The stored header, since another engine may have begun the same run first.
                if not ((header := await self.stores.runs.find(run_id)) and (run := await self.load(header))):
                    return self.turns.forfeit(run_id)
            except Refusal:
                await asyncio.sleep(_RETRY_SECONDS)
                continue
            if parting == "broke" and run.state.fold.scheduler.result is None:
                run.apply(Ended(time.time(), "The run met a fault in the engine. Its log has more."))
            return self.proceed(run)
