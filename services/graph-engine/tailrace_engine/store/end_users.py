"""End users. A caller names them freely, and Dify's API also gives each a UUID."""

from __future__ import annotations

import time
import uuid
from functools import lru_cache

from sqlalchemy import select

from tailrace_engine.store.schema import end_users, runs
from tailrace_store import Database


@lru_cache(maxsize=10_000)
def end_user_id(app_id: str, user: str) -> str:
    """It is stored, so it must never change."""
    return str(uuid.uuid5(uuid.NAMESPACE_URL, f"tailrace:user:{app_id}:{user}"))


class EndUserStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def add(self, app_id: str, user: str) -> str:
        """Gives their id."""
        row = {"id": end_user_id(app_id, user), "app_id": app_id, "end_user": user, "created_at": time.time()}
        await self._database.execute(self._database.insert(end_users).values(row).on_conflict_do_nothing())
        return end_user_id(app_id, user)

    async def find(self, app_id: str, user_id: str) -> tuple[float, str] | None:
        """When they were first seen, and their name."""
        added = select(*end_users.c["created_at", "end_user"]).filter_by(app_id=app_id, id=user_id)
        ran = select(*runs.c["created_at", "end_user"]).filter_by(app_id=app_id, end_user_id=user_id)
        rows = [*await self._database.read(added), *await self._database.read(ran.order_by(runs.c.id).limit(1))]
        return min(((at, name) for at, name in rows), default=None)
