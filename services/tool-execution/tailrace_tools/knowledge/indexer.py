"""Reads, splits and embeds documents, in the background.

A process claims a document in the database, and renews the claim while it works. Each step is stored, and only under
a claim that still stands. When a claim lapses, any process goes on from the last step.
"""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from sqlalchemy import Connection, bindparam, delete, insert, select, update

from tailrace_models.chat import estimate_tokens
from tailrace_rpc.ids import new_id
from tailrace_rpc.refusals import Refusal, internal, invalid
from tailrace_settings import Settings
from tailrace_tools.documents.messages import Job
from tailrace_tools.documents.pool import Pool
from tailrace_tools.knowledge.chunks import NewChunk, has_children, new_chunk, rules_of, with_children
from tailrace_tools.knowledge.embedding import Embedder, Embedding
from tailrace_tools.knowledge.splitting import segments_of
from tailrace_tools.store.knowledge import KnowledgeStore, Row, change_documents, in_batches
from tailrace_tools.store.schema import chunks, documents, originals

log = logging.getLogger(__name__)

# What puts a document in the queue, and voids any claim on it.
QUEUED = {"status": "waiting", "error": None, "claim": "", "claimed_until": 0.0, "completed_at": None}

_CLAIM_SECONDS, _RENEW_SECONDS = 8, 2
_ROWS_AT_ONCE = 500
_AT_ONCE = 2


class _ClaimLost(Exception):
    """The document was replaced or removed, or another process has taken it over."""


class Indexer:
    def __init__(self, settings: Settings, store: KnowledgeStore, readers: Pool, embedder: Embedder) -> None:
        self._store, self._readers, self._embedder = store, readers, embedder
        self._woken = asyncio.Event()
        self._workers: list[asyncio.Task[None]] = []
        if settings.indexing:
            self.wake()

    def wake(self) -> None:
        self._workers = self._workers or [asyncio.create_task(self._work()) for _ in range(_AT_ONCE)]
        self._woken.set()

    async def aclose(self) -> None:
        for worker in self._workers:
            worker.cancel()
        await asyncio.gather(*self._workers, return_exceptions=True)

    async def _work(self) -> None:
        while True:
            self._woken.clear()
            try:
                while task := await self._claim():
                    await task.run()
            except Refusal as refusal:
                log.warning("Indexing waits. %s", refusal)
            except Exception:
                log.exception("Indexing failed")
            with suppress(TimeoutError):
                async with asyncio.timeout(_RENEW_SECONDS):
                    await self._woken.wait()

    async def _claim(self) -> _Task | None:
        free = documents.c.claimed_until < time.time()
        while rows := await self._store.read(select(documents.c.id).where(free).limit(1)):
            claim = {"claim": new_id(), "claimed_until": time.time() + _CLAIM_SECONDS}
            await self._store.database.execute(update(documents).filter_by(id=rows[0].id).where(free).values(claim))
            if won := await self._store.read(select(documents).filter_by(id=rows[0].id, claim=claim["claim"])):
                return _Task(won[0], self._store, self._readers, self._embedder)
        return None


