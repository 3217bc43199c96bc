"""A document's segments and their child chunks, by hand. A change is searched as soon as it is answered."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Annotated

from msgspec import Meta, Struct
from sqlalchemy import ColumnElement, Connection, and_, delete, false, func, insert, or_, select, update

from tailrace_rpc.refusals import invalid
from tailrace_tools.knowledge.api.arguments import Listing, Nothing, OfDocument
from tailrace_tools.knowledge.chunks import NewChunk, has_children, new_chunk, with_children
from tailrace_tools.knowledge.embedding import Embedder
from tailrace_tools.knowledge.records import Json, child_record, segment_record
from tailrace_tools.store.knowledge import CHUNK_TEXT, KnowledgeStore, Query, Row, change_documents, in_batches
from tailrace_tools.store.schema import chunks, documents

Content = Annotated[str, Meta(pattern=r"\S", max_length=100_000)]


class _New(Struct):
    content: Content
    answer: str = ""
    keywords: list[str] = []
    attachment_ids: Nothing = []


class _Changes(Struct):
    content: Content | None = None
    answer: str | None = None
    keywords: list[str] | None = None
    enabled: bool | None = None
    regenerate_child_chunks: bool = False
    attachment_ids: Nothing = []


class _Create(OfDocument, kw_only=True):
    segments: Annotated[list[_New], Meta(min_length=1, max_length=1000)]


class _OfSegment(OfDocument, kw_only=True):
    segment_id: str


class _Update(_OfSegment, kw_only=True):
    segment: _Changes


class _OfChild(_OfSegment, kw_only=True):
    child_chunk_id: str


class _PutChild(_OfSegment, kw_only=True):
    content: Content
    child_chunk_id: str = ""


class _List(Listing, kw_only=True):
    dataset_id: str
    document_id: str
    segment_id: str = ""
    status: list[str] = []


class Segments:
    def __init__(self, store: KnowledgeStore, embedder: Embedder) -> None:
        self._store, self._embedder = store, embedder

    async def create_segments(self, asked: _Create) -> Json:
        document = await self._store.document(asked.dataset_id, asked.document_id)
        news = (new_chunk(document, new.content, 0, answer=new.answer, keywords=new.keywords) for new in asked.segments)
        rows = await self._write(document, (row for new in news for row in with_children(document, new)))
        made = _chunks(document).where(chunks.c.id.in_([row["id"] for row in rows if not row["parent_id"]]))
        return {"data": await self._records(document, await self._store.read(made)), "doc_form": document.form}

    async def list_segments(self, asked: _List) -> Json:
        document = await self._store.document(asked.dataset_id, asked.document_id)
        query = _chunks(document)
        if asked.status and "completed" not in asked.status:  # None is shown before it is.
            query = query.where(false())
        rows, paging = await asked.read(self._store, query, chunks.c.content)
        return {"data": await self._records(document, rows), "doc_form": document.form, **paging}

    async def get_segment(self, asked: _OfSegment) -> Json:
        document, segment = await self._segment(asked)
        return {"data": (await self._records(document, [segment]))[0], "doc_form": document.form}

    async def update_segment(self, asked: _Update) -> Json:
        (document, segment), changes = await self._segment(asked), asked.segment
        answer = segment.answer if changes.answer is None else changes.answer
        keywords = segment.keywords if changes.keywords is None else changes.keywords
        row = new_chunk(document, changes.content or segment.content, 0, "", answer, keywords) | _identity(segment)
        disabled_at = {None: segment.disabled_at, True: None, False: time.time()}[changes.enabled]
        family, anew = _family(document, segment), changes.regenerate_child_chunks

        def clear(connection: Connection) -> None:
            connection.execute(delete(chunks).where(family if anew else chunks.c.id == segment.id))
            connection.execute(update(chunks).where(family).values(disabled_at=disabled_at))

        rows = with_children(document, row) if anew else [row]
        await self._write(document, (one | {"disabled_at": disabled_at} for one in rows), clear)
        return await self.get_segment(asked)

    async def delete_segment(self, asked: _OfSegment) -> None:
        document, segment = await self._segment(asked)
        await self._write(document, (), _deleting(_family(document, segment)))

    async def create_child_chunk(self, asked: _PutChild) -> Json:
        document, segment = await self._segment(asked)
        if not has_children(document):
            raise invalid("Only a document of the form hierarchical_model has child chunks.")
        row = new_chunk(document, asked.content, 0, segment.id) | {"disabled_at": segment.disabled_at}
        await self._write(document, [row])
        return {"data": child_record(await self._child(document, segment, row["id"]))}

    async def list_child_chunks(self, asked: _List) -> Json:
        document, segment = await self._segment(asked)
        rows, paging = await asked.read(self._store, _chunks(document, [segment.id]), chunks.c.content)
        return {"data": list(map(child_record, rows)), **paging}

    async def update_child_chunk(self, asked: _PutChild) -> Json:
        document, segment = await self._segment(asked)
        child = await self._child(document, segment, asked.child_chunk_id)
        row = new_chunk(document, asked.content, 0, segment.id) | _identity(child)
        await self._write(document, [row], _deleting(chunks.c.id == child.id))
        return {"data": child_record(await self._child(document, segment, child.id))}

    async def delete_child_chunk(self, asked: _OfChild) -> None:
        document, segment = await self._segment(asked)
        child = await self._child(document, segment, asked.child_chunk_id)
        await self._write(document, (), _deleting(chunks.c.id == child.id))

    async def _segment(self, asked: _OfSegment | _List) -> tuple[Row, Row]:
        document = await self._store.document(asked.dataset_id, asked.document_id)
        return document, await self._store.one("segment", _chunks(document).filter_by(id=asked.segment_id))

    async def _child(self, document: Row, segment: Row, child_id: str) -> Row:
        return await self._store.one("child chunk", _chunks(document, [segment.id]).filter_by(id=child_id))

    async def _records(self, document: Row, segments: Sequence[Row]) -> list[Json]:
        children: dict[str, list[Row]] = {segment.id: [] for segment in segments}
        for child in await self._store.read(_chunks(document, list(children))) if has_children(document) else ():
            children[child.parent_id].append(child)
        return [segment_record(segment, children[segment.id]) for segment in segments]

    async def _write(
        self, document: Row, made: Iterable[NewChunk], clear: Callable[[Connection], object] = lambda connection: None
    ) -> list[NewChunk]:
        """Embeds new rows, and stores them after `clear`. Those that have no position go last."""
        rows = await asyncio.to_thread(lambda: list(made))
        embedding = (await self._store.dataset(document.dataset_id)).embedding
        embedded = [row for row in rows if embedding and row["terms"] is not None]
        for batch in in_batches(embedded, self._embedder.batch_size):
            vectors, _ = await self._embedder.vectors(embedding, [row["content"] for row in batch])
            for row, vector in zip(batch, vectors, strict=True):
                row["vector"] = vector

        def write(connection: Connection, dataset: Row) -> None:
            settled = select(documents.c.id).filter_by(id=document.id, batch=document.batch, status="completed")
            if dataset.embedding != embedding or not connection.scalar(settled):
                raise invalid("The document's chunks can be changed once it is indexed.")
            clear(connection)
            _place(connection, document, [row for row in rows if not row["position"]])
            if rows:
                connection.execute(insert(chunks), rows)
            change_documents(connection, dataset, [document.id])

        await self._store.change(document.dataset_id, write)
        return rows


def _chunks(document: Row, parent_ids: Sequence[str] = ("",)) -> Query:
    shown = select(*CHUNK_TEXT).filter_by(document_id=document.id, batch=document.shown_batch)
    return shown.where(chunks.c.parent_id.in_(parent_ids)).order_by(chunks.c.position)


def _family(document: Row, segment: Row) -> ColumnElement[bool]:
    children = and_(
        chunks.c.document_id == document.id, chunks.c.batch == segment.batch, chunks.c.parent_id == segment.id
    )
    return or_(chunks.c.id == segment.id, children)


def _deleting(chosen: ColumnElement[bool]) -> Callable[[Connection], object]:
    return lambda connection: connection.execute(delete(chunks).where(chosen))


def _identity(chunk: Row) -> NewChunk:
    return {name: getattr(chunk, name) for name in ("id", "position", "created_at", "disabled_at")}


def _place(connection: Connection, document: Row, siblings: Sequence[NewChunk]) -> None:
    if siblings:
        placed = _chunks(document, [siblings[0]["parent_id"]]).order_by(None)
        last = connection.scalar(placed.with_only_columns(func.max(chunks.c.position))) or 0
        for position, row in enumerate(siblings, last + 1):
            row["position"] = position
