"""Apps, compiled and kept at hand, and the check of every API key."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Mapping
from dataclasses import dataclass

from async_lru import alru_cache

from tailrace_dsl import InvalidApp, Problem
from tailrace_engine.compiler import Program, compile_app, reviewed
from tailrace_engine.nodes.schedule import Schedule
from tailrace_engine.store.apps import AppRecord, AppStore, Draft, VersionRecord, digest_of
from tailrace_rpc.refusals import not_found, unauthorized


@dataclass(frozen=True)
class Version:
    id: str
    app_id: str
    program: Program
    sealed: bool
    """Some version of the app has secrets. Conversations outlive versions, so that holds for all."""


class Catalog:
    def __init__(self, store: AppStore, ports: Mapping[str, object]) -> None:
        self._store = store
        self._ports = ports
        self.changed = asyncio.Event()
        """Set when an app gets a new current version."""
        self.version = alru_cache(maxsize=1000)(self._load)
        self._current_by_key = alru_cache(maxsize=100_000)(self._look_up_key)

    async def compile(self, source: bytes) -> Program:
        """Of a file that is new to us. Raises InvalidApp."""
        return await reviewed(await self._compile(source))

    async def app_of(self, api_key: str) -> str:
        return (await self._current_by_key(digest_of(api_key)))[0]

    async def authenticate(self, api_key: str, version_id: str = "") -> Version:
        """A version of the key's app, by default the current one."""
        app_id, current_id = await self._current_by_key(digest_of(api_key))
        if version_id and all(version.id != version_id for version in await self._store.versions(app_id)):
            raise not_found("The app has no such version.")
        return await self.version(version_id or current_id)

    async def current(self, app_id: str) -> Version | None:
        found = await self._store.apps(app_id)
        return await self.version(found[0].version_id) if found else None

    async def app(self, app_id: str) -> AppRecord:
        if found := await self._store.apps(app_id):
            return found[0]
        raise not_found("There is no such app.")

    async def create_app(self, source: bytes) -> tuple[str, Program, str]:
        """The app's id, its program and its first key."""
        program = await self.compile(source)
        app_id, _, api_key = await self._store.create(_draft(source, program))
        self.changed.set()
        return app_id, program, api_key

    async def create_version(self, app_id: str, source: bytes, current: bool = True) -> tuple[VersionRecord, Program]:
        app, program = await self.app(app_id), await self.compile(source)
        if program.mode != app.mode:
            raise InvalidApp(
                Problem(f"The app's mode is {app.mode}, not {program.mode}", "Import the file as a new app.")
            )
        draft = _draft(source, program)
        version = await self._store.add_version(app_id, draft, current)
        if draft.has_secrets and not app.sealed:
            self.version.cache_clear()
        self._current_by_key.cache_clear()
        self.changed.set()
        return version, program

    async def revoke_key(self, app_id: str, key_id: str) -> None:
        if not await self._store.delete_key(app_id, key_id):
            raise not_found("The app has no such key.")
        self._current_by_key.cache_clear()

    async def _look_up_key(self, digest: str) -> tuple[str, str]:
        if found := await self._store.app_for_key(digest):
            return found
        raise unauthorized("The API key is not valid.")

    async def _load(self, version_id: str) -> Version:
        app_id, source, sealed = await self._store.source(version_id)
        return Version(version_id, app_id, await self._compile(source), sealed)

    async def _compile(self, source: bytes) -> Program:
        """In a thread, so that a large file holds up no stream."""
        return await asyncio.to_thread(compile_app, source, self._ports)


def _draft(source: bytes, program: Program) -> Draft:
    schedules = {node_id: entry for node_id, entry in program.entries.items() if isinstance(entry, Schedule)}
    due_at = {node_id: at for node_id, schedule in schedules.items() if (at := schedule.next_after(time.time()))}
    return Draft(program.name, program.mode, source, program.plan.secrets is not None, due_at)
