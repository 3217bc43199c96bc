"""Uploads, and downloads by key or by signed link."""

from __future__ import annotations

import time
from collections.abc import AsyncIterator
from urllib.parse import quote

from starlette.datastructures import UploadFile
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route
from starlette.types import Message

from tailrace.uploads.v1 import service_pb2 as pb
from tailrace_gateway.bodies import json_response, token_of
from tailrace_gateway.engine import Engine
from tailrace_rpc.auth import Metadata, bearer
from tailrace_rpc.refusals import invalid

_CHUNK_BYTES = 1024 * 1024
# A browser shows only these in place. A page or an SVG could run scripts on this origin, and is saved instead.
_SHOWN = ("image/png", "image/jpeg", "image/gif", "image/webp", "audio/", "video/", "application/pdf", "text/plain")


class FileApi:
    def __init__(self, engine: Engine, file_bytes: int) -> None:
        self._files = engine.files
        self._file_bytes = file_bytes
        self.routes = [
            Route("/v1/files/upload", self.upload, methods=["POST"]),
            Route("/v1/files/{id}/preview", self.preview),
            Route("/files/{id}/file-preview", self.follow_link),
        ]

    async def upload(self, request: Request) -> Response:
        metadata = bearer(token_of(request))
        async with self._bounded(request).form(max_files=2) as form:
            uploads = [value for _, value in form.multi_items() if isinstance(value, UploadFile)]
            if len(uploads) != 1:
                raise invalid(
                    "Send one file, in the form field 'file'.", "too_many_files" if uploads else "no_file_uploaded"
                )
            if not uploads[0].filename:
                raise invalid("The file has no name.", "filename_not_exists_error")
            user = str(form.get("user") or "")
            file = (await self._files.UploadFile(_pieces(uploads[0], user), metadata=metadata)).file
        described = {
            "id": file.id,
            "name": file.name,
            "size": file.size,
            "extension": file.extension[1:],
            "mime_type": file.mime_type,
        }
        links = {"source_url": file.url, "preview_url": None, "original_url": None}
        return json_response({**described, "created_by": user, "created_at": int(time.time()), **links}, 201)

    async def preview(self, request: Request) -> Response:
        wanted = pb.DownloadFileRequest(id=request.path_params["id"], user=request.query_params.get("user", ""))
        return await self._download(request, wanted, bearer(token_of(request)))

    async def follow_link(self, request: Request) -> Response:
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

    def _bounded(self, request: Request) -> Request:
        """The same request, refused as soon as its body is clearly too long for one file."""
        size, declared = 0, int(request.headers.get("content-length") or 0)

        async def receive() -> Message:
            nonlocal size
            message = await request.receive()
            size += len(message.get("body", b""))
            if max(size, declared) > self._file_bytes + _CHUNK_BYTES:
                raise invalid(
                    f"The file is larger than {self._file_bytes:,} bytes (limits.file_bytes).", "file_too_large"
                )
            return message

        return Request(request.scope, receive)


async def _pieces(upload: UploadFile, user: str) -> AsyncIterator[pb.UploadFileRequest]:
    yield pb.UploadFileRequest(user=user, name=upload.filename or "", mime_type=upload.content_type or "")
    while content := await upload.read(_CHUNK_BYTES):
        yield pb.UploadFileRequest(content=content)
