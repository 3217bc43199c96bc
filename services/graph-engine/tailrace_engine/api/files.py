"""FileService: uploads and downloads."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress

from grpc import StatusCode

from tailrace.files import File
from tailrace.uploads.v1 import service_pb2 as pb
from tailrace_engine.api.requests import check_user
from tailrace_engine.api.visitors import DEFAULT_USER
from tailrace_engine.catalog import Catalog
from tailrace_engine.store.end_users import EndUserStore
from tailrace_files import Content, FileError, FileTooLarge, Owner, Storage, StorageUnavailable
from tailrace_rpc.auth import Context, token_of
from tailrace_rpc.refusals import Refusal, invalid, unavailable

_HEAR_OUT_SECONDS = 5


class FileServicer:
    def __init__(self, catalog: Catalog, storage: Storage, end_users: EndUserStore) -> None:
        self._end_users = end_users
        self._catalog = catalog
        self._storage = storage

    async def UploadFile(
        self, requests: AsyncIterator[pb.UploadFileRequest], context: Context
    ) -> pb.UploadFileResponse:
        try:
            return await self._upload(requests, context)
        except Refusal:
            # A client that is still writing when the status comes may report its failed write in place of that.
            with suppress(TimeoutError):
                async with asyncio.timeout(_HEAR_OUT_SECONDS):
                    async for _ in requests:
                        pass
            raise

    async def DownloadFile(self, request: pb.DownloadFileRequest, context: Context) -> None:
        app_id, user = None, None
        if not request.signature:
            app_id, user = (await self._catalog.authenticate(token_of(context))).app_id, request.user or None
        elif not self._storage.links.is_valid(request.id, request.expires, request.signature):
            raise Refusal(StatusCode.PERMISSION_DENIED, "file_access_denied", "The link is wrong, or has expired.")
        try:
            await context.write(pb.DownloadFileResponse(file=_file(await self._storage.find(request.id, app_id, user))))
        except StorageUnavailable as error:
            raise unavailable(str(error)) from None
        except FileError as error:
            raise Refusal(StatusCode.NOT_FOUND, "file_not_found", str(error)) from None
        async for chunk in self._storage.chunks(request.id, app_id, user):
            await context.write(pb.DownloadFileResponse(content=chunk))

    async def _upload(self, requests: AsyncIterator[pb.UploadFileRequest], context: Context) -> pb.UploadFileResponse:
        version = await self._catalog.authenticate(token_of(context))
        first = await anext(requests, pb.UploadFileRequest())
        owner = Owner(version.app_id, check_user(first.user or DEFAULT_USER))

        async def chunks() -> AsyncIterator[bytes]:
            yield first.content
            async for request in requests:
                yield request.content

        file = await store(self._storage, owner, first.name, first.mime_type, chunks())
        return pb.UploadFileResponse(file=file, end_user_id=await self._end_users.add(*owner))


async def store(storage: Storage, owner: Owner, name: str, mime_type: str, content: Content) -> pb.File:
    return _file(await put(storage, owner, name, mime_type, content))


async def put(storage: Storage, owner: Owner, name: str, mime_type: str, content: Content) -> File:
    """Raises Refusal."""
    try:
        return await storage.put(owner, name, mime_type, content)
    except FileTooLarge as error:
        raise invalid(str(error), "file_too_large") from None
    except StorageUnavailable as error:
        raise unavailable(str(error)) from None


def _file(file: File) -> pb.File:
    fields = {name: file[name] for name in ("id", "type", "extension", "mime_type", "size", "url")}
    return pb.File(name=file["filename"], **fields)
