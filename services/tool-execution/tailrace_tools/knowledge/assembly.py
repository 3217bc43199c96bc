"""Puts the parts of knowledge bases together."""

from __future__ import annotations

from tailrace_models import Models
from tailrace_settings import Settings
from tailrace_store import Database
from tailrace_tools.documents.pool import Pool
from tailrace_tools.knowledge.api.datasets import Datasets
from tailrace_tools.knowledge.api.documents import Documents
from tailrace_tools.knowledge.api.downloads import Downloads
from tailrace_tools.knowledge.api.fields import Fields
from tailrace_tools.knowledge.api.segments import Segments
from tailrace_tools.knowledge.api.servicer import KnowledgeServicer
from tailrace_tools.knowledge.api.tags import Tags
from tailrace_tools.knowledge.embedding import Embedder
from tailrace_tools.knowledge.indexer import Indexer
from tailrace_tools.knowledge.provider import Bases
from tailrace_tools.knowledge.search import Searcher
from tailrace_tools.store.knowledge import KnowledgeStore


class Knowledge:
    def __init__(self, settings: Settings, database: Database, readers: Pool, models: Models) -> None:
        store, embedder = KnowledgeStore(database), Embedder(settings, models)
        self._indexer, searcher = Indexer(settings, store, readers, embedder), Searcher(store, embedder, models)
        datasets = Datasets(store, embedder, self._indexer, searcher)
        self.provider = Bases(settings, store, searcher, models)
        self.servicer = KnowledgeServicer(
            datasets,
            Documents(store, datasets, self._indexer),
            Downloads(settings, store),
            Segments(store, embedder),
            Fields(store),
            Tags(store),
        )

    async def aclose(self) -> None:
        await self._indexer.aclose()
