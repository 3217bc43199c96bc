"""Group commit: all that every run has written since the last commit goes to the disk in one transaction."""

from __future__ import annotations

import asyncio
import contextvars
import logging
from collections import defaultdict
from functools import partial
from typing import Any, Protocol

from sqlalchemy import Connection, Table, insert

from tailrace_engine.store.database import Database, upsert
from tailrace_engine.store.schema import conversations, journal, messages, runs

log = logging.getLogger(__name__)

Rows = dict[Table, list[dict[str, Any]]]

_STATEMENTS = {
    runs: upsert(runs, "status", "finished_at", "steps", "tokens", "nanodollars"),
    journal: insert(journal),
    conversations: upsert(conversations, "updated_at", "turns", "variables"),
    messages: insert(messages),
}


class Writer(Protocol):
    def take(self) -> dict[Table, dict[str, Any]]:
        """The rows to commit, at most one for each table."""

    def committed(self) -> None:
        """What was last taken is on the disk."""

    def lost(self) -> None:
        """What was last taken could not be stored."""


class Committer:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._waiting: dict[Writer, None] = {}
        self._task: asyncio.Task[None] | None = None

    def request(self, writer: Writer) -> None:
        self._waiting[writer] = None
        if self._task is None:
            self._task = asyncio.create_task(self._work(), context=contextvars.Context())

    async def drain(self) -> None:
        if self._task:
            await self._task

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
                writer.lost()
                continue
            writers.append(writer)
            for table, row in taken.items():
                rows[table].append(row)
        return writers, rows

    async def _commit(self, writers: list[Writer], rows: Rows) -> None:
        try:
            await self._database.write(partial(_insert, rows))
        except Exception as error:
            log.error("The journal of %d runs cannot be stored: %s", len(writers), getattr(error, "orig", error))
            for writer in writers:
                writer.lost()
        else:
            for writer in writers:
                writer.committed()


def _insert(rows: Rows, connection: Connection) -> None:
    for table, values in rows.items():
        connection.execute(_STATEMENTS[table], values)
