"""Group commit: all that every run has written since the last commit goes to the disk in one transaction."""

from __future__ import annotations

import asyncio
import contextvars
import logging
from collections import defaultdict
from functools import partial
from operator import itemgetter
from typing import Any, Protocol

from sqlalchemy import Connection, Table, bindparam, delete, insert, update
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
        """It could not even be taken."""


class _PlaceLost(Exception):
    pass


class Committer:
    def __init__(self, database: Database, owner: str = "") -> None:
        self.forms_changed = asyncio.Event()
        self._database = database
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
        except (IntegrityError, _PlaceLost):
            return await self._single_out(taken)
        except Exception as error:
            log.error("The journal of %d runs cannot be stored: %s", len(taken), getattr(error, "orig", error))
            for writer, _ in taken:
                writer.lost(error if isinstance(error, Refusal) else internal())
            return None
        for writer, _ in taken:
            writer.committed()
        if forms in rows:
            self.forms_changed.set()
        return None

    async def _single_out(self, taken: list[tuple[Writer, Rows]]) -> None:
        """A stale write drops its own run, and none that shared its transaction."""
        if len(taken) == 1:
            taken[0][0].fenced()
        else:
            await self._commit(taken[: len(taken) // 2])
            await self._commit(taken[len(taken) // 2 :])

    def _store(self, rows: Rows, connection: Connection) -> None:
        # The journal goes first and in one order, so that engines that write the same runs cannot deadlock.
        connection.execute(self._statements[journal], sorted(rows[journal], key=itemgetter("run_id")))
        for table, values in rows.items():
            if table is places:  # A run that has its conversation's turn no longer needs its place in the line.
                used = delete(places).where(places.c.id.in_([place["id"] for place in values]))
                if connection.execute(used).rowcount < len(values):
                    raise _PlaceLost
            elif table is not journal:
                connection.execute(self._statements[table], values)
