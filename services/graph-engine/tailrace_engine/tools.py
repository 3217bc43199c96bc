"""The engine's end of tool-execution. Each method raises NodeError."""

from __future__ import annotations

from typing import TypeVar

import msgspec
from grpc.aio import AioRpcError, UnaryUnaryMultiCallable

from tailrace.files import File
from tailrace.tools.v1 import documents_pb2, http_pb2
from tailrace.tools.v1.documents_pb2_grpc import DocumentServiceStub
from tailrace.tools.v1.http_pb2_grpc import HttpServiceStub
from tailrace.tools.v1.message_pb2 import Owner
from tailrace_engine.core.behaviour import NodeError
from tailrace_rpc.channels import Peer, Request

Response = TypeVar("Response", http_pb2.SendResponse, http_pb2.FetchFileResponse, documents_pb2.ExtractTextResponse)


class Tools:
    def __init__(self, peer: Peer) -> None:
        self._peer = peer
        self._http = HttpServiceStub(peer.channel)
        self._documents = DocumentServiceStub(peer.channel)

    async def send(self, owner: tuple[str, str], request: http_pb2.SendRequest) -> http_pb2.Reply:
        request.owner.CopyFrom(_owner(owner))
        return (await self._call(self._http.Send, request)).reply

    async def fetch_file(self, owner: tuple[str, str], url: str) -> File:
        response = await self._call(self._http.FetchFile, http_pb2.FetchFileRequest(owner=_owner(owner), url=url))
        return msgspec.json.decode(response.file_json, type=File)

    async def extract_text(self, owner: tuple[str, str], file: File) -> str:
        request = documents_pb2.ExtractTextRequest(owner=_owner(owner), file_id=str(file.get("related_id")))
        return (await self._call(self._documents.ExtractText, request)).text

    async def _call(self, method: UnaryUnaryMultiCallable[Request, Response], request: Request) -> Response:
        try:
            response = await self._peer.call(method, request)
        except AioRpcError as error:
            raise NodeError("ToolServiceError", f"tool-execution failed: {error.details()}") from None
        if response.HasField("failure"):
            raise NodeError(response.failure.type, response.failure.message)
        return response


def _owner(owner: tuple[str, str]) -> Owner:
    return Owner(app_id=owner[0], user=owner[1])
