"""Apps, compiled and kept at hand, and the check of every API key."""

from __future__ import annotations

import asyncio
import logging
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from async_lru import alru_cache

from tailrace.tools.v1.catalog_pb2 import ChildApp
from tailrace_dsl import InvalidApp, Problem
from tailrace_engine.bindings import Bindings, Bound, configured_by
from tailrace_engine.compiler import Program, compile_app, reviewed
from tailrace_engine.core.masking import Secrets
from tailrace_engine.exports import handed_on
from tailrace_engine.nodes.schedule import Schedule
from tailrace_engine.running.locks import Locks
from tailrace_engine.store.apps import Applied, AppRecord, AppStore, Draft, Stored, VersionRecord, digest_of
from tailrace_rpc.ids import new_id
from tailrace_rpc.refusals import Refusal, invalid, not_found, unauthorized
from tailrace_settings import Settings

if TYPE_CHECKING:
    from tailrace_engine.running.others import Others

log = logging.getLogger(__name__)

# In a cluster, a revoked key works no longer than this, even if the news of that is lost.
_KEY_SECONDS = 5


@dataclass(frozen=True)
class Version:
    id: str
    app_id: str
    source: bytes
    program: Program
    sealed: bool
    """Some version of the app has secrets. Conversations outlive versions, so that holds for all."""

    def under(self, parent: Version) -> Version:
        """For a child run, whose inputs may hold its parent's secrets."""
        own, inherited = self.program.plan.secrets, parent.program.plan.secrets
        secrets = Secrets([*inherited.values, *(own.values if own else ())]) if inherited else own
        program = replace(self.program, plan=replace(self.program.plan, secrets=secrets))
        return replace(self, program=program, sealed=self.sealed or parent.sealed)


