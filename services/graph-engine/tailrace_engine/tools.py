"""The engine's end of tool-execution. Each method that does work raises NodeError."""

from __future__ import annotations

import time

import msgspec
from grpc.aio import AioRpcError
from opentelemetry.trace import SpanKind

from tailrace.executions import Values
from tailrace.files import File
from tailrace.tools.v1 import catalog_pb2, documents_pb2, http_pb2
from tailrace.tools.v1.catalog_pb2_grpc import CatalogServiceStub
from tailrace.tools.v1.documents_pb2_grpc import DocumentServiceStub
from tailrace.tools.v1.http_pb2_grpc import HttpServiceStub
from tailrace.tools.v1.message_pb2 import Owner
from tailrace_engine.remote import Remote
from tailrace_rpc import logs, tracing
from tailrace_rpc.channels import Peer
from tailrace_rpc.lanes import Lanes

_FRESH_SECONDS = 2


class Tools:
    def __init__(self, peer: Peer) -> None:
        self.peer = peer
        self.remote = Remote(peer, "tool-execution", "TAILRACE_TOOLS_ADDRESS", "ToolServiceError")
        self._http = HttpServiceStub(peer.channel)
        self._documents = DocumentServiceStub(peer.channel)
        self._catalog = CatalogServiceStub(peer.channel)
        self._calls = Lanes(peer, self._catalog.InvokeTool)
        self._described: dict[tuple[str, str], tuple[float, catalog_pb2.ToolGroup]] = {}

    async def describe(self, provider: str, tool: str) -> catalog_pb2.ToolGroup:
        """Of one tool, or with no name, of all of the provider's. Raises AioRpcError."""
        stale_at, group = self._described.get((provider, tool), (0, None))
        if group is None or time.monotonic() > stale_at:
            request = catalog_pb2.DescribeToolsRequest(names=[catalog_pb2.ToolName(provider=provider, name=tool)])
            (group,) = (await self.peer.call(self._catalog.DescribeTools, request)).groups
            if group.tools:
                self._described[provider, tool] = time.monotonic() + _FRESH_SECONDS, group
        return group

    def forget(self) -> None:
        self._described.clear()

    async def invoke(
        self,
        owner: tuple[str, str],
        name: catalog_pb2.ToolName,
        arguments: Values,
        idempotency_key: str,
        conversation_id: str = "",
    ) -> catalog_pb2.InvokeToolResponse:
        """A tool's own failure is part of the response, as it may have cost something."""
        request = catalog_pb2.InvokeToolRequest(
            owner=_owner(owner),
            name=name,
            arguments_json=msgspec.json.encode(arguments),
            idempotency_key=idempotency_key,
            conversation_id=conversation_id,
        )
        attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name.name}
        try:
            with tracing.span(f"execute_tool {name.name}", SpanKind.INTERNAL, attributes) as span:
                request.trace.update(tracing.headers() | dict(logs.metadata()))
                response = await self._calls.call(request)
                if response.HasField("failure"):
                    tracing.mark_failed(span, response.failure.type)
                return response
        except AioRpcError as error:
            raise self.remote.failed(error) from None

    async def send(self, owner: tuple[str, str], request: http_pb2.SendRequest) -> http_pb2.Reply:
        request.owner.CopyFrom(_owner(owner))
        return (await self.remote.call(self._http.Send, request)).reply

    async def fetch_file(self, owner: tuple[str, str], url: str) -> File:
        response = await self.remote.call(self._http.FetchFile, http_pb2.FetchFileRequest(owner=_owner(owner), url=url))
        return msgspec.json.decode(response.file_json, type=File)

    async def extract_text(self, owner: tuple[str, str], file: File) -> str:
        request = documents_pb2.ExtractTextRequest(owner=_owner(owner), file_id=str(file.get("related_id")))
        return (await self.remote.call(self._documents.ExtractText, request)).text


def _owner(owner: tuple[str, str]) -> Owner:
    return Owner(app_id=owner[0], user=owner[1])
