"""A service's tables, on SQLite or PostgreSQL."""

from __future__ import annotations

from contextlib import AbstractAsyncContextManager

from tailrace_settings import Settings
from tailrace_store.database import Database
from tailrace_store.migrating import Schema
from tailrace_store.vault import Vault

__all__ = ["Database", "Schema", "Vault", "open_database"]


def open_database(settings: Settings, schema: Schema) -> AbstractAsyncContextManager[Database]:
    """Migrated to the schema's revision. Raises StartError."""
    if settings.database_url:
        from tailrace_store.postgres import open_postgres

        return open_postgres(settings.database_url.get_secret_value(), schema)
    from tailrace_store.sqlite import open_sqlite

    return open_sqlite(settings.data_dir / schema.file_name, schema)
