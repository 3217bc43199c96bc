"""Brings a database to a schema's revision."""

from __future__ import annotations

from typing import NamedTuple

import sqlalchemy
from sqlalchemy import Connection, MetaData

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
    found = None
    if sqlalchemy.inspect(connection).has_table(schema.version_table):
        found = connection.exec_driver_sql(f"SELECT version_num FROM {schema.version_table}").scalar()
    if found == schema.revision:
        return
    if found and found > schema.revision:
        raise StartError(
            f"The database is in format {found}, from a later Tailrace. This one reads up to {schema.revision}."
        )
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection, "version_table": schema.version_table})
    config.set_main_option("script_location", "tailrace_store:alembic")
    config.set_main_option("path_separator", "newline")
    config.set_main_option("version_locations", f"{schema.migrations}:versions")
    command.upgrade(config, schema.revision)
