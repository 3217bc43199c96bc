"""A run in memory: its state, the tail of its journal, its feed, and while it works, its runner."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from grpc import StatusCode

from tailrace.executions import Outcome
from tailrace_engine.core.behaviour import Turn
from tailrace_engine.core.entries import Attempted, Briefed, Entry, Note, Noted, Streamed
from tailrace_engine.core.fold import Cursor, Page
from tailrace_engine.core.frames import Job
from tailrace_engine.layers.onion import LayerFactory
from tailrace_engine.running.feed import Feed
from tailrace_engine.running.orders import Order
from tailrace_engine.running.others import Others
from tailrace_engine.running.patience import patient
from tailrace_engine.running.precedents import Precedents
from tailrace_engine.running.projection import Projection
from tailrace_engine.running.replay import Replay
from tailrace_engine.running.runner import Identity, Runner
from tailrace_engine.running.turns import Place
from tailrace_engine.store import schema
from tailrace_engine.store.commits import Rows
from tailrace_engine.store.runs import RequestKey
from tailrace_engine.store.schema import RUNNABLE
from tailrace_engine.store.stores import Stores
from tailrace_files import Storage
from tailrace_rpc.refusals import Refusal, unavailable

# Chunks ride along with the next commit, and ask for their own only when this many have gathered.
_LUMP = 256

# Why a run leaves memory: it has paused or ended, its commit failed, its state broke, or this engine gives it up.
Parting = Literal["rested", "lost", "broke", "closed"]


class Fenced(Refusal):
    def __init__(self) -> None:
        super().__init__(StatusCode.UNAVAILABLE, "service_unavailable", "Another engine has taken the run. Try again.")


@dataclass(frozen=True)
class Surroundings:
    stores: Stores
    layers: Iterable[LayerFactory]
    value_bytes: int
    others: Others
    storage: Storage


class _Commit(NamedTuple):
    reach: Cursor = Cursor()
    waiting: Sequence[asyncio.Future[None]] = ()
    advanced: bool = False
    ends_turn: bool = False


class LiveRun:
    def __init__(
        self,
        state: Replay,
        surroundings: Surroundings,
        on_parting: Callable[[LiveRun, Parting], None],
        key: RequestKey | None = None,
    ) -> None:
        """`state` has read all that the journal holds, which for a new run is nothing."""
        self.state = state
        self.feed = Feed(state.fold.cursor)
        self.turn: Place | None = None
        """Of its conversation, while it has that."""
        self.precedents: Precedents | None = None
        self.advanced = asyncio.Event() if state.batches else None
        """Set once a run that was loaded has committed another outcome, or has left."""
        self._surroundings = surroundings
        self._on_parting = on_parting
        self._projection = Projection(state, surroundings.stores, key)
        self._runner: Runner | None = None
        self._entries: list[Entry] = []
        self._chunks = 0
        # The client of a run that was loaded may well be on another engine.
        self._watched = surroundings.others.exist and state.batches > 0
        self._letters: list[dict[str, object]] = []
        self._refusal: Refusal | None = None
        self.gone = False
        self._waiting: list[asyncio.Future[None]] = []
        self.stored = state.batches > 0
        self._under_way = _Commit()

    @property
    def working(self) -> bool:
        return self._runner is not None and not self._runner.over

    def work(self, entry: Entry | None) -> None:
        """Begin a stretch of work."""
        header, surroundings = self.state.header, self._surroundings
        identity = Identity(header.id, header.app_id, self.state.version.program.name, header.end_user)
        self._runner = Runner(identity, self.state.fold, self, surroundings.layers, surroundings.value_bytes)
        self._runner.work(entry)

    def apply(self, entry: Entry) -> None:
        """For what comes from outside the run."""
        if self._runner and not self._runner.over:
            self._runner.work(entry)
        else:
            self.state.fold.apply(entry)
            self.record([entry], self.state.fold.take())

    def obey(self, order: Order, letter_id: str = "") -> bool:
        """Nothing comes between looking at the state and applying the entry, so an order applies once."""
        if entry := order.entry_for(self.state.fold.scheduler):
            self._letters += [{"letter": letter_id, "applied": True}] if letter_id else []
            self.apply(entry)
        return entry is not None

    def watch(self) -> None:
        """A follower on another engine reads the journal, so from now on chunks do not wait for a lump."""
        self._watched = True
        self._surroundings.stores.committer.request(self)

    def record(self, entries: list[Entry], page: Page) -> None:
        if type(entries[0]) is Streamed:
            self._add_chunks(entries[0])
        elif type(entries[-1]) is Briefed:
            self._entries += entries  # It matters only together with a later entry, and goes with that.
        else:
            self._entries += entries
            self._surroundings.stores.committer.request(self)
        self.feed.add(page)

    async def settled(self) -> None:
        """Raises Refusal if what was recorded will not be stored."""
        if not self.gone:
            self._waiting.append(waiter := asyncio.get_running_loop().create_future())
            self._surroundings.stores.committer.request(self)
            await waiter
        if self._refusal:
            raise self._refusal

    @patient
    async def history(self, most_turns: int) -> list[Turn]:
        if (given := self.state.fold.scheduler.history) is not None:
            return [Turn(*turn) for turn in given[-most_turns:]] if most_turns > 0 else []
        number = self.state.fold.scheduler.scope.get(("sys", "dialogue_count"), 1)
        if most_turns < 1 or number == 1:
            return []
        return await self._surroundings.stores.conversations.history(
            self.state.header.conversation_id, number, most_turns
        )

    def precedent(self, job: Job) -> Outcome | None:
        return self.precedents.find(job) if self.precedents else None

    def earlier_notes(self, job: Job) -> list[Note]:
        return self.precedents.notes(job) if self.precedents else []

    def take(self) -> Rows:
        entries, self._entries, self._chunks = self._entries, [], 0
        advanced = bool(self.advanced and not self.advanced.is_set() and any(map(_is_progress, entries)))
        ends_turn = self.turn is not None and self.state.status != "running"
        self._under_way, self._waiting = _Commit(self.feed.end, self._waiting, advanced, ends_turn), []
        if not entries or self.gone:
            return {}
        state, rows = self.state, self._projection.changes(self.turn is not None, advanced)
        stored = self._surroundings.stores.vault.pack(state.codec.encode(entries), state.version.sealed)
        rows[schema.journal] = [{"run_id": state.header.id, "sequence": state.batches, "entries": stored}]
        state.batches += 1
        if self._letters:
            rows[schema.inbox], self._letters = self._letters, []
        if self.turn:
            rows |= self.turn.rows()
        return rows

    def committed(self) -> None:
        reach, waiting, advanced, ends_turn = self._under_way
        _wake(waiting)
        if self.gone:
            return
        self.stored = self.state.batches > 0
        if ends_turn and self.turn:  # Even if it has been answered since: other engines see that the turn is free.
            self.turn.release()
            self.turn = None
        self.feed.release(reach)
        if self._watched:
            self._surroundings.others.announce(self.state.header.id)
        if advanced and self.advanced:
            self.advanced.set()
        if not self._entries and self.state.status not in RUNNABLE:
            self.leave("rested")

    def lost(self, refusal: Refusal) -> None:
        self.leave("lost", refusal)

    def fenced(self) -> None:
        self.feed.close(None)  # Its followers go on from the journal.
        self.leave("lost", Fenced())

    def broke(self) -> None:
        self.leave("broke", unavailable("The run met a fault in the engine."))

    def interrupt(self) -> None:
        if self._runner:
            self._runner.interrupt()

    def leave(self, parting: Parting, refusal: Refusal | None = None) -> None:
        if self.gone:
            return
        self.gone, self._refusal = True, refusal
        self.interrupt()
        self._runner = None  # With no cycle left, the run's values are freed at once.
        self.feed.close(refusal)
        _wake([*self._under_way.waiting, *self._waiting])
        if self.advanced:
            self.advanced.set()
        self._on_parting(self, parting)

    def _add_chunks(self, entry: Streamed) -> None:
        last = self._entries[-1] if self._entries else None
        if type(last) is Streamed and last.key == entry.key and last.reasoning == entry.reasoning:
            last.texts += entry.texts
        else:
            self._entries.append(Streamed(entry.key, entry.texts.copy(), entry.reasoning))
        self._chunks += len(entry.texts)
        if self._chunks >= _LUMP or self._watched:
            self._surroundings.stores.committer.request(self)


def _is_progress(entry: Entry) -> bool:
    return type(entry) is Attempted or type(entry) is Noted


def _wake(futures: Iterable[asyncio.Future[None]]) -> None:
    for future in futures:
        if not future.done():
            future.set_result(None)
