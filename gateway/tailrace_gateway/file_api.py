"""Uploads, and downloads by key or by signed link."""

from __future__ import annotations

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from urllib.parse import quote

from msgspec import Struct
from starlette.datastructures import UploadFile
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route
from starlette.types import Message

from tailrace.uploads.v1 import service_pb2 as pb
from tailrace_gateway.bodies import json_response, token_of
from tailrace_gateway.engine import Engine
from tailrace_gateway.openapi import Operation, described
from tailrace_gateway.records import TENANT_ID
from tailrace_rpc.auth import Metadata, bearer
from tailrace_rpc.refusals import Refusal, invalid

_CHUNK_BYTES = 1024 * 1024
# A browser shows only these in place. A page or an SVG could run scripts on this origin, and is saved instead.
_SHOWN = ("image/png", "image/jpeg", "image/gif", "image/webp", "audio/", "video/", "application/pdf", "text/plain")

_FORM = {
    "properties": {"file": {"type": "string", "format": "binary"}, "user": {"type": "string"}},
    "required": ["file"],
}
UPLOAD = Operation(takes=_FORM, takes_as="multipart/form-data")


class _Preview(Struct):
    user: str = ""
    as_attachment: bool = False


class Upload(Struct):
    id: str
    name: str
    size: int
    extension: str
    mime_type: str
    source_url: str
    created_by: str
    created_at: int
    tenant_id: str = TENANT_ID
    reference: None = None
    preview_url: None = None
    original_url: None = None
    user_id: None = None
    conversation_id: None = None
    file_key: None = None


class FileApi:
    def __init__(self, engine: Engine, file_bytes: int) -> None:
        self._files = engine.files
        self._file_bytes = file_bytes
        content = ("*/*",)
        self.routes = [
            described(
                Route("/v1/files/upload", self.upload, methods=["POST"]), UPLOAD._replace(gives=Upload, status=201)
            ),
            described(Route("/v1/files/{id}/preview", self.preview), Operation(takes=_Preview, gives_as=content)),
            described(Route("/files/{id}/file-preview", self.follow_link), Operation(gives_as=content)),
        ]

    async def upload(self, request: Request) -> Response:
        """Stores a file for an end user."""
        metadata = bearer(token_of(request))
        too_large = invalid(
            f"The file is larger than {self._file_bytes:,} bytes (limits.file_bytes).", "file_too_large"
        )
        async with uploaded(request, self._file_bytes, too_large) as (upload, user):
            stored = await self._files.UploadFile(_pieces(upload, user), metadata=metadata)
        file, by = stored.file, stored.end_user_id
        return json_response(
            Upload(file.id, file.name, file.size, file.extension[1:], file.mime_type, file.url, by, int(time.time())),
            201,
        )

    async def preview(self, request: Request) -> Response:
        """Gives a file of the app."""
        wanted = pb.DownloadFileRequest(id=request.path_params["id"], user=request.query_params.get("user", ""))
        return await self._download(request, wanted, bearer(token_of(request)))

    async def follow_link(self, request: Request) -> Response:
        """Gives a file to whoever has its signed link."""
        expires, signature = request.query_params.get("expires", ""), request.query_params.get("sign") or "none"
        return await self._download(
            request, pb.DownloadFileRequest(id=request.path_params["id"], expires=expires, signature=signature), ()
        )

    async def _download(self, request: Request, wanted: pb.DownloadFileRequest, metadata: Metadata) -> Response:
        rpc = self._files.DownloadFile(wanted, metadata=metadata)
        responses = aiter(rpc)
        file = (await anext(responses)).file

        async def content() -> AsyncIterator[bytes]:
            try:
                async for response in responses:
                    yield response.content
            finally:
                rpc.cancel()

        shown = (
            file.mime_type.startswith(_SHOWN)
            and "+" not in file.mime_type
            and request.query_params.get("as_attachment", "").lower() != "true"
        )
        headers = {
            "Content-Disposition": ("inline" if shown else "attachment") + "; filename*=UTF-8''" + quote(file.name, ""),
            "Content-Length": str(file.size),
            "X-Content-Type-Options": "nosniff",
            "Cache-Control": "private, max-age=3600",
        }
        return StreamingResponse(content(), headers=headers, media_type=file.mime_type)


@asynccontextmanager
async def uploaded(request: Request, most_bytes: int, too_large: Refusal) -> AsyncIterator[tuple[UploadFile, str]]:
    """The one file of a form, and its user. The body is refused as soon as it is clearly too long."""
    size, declared = 0, int(request.headers.get("content-length") or 0)

    async def receive() -> Message:
        nonlocal size
        message = await request.receive()
        size += len(message.get("body", b""))
        if max(size, declared) > most_bytes + _CHUNK_BYTES:
            raise too_large
        return message

    async with Request(request.scope, receive).form(max_files=2) as form:
        uploads = [value for _, value in form.multi_items() if isinstance(value, UploadFile)]
        if len(uploads) != 1:
            raise invalid(
                "Send one file, in the form field 'file'.", "too_many_files" if uploads else "no_file_uploaded"
            )
        if not uploads[0].filename:
            raise invalid("The file has no name.", "filename_not_exists_error")
        yield uploads[0], str(form.get("user") or "")


async def _pieces(upload: UploadFile, user: str) -> AsyncIterator[pb.UploadFileRequest]:
    yield pb.UploadFileRequest(user=user, name=upload.filename or "", mime_type=upload.content_type or "")
    while content := await upload.read(_CHUNK_BYTES):
        yield pb.UploadFileRequest(content=content)
