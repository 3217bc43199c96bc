"""New links for the files that a run or a conversation holds."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable
from contextlib import suppress

from tailrace.executions import Values
from tailrace.files import files_in
from tailrace_files import FileError, Owner, Storage

_AT_ONCE = 16


async def new_links(storage: Storage, owner: Owner, held: Iterable[Values]) -> dict[str, str]:
    """Only for the owner's files: anyone can write a value that has the shape of one."""
    ids = {str(file.get("related_id")) for values in held for value in values.values() for file in files_in(value)}
    links = {}

    async def look_up() -> None:
        while ids:
            with suppress(FileError):
                file = await storage.find(ids.pop(), *owner)
                links[file["related_id"]] = file["url"]

    if ids:
        await asyncio.gather(*(look_up() for _ in range(min(len(ids), _AT_ONCE))))
    return links
