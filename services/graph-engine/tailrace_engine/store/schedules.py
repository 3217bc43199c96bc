"""When each schedule of each app's current version is next due."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from sqlalchemy import Connection, delete, insert, select, update

from tailrace_engine.store.schema import schedules
from tailrace_store import Database


class Due(NamedTuple):
    app_id: str
    node_id: str
    due_at: float


class ScheduleStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def soonest(self, most: int) -> list[Due]:
        return [
            Due(*row) for row in await self._database.read(select(schedules).order_by(schedules.c.due_at).limit(most))
        ]

    async def move(self, due: Due, to: float | None) -> None:
        """Unless a new version has moved it already."""
        statement = (delete(schedules) if to is None else update(schedules).values(due_at=to)).filter_by(
            **due._asdict()
        )
        await self._database.write(lambda connection: connection.execute(statement))


def replace_schedules(connection: Connection, app_id: str, due_at: Mapping[str, float]) -> None:
    connection.execute(delete(schedules).filter_by(app_id=app_id))
    for node_id, at in due_at.items():
        connection.execute(insert(schedules).values(Due(app_id, node_id, at)._asdict()))
