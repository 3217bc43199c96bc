"""SQLite, behind one writer thread and a few readers."""

from __future__ import annotations

import asyncio
import fcntl
import sqlite3
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy
from sqlalchemy import Connection, Engine, Executable, Row, Table
from sqlalchemy.dialects import sqlite

from tailrace_engine.store.schema import REVISION
from tailrace_rpc.refusals import unavailable
from tailrace_rpc.serving import StartError

T = TypeVar("T")

_READERS = 2


class Database:
    """Work is a plain function of a connection, so that no query knows which thread or driver runs it."""

    def __init__(self, engine: Engine, path: Path) -> None:
        self._engine = engine
        self._inodes = {file: file.stat().st_ino for file in (path, path.with_name(f"{path.name}-wal"))}
        self._writer = ThreadPoolExecutor(1, "store-writer")
        self._readers = ThreadPoolExecutor(_READERS, "store-reader")

    async def read(self, query: Executable) -> Sequence[Row[*tuple[Any, ...]]]:
        return await asyncio.get_running_loop().run_in_executor(self._readers, self._read, query)

    async def write(self, work: Callable[[Connection], T]) -> T:
        """One transaction, which is on the disk when this returns."""
        return await asyncio.get_running_loop().run_in_executor(self._writer, self._write, work)

    def close(self) -> None:
        self._writer.shutdown()
        self._readers.shutdown()
        self._engine.dispose()

    def _read(self, query: Executable) -> Sequence[Row[*tuple[Any, ...]]]:
        with _refusing(), self._engine.connect() as connection:
            return connection.execute(query).all()

    def _write(self, work: Callable[[Connection], T]) -> T:
        with _refusing():
            with self._engine.begin() as connection:
                result = work(connection)
            # SQLite goes on writing to a file that was deleted, and would lose it all at the end.
            if any(file.stat().st_ino != inode for file, inode in self._inodes.items()):
                raise FileNotFoundError
            return result


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except sqlalchemy.exc.OperationalError as error:
        raise unavailable(f"The database failed: {error.orig}.") from None
    except FileNotFoundError:
        raise unavailable("The database file was deleted or replaced. Restore it, and restart.") from None


def upsert(table: Table, *changing: str, rising: tuple[str, ...] = ()) -> Executable:
    """An insert that, for a row that is there, sets the changing columns, and raises the rising ones."""
    statement = sqlite.insert(table)
    new = statement.excluded
    higher = {name: sqlalchemy.case((new[name] > table.c[name], new[name]), else_=table.c[name]) for name in rising}
    return statement.on_conflict_do_update(table.primary_key, set_={name: new[name] for name in changing} | higher)


@contextmanager
def open_database(data_dir: Path) -> Iterator[Database]:
    data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    path = data_dir / "tailrace.db"
    with (data_dir / "engine.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise StartError(f"Another engine is using {data_dir}. Stop it, or choose another --data-dir.") from None
        path.touch(mode=0o600)
        # The writer needs the interpreter back after each statement, and a busy event loop would keep it for 5 ms.
        sys.setswitchinterval(0.0005)
        engine = _engine(path)
        try:
            with engine.begin() as connection:
                _migrate(connection)
        except sqlalchemy.exc.DatabaseError as error:
            raise StartError(f"Cannot open {path}: {error.orig}") from None
        with closing(Database(engine, path)) as database:
            yield database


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
        return connection

    engine = sqlalchemy.create_engine(
        "sqlite://", creator=connect, poolclass=sqlalchemy.QueuePool, hide_parameters=True
    )
    # Many rows go in one statement, as on PostgreSQL. One by one, each would wait for the interpreter again.
    engine.dialect.use_insertmanyvalues_wo_returning = True
    return engine


def _migrate(connection: Connection) -> None:
    connection.exec_driver_sql("BEGIN IMMEDIATE")  # The driver would commit each change of the schema by itself.
    found = None
    if sqlalchemy.inspect(connection).has_table("alembic_version"):
        found = connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()
    if found == REVISION:
        return
    if found and found > REVISION:
        raise StartError(f"The database is in format {found}, from a later Tailrace. This one reads up to {REVISION}.")

    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "tailrace_engine.store:migrations")
    command.upgrade(config, REVISION)
