"""The rows of new chunks."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from tailrace_rpc.ids import new_id
from tailrace_tools.knowledge.splitting import ProcessRule, Rules, split
from tailrace_tools.store.knowledge import Row

NewChunk = dict[str, Any]


def rules_of(document: Row) -> Rules:
    return msgspec.convert(document.rule, ProcessRule).in_force


def has_children(document: Row) -> bool:
    return bool(document.form == "hierarchical_model")


def new_chunk(
    document: Row, content: str, position: int, parent_id: str = "", answer: str = "", keywords: Sequence[str] = ()
) -> NewChunk:
    from tailrace_tools.knowledge.terms import terms_of

    now, is_searched = time.time(), parent_id or not has_children(document)
    return {
        "id": new_id(),
        "document_id": document.id,
        "batch": document.batch,
        "parent_id": parent_id,
        "position": position,
        "disabled_at": None,
        "created_at": now,
        "updated_at": now,
        "content": content,
        "answer": answer,
        "keywords": list(keywords),
        "terms": terms_of("\n".join([content, *keywords])) if is_searched else None,
        "vector": None,
    }


def with_children(document: Row, segment: NewChunk) -> Iterator[NewChunk]:
    yield segment
    if has_children(document):
        for position, text in enumerate(split(segment["content"], rules_of(document).subchunk_segmentation), 1):
            yield new_chunk(document, text, position, segment["id"])
