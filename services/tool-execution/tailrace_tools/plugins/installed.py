"""The installed plugins. Their code is imported only if there are any."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, NoReturn, TypeVar, cast

from tailrace_rpc.refusals import Refusal
from tailrace_tools.catalog.source import Source
from tailrace_tools.catalog.sources import Sources, how_to_add
from tailrace_tools.errors import ToolError
from tailrace_tools.plugins.package import Package
from tailrace_tools.plugins.ports import Ports

if TYPE_CHECKING:
    from tailrace_tools.plugins.plugin import Plugin

log = logging.getLogger(__name__)

T = TypeVar("T")
KIND = "plugin"
_SWEEP_SECONDS = 3600


async def open_plugin(ports: Ports, source: Source, content: bytes) -> Plugin:
    def opened() -> Plugin:
        from tailrace_tools.plugins.plugin import Plugin

        return Plugin(ports, source, content)

    return await asyncio.to_thread(opened)


class Installed:
    """Its methods raise ToolError."""

    def __init__(self, ports: Ports, sources: Sources) -> None:
        self.ports = ports
        self._sources = sources

    async def install(self, content: bytes) -> str:
        """Gives its name."""

        def name_in_package() -> str:
            from tailrace_tools.plugins.declaration import read_declaration

            return read_declaration(Package(content)).name

        await self._sources.put(name := await asyncio.to_thread(name_in_package), KIND, None, content)
        return name

    @asynccontextmanager
    async def using(self, provider: str) -> AsyncIterator[Plugin]:
        """By its name, or that of one of its providers."""
        if (source := await self._sources.find(provider)) is None or source.kind != KIND:
            raise ToolError("ToolNotFound", how_to_add(provider))
        async with self._sources.using(source) as plugin:
            yield cast("Plugin", plugin)

    async def each(self, read: Callable[[Plugin], T]) -> list[T]:
        """One that cannot be opened hides no other."""
        found = []
        for name in [source.name for source in await self._sources.all() if source.kind == KIND]:
            try:
                async with self.using(name) as plugin:
                    found.append(read(plugin))
            except ToolError as error:
                log.error("The plugin %s cannot be used: %s", name, error)
        return found

    async def sweep(self) -> None:
        """Removes the builds of plugins that were replaced or removed."""
        builds = self.ports.builds
        if built := builds.digests():
            await asyncio.to_thread(builds.remove, built - set(await self.each(lambda plugin: plugin.package.digest)))

    async def keep_sweeping(self) -> NoReturn:
        """For builds that were in use at the time, and changes that another process has made."""
        while True:
            await asyncio.sleep(_SWEEP_SECONDS)
            try:
                await self.sweep()
            except (Refusal, OSError) as error:
                log.warning("Old builds of plugins cannot be removed: %s", error)