class Catalog:
    def __init__(self, settings: Settings, store: AppStore, ports: Mapping[str, object], others: Others) -> None:
        self._others = others
        self._settings = settings
        self._changing = Locks()
        self._store = store
        self._ports = ports
        self.changed = asyncio.Event()
        """Set when an app gets a new current version."""
        self.version = alru_cache(maxsize=1000)(self._load)
        self._current_by_key = alru_cache(100_000, ttl=_KEY_SECONDS if others.exist else None)(self._look_up_key)
        others.listeners["apps"] = self._forget

    async def compile(self, source: bytes, app_id: str = "", given: Bound | None = None) -> Program:
        """Of a file that is new to us. Raises InvalidApp."""
        return await reviewed(await self._compile(source, partial(self._bindings, app_id, given or {})))

    async def compile_next(self, app: AppRecord, source: bytes) -> Program:
        """Of a file that is to be an app's next version. Raises InvalidApp."""
        stored = await self._store.stored(app.version_id)
        program = await self.compile(
            source, app.id, await asyncio.to_thread(handed_on, stored.source, stored.bindings.given)
        )
        if program.mode != app.mode:
            raise InvalidApp(
                Problem(f"The app's mode is {app.mode}, not {program.mode}", "Import the file as a new app.")
            )
        return program

    async def app_of(self, api_key: str) -> str:
        return (await self._current_by_key(digest_of(api_key)))[0]

    async def authenticate(self, api_key: str, version_id: str = "") -> Version:
        """A version of the key's app, by default the current one."""
        app_id, current_id = await self._current_by_key(digest_of(api_key))
        return await self.version_of(app_id, version_id, current_id)

    async def version_of(self, app_id: str, version_id: str, current_id: str) -> Version:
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

    async def create_app(self, source: bytes, app_id: str = "") -> tuple[str, Program, str]:
        """The app's id, its program and its first key."""
        app_id, program = app_id or new_id(), await self.compile(source, app_id)
        api_key = await self._store.create(app_id, draft_of(source, program))
        self.changed.set()
        return app_id, program, api_key

    async def create_version(
        self, app_id: str, source: bytes, current: bool = True, over: str = ""
    ) -> tuple[VersionRecord, Program]:
        async with self._changing[app_id]:
            app = await self.app(app_id)
            program = await self.compile_next(app, source)
            return await self._add_version(app, draft_of(source, program), current, over), program

    async def apply(self, seen: Sequence[AppRecord], files: Sequence[Applied]) -> bool:
        """False if the apps are no longer as they were seen."""
        if done := await self._store.apply(seen, files):
            unsealed = {app.id for app in seen if not app.sealed}
            seals = any(file.draft and file.draft.has_secrets and file.app_id in unsealed for file in files)
            await self._changed(b"sealed" if seals else b"version")
        return done

    async def stored(self, app_id: str, number: int | None) -> Stored:
        """The version of this number, or the current one."""
        app = await self.app(app_id)
        ids = {version.number: version.id for version in await self._store.versions(app_id)}
        if number is not None and number not in ids:
            raise not_found(f"The app has no version {number}. Its versions are 1 to {len(ids)}.")
        return await self._store.stored(app.version_id if number is None else ids[number])

    async def bind(self, app_id: str, kind: str, name: str, value: str) -> tuple[VersionRecord, Program]:
        async with self._changing[app_id]:
            app = await self.app(app_id)
            stored, named = (
                await self._store.stored(app.version_id),
                (await self.version(app.version_id)).program.binder.asked,
            )
            if name not in named.get(kind, ()) and name not in stored.bindings.given.get(kind, ()):
                others = "; ".join(f"{kind} {name}" for kind, names in named.items() for name in sorted(names))
                raise invalid(f"The app's file names no {kind} {name}. It names: {others or 'nothing to bind'}.")
            if name in stored.bindings.configured.get(kind, ()):
                raise invalid(f"The {kind} {name} is bound in tailrace.toml. Change it there.")
            program = await self.compile(stored.source, app_id, stored.bindings.with_given(kind, name, value).given)
            return await self._add_version(app, draft_of(stored.source, program), True), program

    async def follow_settings(self) -> None:
        """An app whose bindings in tailrace.toml have changed gets a new version."""
        for app in await self._store.apps():
            try:
                stored = await self._store.stored(app.version_id)
                bindings_for = partial(self._bindings, app.id, stored.bindings.given)
                if stored.bindings != bindings_for(app.name):
                    program = await self._compile(stored.source, bindings_for)
                    await self._add_version(app, draft_of(stored.source, program), True)
            except (Refusal, InvalidApp) as error:
                log.error("The bindings of app %s cannot be checked: %s", app.id, error)

    async def child(self, child: ChildApp) -> Version:
        """A file that serves as a tool becomes an app when it is first needed. Raises InvalidApp."""
        app_id = child.app_id or str(uuid.uuid5(uuid.NAMESPACE_URL, f"tailrace:tool:{child.name}"))
        if child.source:
            async with self._changing[f"child {app_id}"]:
                if (current := await self.current(app_id)) is None:
                    await self.create_app(child.source, app_id)
                elif current.source != child.source:
                    program = await self.compile(child.source, app_id, current.program.binder.bindings.given)
                    await self._add_version(await self.app(app_id), draft_of(child.source, program), True)
        return await self.version((await self.app(app_id)).version_id)

    async def revoke_key(self, app_id: str, key_id: str) -> None:
        if not await self._store.delete_key(app_id, key_id):
            raise not_found("The app has no such key.")
        await self._changed(b"keys")

    async def _look_up_key(self, digest: str) -> tuple[str, str]:
        if found := await self._store.app_for_key(digest):
            return found
        raise unauthorized("The API key is not valid.")

    async def _add_version(self, app: AppRecord, draft: Draft, current: bool, over: str = "") -> VersionRecord:
        version = await self._store.add_version(app.id, draft, current, over)
        await self._changed(b"sealed" if draft.has_secrets and not app.sealed else b"version")
        return version

    async def _changed(self, what: bytes) -> None:
        self._forget(what)
        self._others.tell("apps", what)
        await self._others.told()

    def _forget(self, what: bytes | None) -> None:
        if what in (b"sealed", None):
            self.version.cache_clear()
        self._current_by_key.cache_clear()
        self.changed.set()

    async def _load(self, version_id: str) -> Version:
        app_id, source, bindings, sealed = await self._store.stored(version_id)
        return Version(version_id, app_id, source, await self._compile(source, lambda name: bindings), sealed)

    async def _compile(self, source: bytes, bindings_for: Callable[[str], Bindings]) -> Program:
        """In a thread, so that a large file holds up no stream."""
        return await asyncio.to_thread(compile_app, source, self._ports, bindings_for)

    def _bindings(self, app_id: str, given: Bound, name: str) -> Bindings:
        return Bindings(given, configured_by(self._settings.of_app(app_id, name)))


def stands_for_tool(app_id: str) -> bool:
    """Only `Catalog.child` derives ids from names."""
    return uuid.UUID(app_id).version == 5


def draft_of(source: bytes, program: Program) -> Draft:
    schedules = {node_id: entry for node_id, entry in program.entries.items() if isinstance(entry, Schedule)}
    due_at = {node_id: at for node_id, schedule in schedules.items() if (at := schedule.next_after(time.time()))}
    return Draft(program.name, program.mode, source, program.binder.bindings, program.plan.secrets is not None, due_at)
