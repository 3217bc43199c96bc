"""Searches one base, as Dify's `retrieval_model` says."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple

import msgspec
from msgspec import Meta, Struct, field
from sqlalchemy import select

from tailrace.chat import ModelError
from tailrace.usage import Usage
from tailrace_models import Models, NotConfigured
from tailrace_models.specialists import rerank
from tailrace_rpc.refusals import invalid
from tailrace_tools.knowledge.embedding import Embedder, model_failed
from tailrace_tools.knowledge.metadata import Filter
from tailrace_tools.store.knowledge import CHUNK_TEXT, KnowledgeStore, Row
from tailrace_tools.store.schema import chunks

if TYPE_CHECKING:
    from tailrace_tools.knowledge.index import Index, Match
    from tailrace_tools.knowledge.mirror import Mirror

Spend = Callable[[Usage], None]
Count = Annotated[int, Meta(ge=1, le=500)]
Share = Annotated[float, Meta(ge=0, le=1)]

QUERY_CHARACTERS = 4000
_IDLE_SECONDS = 3600


class Reranker(Struct, frozen=True):
    provider: str = field(default="", name="reranking_provider_name")
    model: str = field(default="", name="reranking_model_name")


class _VectorSetting(Struct, frozen=True):
    vector_weight: Share = 0.7


class _KeywordSetting(Struct, frozen=True):
    keyword_weight: Share = 0.3


class Weights(Struct, frozen=True):
    vector_setting: _VectorSetting = _VectorSetting()
    keyword_setting: _KeywordSetting = _KeywordSetting()

    @property
    def vector_share(self) -> float:
        vector = self.vector_setting.vector_weight
        return vector / (vector + self.keyword_setting.keyword_weight or 1)


class Method(Struct):
    search_method: Literal["keyword_search", "full_text_search", "semantic_search", "hybrid_search"] = "hybrid_search"
    weights: Weights = Weights()
    top_k: Count = 4
    score_threshold_enabled: bool = False
    score_threshold: float = 0.0
    reranking_enable: bool = False
    reranking_mode: Literal["reranking_model", "weighted_score"] | None = None
    reranking_model: Reranker = Reranker()
    metadata_filtering_conditions: Filter | None = None

    @staticmethod
    def of(dataset: Row) -> Method:
        return msgspec.convert(dataset.retrieval, Method)

    @property
    def reranker(self) -> Reranker | None:
        is_on = self.reranking_enable and self.reranking_mode != "weighted_score" and self.reranking_model.model
        return self.reranking_model if is_on else None

    def vector_share(self, dataset: Row) -> float:
        if self.search_method == "semantic_search":
            if not dataset.embedding:
                raise invalid(f"{dataset.name} has no embedding model. Give it one, or use keyword_search.")
            return 1
        return self.weights.vector_share if self.search_method == "hybrid_search" and dataset.embedding else 0


class Hit(NamedTuple):
    dataset: Row
    document: Row
    segment: Row
    children: list[tuple[Row, float]]
    score: float
    by_keywords: bool
    """Its score only says how much of the query's wording it has."""

    @property
    def text(self) -> str:
        segment = self.segment
        return f"question:{segment.content} \nanswer:{segment.answer}" if segment.answer else str(segment.content)


def best(hits: Sequence[Hit], count: int, threshold: float | None) -> list[Hit]:
    """As in Dify, a threshold is for the scores of models."""
    kept = [hit for hit in hits if hit.by_keywords or hit.score >= (threshold or -float("inf"))]
    return sorted(kept, key=lambda hit: -hit.score)[:count]


def candidates_for(count: int) -> int:
    """How many a reranker gets to choose from."""
    return max(count, min(5 * count, 100))


class Searcher:
    """Its methods raise Refusal."""

    def __init__(self, store: KnowledgeStore, embedder: Embedder, models: Models) -> None:
        self._store, self._embedder, self._models = store, embedder, models
        self._mirrors: dict[str, tuple[float, Mirror]] = {}

    async def search(self, dataset: Row, query: str, method: Method, spend: Spend) -> list[Hit]:
        share, vector, reranker = method.vector_share(dataset), None, method.reranker
        if not (query := query.strip()[:QUERY_CHARACTERS]):
            return []
        admits = (method.metadata_filtering_conditions or Filter()).test(dataset)
        if share:
            (vector,), usage = await self._embedder.vectors(dataset.embedding, [query], are_queries=True)
            spend(usage)
        index, count = await self._index(dataset), candidates_for(method.top_k) if reranker else method.top_k
        matches = await asyncio.to_thread(index.search, query, vector, share, count, admits)
        hits = await self._hits(dataset, index, matches, by_keywords=not share)
        if len(hits) < len(matches) and (newer := await self._store.dataset(dataset.id)).revision > dataset.revision:
            return await self.search(newer, query, method, spend)  # A document was replaced meanwhile.
        if reranker:
            hits = await self.reranked(hits, query, reranker, spend)
        return best(hits, method.top_k, method.score_threshold if method.score_threshold_enabled else None)

    async def reranked(self, hits: Sequence[Hit], query: str, reranker: Reranker, spend: Spend) -> list[Hit]:
        if not hits:
            return []
        provider, model, texts = reranker.provider, reranker.model, [hit.text for hit in hits]
        try:
            scores, usage = await rerank(self._models, provider, model, query[:QUERY_CHARACTERS], texts)
        except (ModelError, NotConfigured) as error:
            raise model_failed(f"The rerank model {provider}/{model}", error) from None
        spend(usage)
        return [hits[place]._replace(score=score, by_keywords=False) for place, score in scores]

    async def _index(self, dataset: Row) -> Index:
        if not self._mirrors:
            await asyncio.to_thread(import_module, "tailrace_tools.knowledge.mirror")  # NumPy takes a moment.
        from tailrace_tools.knowledge.mirror import Mirror

        now, (_, mirror) = time.monotonic(), self._mirrors.get(dataset.id, (0, None))
        if mirror is None or mirror.embedding != dataset.embedding:
            mirror = Mirror(self._store, dataset)
        in_use = {id: kept for id, kept in self._mirrors.items() if now - kept[0] < _IDLE_SECONDS}
        self._mirrors = in_use | {dataset.id: (now, mirror)}
        return await mirror.index(dataset)

    async def _hits(self, dataset: Row, index: Index, matches: Sequence[Match], by_keywords: bool) -> list[Hit]:
        ids = [id for match in matches for id in (match.segment_id, *match.children)]
        rows = {row.id: row for row in await self._store.read(select(*CHUNK_TEXT).where(chunks.c.id.in_(ids)))}
        return [
            Hit(
                dataset,
                index.documents[segment.document_id],
                segment,
                [(rows[id], score) for id, score in match.children.items() if id in rows],
                match.score,
                by_keywords,
            )
            for match in matches
            if (segment := rows.get(match.segment_id))
        ]
