"""The installed strategies: those of plugins, those in the operator's folder, and those of entry points."""

from __future__ import annotations

import importlib.util
import inspect
import logging
import sys
from collections.abc import Callable, Iterator
from functools import partial
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import NamedTuple

from async_lru import alru_cache
from msgspec.structs import replace

from tailrace.strategies import ENTRY_POINT_GROUP, Manifest, Strategy, StrategyError, read_manifest
from tailrace_agents.plugins.remote import Plugins

log = logging.getLogger(__name__)


class Installed(NamedTuple):
    manifest: Manifest
    make: Callable[[], Strategy]


class Registry:
    """A plugin's strategy wins over one of ours that stands in for it."""

    def __init__(self, folder: Path | None, plugins: Plugins, adapt: Callable[[Manifest], Strategy]) -> None:
        self._plugins = plugins
        self._recently_listed = alru_cache(maxsize=1000, ttl=1)(plugins.manifests)
        self._adapt = adapt
        self.installed: list[Installed] = []
        for name, load in _sources(folder):
            try:
                manifest, make = load()
                self.installed.append(Installed(replace(manifest, parameters=list(make().get_parameters())), make))
            except Exception as error:  # Apps that need it say so, and the others run.
                log.error("The strategy %s cannot be loaded: %s: %s", name, type(error).__name__, error)

    async def manifests(self) -> list[Manifest]:
        own = [installed.manifest for installed in self.installed]
        try:
            return [*await self._plugins.manifests(), *own]
        except StrategyError as error:
            log.warning("The strategies of plugins cannot be listed: %s", error)
            return own

    async def find(self, provider: str, name: str) -> Installed:
        for manifests in self._recently_listed, self._plugins.manifests:
            of_plugin = await manifests(provider) if "/" in provider else []
            for installed in [*(Installed(one, partial(self._adapt, one)) for one in of_plugin), *self.installed]:
                if installed.manifest.answers_to(provider, name):
                    return installed
        raise StrategyError(f"The strategy {provider}/{name} is not installed.")


def _sources(folder: Path | None) -> Iterator[tuple[object, Callable[[], Installed]]]:
    for path in sorted([*folder.glob("*.yaml"), *folder.glob("*/*.yaml")] if folder else ()):
        yield path, partial(_from_file, path)
    for entry_point in entry_points(group=ENTRY_POINT_GROUP):
        yield entry_point.value, partial(_from_entry_point, entry_point)


def _from_entry_point(entry_point: EntryPoint) -> Installed:
    make = entry_point.load()
    return Installed(read_manifest(inspect.getfile(make)), make)


def _from_file(path: Path) -> Installed:
    manifest = read_manifest(path)
    # Dify's manifests give the source from their plugin's root. It lies beside them all the same.
    source = path.with_name(Path(manifest.extra.python.source or f"{path.stem}.py").name)
    spec = importlib.util.spec_from_file_location(
        f"tailrace_strategy_{manifest.identity.author}_{manifest.identity.name}", source
    )
    if spec is None or spec.loader is None:
        raise ImportError(f"{source} is no Python file")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    classes = [value for value in vars(module).values() if inspect.isclass(value) and value.__module__ == spec.name]
    strategies = [value for value in classes if issubclass(value, Strategy)]
    if len(strategies) != 1:
        raise ImportError(f"{source} must define one class with get_parameters and invoke, not {len(strategies)}")
    return Installed(manifest, strategies[0])
