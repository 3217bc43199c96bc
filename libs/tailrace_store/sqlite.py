"""SQLite, behind one writer thread and a few readers."""

from __future__ import annotations

import asyncio
import fcntl
import sqlite3
import sys
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, closing, contextmanager
from pathlib import Path

import sqlalchemy
from sqlalchemy import Connection, Engine, Executable, Table
from sqlalchemy.dialects import sqlite

from tailrace_rpc.refusals import unavailable
from tailrace_rpc.serving import StartError
from tailrace_store.database import Database, Rows, T
from tailrace_store.migrating import Schema, migrate

# Enough that a few slow searches leave one for the reads that runs wait for.
_READERS = 4


class Sqlite(Database):
    def __init__(self, engine: Engine, path: Path) -> None:
        self._engine = engine
        self._path = path
        self._inodes = {file: file.stat().st_ino for file in (path, path.with_name(f"{path.name}-wal"))}
        self._writer = ThreadPoolExecutor(1, "store-writer")
        self._readers = ThreadPoolExecutor(_READERS, "store-reader")

    async def read(self, query: Executable) -> Rows:
        return await asyncio.get_running_loop().run_in_executor(self._readers, self._read, query)

    async def write(self, work: Callable[[Connection], T], lock: str = "") -> T:
        return await asyncio.get_running_loop().run_in_executor(self._writer, self._write, work, lock)

    def insert(self, table: Table) -> sqlite.Insert:
        return sqlite.insert(table)

    @asynccontextmanager
    async def sole_use(self, name: str) -> AsyncIterator[bool]:
        with self._path.with_name(f"{name}.lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                yield False
            else:
                yield True

    def close(self) -> None:
        self._writer.shutdown()
        self._readers.shutdown()
        self._engine.dispose()

    def _read(self, query: Executable) -> Rows:
        with _refusing(), self._engine.connect() as connection:
            return connection.execute(query).all()

    def _write(self, work: Callable[[Connection], T], lock: str) -> T:
        with _refusing():
            with self._engine.begin() as connection:
                if lock:
                    _lock(connection)
                result = work(connection)
            # SQLite goes on writing to a file that was deleted, and would lose it all at the end.
            if any(file.stat().st_ino != inode for file, inode in self._inodes.items()):
                raise FileNotFoundError
            return result


@asynccontextmanager
async def open_sqlite(path: Path, schema: Schema) -> AsyncIterator[Database]:
    # The writer needs the interpreter back after each statement, and a busy event loop would keep it for 5 ms.
    sys.setswitchinterval(0.0005)
    engine = _engine(path)
    try:
        with engine.begin() as connection:
            _lock(connection)
            migrate(schema, connection)
    except sqlalchemy.exc.DatabaseError as error:
        raise StartError(f"Cannot open {path}: {error.orig}") from None
    with closing(Sqlite(engine, path)) as database:
        yield database


def _lock(connection: Connection) -> None:
    """The driver would begin only at the first change of a row, and commit each change of the schema by itself."""
    connection.exec_driver_sql("BEGIN IMMEDIATE")


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except sqlalchemy.exc.OperationalError as error:
        raise unavailable(f"The database failed: {error.orig}.") from None
    except FileNotFoundError:
        raise unavailable("The database file was deleted or replaced. Restore it, and restart.") from None


def _engine(path: Path) -> Engine:
    def connect() -> sqlite3.Connection:
        connection = sqlite3.connect(
            f"{path.absolute().as_uri()}?mode=rw",
            uri=True,
            timeout=30,
            isolation_level="IMMEDIATE",
            check_same_thread=False,
        )
        connection.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA foreign_keys=ON")
        connection.execute("PRAGMA fullfsync=ON")  # On macOS, a plain sync stops at the drive's cache.
        return connection

    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not path.exists():  # Closing a file that SQLite has open would drop its locks.
        path.touch(mode=0o600)
    engine = sqlalchemy.create_engine(
        "sqlite://", creator=connect, poolclass=sqlalchemy.QueuePool, hide_parameters=True
    )
    # Many rows go in one statement, as on PostgreSQL. One by one, each would wait for the interpreter again.
    engine.dialect.use_insertmanyvalues_wo_returning = True
    return engine
