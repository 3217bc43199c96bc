"""Finds tools, whoever provides them, and holds each call to its limits."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Sequence

import msgspec

from tailrace.tools.v1 import catalog_pb2 as pb
from tailrace.usage import Usage
from tailrace_files import Owner
from tailrace_settings import Settings
from tailrace_tools.catalog.arguments import checked
from tailrace_tools.catalog.sources import how_to_add
from tailrace_tools.catalog.tool import Call, Provider, Result, Tool
from tailrace_tools.errors import ToolError

_encode = msgspec.json.Encoder().encode


class Catalog:
    """Its methods raise ToolError."""

    def __init__(self, settings: Settings) -> None:
        self.providers: list[Provider] = []
        """The first that has a name serves it."""
        self._seconds = settings.tools.seconds
        self._most_bytes = settings.limits.value_bytes

    async def tools(self, name: str) -> Sequence[Tool]:
        return [tool for tool in await self._all(name) if tool.listed]

    async def _all(self, name: str) -> Sequence[Tool]:
        for provider in self.providers:
            if tools := await provider.tools(name):
                return tools
        raise ToolError("ToolNotFound", how_to_add(name))

    async def tool(self, name: pb.ToolName) -> Tool:
        tools = await self._all(name.provider)
        for tool in tools:
            if name.name == tool.name or name.name in tool.aliases or "*" in tool.aliases:
                return tool._replace(name=name.name)
        names = ", ".join(tool.name for tool in tools if tool.listed)
        raise ToolError("ToolNotFound", f"{name.provider} has no tool {name.name}. Use one of these: {names}.")

    async def call(
        self,
        name: pb.ToolName,
        arguments_json: bytes,
        owner: Owner,
        key: str,
        spend: Callable[[Usage], None],
        conversation_id: str = "",
    ) -> Result | pb.ChildApp:
        try:
            async with asyncio.timeout(self._seconds):
                tool = await self.tool(name)
                arguments = checked(arguments_json, tool.parameters)
                if callable(tool.run):
                    return await tool.run(Call(arguments, owner, key, spend, conversation_id))
        except TimeoutError:
            message = f"{name.name} took more than {self._seconds:g} s (tools.seconds)."
            raise ToolError("TimeoutError", message) from None
        child = pb.ChildApp(inputs_json=_encode(arguments))
        child.MergeFrom(tool.run)
        return child

    def encoded(self, name: str, result: Result) -> pb.ToolResult:
        text, json, files, variables = result
        encoded = pb.ToolResult(
            text=text, json=_encode(json), files_json=_encode(files), variables_json=_encode(variables)
        )
        if encoded.ByteSize() > self._most_bytes:
            message = f"The output of {name} is larger than {self._most_bytes:,} bytes (limits.value_bytes)."
            raise ToolError("OutputTooLarge", message)
        return encoded


def described(provider: str, tool: Tool) -> pb.Tool:
    parameters = [
        pb.ToolParameter(name=name, schema_json=_encode(schema).decode(), required=required, for_model=for_model)
        for name, schema, required, for_model in tool.parameters
    ]
    name, app = pb.ToolName(provider=provider, name=tool.name), None if callable(tool.run) else tool.run
    return pb.Tool(name=name, description=tool.description, parameters=parameters, app=app)
