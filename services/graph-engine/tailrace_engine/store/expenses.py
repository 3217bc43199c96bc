"""What an app has spent that no stored run accounts for."""

from __future__ import annotations

import time

from sqlalchemy import Executable

from tailrace.usage import Usage
from tailrace_engine.store.schema import expenses
from tailrace_store import Database


def day_of(seconds: float) -> int:
    return int(seconds // 86400)


class ExpenseStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def add(self, app_id: str, usage: Usage) -> None:
        await self._database.execute(self.adding(app_id, day_of(time.time()), usage.tokens, round(usage.price * 10**9)))

    def adding(self, app_id: str, day: int, tokens: int, nanodollars: int) -> Executable:
        row = self._database.insert(expenses).values(app_id=app_id, day=day, tokens=tokens, nanodollars=nanodollars)
        sums = {"tokens": expenses.c.tokens + tokens, "nanodollars": expenses.c.nanodollars + nanodollars}
        return row.on_conflict_do_update(index_elements=list(expenses.primary_key), set_=sums)
