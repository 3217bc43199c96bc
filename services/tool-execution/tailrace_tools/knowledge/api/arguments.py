"""What the arguments of several operations share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated, Any

from msgspec import Meta, Struct
from sqlalchemy import ColumnElement

from tailrace_tools.knowledge.records import Json
from tailrace_tools.store.knowledge import KnowledgeStore, Query, Row

Name = Annotated[str, Meta(max_length=255, pattern=r"\A(?!\s*\Z)[^\x00-\x1f]+\Z")]
Ids = Annotated[list[str], Meta(max_length=1000)]
Nothing = Annotated[list[Any], Meta(max_length=0)]

_LARGEST_PAGE = 100


class OfDataset(Struct, kw_only=True):
    dataset_id: str


class OfDocument(OfDataset, kw_only=True):
    document_id: str


class Listing(Struct, kw_only=True):
    page: Annotated[int, Meta(ge=1, le=10**9)] = 1
    limit: Annotated[int, Meta(ge=1)] = 20
    keyword: str = ""

    async def read(self, store: KnowledgeStore, query: Query, text: ColumnElement[str]) -> tuple[Sequence[Row], Json]:
        """The rows of the page whose `text` has the keyword, and what to say of the other pages."""
        if self.keyword:
            query = query.where(text.icontains(self.keyword, autoescape=True))
        limit, total = min(self.limit, _LARGEST_PAGE), await store.count(query)
        rows = await store.read(query.limit(limit).offset((self.page - 1) * limit))
        pages = -(-total // limit)
        return rows, {
            "page": self.page,
            "limit": limit,
            "total": total,
            "total_pages": pages,
            "has_more": self.page < pages,
        }
