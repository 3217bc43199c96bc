"""What a request carries."""

from __future__ import annotations

import asyncio

from aiohttp import BytesPayload, FormData
from aiohttp.abc import AbstractStreamWriter
from multidict import CIMultiDict

from tailrace.tools.v1 import http_pb2 as pb
from tailrace_files import Owner, Storage

_PIECE_BYTES = 64 * 1024


async def body_of(request: pb.SendRequest, headers: CIMultiDict[str], storage: Storage) -> bytes | None:
    """Gives `headers` the Content-Type of a file or a form. Raises FileError."""
    owner = Owner(request.owner.app_id, request.owner.user)
    match request.WhichOneof("body"):
        case "content":
            return request.content
        case "file_id":
            file = await storage.find(request.file_id, *owner)
            headers.setdefault("Content-Type", file["mime_type"])
            return await storage.read(file, owner)
        case "multipart":
            form = FormData(quote_fields=False, default_to_multipart=True)
            for part in request.multipart.parts:
                if part.HasField("file_id"):
                    file = await storage.find(part.file_id, *owner)
                    content = await storage.read(file, owner)
                    form.add_field(part.name, content, filename=file["filename"], content_type=file["mime_type"])
                else:
                    form.add_field(part.name, part.text)
            payload = form()
            headers["Content-Type"] = payload.content_type
            return await payload.as_bytes()
    return None


class TimedBody(BytesPayload):
    """aiohttp has no time-out for writing."""

    def __init__(self, content: bytes, seconds: float) -> None:
        super().__init__(content)
        self._content = memoryview(content)
        self._seconds = seconds

    async def write_with_length(self, writer: AbstractStreamWriter, content_length: int | None) -> None:
        for start in range(0, len(self._content), _PIECE_BYTES):
            async with asyncio.timeout(self._seconds):
                await writer.write(self._content[start : start + _PIECE_BYTES])
