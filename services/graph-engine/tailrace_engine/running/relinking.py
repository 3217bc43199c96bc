"""New links for the files that a run holds."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress

from tailrace.executions import Values
from tailrace.files import files_in
from tailrace_engine.store.runs import Header
from tailrace_files import FileError, Storage


async def new_links(storage: Storage, run: Header, held: Iterable[Values]) -> dict[str, str]:
    """Only for its own user's files: anyone can write a value that has the shape of one."""
    ids = {str(file.get("related_id")) for values in held for value in values.values() for file in files_in(value)}
    links = {}
    for file_id in ids:
        with suppress(FileError):
            links[file_id] = (await storage.find(file_id, run.app_id, run.end_user))["url"]
    return links
