"""Files in a folder. Each is one line of JSON that says whose and what it is, and then its bytes. None ever changes."""

from __future__ import annotations

import asyncio
import os
import re
import tempfile
import uuid
from collections.abc import AsyncIterable, AsyncIterator
from typing import IO, Any, NamedTuple

import msgspec

from tailrace.files import IDENTITY, File
from tailrace_files.kinds import describe
from tailrace_files.links import Links
from tailrace_settings import Settings

CHUNK_BYTES = 1024 * 1024
_ID = re.compile(r"[0-9a-f-]{36}")


class Owner(NamedTuple):
    app_id: str
    user: str


class FileError(Exception):
    """The message is for the user."""


class FileTooLarge(FileError):
    pass


class Storage:
    def __init__(self, settings: Settings) -> None:
        self.links = Links(settings)
        self._folder = settings.data_dir / "files"
        self._most_bytes = settings.limits.file_bytes

    async def put(self, owner: Owner, name: str, mime_type: str, chunks: AsyncIterable[bytes], **fields: str) -> File:
        """It is on the disk when this returns. `fields` may set `transfer_method` and `remote_url`."""
        file_id, size = str(uuid.uuid4()), 0
        header = {
            "owner": owner,
            "transfer_method": "local_file",
            "remote_url": "",
            **fields,
            **describe(name, mime_type),
        }
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=self._folder, prefix="draft-") as draft:
            draft.write(msgspec.json.encode(header) + b"\n")
            async for chunk in chunks:
                if (size := size + len(chunk)) > self._most_bytes:
                    raise FileTooLarge(f"The file is larger than {self._most_bytes:,} bytes (limits.file_bytes).")
                await asyncio.to_thread(draft.write, chunk)
            await asyncio.to_thread(self._publish, draft, file_id)
        return self._value(file_id, header, size)

    async def find(self, file_id: str, app_id: str | None, user: str | None) -> File:
        """Raises FileError. None stands for anyone, and is for a caller that has checked access itself."""
        stream, value = await asyncio.to_thread(self._open, file_id, app_id, user)
        stream.close()
        return value

    async def chunks(self, file_id: str, app_id: str | None, user: str | None) -> AsyncIterator[bytes]:
        stream, _ = await asyncio.to_thread(self._open, file_id, app_id, user)
        with stream:
            while chunk := await asyncio.to_thread(stream.read, CHUNK_BYTES):
                yield chunk

    async def read(self, file: File, owner: Owner) -> bytes:
        return b"".join([chunk async for chunk in self.chunks(str(file.get("related_id")), *owner)])

    def _publish(self, draft: IO[bytes], file_id: str) -> None:
        draft.flush()
        os.fsync(draft.fileno())
        (self._folder / file_id).hardlink_to(draft.name)
        folder = os.open(self._folder, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)

    def _open(self, file_id: str, app_id: str | None, user: str | None) -> tuple[IO[bytes], File]:
        if _ID.fullmatch(file_id) and (path := self._folder / file_id).exists():
            stream = path.open("rb")
            header = msgspec.json.decode(stream.readline())
            if all(wanted in (None, actual) for wanted, actual in zip((app_id, user), header["owner"], strict=True)):
                return stream, self._value(file_id, header, path.stat().st_size - stream.tell())
            stream.close()
        raise FileError("There is no such file for this app and user.")

    def _value(self, file_id: str, header: dict[str, Any], size: int) -> File:
        fields = {name: value for name, value in header.items() if name != "owner"}
        return {**IDENTITY, "id": file_id, **fields, "size": size, "related_id": file_id, "url": self.links.to(file_id)}
