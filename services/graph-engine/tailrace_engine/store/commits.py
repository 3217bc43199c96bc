"""Group commit: all that every run has written since the last commit goes to the disk in one transaction."""

from __future__ import annotations

import asyncio
import contextvars
import logging
from collections import defaultdict
from functools import partial
from typing import Any, Protocol

from sqlalchemy import Connection, Table, insert

from tailrace_engine.store.schema import conversations, forms, journal, messages, runs
from tailrace_rpc.refusals import Refusal, internal
from tailrace_store import Database

log = logging.getLogger(__name__)

Rows = dict[Table, list[dict[str, Any]]]


class Writer(Protocol):
    def take(self) -> Rows: ...

    def committed(self) -> None:
        """What was last taken is on the disk."""

    def lost(self, refusal: Refusal) -> None:
        """What was last taken could not be stored."""

    def broke(self) -> None:
        """It could not even be taken."""


class Committer:
    def __init__(self, database: Database) -> None:
        self.forms_changed = asyncio.Event()
        self._database = database
        self._statements = {
            runs: database.upsert(runs, "status", "finished_at", "steps", "tokens", "nanodollars", "crashes"),
            journal: insert(journal),
            conversations: database.upsert(conversations, "updated_at", "variables", rising=("turns",)),
            messages: database.upsert(messages, "run_id", "content"),
            forms: database.upsert(forms, "state"),
        }
        self._waiting: dict[Writer, None] = {}
        self._task: asyncio.Task[None] | None = None

    def request(self, writer: Writer) -> None:
        self._waiting[writer] = None
        if self._task is None:
            self._task = asyncio.create_task(self._work(), context=contextvars.Context())

    async def drain(self) -> None:
        if self._task:
            await self._task

    async def barrier(self) -> None:
        """Returns when the commit under way, if any, is over."""
        await self._database.write(lambda connection: None)

    async def _work(self) -> None:
        try:
            while self._waiting:
                await self._commit(*self._gather())
        finally:
            self._task = None

    def _gather(self) -> tuple[list[Writer], Rows]:
        waiting, self._waiting = self._waiting, {}
        writers = []
        rows: Rows = defaultdict(list)
        for writer in waiting:
            try:
                taken = writer.take()
            except Exception:
                log.exception("A run's entries cannot be encoded")
                writer.broke()
                continue
            writers.append(writer)
            for table, more in taken.items():
                rows[table] += more
        return writers, rows

    async def _commit(self, writers: list[Writer], rows: Rows) -> None:
        try:
            if rows:
                await self._database.write(partial(self._insert, rows))
        except Exception as error:
            log.error("The journal of %d runs cannot be stored: %s", len(writers), getattr(error, "orig", error))
            for writer in writers:
                writer.lost(error if isinstance(error, Refusal) else internal())
            return
        for writer in writers:
            writer.committed()
        if forms in rows:
            self.forms_changed.set()

    def _insert(self, rows: Rows, connection: Connection) -> None:
        for table, values in rows.items():
            connection.execute(self._statements[table], values)