class _Task:
    """One claim on one document."""

    def __init__(self, document: Row, store: KnowledgeStore, readers: Pool, embedder: Embedder) -> None:
        self._document, self._store, self._readers, self._embedder = document, store, readers, embedder
        self._claimed = update(documents).filter_by(id=document.id, claim=document.claim)
        self._own_chunks = (chunks.c.document_id == document.id) & (chunks.c.batch == document.batch)

    async def run(self) -> None:
        renewing = asyncio.create_task(self._renew())
        try:
            await self._index()
        except _ClaimLost:
            pass
        except asyncio.CancelledError:
            with suppress(Refusal):
                await self._release(claimed_until=0.0)
            raise
        except Refusal as refusal:
            if refusal.reason == "service_unavailable":
                raise  # The database is away, which is no fault of the document's.
            await self._release(status="error", error=refusal.message, claimed_until=None)
        except Exception:
            await self._release(status="error", error=internal().message, claimed_until=None)
            raise
        finally:
            renewing.cancel()

    async def _index(self) -> None:
        document = self._document
        if document.split_at is None:
            await self._split(await self._read())
        # A change of the model voids the claim, so the one that is read here holds to the end.
        if embedding := (await self._store.dataset(document.dataset_id)).embedding:
            await self._embed(embedding)
        await self._store.change(document.dataset_id, self._finish)

    async def _read(self) -> str:
        document, file = self._document, self._document.file
        await self._step(lambda c: c.execute(delete(chunks).where(self._own_chunks)), "parsing", started_at=time.time())
        async with self._readers.room:
            original = await self._store.one("document", select(originals).filter_by(document_id=document.id))
            is_page = file["extension"] in (".html", ".htm")
            job = Job(file["extension"], file["mime_type"], original.content, from_web=is_page)
            result = await self._readers.run(job)
        if result.problem:
            raise invalid(f"It cannot be read: {result.problem}")
        if file["size"] and not result.text.strip():
            raise invalid("It has no text. A scan needs text recognition first.")
        return result.text.replace("\0", "")

    async def _split(self, text: str) -> None:
        rows = self._chunks_of(text)
        while batch := await asyncio.to_thread(lambda: list(islice(rows, _ROWS_AT_ONCE))):
            await self._step(lambda connection: connection.execute(insert(chunks), batch), "splitting")
        sizes = {"characters": len(text), "tokens": estimate_tokens(text)}
        await self._step(lambda connection: None, "indexing", split_at=time.time(), **sizes)

    def _chunks_of(self, text: str) -> Iterator[NewChunk]:
        document = self._document
        segments = segments_of(text, document.file["extension"], rules_of(document), has_children(document))
        for position, segment in enumerate(segments, 1):
            yield from with_children(document, new_chunk(document, segment, position))

    async def _embed(self, embedding: Embedding) -> None:
        lacking = select(chunks.c.id).where(self._own_chunks, chunks.c.terms.is_not(None), chunks.c.vector.is_(None))
        for ids in in_batches([row.id for row in await self._store.read(lacking)], self._embedder.batch_size):
            rows = await self._store.read(select(chunks.c.id, chunks.c.content).where(chunks.c.id.in_(ids)))
            if not rows:
                raise _ClaimLost
            vectors, _ = await self._embedder.vectors(embedding, [row.content for row in rows])
            await self._keep([{"chunk": row.id, "vector": vector} for row, vector in zip(rows, vectors, strict=True)])

    async def _keep(self, vectors: list[dict[str, Any]]) -> None:
        statement = update(chunks).where(chunks.c.id == bindparam("chunk"))
        await self._step(lambda connection: connection.execute(statement, vectors), "indexing")

    def _finish(self, connection: Connection, dataset: Row) -> None:
        document = self._document
        self._hold(connection, status="completed", completed_at=time.time(), claim="", claimed_until=None)
        connection.execute(delete(chunks).where(chunks.c.document_id == document.id, chunks.c.batch != document.batch))
        change_documents(connection, dataset, [document.id], shown_batch=document.batch)

    async def _step(self, work: Callable[[Connection], object], status: str, **values: Any) -> None:
        def step(connection: Connection) -> None:
            self._hold(connection, status=status, **values)
            work(connection)

        await self._store.database.write(step, lock=self._document.dataset_id)

    def _hold(self, connection: Connection, **values: Any) -> None:
        if not connection.execute(self._claimed.values(values)).rowcount:
            raise _ClaimLost

    async def _renew(self) -> None:
        while True:
            await asyncio.sleep(_RENEW_SECONDS)
            with suppress(Refusal):
                await self._store.database.execute(self._claimed.values(claimed_until=time.time() + _CLAIM_SECONDS))

    async def _release(self, **values: Any) -> None:
        await self._store.database.execute(self._claimed.values(claim="", **values))
