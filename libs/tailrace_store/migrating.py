"""Brings a database to a schema's revision."""

from __future__ import annotations

from typing import NamedTuple

import sqlalchemy
from sqlalchemy import Column, Connection, MetaData, String, Table, insert, select

from tailrace_rpc.serving import StartError


class Schema(NamedTuple):
    metadata: MetaData
    revision: str
    migrations: str
    """The package whose `versions` folder holds them."""
    file_name: str
    """On SQLite. On PostgreSQL, schemas share one database."""
    version_table: str


def migrate(schema: Schema, connection: Connection) -> None:
    """In the caller's transaction, which must hold a lock."""
    version = Table(schema.version_table, MetaData(), Column("version_num", String(32), primary_key=True))
    if not sqlalchemy.inspect(connection).has_table(version.name):
        # A new database has nothing to migrate, and Alembic is slow to load.
        schema.metadata.create_all(connection, checkfirst=False)
        version.create(connection)
        connection.execute(insert(version).values(version_num=schema.revision))
        return
    found = connection.scalar(select(version)) or ""
    if found > schema.revision:
        raise StartError(
            f"The database is in format {found}, from a later Tailrace. This one reads up to {schema.revision}."
        )
    if found < schema.revision:
        _upgrade(schema, connection)


def _upgrade(schema: Schema, connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection, "version_table": schema.version_table})
    config.set_main_option("script_location", "tailrace_store:alembic")
    config.set_main_option("path_separator", "newline")
    config.set_main_option("version_locations", f"{schema.migrations}:versions")
    command.upgrade(config, schema.revision)
