"""Apps, their versions and their API keys."""

from __future__ import annotations

import hashlib
import secrets
import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import msgspec
from grpc import StatusCode
from sqlalchemy import Connection, Select, delete, func, insert, select, update

from tailrace_engine.bindings import Bindings
from tailrace_engine.store.schedules import replace_schedules
from tailrace_engine.store.schema import api_keys, apps, versions
from tailrace_rpc.ids import new_id
from tailrace_rpc.refusals import Refusal
from tailrace_store import Database, Vault

_KEY_PREFIX = "app-"
# One lock for all apps, since a folder is applied to many in one transaction.
_LOCK = "apps"


class AppRecord(NamedTuple):
    id: str
    created_at: float
    version_id: str
    version: int
    name: str
    mode: str
    sealed: bool
    path: str
    """Of its file in the folder that it was last applied from, if it was."""


class VersionRecord(NamedTuple):
    id: str
    number: int
    created_at: float


class KeyRecord(NamedTuple):
    id: str
    prefix: str
    created_at: float


class Draft(NamedTuple):
    """A version that is about to be stored."""

    name: str
    mode: str
    source: bytes
    bindings: Bindings
    has_secrets: bool
    due_at: Mapping[str, float]
    """Of each of its schedules."""


class Applied(NamedTuple):
    app_id: str
    path: str
    draft: Draft | None
    """None if the file has only moved."""


class Stored(NamedTuple):
    """A version's file."""

    app_id: str
    source: bytes
    bindings: Bindings
    sealed: bool


def digest_of(api_key: str) -> str:
    """A key has too much entropy to guess, so a fast hash is enough."""
    return hashlib.sha256(api_key.encode()).hexdigest()


class AppStore:
    def __init__(self, database: Database, vault: Vault) -> None:
        self._database = database
        self._vault = vault

    async def create(self, app_id: str, draft: Draft) -> str:
        """Gives the app's first key."""

        def create(connection: Connection) -> str:
            self._add_app(connection, app_id)
            self._add_version(connection, app_id, draft, True)
            return _add_key(connection, app_id)[1]

        return await self._database.write(create, lock=_LOCK)

    async def add_version(self, app_id: str, draft: Draft, current: bool, over: str = "") -> VersionRecord:
        """With `over`, only if that is still the current version."""

        def add(connection: Connection) -> VersionRecord:
            if over and over != connection.scalar(select(apps.c.version_id).where(apps.c.id == app_id)):
                raise Refusal(StatusCode.ABORTED, "app_changed", "Another version was published in the meantime.")
            return self._add_version(connection, app_id, draft, current)

        return await self._database.write(add, lock=_LOCK)

    async def apply(self, seen: Sequence[AppRecord], files: Sequence[Applied]) -> bool:
        """Writes nothing, and gives False, if the apps are no longer as they were seen."""

        def apply(connection: Connection) -> bool:
            if {AppRecord(*row) for row in connection.execute(_apps())} != set(seen):
                return False
            for app_id, path, draft in files:
                if draft:
                    self._add_app(connection, app_id)
                    self._add_version(connection, app_id, draft, True)
                connection.execute(update(apps).where(apps.c.id == app_id).values(path=path))
            return True

        return await self._database.write(apply, lock=_LOCK)

    async def apps(self, app_id: str | None = None) -> list[AppRecord]:
        query = _apps() if app_id is None else _apps().where(apps.c.id == app_id)
        return [AppRecord(*row) for row in await self._database.read(query)]

    async def versions(self, app_id: str) -> list[VersionRecord]:
        query = select(*versions.c["id", "number", "created_at"]).where(versions.c.app_id == app_id)
        return [VersionRecord(*row) for row in await self._database.read(query.order_by(versions.c.number))]

    async def stored(self, version_id: str) -> Stored:
        query = select(apps.c.id, *versions.c["source", "bindings"], apps.c.sealed).join(versions)
        ((app_id, source, bound, sealed),) = await self._database.read(query.where(versions.c.id == version_id))
        bindings = msgspec.json.decode(self._vault.unpack(bound or b"{}"), type=Bindings)
        return Stored(app_id, self._vault.unpack(source), bindings, sealed)

    async def add_key(self, app_id: str) -> tuple[KeyRecord, str]:
        return await self._database.write(lambda connection: _add_key(connection, app_id))

    async def keys(self, app_id: str) -> list[KeyRecord]:
        query = select(*api_keys.c["id", "prefix", "created_at"]).where(api_keys.c.app_id == app_id)
        return [KeyRecord(*row) for row in await self._database.read(query.order_by(api_keys.c.created_at))]

    async def delete_key(self, app_id: str, key_id: str) -> bool:
        statement = delete(api_keys).where(api_keys.c.app_id == app_id, api_keys.c.id == key_id)
        return await self._database.execute(statement) > 0

    async def app_for_key(self, digest: str) -> tuple[str, str] | None:
        """The app's id, and its current version's."""
        rows = await self._database.read(
            select(*apps.c["id", "version_id"]).join(api_keys).where(api_keys.c.digest == digest)
        )
        return (rows[0].id, rows[0].version_id) if rows else None

    def _add_app(self, connection: Connection, app_id: str) -> None:
        row = {"id": app_id, "version_id": "", "sealed": False, "created_at": time.time()}
        connection.execute(self._database.insert(apps).values(row).on_conflict_do_nothing())

    def _add_version(self, connection: Connection, app_id: str, draft: Draft, current: bool) -> VersionRecord:
        last = connection.scalar(select(func.max(versions.c.number)).where(versions.c.app_id == app_id))
        version, app = VersionRecord(new_id(), (last or 0) + 1, time.time()), update(apps).where(apps.c.id == app_id)
        file = {"name": draft.name, "mode": draft.mode, "source": self._vault.pack(draft.source, draft.has_secrets)}
        bindings = self._vault.pack(msgspec.json.encode(draft.bindings), draft.bindings != Bindings())
        connection.execute(insert(versions).values(app_id=app_id, bindings=bindings, **version._asdict(), **file))
        if draft.has_secrets:
            connection.execute(app.values(sealed=True))
        if current:
            connection.execute(app.values(version_id=version.id))
            replace_schedules(connection, app_id, draft.due_at)
        return version


def _apps() -> Select[*tuple[Any, ...]]:
    current = versions.c["id", "number", "name", "mode"]
    query = select(apps.c.id, apps.c.created_at, *current, apps.c.sealed, apps.c.path)
    return query.join(versions, versions.c.id == apps.c.version_id).order_by(apps.c.created_at)


def new_key(prefix: str) -> tuple[KeyRecord, str]:
    api_key = prefix + secrets.token_hex(20)
    return KeyRecord(new_id(), api_key[: len(prefix) + 4], time.time()), api_key


def _add_key(connection: Connection, app_id: str) -> tuple[KeyRecord, str]:
    key, api_key = new_key(_KEY_PREFIX)
    connection.execute(insert(api_keys).values(app_id=app_id, digest=digest_of(api_key), **key._asdict()))
    return key, api_key
