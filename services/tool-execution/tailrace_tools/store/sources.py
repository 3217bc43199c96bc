"""The sources of tools that the operator has added."""

from __future__ import annotations

from typing import Any

import msgspec
from sqlalchemy import delete, select

from tailrace_rpc.refusals import Refusal
from tailrace_store import Database, Vault
from tailrace_tools.catalog.source import Source
from tailrace_tools.store.schema import sources


class SourceStore:
    def __init__(self, database: Database, vault: Vault) -> None:
        self._database = database
        self._vault = vault

    async def all(self) -> list[Source]:
        rows = await self._database.read(select(*sources.c["name", "kind", "revision", "config"]))
        return [self._source(*row) for row in rows]

    async def content(self, name: str) -> bytes:
        rows = await self._database.read(select(sources.c.content).filter_by(name=name))
        return self._vault.unpack(rows[0].content) if rows else b""

    async def put(self, source: Source, content: bytes) -> None:
        sealed = {"config": msgspec.json.encode(source.config), "content": content}
        row: dict[str, object] = {"name": source.name, "kind": source.kind, "revision": source.revision}
        row |= {name: self._vault.pack(value, seal=True) for name, value in sealed.items()}
        statement = self._database.upsert(sources, "kind", "revision", "config", "content")
        await self._database.write(lambda connection: connection.execute(statement, row))

    async def delete(self, name: str) -> bool:
        return await self._database.execute(delete(sources).filter_by(name=name)) > 0

    def _source(self, name: str, kind: str, revision: str, config: bytes) -> Source:
        try:
            return Source(name, kind, revision, msgspec.json.decode(self._vault.unpack(config), type=dict[str, Any]))
        except Refusal:
            return Source(name, kind, revision, {}, is_readable=False)
