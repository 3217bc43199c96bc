"""The engine's end of tool-execution. Each method that does work raises NodeError."""

from __future__ import annotations

import msgspec
from grpc.aio import AioRpcError

from tailrace.executions import Values
from tailrace.files import File
from tailrace.tools.v1 import catalog_pb2, documents_pb2, http_pb2
from tailrace.tools.v1.catalog_pb2_grpc import CatalogServiceStub
from tailrace.tools.v1.documents_pb2_grpc import DocumentServiceStub
from tailrace.tools.v1.http_pb2_grpc import HttpServiceStub
from tailrace.tools.v1.message_pb2 import Owner
from tailrace_engine.core.behaviour import Need
from tailrace_engine.remote import Remote
from tailrace_rpc.channels import Peer


class Tools:
    def __init__(self, peer: Peer) -> None:
        self._remote = Remote(peer, "tool-execution", "TAILRACE_TOOLS_ADDRESS", "ToolServiceError")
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
            response = await self._remote.peer.call(
                self._catalog.DescribeTools, catalog_pb2.DescribeToolsRequest(names=[name])
            )
        except AioRpcError as error:
            return self._remote.fix_for(error)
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
        return (await self._remote.call(self._catalog.InvokeTool, request)).result

    async def send(self, owner: tuple[str, str], request: http_pb2.SendRequest) -> http_pb2.Reply:
        request.owner.CopyFrom(_owner(owner))
        return (await self._remote.call(self._http.Send, request)).reply

    async def fetch_file(self, owner: tuple[str, str], url: str) -> File:
        response = await self._remote.call(
            self._http.FetchFile, http_pb2.FetchFileRequest(owner=_owner(owner), url=url)
        )
        return msgspec.json.decode(response.file_json, type=File)

    async def extract_text(self, owner: tuple[str, str], file: File) -> str:
        request = documents_pb2.ExtractTextRequest(owner=_owner(owner), file_id=str(file.get("related_id")))
        return (await self._remote.call(self._documents.ExtractText, request)).text


def _owner(owner: tuple[str, str]) -> Owner:
    return Owner(app_id=owner[0], user=owner[1])
