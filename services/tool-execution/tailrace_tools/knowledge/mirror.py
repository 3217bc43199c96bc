"""Keeps this process's index of a base up with the database, by loading only the documents that have changed."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping

from sqlalchemy import select

from tailrace_tools.knowledge.index import Entry, Index
from tailrace_tools.store.knowledge import IS_SHOWN, KnowledgeStore, Row, in_batches
from tailrace_tools.store.schema import chunks, documents

_ROWS_AT_ONCE = 1000


class Mirror:
    """Of one base, for as long as that has one embedding model."""

    def __init__(self, store: KnowledgeStore, dataset: Row) -> None:
        self.embedding = dataset.embedding
        self._store = store
        self._index = Index(dataset.embedding["dimensions"] if dataset.embedding else 0)
        self._revision = -1
        self._loading = asyncio.Lock()

    async def index(self, dataset: Row) -> Index:
        """At least as new as this row of the base."""
        if self._revision < dataset.revision:
            async with self._loading:
                if self._revision < dataset.revision:
                    self._index, self._revision = await self._caught_up(dataset.id), dataset.revision
        return self._index

    async def _caught_up(self, dataset_id: str) -> Index:
        known, store = self._index.documents, self._store
        searched = (
            select(*documents.c["id", "name", "revision", "field_values", "created_at", "updated_at"])
            .filter_by(dataset_id=dataset_id, disabled_at=None, archived=False)
            .where(documents.c.shown_batch != "")
        )
        newer = await store.read(searched.where(documents.c.revision > self._revision))
        changed = {row.id: row for row in newer if row.id not in known or known[row.id].revision != row.revision}
        current = {**known, **changed}
        # One that comes in meanwhile is not counted, or it would hide that another has gone.
        if await store.count(searched.where(documents.c.revision <= self._revision)) + len(newer) != len(current):
            left = await store.read(searched.with_only_columns(documents.c.id))
            current = {row.id: current[row.id] for row in left if row.id in current}
        if not changed and len(current) == len(known):
            return self._index
        return await asyncio.to_thread(self._index.changed, current, await self._entries(changed))

    async def _entries(self, changed: Mapping[str, Row]) -> list[Entry]:
        """In small reads, between which the event loop does other work."""
        size = 4 * self.embedding["dimensions"] if self.embedding else 0
        searched = select(chunks.c.id).where(IS_SHOWN, chunks.c.terms.is_not(None), chunks.c.disabled_at.is_(None))
        wanted, entries = select(*chunks.c["id", "parent_id", "document_id", "terms", "vector"]), []
        for document_ids in in_batches(list(changed), _ROWS_AT_ONCE):
            listed = await self._store.read(searched.where(documents.c.id.in_(document_ids)))
            for batch in in_batches(listed, _ROWS_AT_ONCE):
                rows = await self._store.read(wanted.where(chunks.c.id.in_([row[0] for row in batch])))
                for id, parent_id, document_id, terms, vector in rows:
                    # A vector of another size is of a model that was chosen just now, and gets a mirror of its own.
                    fitting = vector if vector and len(vector) == size else None
                    entries.append(Entry(id, parent_id, (document_id, changed[document_id].revision), terms, fitting))
        return entries
