"""Making, changing and searching knowledge bases."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Annotated, Literal

import msgspec
from grpc import StatusCode
from msgspec import Meta, Struct
from sqlalchemy import Connection, delete, func, insert, select, update
from sqlalchemy.exc import IntegrityError

from tailrace_rpc.ids import new_id
from tailrace_rpc.refusals import Refusal, invalid
from tailrace_tools.knowledge.api.arguments import Ids, Listing, Name, Nothing, OfDataset
from tailrace_tools.knowledge.embedding import Embedder
from tailrace_tools.knowledge.indexer import QUEUED, Indexer
from tailrace_tools.knowledge.records import Json, dataset_record, hit_record
from tailrace_tools.knowledge.search import Method, Searcher
from tailrace_tools.store.knowledge import DISPLAY_STATUS, KnowledgeStore, Row
from tailrace_tools.store.schema import chunks, dataset_tags, datasets, documents, tags

Permission = Literal["only_me", "all_team_members", "partial_members"]


class Indexing(Struct, kw_only=True):
    """How a base is indexed and searched. Its first document may say so too."""

    indexing_technique: Literal["high_quality", "economy", ""] = ""
    embedding_model: str = ""
    embedding_model_provider: str = ""
    retrieval_model: Method | None = None


class _Summaries(Struct):
    enable: bool = False

    def __post_init__(self) -> None:
        if self.enable:
            raise ValueError("Tailrace makes no summaries. Turn them off")


class _Create(Indexing, kw_only=True):
    name: Name
    description: str = ""
    permission: Permission = "only_me"
    provider: Literal["vendor"] = "vendor"
    summary_index_setting: _Summaries | None = None


class _Update(Indexing, kw_only=True):
    dataset_id: str
    name: Name | None = None
    description: str | None = None
    permission: Permission | None = None


class _List(Listing, kw_only=True):
    tag_ids: Ids = []


class _Retrieve(OfDataset, kw_only=True):
    query: Annotated[str, Meta(min_length=1)]
    retrieval_model: Json = {}
    attachment_ids: Nothing = []


class Datasets:
    def __init__(self, store: KnowledgeStore, embedder: Embedder, indexer: Indexer, searcher: Searcher) -> None:
        self._store, self._embedder, self._indexer, self._searcher = store, embedder, indexer, searcher

    async def create_dataset(self, asked: _Create) -> Json:
        now, dataset_id = time.time(), new_id()
        row = {"id": dataset_id, "name": asked.name, "description": asked.description, "permission": asked.permission}
        row |= {"technique": "", "retrieval": msgspec.to_builtins(Method())} | await self._indexing(asked, None)
        blank = {"fields": [], "shows_built_in": False, "revision": 0, "created_at": now, "updated_at": now}
        try:
            await self._store.database.execute(insert(datasets).values(**row, **blank))
        except IntegrityError:
            raise Refusal(StatusCode.ALREADY_EXISTS, "dataset_name_duplicate", _taken(asked.name)) from None
        return await self.get_dataset(OfDataset(dataset_id=dataset_id))

    async def list_datasets(self, asked: _List) -> Json:
        query = select(datasets).order_by(datasets.c.created_at.desc(), datasets.c.id)
        if asked.tag_ids:
            tagged = select(dataset_tags.c.dataset_id).where(dataset_tags.c.tag_id.in_(asked.tag_ids))
            query = query.where(datasets.c.id.in_(tagged))
        rows, paging = await asked.read(self._store, query, datasets.c.name)
        return {"data": await self._records(rows), **paging}

    async def get_dataset(self, asked: OfDataset) -> Json:
        return (await self._records([await self._store.dataset(asked.dataset_id)]))[0]

    async def update_dataset(self, asked: _Update) -> Json:
        stated = {"name": asked.name, "description": asked.description, "permission": asked.permission}
        values = await self._indexing(asked, await self._store.dataset(asked.dataset_id))
        try:
            await self._update(
                asked.dataset_id, values | {name: new for name, new in stated.items() if new is not None}
            )
        except IntegrityError:
            raise invalid(_taken(asked.name)) from None
        return await self.get_dataset(OfDataset(dataset_id=asked.dataset_id))

    async def delete_dataset(self, asked: OfDataset) -> None:
        statement = delete(datasets).filter_by(id=asked.dataset_id)
        await self._store.change(asked.dataset_id, lambda connection, _: connection.execute(statement))

    async def retrieve(self, asked: _Retrieve) -> Json:
        dataset = await self._store.dataset(asked.dataset_id)
        try:
            method = msgspec.convert(dataset.retrieval | asked.retrieval_model, Method, strict=False)
        except msgspec.ValidationError as error:
            raise invalid(f"retrieval_model: {error}") from None
        if method.metadata_filtering_conditions:
            method.metadata_filtering_conditions.check([dataset])
        hits = await self._searcher.search(dataset, asked.query, method, spend=lambda usage: None)
        return {"query": {"content": asked.query}, "records": list(map(hit_record, hits))}

    async def settle(self, dataset: Row, asked: Indexing) -> None:
        """Before a document is added. A base that has not chosen its technique does so now."""
        if not dataset.technique:
            is_meant = self._embedder.has_default or asked.embedding_model
            asked.indexing_technique = asked.indexing_technique or ("high_quality" if is_meant else "economy")
            await self._update(dataset.id, await self._indexing(asked, dataset))

    async def _indexing(self, asked: Indexing, dataset: Row | None) -> Json:
        """The columns that it sets."""
        values: Json = {"retrieval": msgspec.to_builtins(asked.retrieval_model)} if asked.retrieval_model else {}
        if asked.indexing_technique == "economy":
            return values | {"technique": "economy", "embedding": None}
        if asked.embedding_model or (asked.indexing_technique and not (dataset and dataset.embedding)):
            embedding = await self._embedder.choose(asked.embedding_model_provider, asked.embedding_model)
            return values | {"technique": "high_quality", "embedding": embedding}
        return values

    async def _update(self, dataset_id: str, values: Json) -> None:
        def change(connection: Connection, dataset: Row) -> None:
            connection.execute(update(datasets).filter_by(id=dataset_id).values(updated_at=time.time(), **values))
            if values.get("embedding", dataset.embedding) != dataset.embedding:  # Two models' vectors do not compare.
                own = select(documents.c.id).filter_by(dataset_id=dataset_id)
                connection.execute(update(chunks).where(chunks.c.document_id.in_(own)).values(vector=None))
                queued = update(documents).filter_by(dataset_id=dataset_id)
                connection.execute(queued.values(revision=dataset.revision, **QUEUED))

        await self._store.change(dataset_id, change)
        self._indexer.wake()

    async def _records(self, rows: Sequence[Row]) -> list[Json]:
        ids = [row.id for row in rows]
        sums = select(
            documents.c.dataset_id,
            func.count().label("documents"),
            func.count().filter(DISPLAY_STATUS == "available").label("available"),
            func.sum(documents.c.characters).label("characters"),
            func.min(documents.c.form).label("form"),
        )
        summed = await self._store.read(sums.where(documents.c.dataset_id.in_(ids)).group_by(documents.c.dataset_id))
        totals = {row.dataset_id: row for row in summed}
        tagged: dict[str, list[Json]] = {id: [] for id in ids}
        bound = select(dataset_tags.c.dataset_id, tags).join(tags).where(dataset_tags.c.dataset_id.in_(ids))
        for tag in await self._store.read(bound.order_by(tags.c.name)):
            tagged[tag.dataset_id].append({"id": tag.id, "name": tag.name, "type": "knowledge"})
        return [dataset_record(row, totals.get(row.id), tagged[row.id]) for row in rows]


def _taken(name: str | None) -> str:
    return f"There is a knowledge base named {name} already."
