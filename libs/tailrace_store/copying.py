"""Copies every row of a schema from one database to another."""

from __future__ import annotations

from functools import partial

from sqlalchemy import Connection, Table, delete, func, insert, select, tuple_

from tailrace_store.database import Database, Rows
from tailrace_store.migrating import Schema

_ROWS_AT_ONCE = 200


async def count_rows(database: Database, schema: Schema) -> dict[str, int]:
    return {
        table.name: (await database.read(select(func.count()).select_from(table)))[0][0]
        for table in schema.metadata.sorted_tables
    }


async def copy_rows(source: Database, target: Database, schema: Schema) -> None:
    for table in schema.metadata.sorted_tables:
        key = list(table.primary_key)
        query = page = select(table).order_by(*key).limit(_ROWS_AT_ONCE)
        while rows := await source.read(page):
            await target.write(partial(_insert, table, rows))
            page = query.where(tuple_(*key) > tuple(rows[-1]._mapping[column] for column in key))


async def delete_rows(database: Database, schema: Schema) -> None:
    for table in reversed(schema.metadata.sorted_tables):
        await database.execute(delete(table))


def _insert(table: Table, rows: Rows, connection: Connection) -> None:
    connection.execute(insert(table), [row._asdict() for row in rows])
