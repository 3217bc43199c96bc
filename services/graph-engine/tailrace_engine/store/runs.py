"""Finds runs and reads their journals. `commits.py` writes them."""

from __future__ import annotations

from decimal import Decimal
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, func, select, update

from tailrace.usage import Usage
from tailrace_engine.store.expenses import day_of
from tailrace_engine.store.schema import (
    IS_CHILD,
    IS_OPEN,
    IS_RUNNABLE,
    IS_UNUSUAL,
    RUNNABLE,
    expenses,
    forms,
    journal,
    runs,
)
from tailrace_files import Owner
from tailrace_rpc.ids import first_id_at
from tailrace_store import Database

_NANO = 10**9
_AT_ONCE = 500
# A provider may report any usage. This much fits its column, and so does the sum of many.
_MOST_COUNTED = 10**15


class Header(NamedTuple):
    """What never changes about a run."""

    id: str
    app_id: str
    version_id: str
    end_user: str
    conversation_id: str
    created_at: float
    parent_id: str = ""
    """The run that called this one as a tool."""

    @property
    def owner(self) -> Owner:
        return Owner(self.app_id, self.end_user)


class RequestKey(NamedTuple):
    """Digests of an idempotency key, and of the request that came with it."""

    name: str
    content: str


class Unfinished(NamedTuple):
    header: Header
    status: str
    crashes: int
    owner: str


class Summary(NamedTuple):
    header: Header
    status: str
    steps: int
    tokens: int


def run_row(
    header: Header, status: str, totals: tuple[int, Usage, float | None], key: RequestKey | None
) -> dict[str, Any]:
    steps, usage, finished_at = totals
    return {
        **header._asdict(),
        "status": status,
        "finished_at": finished_at,
        "steps": steps,
        "tokens": min(usage.tokens, _MOST_COUNTED),
        "nanodollars": min(round(usage.price * _NANO), _MOST_COUNTED),
        "crashes": 0,
        "request_key": key and key.name,
        "request_content": key and key.content,
    }


class RunStore:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._headers = select(*(runs.c[name] for name in Header._fields))

    async def find(self, run_id: str) -> Header | None:
        rows = await self._database.read(self._headers.where(runs.c.id == run_id))
        return Header(*rows[0]) if rows else None

    async def find_by_key(self, name: str) -> tuple[Header, str] | None:
        """With the digest of the request that started it."""
        rows = await self._database.read(
            self._headers.add_columns(runs.c.request_content).where(runs.c.request_key == name)
        )
        return (Header(*rows[0][:-1]), rows[0][-1]) if rows else None

    async def is_finished(self, run_id: str) -> bool:
        return bool(
            await self._database.read(select(runs.c.id).where(runs.c.id == run_id, runs.c.finished_at.is_not(None)))
        )

    async def is_unfinished(self, run_id: str) -> bool:
        """A run that is not stored is neither."""
        return bool(await self._database.read(select(runs.c.id).filter_by(id=run_id, finished_at=None)))

    async def newest(self, app_id: str, statuses: list[str], before: str, most: int) -> list[Summary]:
        query = self._headers.add_columns(*runs.c["status", "steps", "tokens"]).order_by(runs.c.id.desc()).limit(most)
        for wanted, condition in (
            (app_id, runs.c.app_id == app_id),
            (statuses, runs.c.status.in_(statuses)),
            # These two are for their indexes.
            (statuses == [*RUNNABLE], IS_RUNNABLE),
            (statuses and {*RUNNABLE, "succeeded"}.isdisjoint(statuses), IS_UNUSUAL),
            (before, runs.c.id < before),
        ):
            query = query.where(condition) if wanted else query
        return [Summary(Header(*row[:-3]), *row[-3:]) for row in await self._database.read(query)]

    async def unfinished(self, run_ids: list[str] | None = None) -> list[Unfinished]:
        """Those with work to do, oldest first. A paused run has none."""
        query = self._headers.add_columns(*runs.c["status", "crashes", "owner"]).where(IS_RUNNABLE).order_by(runs.c.id)
        query = query if run_ids is None else query.where(runs.c.id.in_(run_ids))
        return [Unfinished(Header(*row[:-3]), *row[-3:]) for row in await self._database.read(query)]

    async def count_unfinished(self, **having: str) -> int:
        # As an expression, so that SQLite reads the few runnable runs, and not an index of all that the app has had.
        query = select(func.count()).where(IS_RUNNABLE, *(runs.c[name] + "" == value for name, value in having.items()))
        return int((await self._database.read(query))[0][0])

    async def nth_newest(self, app_id: str, number: int, since: float) -> float | None:
        """When that run began, if so many have since then."""
        query = select(runs.c.created_at).where(runs.c.app_id == app_id, runs.c.id >= first_id_at(since))
        rows = await self._database.read(query.order_by(runs.c.id.desc()).offset(number - 1).limit(1))
        return rows[0].created_at if rows else None

    async def unfinished_children(self, run_id: str) -> list[Header]:
        query = self._headers.where(IS_CHILD, runs.c.parent_id == run_id, runs.c.finished_at.is_(None))
        return [Header(*row) for row in await self._database.read(query)]

    async def set_crashes(self, run_ids: list[str], crashes: int) -> None:
        for start in range(0, len(run_ids), _AT_ONCE):
            await self._update(run_ids[start : start + _AT_ONCE], crashes=crashes)

    async def mark_failed(self, run_id: str, at: float) -> None:
        """Its journal stays unfinished, so nothing may be left that would load it."""
        await self._database.execute(update(forms).where(forms.c.run_id == run_id, IS_OPEN).values(state="expired"))
        await self._update([run_id], status="failed", finished_at=at)

    async def batches(self, run_id: str, start: int, most: int) -> list[bytes]:
        query = select(journal.c.entries).where(journal.c.run_id == run_id, journal.c.sequence >= start)
        return [row.entries for row in await self._database.read(query.order_by(journal.c.sequence).limit(most))]

    async def spent(self, app_id: str, since: float) -> tuple[int, Decimal]:
        """The tokens and dollars of an app's runs, as of their last commit."""
        own = select(*runs.c["tokens", "nanodollars"]).where(runs.c.app_id == app_id, runs.c.id >= first_id_at(since))
        other = select(*expenses.c["tokens", "nanodollars"]).filter_by(app_id=app_id)
        both = own.union_all(other.where(expenses.c.day >= day_of(since))).subquery()
        query = select(func.sum(both.c.tokens), func.sum(both.c.nanodollars))
        ((tokens, nanodollars),) = await self._database.read(query)
        return int(tokens or 0), Decimal(nanodollars or 0) / _NANO

    async def prune(self, before: float) -> int:
        """Delete some runs that finished before then, and say how many. A few at a time, as commits wait for it."""
        old = select(runs.c.id).where(runs.c.id < first_id_at(before), runs.c.finished_at < before).limit(_AT_ONCE)
        run_ids = [row.id for row in await self._database.read(old)]

        def prune(connection: Connection) -> None:
            for column in journal.c.run_id, forms.c.run_id, runs.c.id:
                connection.execute(delete(column.table).where(column.in_(run_ids)))

        await self._database.write(prune)
        return len(run_ids)

    async def _update(self, run_ids: list[str], **values: object) -> None:
        await self._database.execute(update(runs).where(runs.c.id.in_(run_ids)).values(values))
