"""The gRPC face of outbound HTTP."""

from __future__ import annotations

from typing import TYPE_CHECKING

import msgspec

from tailrace.tools.v1 import http_pb2 as pb
from tailrace_files import Storage
from tailrace_rpc.auth import Context, metadata_of
from tailrace_settings import Settings
from tailrace_tools.errors import ToolError

if TYPE_CHECKING:
    from tailrace_tools.http.client import Client


class HttpServicer:
    def __init__(self, settings: Settings, storage: Storage) -> None:
        self._settings = settings
        self._storage = storage
        self._opened: Client | None = None

    async def Send(self, request: pb.SendRequest, context: Context) -> pb.SendResponse:
        try:
            return pb.SendResponse(reply=await self.client().send(request, metadata_of(context)))
        except ToolError as error:
            return pb.SendResponse(failure=error.failure)

    async def FetchFile(self, request: pb.FetchFileRequest, context: Context) -> pb.FetchFileResponse:
        try:
            file = await self.client().fetch(request, metadata_of(context))
        except ToolError as error:
            return pb.FetchFileResponse(failure=error.failure)
        return pb.FetchFileResponse(file_json=msgspec.json.encode(file))

    async def aclose(self) -> None:
        if self._opened:
            await self._opened.close()

    def client(self) -> Client:
        if not self._opened:
            from tailrace_tools.http.client import Client  # aiohttp is slow to import.

            self._opened = Client(self._settings, self._storage)
        return self._opened
