"""Reads runs and their journals. `commits.py` writes them."""

from __future__ import annotations

from decimal import Decimal
from typing import Any, NamedTuple

from sqlalchemy import func, select

from tailrace.events import RunFinished
from tailrace_engine.store.database import Database
from tailrace_engine.store.schema import journal, runs

_NANO = 10**9


class Header(NamedTuple):
    """What never changes about a run."""

    id: str
    app_id: str
    version_id: str
    end_user: str
    conversation_id: str
    created_at: float


def run_row(header: Header, result: RunFinished | None) -> dict[str, Any]:
    return {
        **header._asdict(),
        "status": result.status if result else "running",
        "finished_at": result.at if result else None,
        "steps": result.steps if result else 0,
        "tokens": result.usage.tokens if result else 0,
        "nanodollars": round(result.usage.price * _NANO) if result else 0,
    }


class RunStore:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._headers = select(*(runs.c[name] for name in Header._fields))

    async def find(self, run_id: str) -> Header | None:
        rows = await self._database.read(self._headers.where(runs.c.id == run_id))
        return Header(*rows[0]) if rows else None

    async def unfinished(self) -> list[Header]:
        return [Header(*row) for row in await self._database.read(self._headers.where(runs.c.finished_at.is_(None)))]

    async def batches(self, run_id: str, start: int, most: int) -> list[bytes]:
        query = select(journal.c.entries).where(journal.c.run_id == run_id, journal.c.sequence >= start)
        return [row.entries for row in await self._database.read(query.order_by(journal.c.sequence).limit(most))]

    async def spent(self, app_id: str, since: float) -> tuple[int, Decimal]:
        """The tokens and dollars of an app's finished runs."""
        query = select(func.sum(runs.c.tokens), func.sum(runs.c.nanodollars))
        ((tokens, nanodollars),) = await self._database.read(
            query.where(runs.c.app_id == app_id, runs.c.created_at >= since)
        )
        return tokens or 0, Decimal(nanodollars or 0) / _NANO
