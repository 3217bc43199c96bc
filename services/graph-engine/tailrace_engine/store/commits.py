"""Group commit: all that every run has written since the last commit goes to the disk in one transaction."""

from __future__ import annotations

import asyncio
import contextvars
import logging
from collections import defaultdict
from functools import partial
from operator import itemgetter
from typing import Any, Protocol

from grpc import StatusCode
from sqlalchemy import Connection, Table, bindparam, delete, func, insert, select, update
from sqlalchemy.exc import IntegrityError

from tailrace_engine.store.schema import SUMMARY, conversations, forms, inbox, journal, messages, places, runs
from tailrace_rpc.refusals import Refusal, internal
from tailrace_store import Database

log = logging.getLogger(__name__)

_OF_RUNS = ("status", "finished_at", "steps", "tokens", "nanodollars", "crashes", "owner")

Rows = dict[Table, list[dict[str, Any]]]


class Writer(Protocol):
    def take(self) -> Rows: ...

    def committed(self) -> None:
        """What was last taken is on the disk."""

    def lost(self, refusal: Refusal) -> None:
        """What was last taken could not be stored."""

    def fenced(self) -> None:
        """What was last taken comes too late: another engine has written in its place."""

    def broke(self) -> None:
        """One of its own methods has raised."""


class _TooLate(Exception):
    """A run has lost its place in a line, or has been deleted."""


class Committer:
    def __init__(self, database: Database, owner: str = "") -> None:
        self.forms_changed = asyncio.Event()
        self._database = database
        self._in_cluster = bool(owner)
        self._statements = {
            runs: database.upsert(runs, *_OF_RUNS, *SUMMARY).values(owner=owner),
            inbox: update(inbox).where(inbox.c.id == bindparam("letter")),
            journal: insert(journal),
            conversations: database.upsert(conversations, "updated_at", "variables", rising=("turns",)),
            messages: database.upsert(messages, "run_id", "content", "details"),
            forms: database.upsert(forms, "state"),
        }
        self._waiting: dict[Writer, None] = {}
        self._committing = asyncio.Lock()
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
        async with self._committing:
            pass

    async def _work(self) -> None:
        try:
            while self._waiting:
                async with self._committing:
                    await self._commit(self._gather())
        finally:
            self._task = None

    def _gather(self) -> list[tuple[Writer, Rows]]:
        waiting, self._waiting = self._waiting, {}
        taken = []
        for writer in waiting:
            try:
                taken.append((writer, writer.take()))
            except Exception:
                log.exception("A run's entries cannot be encoded")
                writer.broke()
        return taken

    async def _commit(self, taken: list[tuple[Writer, Rows]]) -> None:
        rows: Rows = defaultdict(list)
        for _, own in taken:
            for table, more in own.items():
                rows[table] += more
        try:
            if rows:
                await self._database.write(partial(self._store, rows))
        except Exception as error:
            return await self._fail(taken, error)
        for writer, _ in taken:
            try:
                writer.committed()
            except Exception:  # Or the others would never hear of their commit.
                log.exception("A run's events cannot be delivered")
                writer.broke()
        if forms in rows:
            self.forms_changed.set()
        return None

    async def _fail(self, taken: list[tuple[Writer, Rows]], error: Exception) -> None:
        """A write that is stale, or cannot be stored, drops its own run and none that shared its transaction."""
        refusal = error if isinstance(error, Refusal) else internal()
        if len(taken) > 1 and refusal.code is not StatusCode.UNAVAILABLE:
            await self._commit(taken[: len(taken) // 2])
            await self._commit(taken[len(taken) // 2 :])
        elif isinstance(error, IntegrityError | _TooLate):
            taken[0][0].fenced()
        else:
            log.error("The journal of %d runs cannot be stored: %s", len(taken), getattr(error, "orig", error))
            for writer, _ in taken:
                writer.lost(refusal)

    def _store(self, rows: Rows, connection: Connection) -> None:
        among = self._database.among
        # The journal goes first and in one order, so that engines that write the same runs cannot deadlock.
        connection.execute(self._statements[journal], sorted(rows[journal], key=itemgetter("run_id")))
        # A run that another engine has finished and deleted has no journal left to refuse a stale write.
        begun = [row["run_id"] for row in rows[journal] if row["sequence"]] if self._in_cluster else []
        if begun and connection.scalar(select(func.count()).where(among(runs.c.id, begun))) != len(begun):
            raise _TooLate
        for table, values in rows.items():
            if table is places:  # A run that has its conversation's turn no longer needs its place in the line.
                used = delete(places).where(among(places.c.id, [place["id"] for place in values]))
                if connection.execute(used).rowcount < len(values):
                    raise _TooLate
            elif table is not journal:
                connection.execute(self._statements[table], values)
