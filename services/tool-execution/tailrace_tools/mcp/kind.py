"""The kind of source `mcp`."""

from __future__ import annotations

import asyncio
from importlib import import_module
from typing import TYPE_CHECKING, Literal

from tailrace_files import Storage
from tailrace_settings import Settings
from tailrace_tools.catalog.credentials import Access, Secret, revealed
from tailrace_tools.catalog.source import Source
from tailrace_tools.errors import ToolError
from tailrace_tools.http.servicer import HttpServicer
from tailrace_tools.mcp.addresses import Launcher, Site, host_of

if TYPE_CHECKING:
    from tailrace_tools.mcp.server import Server


class Config(Access):
    url: str = ""
    transport: Literal["", "http", "sse"] = ""
    command: list[str] = []
    env: dict[str, Secret] = {}
    cwd: str | None = None


class Mcp:
    def __init__(self, settings: Settings, storage: Storage, http: HttpServicer) -> None:
        self._settings = settings
        self._storage = storage
        self._http = http

    async def open(self, source: Source, content: bytes) -> Server:
        config, label = source.config_as(Config), f"The MCP server {source.name}"
        credentials = config.credentials()
        if bool(config.url) == bool(config.command):
            raise ToolError("InvalidSource", f"{label} needs either a url or a command.")
        if any(credentials) if config.command else config.env or config.cwd:
            raise ToolError("InvalidSource", "env and cwd go with a command, and headers and credentials with a url.")
        if config.command:
            return await self.server(
                Launcher(label, tuple(config.command), (*revealed(config.env).items(),), config.cwd)
            )
        host_of(url := config.url.strip())
        headers = tuple(credentials.headers.items())
        return await self.server(Site(label, credentials.signed(url), headers, config.transport, trusted=True))

    async def server(self, address: Launcher | Site) -> Server:
        """It connects when it is first asked for something."""
        module = await asyncio.to_thread(import_module, "tailrace_tools.mcp.server")
        server: Server = module.Server(address, self._settings, self._storage, self._http)
        return server
