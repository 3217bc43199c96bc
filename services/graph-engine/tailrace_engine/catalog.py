"""Apps, compiled and kept at hand, and the check of every API key."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, replace

from async_lru import alru_cache

from tailrace_dsl import InvalidApp, Problem
from tailrace_engine.compiler import Program, compile_app
from tailrace_engine.store.apps import AppRecord, AppStore, Draft, VersionRecord, digest_of
from tailrace_rpc.refusals import not_found, unauthorized


@dataclass(frozen=True)
class Version:
    id: str
    app_id: str
    program: Program
    sealed: bool


class Catalog:
    def __init__(self, store: AppStore, ports: Mapping[str, object]) -> None:
        self._store = store
        self._ports = ports
        self.version = alru_cache(maxsize=1000)(self._load)
        self._version_for_key = alru_cache(maxsize=100_000)(self._look_up_key)

    async def compile(self, source: bytes) -> Program:
        """Raises InvalidApp. In a thread, so that a large file holds up no stream."""
        return await asyncio.to_thread(compile_app, source, self._ports)

    async def authenticate(self, api_key: str, version_id: str = "") -> Version:
        """A version of the key's app, by default the current one."""
        current = await self.version(await self._version_for_key(digest_of(api_key)))
        if version_id in ("", current.id):
            return current
        if all(version.id != version_id for version in await self._store.versions(current.app_id)):
            raise not_found("The app has no such version.")
        # Its conversations may hold a later version's secret.
        return replace(await self.version(version_id), sealed=current.sealed)

    async def app(self, app_id: str) -> AppRecord:
        if found := await self._store.apps(app_id):
            return found[0]
        raise not_found("There is no such app.")

    async def create_app(self, source: bytes) -> tuple[str, Program, str]:
        """The app's id, its program and its first key."""
        program = await self.compile(source)
        draft = Draft(program.name, program.mode, source, sealed=program.plan.secrets is not None)
        app_id, _, api_key = await self._store.create(draft)
        return app_id, program, api_key

    async def create_version(self, app_id: str, source: bytes) -> tuple[VersionRecord, Program]:
        app, program = await self.app(app_id), await self.compile(source)
        if program.mode != app.mode:
            raise InvalidApp(
                Problem(f"The app's mode is {app.mode}, not {program.mode}", "Import the file as a new app.")
            )
        # Conversations outlive versions, and may hold an earlier one's secret.
        draft = Draft(program.name, program.mode, source, sealed=app.sealed or program.plan.secrets is not None)
        version = await self._store.add_version(app_id, draft)
        self._version_for_key.cache_clear()
        return version, program

    async def revoke_key(self, app_id: str, key_id: str) -> None:
        if not await self._store.delete_key(app_id, key_id):
            raise not_found("The app has no such key.")
        self._version_for_key.cache_clear()

    async def _look_up_key(self, digest: str) -> str:
        if version_id := await self._store.version_for_key(digest):
            return version_id
        raise unauthorized("The API key is not valid.")

    async def _load(self, version_id: str) -> Version:
        app_id, source, sealed = await self._store.source(version_id)
        return Version(version_id, app_id, await self.compile(source), sealed)
