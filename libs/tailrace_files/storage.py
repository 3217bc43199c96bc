"""Stored files. Each is one line of JSON that says whose and what it is, and then its bytes. None ever changes."""

from __future__ import annotations

import re
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any, NamedTuple

import msgspec

from tailrace.files import IDENTITY, File
from tailrace_files.backend import Content, backend_of, chunks_of
from tailrace_files.errors import FileError, FileTooLarge
from tailrace_files.kinds import describe
from tailrace_files.links import Links
from tailrace_settings import Settings

CHUNK_BYTES = 1024 * 1024
_HEADER_BYTES = 4096
_ID = re.compile(r"[0-9a-f-]{36}")


class Owner(NamedTuple):
    app_id: str
    user: str


class _Opened(NamedTuple):
    value: File
    beginning: bytes
    rest: AsyncIterator[bytes]


class Storage:
    def __init__(self, settings: Settings) -> None:
        self.links = Links(settings)
        self._backend = backend_of(settings)
        self._most_bytes = settings.limits.file_bytes

    async def put(self, owner: Owner, name: str, mime_type: str, content: Content, **fields: str) -> File:
        """It is durable when this returns. `fields` may set `transfer_method` and `remote_url`."""
        file_id, size = str(uuid.uuid4()), 0
        header = {
            "owner": owner,
            "transfer_method": "local_file",
            "remote_url": "",
            **fields,
            **describe(name, mime_type),
        }

        async def stored() -> AsyncIterator[bytes]:
            nonlocal size
            yield msgspec.json.encode(header) + b"\n"
            async for chunk in chunks_of(content):
                if (size := size + len(chunk)) > self._most_bytes:
                    raise FileTooLarge(f"The file is larger than {self._most_bytes:,} bytes (limits.file_bytes).")
                yield chunk

        await self._backend.write(file_id, stored())
        return self._value(file_id, header, size)

    async def find(self, file_id: str, app_id: str | None, user: str | None) -> File:
        """Raises FileError. None stands for anyone, and is for a caller that has checked access itself."""
        async with self._open(file_id, app_id, user, _HEADER_BYTES) as opened:
            return opened.value

    async def chunks(self, file_id: str, app_id: str | None, user: str | None) -> AsyncIterator[bytes]:
        async with self._open(file_id, app_id, user, CHUNK_BYTES) as opened:
            if opened.beginning:
                yield opened.beginning
            async for chunk in opened.rest:
                yield chunk

    async def read(self, file: File, owner: Owner) -> bytes:
        return b"".join([chunk async for chunk in self.chunks(str(file.get("related_id")), *owner)])

    @asynccontextmanager
    async def _open(
        self, file_id: str, app_id: str | None, user: str | None, chunk_bytes: int
    ) -> AsyncIterator[_Opened]:
        if _ID.fullmatch(file_id):
            with suppress(FileNotFoundError):
                async with self._backend.open(file_id, chunk_bytes) as (size, chunks):
                    line, beginning = await _first_line(chunks)
                    header = msgspec.json.decode(line)
                    owner = Owner(*header["owner"])
                    if app_id in (None, owner.app_id) and user in (None, owner.user):
                        yield _Opened(self._value(file_id, header, size - len(line) - 1), beginning, chunks)
                        return
        raise FileError("There is no such file for this app and user.")

    def _value(self, file_id: str, header: dict[str, Any], size: int) -> File:
        fields = {name: value for name, value in header.items() if name != "owner"}
        return {**IDENTITY, "id": file_id, **fields, "size": size, "related_id": file_id, "url": self.links.to(file_id)}


async def _first_line(chunks: AsyncIterator[bytes]) -> tuple[bytes, bytes]:
    """And what was read beyond it."""
    parts = []
    async for chunk in chunks:
        part, newline, beyond = chunk.partition(b"\n")
        parts.append(part)
        if newline:
            return b"".join(parts), beyond
    raise FileError("The stored file is damaged.")
