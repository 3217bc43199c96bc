"""The MCP servers that apps name themselves. They are strangers: never a command, and under the egress policy."""

from __future__ import annotations

import asyncio
from collections import Counter, OrderedDict
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec import Struct

from tailrace_files import Owner
from tailrace_tools.catalog.arguments import invalid
from tailrace_tools.catalog.tool import Call, Parameter
from tailrace_tools.errors import ToolError
from tailrace_tools.mcp.addresses import Site, host_of
from tailrace_tools.mcp.kind import Mcp
from tailrace_tools.mcp.relays import relays

if TYPE_CHECKING:
    from tailrace_tools.mcp.server import Server

_MOST_KEPT = 128
_MOST_NAMED = 32
_CONFIG = [Parameter("servers_config", {"type": "string"}, required=True, for_model=False)]
_ADDRESS = [
    Parameter("server_url", {"type": "string", "description": "The URL of the MCP server."}, required=True),
    Parameter("headers", {"type": "object", "description": "HTTP headers for it.", "default": {}}),
    Parameter("transport", {"type": "string", "default": ""}, for_model=False),
]


class _Entry(Struct):
    url: str = ""
    headers: dict[str, str | int] | None = None
    transport: str = ""
    type: str = ""
    command: Any = None
    disabled: bool = False


class NamedServers:
    """A session may hold state, so each end user of each app has their own."""

    def __init__(self, mcp: Mcp) -> None:
        self.tools = [*relays(self._servers, "mcp_sse", _CONFIG), *relays(self._servers, "mcp", _ADDRESS)]
        self._mcp = mcp
        self._kept: OrderedDict[tuple[Owner, Site], Server] = OrderedDict()
        self._users: Counter[tuple[Owner, Site]] = Counter()

    async def aclose(self) -> None:
        await asyncio.gather(*(server.aclose() for server in self._kept.values()))

    @asynccontextmanager
    async def _servers(self, call: Call) -> AsyncIterator[dict[str, Server]]:
        keys = {name: (call.owner, site) for name, site in sites_in(call.arguments).items()}
        self._users.update(keys.values())
        try:
            for key in keys.values():
                if key not in self._kept:
                    self._kept.setdefault(key, await self._mcp.server(key[1]))
                self._kept.move_to_end(key)
            yield {name: self._kept[key] for name, key in keys.items()}
        finally:
            self._users -= Counter(keys.values())
            if (surplus := len(self._kept) - _MOST_KEPT) > 0:
                for key in [key for key in self._kept if key not in self._users][:surplus]:
                    self._kept.pop(key).retire()


def sites_in(arguments: Mapping[str, Any]) -> dict[str, Site]:
    from tailrace_dsl.mcp_servers import servers_in  # Its package is slow to import.

    if "server_url" in arguments:
        name, config = "headers", {"server": {**arguments, "url": arguments["server_url"]}}
    elif (servers := servers_in(arguments["servers_config"])) is not None:
        name, config = "servers_config", servers
    else:
        raise invalid("servers_config", "must be a URL, or a JSON object of servers")
    try:
        entries = msgspec.convert(config, dict[str, _Entry])
    except msgspec.ValidationError as error:
        raise invalid(name, f"is wrong: {error}") from None
    if len(entries) > _MOST_NAMED:
        raise invalid(name, f"names more than {_MOST_NAMED} servers")
    return {key: _site(entry) for key, entry in entries.items() if not entry.disabled}


def _site(entry: _Entry) -> Site:
    if entry.command and not entry.url:
        message = "An app cannot name a command as its MCP server. Only the operator can: `tailrace tools add mcp`."
        raise ToolError("ToolParameterError", message)
    url, headers = entry.url.strip(), tuple((name, str(value)) for name, value in (entry.headers or {}).items())
    return Site(f"The MCP server at {host_of(url)}", url, headers, entry.transport or entry.type, trusted=False)
