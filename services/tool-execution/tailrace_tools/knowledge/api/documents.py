"""Adding, replacing and listing documents."""

from __future__ import annotations

import asyncio
import hashlib
import time
from typing import Any, Literal

import msgspec
from sqlalchemy import Connection, delete, func, insert, select

from tailrace_files.kinds import describe
from tailrace_rpc.ids import new_id
from tailrace_rpc.refusals import invalid
from tailrace_tools.knowledge.api.arguments import Ids, Listing, Name, OfDataset, OfDocument
from tailrace_tools.knowledge.api.datasets import Datasets, Indexing
from tailrace_tools.knowledge.indexer import QUEUED, Indexer
from tailrace_tools.knowledge.records import Json, document_record, progress_record, seconds
from tailrace_tools.knowledge.splitting import ProcessRule
from tailrace_tools.store.knowledge import (
    DISPLAY_STATUS,
    DOCUMENTS,
    IS_SHOWN,
    KnowledgeStore,
    Row,
    change_documents,
    missing,
)
from tailrace_tools.store.schema import chunks, documents, originals


class _Put(Indexing, kw_only=True):
    """What it leaves out stays as it was."""

    dataset_id: str
    document_id: str = ""
    original_document_id: str = ""
    name: Name | None = None
    text: str | None = None
    file: Any = None
    process_rule: ProcessRule | None = None
    doc_form: Literal["text_model", "hierarchical_model", "qa_model"] | None = None
    doc_language: str | None = None

    def __post_init__(self) -> None:
        if self.doc_form == "qa_model":
            raise ValueError("Tailrace writes no questions. Use text_model, and add segments that have an answer")


class _List(Listing, kw_only=True):
    dataset_id: str
    status: list[str] = []


class _Get(OfDocument, kw_only=True):
    metadata: str = "all"


class _Switch(OfDataset, kw_only=True):
    action: str
    document_ids: Ids


class _Batch(OfDataset, kw_only=True):
    batch: str


class Documents:
    def __init__(self, store: KnowledgeStore, datasets: Datasets, indexer: Indexer) -> None:
        self._store, self._datasets, self._indexer = store, datasets, indexer

    async def create_document(self, asked: _Put) -> Json:
        """As in Dify, it replaces a document of the same name."""
        if asked.file is None and (asked.text is None or asked.name is None):
            raise invalid("Send a name and a text, or a file.")
        return await self.update_document(asked)

    async def update_document(self, asked: _Put) -> Json:
        await self._datasets.settle(await self._store.dataset(asked.dataset_id), asked)
        content, values = await asyncio.to_thread(_stated, asked)

        def put(connection: Connection, dataset: Row) -> Json:
            if known := _replaced(connection, asked, values.get("name")):
                document_id = known.id
                change_documents(connection, dataset, [document_id], **_changes(known, values))
            else:
                document_id = _insert(connection, dataset, values)
            if content is not None:
                row = {"document_id": document_id, "content": content}
                connection.execute(self._store.database.upsert(originals, "content"), row)
            document = connection.execute(DOCUMENTS.filter_by(id=document_id)).one()
            return {"document": document_record(dataset, document), "batch": document.batch}

        result = await self._store.change(asked.dataset_id, put)
        self._indexer.wake()
        return result

    async def list_documents(self, asked: _List) -> Json:
        dataset = await self._store.dataset(asked.dataset_id)
        query = DOCUMENTS.filter_by(dataset_id=dataset.id).order_by(documents.c.position.desc())
        if asked.status:
            query = query.where(DISPLAY_STATUS.in_(asked.status))
        rows, paging = await asked.read(self._store, query, documents.c.name)
        return {"data": [document_record(dataset, row) for row in rows], **paging}

    async def get_document(self, asked: _Get) -> Json:
        if asked.metadata not in ("all", "only", "without"):
            raise invalid("metadata is all, only or without.", "invalid_metadata")
        document = await self._store.document(asked.dataset_id, asked.document_id)
        record = document_record(await self._store.dataset(asked.dataset_id), document)
        if asked.metadata == "only":
            return {name: record[name] for name in ("id", "doc_type", "doc_metadata")}
        if asked.metadata == "without":
            del record["doc_metadata"]
        count = await self._store.count(
            select(chunks.c.id).where(IS_SHOWN, documents.c.id == document.id, chunks.c.parent_id == "")
        )
        return record | {
            "dataset_process_rule": document.rule,
            "document_process_rule": document.rule,
            "completed_at": seconds(document.completed_at),
            "indexing_latency": document.completed_at and document.completed_at - document.started_at,
            "segment_count": count,
            "average_segment_length": document.characters // (count or 1),
        }

    async def delete_document(self, asked: OfDocument) -> None:
        def remove(connection: Connection, dataset: Row) -> None:
            if not connection.execute(
                delete(documents).filter_by(id=asked.document_id, dataset_id=dataset.id)
            ).rowcount:
                raise missing("document")

        await self._store.change(asked.dataset_id, remove)

    async def switch_documents(self, asked: _Switch) -> Json:
        actions: dict[str, Json] = {
            "enable": {"disabled_at": None},
            "disable": {"disabled_at": time.time()},
            "archive": {"archived": True},
            "un_archive": {"archived": False},
        }
        if (values := actions.get(asked.action)) is None:
            raise invalid(f"The action is one of these: {', '.join(actions)}.", "invalid_action")
        await self._store.change(
            asked.dataset_id, lambda connection, base: change_documents(connection, base, asked.document_ids, **values)
        )
        return {"result": "success"}

    async def get_indexing_status(self, asked: _Batch) -> Json:
        self._indexer.wake()
        of_batch = select(documents).filter_by(dataset_id=asked.dataset_id, batch=asked.batch)
        document = await self._store.one("batch", of_batch)
        searched = select(chunks.c.id).filter_by(document_id=document.id, batch=asked.batch)
        searched = searched.where(chunks.c.terms.is_not(None))
        completed = total = await self._store.count(searched)
        if document.status != "completed":
            completed = await self._store.count(searched.where(chunks.c.vector.is_not(None)))
        return {"data": [progress_record(document, completed, total)]}


