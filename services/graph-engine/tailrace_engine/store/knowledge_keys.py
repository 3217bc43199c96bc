"""The keys that reach knowledge bases. Only their digests are kept."""

from __future__ import annotations

from sqlalchemy import delete, insert, select

from tailrace_engine.store.apps import KeyRecord, digest_of, new_key
from tailrace_engine.store.schema import knowledge_keys
from tailrace_store import Database

_PREFIX = "dataset-"


class KnowledgeKeyStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def add(self) -> tuple[KeyRecord, str]:
        key, api_key = new_key(_PREFIX)
        await self._database.execute(insert(knowledge_keys).values(digest=digest_of(api_key), **key._asdict()))
        return key, api_key

    async def all(self) -> list[KeyRecord]:
        query = select(*knowledge_keys.c["id", "prefix", "created_at"]).order_by(knowledge_keys.c.created_at)
        return [KeyRecord(*row) for row in await self._database.read(query)]

    async def delete(self, key_id: str) -> bool:
        return await self._database.execute(delete(knowledge_keys).filter_by(id=key_id)) > 0

    async def has(self, api_key: str) -> bool:
        return bool(await self._database.read(select(knowledge_keys.c.id).filter_by(digest=digest_of(api_key))))
