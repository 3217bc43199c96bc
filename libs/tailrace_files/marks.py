"""Facts that every replica must know, for a service with no database. A mark is set once, and stays."""

from __future__ import annotations

import hashlib

from tailrace_files.backend import backend_of, chunks_of
from tailrace_settings import Settings


class Marks:
    """Both calls raise StorageUnavailable."""

    def __init__(self, settings: Settings) -> None:
        self._backend = backend_of(settings)

    async def has(self, fact: str) -> bool:
        try:
            async with self._backend.open(_name(fact), 1):
                return True
        except FileNotFoundError:
            return False

    async def set(self, fact: str) -> None:
        await self._backend.write(_name(fact), chunks_of(b"\n"))


def _name(fact: str) -> str:
    return f"mark-{hashlib.sha256(fact.encode()).hexdigest()[:32]}"
