"""The gRPC face of the catalogue."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator

import msgspec
from opentelemetry.trace import SpanKind

from tailrace.tools.v1 import catalog_pb2 as pb
from tailrace.usage import Usage
from tailrace_files import Owner
from tailrace_rpc import logs, tracing
from tailrace_rpc.auth import Context
from tailrace_tools.catalog.catalog import Catalog, described
from tailrace_tools.errors import ToolError


class CatalogServicer:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    async def DescribeTools(self, request: pb.DescribeToolsRequest, context: Context) -> pb.DescribeToolsResponse:
        return pb.DescribeToolsResponse(groups=await asyncio.gather(*map(self._group, request.names)))

    async def InvokeTool(self, requests: AsyncIterator[pb.InvokeToolRequest], context: Context) -> None:
        async for request in requests:
            logs.adopt(request.trace)  # A stream's own metadata is of the first run that used it.
            await context.write(await self._invoke(request))

    async def _invoke(self, request: pb.InvokeToolRequest) -> pb.InvokeToolResponse:
        name, owner = request.name, Owner(request.owner.app_id, request.owner.user)
        spent: list[Usage] = []
        # The caller's span is the one that says execute_tool.
        attributes = {"tailrace.tool.name": name.name, "tailrace.tool.provider": name.provider}
        with tracing.span(f"InvokeTool {name.name}", SpanKind.SERVER, attributes, request.trace) as span:
            try:
                given = await self._catalog.call(
                    name, request.arguments_json, owner, request.idempotency_key, spent.append, request.conversation_id
                )
                if isinstance(given, pb.ChildApp):
                    return pb.InvokeToolResponse(child=given)
                response = pb.InvokeToolResponse(result=self._catalog.encoded(name.name, given))
            except ToolError as error:
                tracing.mark_failed(span, error.failure.type)
                response = pb.InvokeToolResponse(failure=error.failure)
        if spent:
            response.usage_json = msgspec.json.encode(sum(spent, Usage()))
        return response

    async def _group(self, name: pb.ToolName) -> pb.ToolGroup:
        try:
            tools = [await self._catalog.tool(name)] if name.name else await self._catalog.tools(name.provider)
        except ToolError as error:
            return pb.ToolGroup(fix=error.failure.message)
        return pb.ToolGroup(tools=[described(name.provider, tool) for tool in tools])
