"""The two tools of Dify's MCP plugins: one lists the tools of some servers, and the other calls one of those."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from functools import partial
from typing import TYPE_CHECKING

import msgspec

from tailrace_tools.catalog.arguments import checked
from tailrace_tools.catalog.schemas import object_of
from tailrace_tools.catalog.tool import Call, Parameter, Result, Tool
from tailrace_tools.errors import ToolError

if TYPE_CHECKING:
    from tailrace_tools.mcp.offers import Kind
    from tailrace_tools.mcp.server import Server

# Holds the servers that a call means, by name.
Servers = Callable[[Call], AbstractAsyncContextManager[Mapping[str, "Server"]]]

_EXTRAS: tuple[Kind, ...] = "resources", "prompts"
_SWITCHES = [Parameter(f"{kind}_as_tools", {"type": "boolean", "default": False}, for_model=False) for kind in _EXTRAS]
_WHAT_TO_CALL = [
    Parameter("tool_name", {"type": "string", "description": "The name of a listed tool."}, required=True),
    Parameter("arguments", {"type": "string", "description": "Its arguments, as a JSON object.", "default": "{}"}),
]


def relays(servers: Servers, prefix: str = "mcp_sse", where: Sequence[Parameter] = ()) -> list[Tool]:
    """`where` are the parameters that `servers` reads."""
    listing, calling = [*where, *_SWITCHES], [*_WHAT_TO_CALL, *where, *_SWITCHES]
    return [
        Tool(f"{prefix}_list_tools", "Lists the MCP tools that can be called.", listing, partial(_list, servers)),
        Tool(f"{prefix}_call_tool", "Calls one of the listed MCP tools.", calling, partial(_call, servers)),
    ]


async def _list(servers: Servers, call: Call) -> Result:
    async with servers(call) as held:
        listed = [
            {"name": name, "description": tool.description, "parameters": object_of(tool.parameters)}
            for name, tool in (await _tools(held, call)).items()
        ]
    # Apps cut the plugins' heading off this text.
    return Result(f"MCP Server tools list: \n{json.dumps(listed, ensure_ascii=False)}", listed)


async def _call(servers: Servers, call: Call) -> Result:
    async with servers(call) as held:
        tools, name = await _tools(held, call), call.arguments["tool_name"].strip()
        if name not in tools:
            raise ToolError("ToolNotFound", f"There is no MCP tool {name}. Use one of these: {', '.join(tools)}.")
        tool, text = tools[name], call.arguments["arguments"].encode()
        arguments = checked(text, tool.parameters)
        assert callable(tool.run)
        # A tool that declares no parameters may take any.
        return await tool.run(call._replace(arguments=arguments if tool.parameters else msgspec.json.decode(text)))


async def _tools(servers: Mapping[str, Server], call: Call) -> dict[str, Tool]:
    kinds: list[Kind] = ["tools", *(kind for kind in _EXTRAS if call.arguments[f"{kind}_as_tools"])]
    asked = [(name, server.offered(kind)) for name, server in servers.items() for kind in kinds]
    answers = await asyncio.gather(*(question for _, question in asked), return_exceptions=True)
    tools: dict[str, Tool] = {}
    for (server_name, _), answer in zip(asked, answers, strict=True):
        if isinstance(answer, BaseException):
            raise answer
        for tool in answer:
            tools[f"{server_name}__{tool.name}" if tool.name in tools else tool.name] = tool
    return tools
