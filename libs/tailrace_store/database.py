"""What both databases offer."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING, Any, TypeVar

from sqlalchemy import ColumnElement, Connection, Executable, Insert, Row, Table, case

if TYPE_CHECKING:
    from sqlalchemy.dialects import postgresql, sqlite

T = TypeVar("T")
Rows = Sequence[Row[*tuple[Any, ...]]]


class Database(ABC):
    """Work is a plain function of a connection, so that no query knows which thread or driver runs it.

    Reading and writing raise Refusal if the database cannot be reached.
    """

    @abstractmethod
    async def read(self, query: Executable) -> Rows: ...

    @abstractmethod
    async def write(self, work: Callable[[Connection], T], lock: str = "") -> T:
        """One transaction, which is on the disk when this returns.

        Work that reads and then writes names a lock. No other process holds that lock at the same time.
        """

    @abstractmethod
    def insert(self, table: Table) -> sqlite.Insert | postgresql.Insert:
        """One that can take ON CONFLICT."""

    @abstractmethod
    def sole_use(self, name: str) -> AbstractAsyncContextManager[bool]:
        """True while no other process has it under this name, and otherwise False at once."""

    def among(self, column: ColumnElement[str], values: Collection[str]) -> ColumnElement[bool]:
        """IN, for a list that is long or of many lengths."""
        return column.in_(values)

    async def execute(self, statement: Executable) -> int:
        """In a transaction of its own. Gives the number of rows that it changed."""
        return await self.write(lambda connection: connection.execute(statement).rowcount)

    def upsert(self, table: Table, *changing: str, rising: tuple[str, ...] = ()) -> Insert:
        """An insert that, for a row that is there, sets the changing columns, and raises the rising ones."""
        statement = self.insert(table)
        new = statement.excluded
        higher = {name: case((new[name] > table.c[name], new[name]), else_=table.c[name]) for name in rising}
        changes = {name: new[name] for name in changing} | higher
        return statement.on_conflict_do_update(index_elements=list(table.primary_key), set_=changes)
