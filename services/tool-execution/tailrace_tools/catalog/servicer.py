"""The gRPC face of the catalogue. It finds tools, and holds each call to its limits."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence

import msgspec
from opentelemetry.trace import SpanKind

from tailrace.tools.v1 import catalog_pb2 as pb
from tailrace_files import Owner
from tailrace_rpc import tracing
from tailrace_rpc.auth import Context, metadata_of
from tailrace_settings import Settings
from tailrace_tools.catalog.arguments import checked
from tailrace_tools.catalog.tool import Call, Provider, Tool
from tailrace_tools.errors import ToolError


class CatalogServicer:
    def __init__(self, settings: Settings, providers: Sequence[Provider]) -> None:
        self._seconds = settings.tools.seconds
        self._most_bytes = settings.limits.value_bytes
        self._providers = providers

    async def DescribeTools(self, request: pb.DescribeToolsRequest, context: Context) -> pb.DescribeToolsResponse:
        return pb.DescribeToolsResponse(groups=await asyncio.gather(*map(self._group, request.names)))

    async def InvokeTool(self, request: pb.InvokeToolRequest, context: Context) -> pb.InvokeToolResponse:
        name = request.name
        attributes = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": name.name,
            "tailrace.tool.provider": name.provider,
        }
        with tracing.span(f"execute_tool {name.name}", SpanKind.SERVER, attributes, metadata_of(context)) as span:
            try:
                return pb.InvokeToolResponse(result=await self._invoke(request))
            except ToolError as error:
                tracing.mark_failed(span, error.failure.type)
                return pb.InvokeToolResponse(failure=error.failure)

    async def _group(self, name: pb.ToolName) -> pb.ToolGroup:
        try:
            tools = [await self._tool(name)] if name.name else await self._tools(name.provider)
        except ToolError as error:
            return pb.ToolGroup(fix=error.failure.message)
        return pb.ToolGroup(tools=[_described(name.provider, tool) for tool in tools])

    async def _invoke(self, request: pb.InvokeToolRequest) -> pb.ToolResult:
        name, owner = request.name.name, Owner(request.owner.app_id, request.owner.user)
        try:
            async with asyncio.timeout(self._seconds):
                tool = await self._tool(request.name)
                arguments = checked(request.arguments_json, tool.parameters)
                text, json, files = await tool.run(Call(arguments, owner, request.idempotency_key))
        except TimeoutError:
            raise ToolError("TimeoutError", f"{name} took more than {self._seconds:g} s (tools.seconds).") from None
        result = pb.ToolResult(text=text, json=msgspec.json.encode(json), files_json=msgspec.json.encode(files))
        if result.ByteSize() > self._most_bytes:
            message = f"The output of {name} is larger than {self._most_bytes:,} bytes (limits.value_bytes)."
            raise ToolError("OutputTooLarge", message)
        return result

    async def _tool(self, name: pb.ToolName) -> Tool:
        tools = {tool.name: tool for tool in await self._tools(name.provider)}
        if name.name not in tools:
            message = f"{name.provider} has no tool {name.name}. Use one of these: {', '.join(tools)}."
            raise ToolError("ToolNotFound", message)
        return tools[name.name]

    async def _tools(self, name: str) -> Sequence[Tool]:
        for provider in self._providers:
            if tools := await provider.tools(name):
                return tools
        raise ToolError("ToolNotFound", f"This installation has no tool provider {name}. Replace the tool.")


def _described(provider: str, tool: Tool) -> pb.Tool:
    parameters = [
        pb.ToolParameter(
            name=name, schema_json=msgspec.json.encode(schema).decode(), required=required, for_model=for_model
        )
        for name, schema, required, for_model in tool.parameters
    ]
    name = pb.ToolName(provider=provider, name=tool.name)
    return pb.Tool(name=name, description=tool.description, parameters=parameters)
