"""The gRPC face of the sources."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

import msgspec

from tailrace.tools.v1 import catalog_pb2
from tailrace.tools.v1 import sources_pb2 as pb
from tailrace_rpc.auth import Context
from tailrace_rpc.refusals import invalid, not_found
from tailrace_tools.catalog.catalog import Catalog, described
from tailrace_tools.catalog.sources import Sources
from tailrace_tools.catalog.tool import Tool
from tailrace_tools.errors import ToolError

_LONGEST_NAME = 255


class SourceServicer:
    def __init__(self, catalog: Catalog, sources: Sources, builtin: Sequence[str], seconds: float) -> None:
        self._catalog = catalog
        self._sources = sources
        self._builtin = builtin
        self._seconds = seconds

    async def PutSource(self, request: pb.PutSourceRequest, context: Context) -> pb.PutSourceResponse:
        name = self._changeable(request.name)
        try:
            config = msgspec.json.decode(request.config_json or "null", type=dict[str, Any] | None)
        except (ValueError, RecursionError) as error:
            raise invalid(f"config: {error}") from None
        async with refusing(self._seconds):
            tools = await self._sources.put(name, request.kind, config, request.content)
        return pb.PutSourceResponse(tools=_listed(name, tools))

    async def ListSources(self, request: pb.ListSourcesRequest, context: Context) -> pb.ListSourcesResponse:
        response = pb.ListSourcesResponse(sources=[pb.Source(name=name, kind="builtin") for name in self._builtin])
        for name, kind, _, config, _ in await self._sources.all():
            app_id = str(config.get("app", "")) if kind == "app" else ""
            response.sources.add(name=name, kind=kind, configured=name in self._sources.configured, app_id=app_id)
        return response

    async def GetSource(self, request: pb.GetSourceRequest, context: Context) -> pb.GetSourceResponse:
        if request.name not in self._builtin and not await self._sources.find(request.name):
            raise not_found(f"There is no source of tools named {request.name}.")
        async with refusing(self._seconds):
            tools = await self._catalog.tools(request.name)
        return pb.GetSourceResponse(tools=_listed(request.name, tools))

    async def DeleteSource(self, request: pb.DeleteSourceRequest, context: Context) -> pb.DeleteSourceResponse:
        if not await self._sources.delete(self._changeable(request.name)):
            raise not_found(f"There is no source of tools named {request.name}.")
        return pb.DeleteSourceResponse()

    def _changeable(self, name: str) -> str:
        if not (0 < len(name) <= _LONGEST_NAME and name.replace("\u3000", " ").isprintable()):
            raise invalid(f"A source's name is 1 to {_LONGEST_NAME} printable characters.")
        if name in self._builtin:
            raise invalid(f"{name} is built in. Choose another name, and bind the app's provider to that.")
        if name in self._sources.configured:
            raise invalid(f"{name} is set in tailrace.toml. Change it there.")
        return name


@asynccontextmanager
async def refusing(seconds: float) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(seconds):
            yield
    except ToolError as error:
        raise invalid(error.failure.message, "invalid_source") from None
    except TimeoutError:
        message = f"The source did not list its tools in {seconds:g} s (tools.seconds)."
        raise invalid(message, "invalid_source") from None


def _listed(provider: str, tools: Sequence[Tool]) -> list[catalog_pb2.Tool]:
    listed = [described(provider, tool) for tool in tools if tool.listed]
    for tool in listed:
        tool.ClearField("app")  # Its file may hold secrets.
    return listed
