"""PostgreSQL, on a pool of asyncpg's connections."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import partial

import asyncpg
from sqlalchemy import Connection, Executable, Table, exc, func, select
from sqlalchemy.dialects import postgresql
from sqlalchemy.ext.asyncio import create_async_engine

from tailrace_rpc.refusals import Refusal, invalid, unavailable
from tailrace_rpc.serving import StartError
from tailrace_store.database import Database, Rows, T
from tailrace_store.migrating import Schema, migrate

_CONNECTIONS = 8
_CONNECT_SECONDS, _STATEMENT_SECONDS = 5, 120
_SESSION = {
    "application_name": "tailrace",
    # A replica that freezes in a transaction must not keep its locks from the one that takes over.
    "idle_in_transaction_session_timeout": "4s",
}
# The classes of SQLSTATE that pass: connection, rollback, resources, operator and system.
_PASSING = ("08", "25", "40", "53", "57", "58")
_NUL_IN_TEXT = "22021"


class Postgres(Database):
    def __init__(self, url: str) -> None:
        connect = partial(
            asyncpg.connect,
            url,
            timeout=_CONNECT_SECONDS,
            command_timeout=_STATEMENT_SECONDS,
            server_settings=_SESSION,
        )
        self.engine = create_async_engine(
            "postgresql+asyncpg://", async_creator=connect, pool_size=_CONNECTIONS, max_overflow=0, hide_parameters=True
        )
        self._reading = self.engine.execution_options(isolation_level="AUTOCOMMIT")

    async def read(self, query: Executable) -> Rows:
        with _refusing():
            async with self._reading.connect() as connection:
                return (await connection.execute(query)).all()

    async def write(self, work: Callable[[Connection], T], lock: str = "") -> T:
        with _refusing():
            async with self.engine.begin() as connection:
                if lock:
                    await connection.execute(select(func.pg_advisory_xact_lock(func.hashtextextended(lock, 0))))
                return await connection.run_sync(work)

    def insert(self, table: Table) -> postgresql.Insert:
        return postgresql.insert(table)

    @asynccontextmanager
    async def sole_use(self, name: str) -> AsyncIterator[bool]:
        async with self._reading.connect() as connection:
            try:
                yield bool(await connection.scalar(select(func.pg_try_advisory_lock(func.hashtextextended(name, 1)))))
            finally:
                await connection.invalidate()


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


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except (exc.DBAPIError, asyncpg.PostgresError) as error:
        cause = getattr(error, "orig", error)
        state = getattr(cause, "sqlstate", None)
        if state == _NUL_IN_TEXT:
            raise invalid("A name or an id holds the character U+0000.") from None
        if state and not state.startswith(_PASSING):
            raise
        raise unavailable(f"The database failed: {cause}") from None
    except (OSError, exc.TimeoutError, asyncpg.InterfaceError, asyncpg.InternalClientError) as error:
        raise unavailable(f"The database cannot be reached: {error or type(error).__name__}") from None
