"""A run that this engine is running: its runner, the tail of its journal, and its feed."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Table

from tailrace.events import RunFinished
from tailrace_engine.core.behaviour import Turn
from tailrace_engine.core.entries import Entry, Streamed
from tailrace_engine.core.fold import Cursor, Page
from tailrace_engine.layers.onion import LayerFactory
from tailrace_engine.running.feed import Feed
from tailrace_engine.running.replay import Replay
from tailrace_engine.running.runner import Identity, Runner
from tailrace_engine.store import schema
from tailrace_engine.store.commits import Committer
from tailrace_engine.store.conversations import Conversation, ConversationStore
from tailrace_engine.store.runs import run_row
from tailrace_engine.store.vault import Vault
from tailrace_rpc.refusals import Refusal, unavailable

# Chunks ride along with the next commit, and ask for their own only when this many have gathered.
_LUMP = 256


@dataclass(frozen=True)
class Surroundings:
    committer: Committer
    conversations: ConversationStore
    vault: Vault
    layers: Iterable[LayerFactory]
    value_bytes: int


class LiveRun:
    def __init__(self, state: Replay, surroundings: Surroundings, on_gone: Callable[[], None]) -> None:
        """`state` has read all that the journal holds, which for a new run is nothing."""
        self.feed = Feed()
        self._state = state
        self._surroundings = surroundings
        self._on_gone = on_gone
        self._entries: list[Entry] = []
        self._chunks = 0
        self._result: RunFinished | None = None
        self._gone = False
        self._waiting: list[asyncio.Future[None]] = []
        # Of the commit under way: how far it reaches, who waits for it, and whether it is the last.
        self._taken: tuple[Cursor, list[asyncio.Future[None]], bool] = Cursor(), [], False
        header = state.header
        identity = Identity(header.id, header.app_id, state.version.program.name, header.end_user)
        self.runner = Runner(identity, state.fold, self, surroundings.layers, self._history, surroundings.value_bytes)

    def record(self, entries: list[Entry], page: Page) -> None:
        if type(entries[-1]) is Streamed:
            self._add_chunks(entries[-1])
        else:
            self._entries += entries
            self._surroundings.committer.request(self)
            if page.events and type(page.events[-1]) is RunFinished:
                self._result = page.events[-1]
        self.feed.add(page)

    async def settled(self) -> None:
        if not self._gone:
            self._waiting.append(asyncio.get_running_loop().create_future())
            self._surroundings.committer.request(self)
            await self._waiting[-1]

    def take(self) -> dict[Table, dict[str, Any]]:
        entries, self._entries, self._chunks = self._entries, [], 0
        self._taken, self._waiting = (self.feed.end, self._waiting, self._result is not None), []
        state, rows = self._state, {}
        if not entries or self._gone:
            return {}
        if state.batches == 0 or self._result:
            rows[schema.runs] = run_row(state.header, self._result)
            if state.header.conversation_id:
                rows |= self._conversation_rows()
        stored = self._surroundings.vault.pack(state.codec.encode(entries), state.version.sealed)
        rows[schema.journal] = {"run_id": state.header.id, "sequence": state.batches, "entries": stored}
        state.batches += 1
        return rows

    def committed(self) -> None:
        reach, waiting, last = self._taken
        if not self._gone:
            self.feed.release(reach)
            _wake(waiting)
            if last:
                self._leave()

    def lost(self) -> None:
        self.abandon(unavailable("The run cannot be stored. If it had begun, it goes on at the engine's next start."))

    def abandon(self, refusal: Refusal) -> None:
        """Leave the run to the next recovery."""
        if not self._gone:
            self.runner.interrupt()
            self.feed.fail(refusal)
            self._leave()

    def _leave(self) -> None:
        self._gone = True
        _wake([*self._taken[1], *self._waiting])
        self._on_gone()

    def _add_chunks(self, entry: Streamed) -> None:
        last = self._entries[-1] if self._entries else None
        if type(last) is Streamed and last.key == entry.key and last.reasoning == entry.reasoning:
            last.texts += entry.texts
        else:
            self._entries.append(Streamed(entry.key, entry.texts.copy(), entry.reasoning))
        self._chunks += len(entry.texts)
        if self._chunks >= _LUMP:
            self._surroundings.committer.request(self)

    def _conversation_rows(self) -> dict[Table, dict[str, Any]]:
        header, fold, sealed = self._state.header, self._state.fold, self._state.version.sealed
        store, scope = self._surroundings.conversations, fold.scheduler.scope
        number = scope.get(("sys", "dialogue_count"))
        conversation = Conversation(number, scope.all_of("conversation"))
        at = self._result.at if self._result else header.created_at
        rows = {schema.conversations: store.conversation_row(header, conversation, at, sealed)}
        if self._result:
            answer = fold.plan.secrets.mask(fold.gate.text) if fold.plan.secrets else fold.gate.text
            rows[schema.messages] = store.message_row(
                header, number, Turn(scope.get(("sys", "query")), answer, scope.get(("sys", "files"))), sealed
            )
        return rows

    async def _history(self, most_turns: int) -> list[Turn]:
        if most_turns < 1 or self._state.fold.scheduler.scope.get(("sys", "dialogue_count"), 1) == 1:
            return []
        return await self._surroundings.conversations.history(self._state.header.conversation_id, most_turns)


def _wake(futures: list[asyncio.Future[None]]) -> None:
    for future in futures:
        if not future.done():
            future.set_result(None)
