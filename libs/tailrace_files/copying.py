"""Copies all that one installation has stored to another's folder or bucket."""

from __future__ import annotations

import asyncio

from tailrace_files.backend import backend_of
from tailrace_files.folder import DRAFT
from tailrace_files.storage import CHUNK_BYTES
from tailrace_settings import Settings

_AT_ONCE = 8


async def copy_files(source: Settings, target: Settings) -> int:
    """Copies what the target lacks, and gives the number. Raises FileError."""
    origin, destination = backend_of(source), backend_of(target)
    missing = [name for name in await origin.names() - await destination.names() if not name.startswith(DRAFT)]

    async def copy(names: list[str]) -> None:
        for name in names:
            async with origin.open(name, CHUNK_BYTES) as stored:
                await destination.write(name, stored.chunks)

    try:
        async with asyncio.TaskGroup() as tasks:
            for first in range(_AT_ONCE):
                tasks.create_task(copy(missing[first::_AT_ONCE]))
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from failures.exceptions[0].__cause__
    return len(missing)
