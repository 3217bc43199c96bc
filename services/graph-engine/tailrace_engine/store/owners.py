"""Which engine of a cluster has which run. This only spares needless work: the journal's key is the fence."""

from __future__ import annotations

from collections.abc import Collection

from sqlalchemy import select, update

from tailrace_engine.store.schema import IS_RUNNABLE, runs
from tailrace_store import Database

NOBODY = ""


class OwnerStore:
    def __init__(self, database: Database, engine_id: str) -> None:
        self._database = database
        self._id = engine_id

    async def take(self, run_ids: Collection[str], former: str = NOBODY) -> set[str]:
        """Those that are this engine's now, as they had work to do, and were the former owner's or its own."""
        free = self._database.among(runs.c.id, run_ids), IS_RUNNABLE, runs.c.owner.in_([former, self._id])
        statement = update(runs).where(*free).values(owner=self._id).returning(runs.c.id)
        return await self._database.write(lambda connection: set(connection.scalars(statement)))

    async def give_up(self, run_ids: Collection[str]) -> None:
        own = self._database.among(runs.c.id, run_ids), runs.c.owner == self._id
        await self._database.execute(update(runs).where(*own).values(owner=NOBODY, crashes=0))

    async def kept(self, run_ids: Collection[str]) -> set[str]:
        query = select(runs.c.id).where(self._database.among(runs.c.id, run_ids), runs.c.owner == self._id)
        return {row.id for row in await self._database.read(query)}

    async def runnable(self, begun_before: float) -> list[str]:
        query = select(runs.c.id).where(IS_RUNNABLE, runs.c.created_at < begun_before)
        return [row.id for row in await self._database.read(query)]
