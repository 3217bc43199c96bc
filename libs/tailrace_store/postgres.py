"""PostgreSQL, on a pool of asyncpg's connections."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import partial

import asyncpg
from sqlalchemy import ARRAY, ColumnElement, Connection, Executable, Table, Text, any_, exc, func, literal, select
from sqlalchemy.dialects import postgresql
from sqlalchemy.ext.asyncio import create_async_engine

from tailrace_rpc.refusals import Refusal, invalid, unavailable
from tailrace_rpc.serving import StartError
from tailrace_store.database import Database, Rows, T
from tailrace_store.migrating import Schema, migrate

log = logging.getLogger(__name__)

_CONNECTIONS = 8
# For this long, work is tried again if it is certain not to have been committed.
_PATIENCE_SECONDS = 20
_CONNECT_SECONDS, _STATEMENT_SECONDS = 5, 120
_SESSION = {
    "application_name": "tailrace",
    # A replica that freezes in a transaction must not keep its locks from the one that takes over.
    "idle_in_transaction_session_timeout": "4s",
}
# The classes of SQLSTATE that pass: connection, rollback, resources, operator and system.
_PASSING = ("08", "25", "40", "53", "57", "58")
_BAD_VALUES = {"22021": "A name or an id holds the character U+0000.", "22000": "A number is out of range."}
_RELOCK_SECONDS = 0.5


class Postgres(Database):
    def __init__(self, url: str) -> None:
        self._connect = partial(
            asyncpg.connect,
            url,
            timeout=_CONNECT_SECONDS,
            command_timeout=_STATEMENT_SECONDS,
            server_settings=_SESSION,
        )
        self.engine = create_async_engine(
            "postgresql+asyncpg://",
            async_creator=self._connect,
            pool_size=_CONNECTIONS,
            max_overflow=0,
            hide_parameters=True,
        )
        self._reading = self.engine.execution_options(isolation_level="AUTOCOMMIT")

    async def read(self, query: Executable) -> Rows:
        async def attempt() -> Rows:
            async with self._reading.connect() as connection:
                return (await connection.execute(query)).all()

        return await _persist(attempt)

    async def write(self, work: Callable[[Connection], T], lock: str = "") -> T:
        def transact(connection: Connection) -> T:
            if lock:
                connection.execute(select(func.pg_advisory_xact_lock(func.hashtextextended(lock, 0))))
            result = work(connection)
            with _refusing():
                connection.commit()
            return result

        async def attempt() -> T:
            async with self.engine.connect() as connection:
                return await connection.run_sync(transact)

        return await _persist(attempt)

    def insert(self, table: Table) -> postgresql.Insert:
        return postgresql.insert(table)

    def among(self, column: ColumnElement[str], values: Collection[str]) -> ColumnElement[bool]:
        """A statement takes 32,767 parameters, and is prepared anew for each number of them."""
        return column == any_(literal(list(values), ARRAY(Text)))

    @asynccontextmanager
    async def sole_use(self, name: str) -> AsyncIterator[bool]:
        take, holder = "SELECT pg_try_advisory_lock(hashtextextended($1, 1))", await self._connect()

        async def keep() -> None:
            """The lock goes with its connection, as when the server restarts."""
            nonlocal holder
            while True:
                await asyncio.sleep(_RELOCK_SECONDS)
                with suppress(OSError, asyncpg.PostgresError, asyncpg.InterfaceError):
                    if holder.is_closed():
                        holder = await self._connect()
                        if not await holder.fetchval(take, name):
                            log.error("Another %s has begun to use the database. Stop one of the two.", name)

        keeping = asyncio.create_task(keep())
        try:
            yield await holder.fetchval(take, name)
        finally:
            keeping.cancel()
            with suppress(OSError):
                await holder.close(timeout=_CONNECT_SECONDS)


@asynccontextmanager
async def open_postgres(url: str, schema: Schema) -> AsyncIterator[Database]:
    def upgrade(connection: Connection) -> None:
        connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
        migrate(schema, connection)

    database = Postgres(url)
    try:
        try:
            await database.write(upgrade, lock="migrations")
        except (Refusal, exc.DBAPIError, asyncpg.PostgresError, ValueError) as error:
            raise StartError(f"Cannot use TAILRACE_DATABASE_URL: {getattr(error, 'orig', error)}") from None
        yield database
    finally:
        await database.engine.dispose()


async def _persist(attempt: Callable[[], Awaitable[T]]) -> T:
    give_up_at = time.monotonic() + _PATIENCE_SECONDS
    with _refusing():
        while True:
            try:
                return await attempt()
            except Exception as error:
                if not _is_passing(error) or time.monotonic() > give_up_at:
                    raise
            await asyncio.sleep(0.1)


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        cause = getattr(error, "orig", error)
        if _is_passing(error):
            raise unavailable(f"The database failed: {str(cause) or type(cause).__name__}") from None
        if message := _BAD_VALUES.get(getattr(cause, "sqlstate", "")):
            raise invalid(message) from None
        raise


def _is_passing(error: Exception) -> bool:
    if isinstance(error, exc.DBAPIError) and error.connection_invalidated:
        return True
    state = getattr(getattr(error, "orig", error), "sqlstate", None) or ""
    return state.startswith(_PASSING) or isinstance(error, OSError | exc.TimeoutError | asyncpg.InterfaceError)
