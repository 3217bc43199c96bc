"""What keeps the bytes: a folder or a bucket. Both hold the same objects under the same names."""

from __future__ import annotations

from collections.abc import AsyncIterable, AsyncIterator
from contextlib import AbstractAsyncContextManager
from typing import NamedTuple, Protocol

from tailrace_settings import Settings

Content = bytes | AsyncIterable[bytes]


class Stored(NamedTuple):
    size: int
    chunks: AsyncIterator[bytes]


class Backend(Protocol):
    async def write(self, name: str, chunks: AsyncIterable[bytes]) -> None:
        """Whole or not at all, and durable when this returns."""

    def open(self, name: str, chunk_bytes: int) -> AbstractAsyncContextManager[Stored]:
        """Raises FileNotFoundError."""

    async def names(self) -> set[str]: ...


def chunks_of(content: Content) -> AsyncIterable[bytes]:
    async def whole(data: bytes) -> AsyncIterator[bytes]:
        yield data

    return whole(content) if isinstance(content, bytes) else content


def backend_of(settings: Settings) -> Backend:
    if settings.bucket:
        from tailrace_files.bucket import Bucket

        return Bucket(settings.bucket)
    from tailrace_files.folder import Folder

    return Folder(settings.data_dir / "files")
