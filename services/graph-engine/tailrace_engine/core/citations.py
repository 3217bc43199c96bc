"""The passages of knowledge bases that a node was given, as Dify's `retriever_resources`."""

from __future__ import annotations

from typing import Any

from tailrace.executions import Values

_AS_THEY_ARE = (
    "dataset_id", "dataset_name", "document_id", "document_name", "data_source_type", "segment_id", "segment_position",
    "retriever_from", "score", "doc_metadata",
)  # fmt: skip
_OF_THE_SEGMENT = ("hit_count", "word_count", "index_node_hash")


def citations_in(context: Any) -> tuple[Values, ...]:
    """A context may be any value. Only what has the shape of a knowledge-retrieval node's result is cited."""
    citations = []
    for passage in context if isinstance(context, list) else ():
        match passage:
            case {"metadata": {"_source": "knowledge"} as about}:
                citations.append(
                    {name: about.get(name) for name in _AS_THEY_ARE}
                    | {name: about.get(f"segment_{name}") for name in _OF_THE_SEGMENT}
                    | {name: passage.get(name) for name in ("content", "title", "summary")}
                )
    return tuple(citations)


class Citations:
    """A run's, each once, in the order in which its nodes finished."""

    def __init__(self) -> None:
        self._by_segment: dict[str, Values] = {}

    def add(self, citations: tuple[Values, ...]) -> None:
        for citation in citations:
            self._by_segment.setdefault(str(citation["segment_id"] or citation["content"]), citation)

    def numbered(self) -> tuple[Values, ...]:
        return tuple({"position": place, **one} for place, one in enumerate(self._by_segment.values(), 1))
