"""Locks by name."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from weakref import WeakValueDictionary


class Locks:
    """A lock for each name, first come first served. One that nobody holds or awaits takes no memory."""

    def __init__(self) -> None:
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def __getitem__(self, name: str) -> asyncio.Lock:
        return self._locks.setdefault(name, asyncio.Lock())

    async def acquire(self, name: str) -> asyncio.Lock:
        lock = self[name]
        await lock.acquire()
        return lock


@contextmanager
def released_on_error(lock: asyncio.Lock | None) -> Iterator[None]:
    """For a lock that is being handed to a run."""
    try:
        yield
    except BaseException:
        if lock:
            lock.release()
        raise
