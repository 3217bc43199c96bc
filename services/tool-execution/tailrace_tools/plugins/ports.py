"""What the rest of the service gives to plugins."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from tailrace_files import Storage
from tailrace_models import Models
from tailrace_settings import Settings
from tailrace_tools.catalog.catalog import Catalog
from tailrace_tools.http.servicer import HttpServicer
from tailrace_tools.plugins.builds import Builds
from tailrace_tools.store.plugin_values import PluginValues

if TYPE_CHECKING:
    from tailrace_tools.plugins.counter import Counter


@dataclass
class Ports:
    settings: Settings
    storage: Storage
    models: Models
    catalog: Catalog
    http: HttpServicer
    values: PluginValues
    builds: Builds

    @cached_property
    def counter(self) -> Counter:
        from tailrace_tools.plugins.counter import Counter  # aiohttp is slow to import.

        return Counter()

    async def aclose(self) -> None:
        if "counter" in vars(self):
            await self.counter.aclose()
