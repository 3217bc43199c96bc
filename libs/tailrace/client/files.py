"""Files on their way to an app, and back."""

from __future__ import annotations

import asyncio
import io
from collections.abc import Mapping
from contextlib import aclosing
from pathlib import Path
from typing import Any

from tailrace.client.transport import Messages, Transport
from tailrace.client.values import File
from tailrace.uploads.v1 import service_pb2 as pb

_FILES = "/tailrace.uploads.v1.FileService"
_CHUNK_BYTES = 1024 * 1024


async def upload(transport: Transport, content: Path | bytes, name: str, user: str) -> File:
    def requests() -> Messages:
        # Opened here, a file that is missing is not taken for a connection that broke.
        return _pieces(content.open("rb") if isinstance(content, Path) else io.BytesIO(content), name, user)

    async with aclosing(transport.stream(f"{_FILES}/UploadFile", requests, pb.UploadFileResponse)) as responses:
        file = (await anext(responses)).file
    return File(file.id, file.name, file.mime_type, file.size)


async def download(transport: Transport, file_id: str, user: str) -> bytes:
    request, pieces = pb.DownloadFileRequest(id=file_id, user=user), list[bytes]()
    async for response in transport.stream(
        f"{_FILES}/DownloadFile", request.SerializeToString, pb.DownloadFileResponse
    ):
        if response.HasField("file"):  # Each attempt begins with this.
            pieces.clear()
        pieces.append(response.content)
    return b"".join(pieces)


async def named(transport: Transport, value: Any, user: str) -> Any:
    """The same value, with each `Path` in it uploaded, and each file named as a request names one."""
    if isinstance(value, Path):
        value = await upload(transport, value, value.name, user)
    if isinstance(value, File):
        return {"upload_file_id": value.id}
    if isinstance(value, Mapping):
        return {name: await named(transport, item, user) for name, item in value.items()}
    return [await named(transport, item, user) for item in value] if isinstance(value, list | tuple) else value


async def _pieces(stream: io.BufferedIOBase, name: str, user: str) -> Messages:
    with stream:
        yield pb.UploadFileRequest(user=user, name=name).SerializeToString()
        while content := await asyncio.to_thread(stream.read, _CHUNK_BYTES):
            yield pb.UploadFileRequest(content=content).SerializeToString()
