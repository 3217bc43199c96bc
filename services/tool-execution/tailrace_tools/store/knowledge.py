"""What all work on knowledge bases shares: finding a row, paging, and changing a base under its lock."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, TypeVar

import sqlalchemy
from sqlalchemy import Connection, Select, case, func, select, update

from tailrace_rpc.refusals import Refusal, not_found
from tailrace_store import Database
from tailrace_tools.store.schema import chunks, datasets, documents

T = TypeVar("T")
Row = sqlalchemy.Row[*tuple[Any, ...]]
Query = Select[*tuple[Any, ...]]

# All of a chunk that is for people.
CHUNK_TEXT = [column for column in chunks.c if column.name not in ("terms", "vector")]
IS_SHOWN = (chunks.c.document_id == documents.c.id) & (chunks.c.batch == documents.c.shown_batch)
DISPLAY_STATUS = case(
    (documents.c.status == "waiting", "queuing"),
    (documents.c.status == "error", "error"),
    (documents.c.status != "completed", "indexing"),
    (documents.c.archived, "archived"),
    (documents.c.disabled_at.is_not(None), "disabled"),
    else_="available",
)
DOCUMENTS = select(documents, DISPLAY_STATUS.label("display_status"))


class KnowledgeStore:
    """Its methods raise Refusal."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self.read = database.read

    async def one(self, what: str, query: Query) -> Row:
        if rows := await self.read(query):
            return rows[0]
        raise missing(what)

    async def dataset(self, dataset_id: str) -> Row:
        return await self.one("knowledge base", select(datasets).filter_by(id=dataset_id))

    async def document(self, dataset_id: str, document_id: str) -> Row:
        return await self.one("document", DOCUMENTS.filter_by(id=document_id, dataset_id=dataset_id))

    async def count(self, query: Query) -> int:
        return int((await self.read(select(func.count()).select_from(query.order_by(None).subquery())))[0][0])

    async def change(self, dataset_id: str, work: Callable[[Connection, Row], T]) -> T:
        """One transaction. The work gets the base as it is now, at a new revision."""

        def changing(connection: Connection) -> T:
            connection.execute(update(datasets).filter_by(id=dataset_id).values(revision=datasets.c.revision + 1))
            if (dataset := connection.execute(select(datasets).filter_by(id=dataset_id)).first()) is None:
                raise missing("knowledge base")
            return work(connection, dataset)

        return await self.database.write(changing, lock=dataset_id)


def change_documents(connection: Connection, dataset: Row, ids: Collection[str], **values: Any) -> None:
    """Within `change`. Every process loads them anew before its next search."""
    chosen = update(documents).where(documents.c.dataset_id == dataset.id, documents.c.id.in_(ids))
    if connection.execute(chosen.values(revision=dataset.revision, **values)).rowcount < len(set(ids)):
        raise missing("document")


def missing(what: str) -> Refusal:
    return not_found(f"There is no such {what}.")


def in_batches(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))
