"""`tailrace migrate` and `tailrace move`."""

from __future__ import annotations

from collections.abc import Coroutine
from contextlib import AsyncExitStack
from importlib.metadata import entry_points
from typing import Any

import uvloop

from tailrace_cli.errors import CommandError
from tailrace_files import FileError, copy_files
from tailrace_rpc.refusals import Refusal
from tailrace_rpc.serving import StartError
from tailrace_settings import Settings
from tailrace_store import Database, Schema, open_database
from tailrace_store.copying import copy_rows, count_rows, delete_rows


def migrate(settings: Settings) -> None:
    async def upgrade() -> None:
        for name, schema in _schemas().items():
            async with open_database(settings, schema):
                print(f"{name}: format {schema.revision}")

    _run(upgrade())


def move(target: Settings, overwrite: bool) -> None:
    source = target.model_copy(update={"database_url": None, "bucket": None, "encryption_key": None})
    folder = source.data_dir
    if not target.database_url:
        raise CommandError("Set TAILRACE_DATABASE_URL to the database to move to, and TAILRACE_BUCKET for the files.")
    if not (folder / "tailrace.db").exists():
        raise CommandError(f"{folder} has no tailrace.db. Give the server's --data-dir.")
    if (folder / "encryption_key").exists() and source.secret("encryption_key") != target.secret("encryption_key"):
        raise CommandError(f"TAILRACE_ENCRYPTION_KEY must be the key in {folder}, which the data is encrypted with.")
    _run(_move(source, target, overwrite))
    if not target.bucket:
        print(f"With no TAILRACE_BUCKET, the files stay in {folder / 'files'}. Every replica needs that folder.")
    print(f"Moved. {folder} is still usable. Every replica needs its encryption key, as TAILRACE_ENCRYPTION_KEY.")


async def _move(source: Settings, target: Settings, overwrite: bool) -> None:
    async with AsyncExitStack() as stack:
        pairs: list[tuple[Database, Database, Schema]] = [
            (
                await stack.enter_async_context(open_database(source, schema)),
                await stack.enter_async_context(open_database(target, schema)),
                schema,
            )
            for schema in _schemas().values()
        ]
        if not await stack.enter_async_context(pairs[0][0].sole_use("engine")):
            raise CommandError(f"A server is using {source.data_dir}. Stop it first.")
        for _, new, schema in pairs:
            if any((await count_rows(new, schema)).values()) and not overwrite:
                raise CommandError(
                    "The database has data already. To delete that, such as half a move, add --overwrite."
                )
        if target.bucket:
            print(f"files: {await copy_files(source, target):,}")
        for old, new, schema in pairs:
            await delete_rows(new, schema)
            await copy_rows(old, new, schema)
            if (counts := await count_rows(new, schema)) != await count_rows(old, schema):
                raise CommandError("The data changed while it was copied. Stop all that uses it, and add --overwrite.")
            print("".join(f"{table}: {count:,}\n" for table, count in counts.items() if count), end="")


def _schemas() -> dict[str, Schema]:
    return {entry_point.name: entry_point.load() for entry_point in entry_points(group="tailrace.schemas")}


def _run(work: Coroutine[Any, Any, None]) -> None:
    try:
        uvloop.run(work)
    except (StartError, Refusal, FileError) as error:
        raise CommandError(str(error)) from None
