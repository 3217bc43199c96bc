"""The engine's end of tool-execution. Each method that does work raises NodeError."""

from __future__ import annotations

from typing import TypeVar

import msgspec
from grpc.aio import AioRpcError, UnaryUnaryMultiCallable

from tailrace.executions import Values
from tailrace.files import File
from tailrace.tools.v1 import catalog_pb2, documents_pb2, http_pb2
from tailrace.tools.v1.catalog_pb2_grpc import CatalogServiceStub
from tailrace.tools.v1.documents_pb2_grpc import DocumentServiceStub
from tailrace.tools.v1.http_pb2_grpc import HttpServiceStub
from tailrace.tools.v1.message_pb2 import Owner
from tailrace_engine.core.behaviour import Need, NodeError
from tailrace_rpc.channels import Peer, Request

Response = TypeVar(
    "Response",
    http_pb2.SendResponse,
    http_pb2.FetchFileResponse,
    documents_pb2.ExtractTextResponse,
    catalog_pb2.InvokeToolResponse,
)


class Tools:
    def __init__(self, peer: Peer) -> None:
        self._peer = peer
        self._http = HttpServiceStub(peer.channel)
        self._documents = DocumentServiceStub(peer.channel)
        self._catalog = CatalogServiceStub(peer.channel)
        self._met: set[Need] = set()

    async def fix_for(self, need: Need) -> str:
        """Empty if the need is met. It names `provider/tool`, or `provider/*` for any tool of the provider."""
        if need in self._met:
            return ""
        provider, _, tool = need.name.rpartition("/")
        name = catalog_pb2.ToolName(provider=provider, name="" if tool == "*" else tool)
        try:
            response = await self._peer.call(
                self._catalog.DescribeTools, catalog_pb2.DescribeToolsRequest(names=[name])
            )
        except AioRpcError as error:
            return f"Start tool-execution, and check TAILRACE_TOOLS_ADDRESS. It answered {error.code().name}."
        if response.groups[0].tools:
            self._met.add(need)
        return response.groups[0].fix

    async def invoke(
        self, owner: tuple[str, str], name: catalog_pb2.ToolName, arguments: Values, idempotency_key: str
    ) -> catalog_pb2.ToolResult:
        request = catalog_pb2.InvokeToolRequest(
            owner=_owner(owner),
            name=name,
            arguments_json=msgspec.json.encode(arguments),
            idempotency_key=idempotency_key,
        )
        return (await self._call(self._catalog.InvokeTool, request)).result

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