def _stated(asked: _Put) -> tuple[bytes | None, Json]:
    """The new content, if there is any, and the columns that the request sets."""
    rule = asked.process_rule
    form = asked.doc_form or ("hierarchical_model" if rule and rule.mode == "hierarchical" else None)
    values: Json = {"name": asked.name, "rule": rule, "form": form, "language": asked.doc_language}
    content = None
    if asked.file is not None:
        content, kind = asked.file.content, describe(asked.file.name, asked.file.mime_type)
        values["name"] = asked.name or kind["filename"]
    elif asked.text is not None:
        content, kind = asked.text.encode(), describe(f"{asked.name or 'text'}.txt", "")
    if content is not None:
        values["file"] = {
            "name": kind["filename"],
            "extension": kind["extension"],
            "mime_type": kind["mime_type"],
            "size": len(content),
            "sha256": hashlib.sha256(content).hexdigest(),
        }
    return content, msgspec.json.decode(msgspec.json.encode({name: value for name, value in values.items() if value}))


def _replaced(connection: Connection, asked: _Put, name: str | None) -> Row | None:
    in_base = select(documents).filter_by(dataset_id=asked.dataset_id)
    if not (document_id := asked.document_id or asked.original_document_id):
        return connection.execute(in_base.filter_by(name=name, disabled_at=None, archived=False)).first()
    if (known := connection.execute(in_base.filter_by(id=document_id)).first()) is None:
        raise missing("document")
    return known


def _changes(known: Row, values: Json) -> Json:
    """The same file under the same rules keeps its chunks, and if it had failed, goes on from where it stopped."""
    changes = values | {"updated_at": time.time()}
    if any(values[name] != getattr(known, name) for name in ("file", "rule", "form") if name in values):
        return changes | QUEUED | {"batch": new_id(), "split_at": None}
    return changes | QUEUED if known.status == "error" else changes


def _insert(connection: Connection, dataset: Row, values: Json) -> str:
    last = connection.scalar(select(func.max(documents.c.position)).filter_by(dataset_id=dataset.id))
    now, document_id = time.time(), new_id()
    row = {"rule": msgspec.to_builtins(ProcessRule()), "form": "text_model", "language": "English"} | values | QUEUED
    row |= {"id": document_id, "dataset_id": dataset.id, "position": (last or 0) + 1, "revision": dataset.revision}
    blank = {"field_values": {}, "archived": False, "shown_batch": "", "characters": 0, "tokens": 0}
    connection.execute(insert(documents).values(**row, **blank, batch=new_id(), created_at=now, updated_at=now))
    return document_id
