"""Objects in a folder."""

from __future__ import annotations

import asyncio
import os
import tempfile
from collections.abc import AsyncIterable, AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import IO

from tailrace_files.backend import Stored

DRAFT = "draft-"


class Folder:
    def __init__(self, path: Path) -> None:
        self._path = path

    async def write(self, name: str, chunks: AsyncIterable[bytes]) -> None:
        self._path.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=self._path, prefix=DRAFT) as draft:
            async for chunk in chunks:
                await asyncio.to_thread(draft.write, chunk)
            await asyncio.to_thread(self._publish, draft, name)

    @asynccontextmanager
    async def open(self, name: str, chunk_bytes: int) -> AsyncIterator[Stored]:
        with await asyncio.to_thread((self._path / name).open, "rb") as stream:
            yield Stored(os.fstat(stream.fileno()).st_size, _chunks_of(stream, chunk_bytes))

    async def names(self) -> set[str]:
        return await asyncio.to_thread(set, (path.name for path in self._path.glob("*")))

    def _publish(self, draft: IO[bytes], name: str) -> None:
        draft.flush()
        os.fsync(draft.fileno())
        with suppress(FileExistsError):  # A name always stands for the same bytes.
            (self._path / name).hardlink_to(draft.name)
        folder = os.open(self._path, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


async def _chunks_of(stream: IO[bytes], chunk_bytes: int) -> AsyncIterator[bytes]:
    while chunk := await asyncio.to_thread(stream.read, chunk_bytes):
        yield chunk
