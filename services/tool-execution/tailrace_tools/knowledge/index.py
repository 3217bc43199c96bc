"""A base's chunks in memory, searched exactly: BM25 over their terms, and the cosine of their vectors.

An index never changes, so any thread may search it. It is made of blocks, and the next index shares all but the
few that a change touches. Its methods take a while, and are for threads.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tailrace_tools.knowledge.terms import TERM_BYTES, terms_sought
from tailrace_tools.store.knowledge import Row, in_batches

Array = NDArray[Any]

_BLOCK_ROWS = 8192
# BM25's usual constants.
_SATURATION, _BY_LENGTH = 1.2, 0.75


class Entry(NamedTuple):
    id: str
    parent_id: str
    document: tuple[str, int]
    """Its id and its revision. An entry is dead once the document has another."""
    terms: bytes
    vector: bytes | memoryview | None


class Match(NamedTuple):
    segment_id: str
    score: float
    children: dict[str, float]


class _Block:
    def __init__(self, entries: Sequence[Entry], dimensions: int) -> None:
        blank = bytes(4 * dimensions)
        packed = b"".join([entry.vector or blank for entry in entries])
        self.vectors = np.frombuffer(packed, "<f4").reshape(len(entries), dimensions)
        self.entries = [entry._replace(vector=None) for entry in entries]
        places: dict[tuple[str, int], int] = {}
        self._document_places = np.array([places.setdefault(entry.document, len(places)) for entry in entries])
        self._documents = list(places)
        self.lengths = np.array([len(entry.terms) // TERM_BYTES for entry in entries])
        # Postings, sorted by term: the row that has it, and how often.
        terms = np.frombuffer(b"".join([entry.terms for entry in entries]), "<u8")
        order = np.argsort(terms, kind="stable")
        terms, rows = terms[order], np.repeat(np.arange(len(entries), dtype=np.int32), self.lengths)[order]
        is_new = np.ones(len(terms), bool)
        is_new[1:] = (terms[1:] != terms[:-1]) | (rows[1:] != rows[:-1])
        starts = np.flatnonzero(is_new)
        self._terms, self._rows = terms[starts], rows[starts]
        self._counts = np.diff(starts, append=len(terms)).astype(np.float32)

    def rows_of(self, is_wanted: Callable[[str, int], bool]) -> Array:
        wanted: Array = np.array([is_wanted(*document) for document in self._documents])[self._document_places]
        return wanted

    def postings(self, terms: Array) -> list[tuple[Array, Array]]:
        bounds = zip(self._terms.searchsorted(terms), self._terms.searchsorted(terms, "right"), strict=True)
        return [(self._rows[start:end], self._counts[start:end]) for start, end in bounds]

    def take(self, rows: Array) -> Iterator[Entry]:
        return (self.entries[row]._replace(vector=self.vectors[row].data) for row in np.flatnonzero(rows))


class Index:
    def __init__(self, dimensions: int, documents: Mapping[str, Row] = {}, blocks: Sequence[_Block] = ()) -> None:
        self.documents = documents
        self._dimensions = dimensions
        self._blocks = blocks
        self._starts = np.cumsum([0, *(len(block.entries) for block in blocks)])
        self._alive = _joined([block.rows_of(_is_in(documents)) for block in blocks], bool)
        lengths = _joined([block.lengths for block in blocks], int)
        usual_length = max(lengths[self._alive].sum(), 1) / max(self._alive.sum(), 1)
        self._damping = (_SATURATION * (1 - _BY_LENGTH + _BY_LENGTH * lengths / usual_length)).astype(np.float32)

    def changed(self, documents: Mapping[str, Row], entries: Sequence[Entry]) -> Index:
        """`documents` are all that it now has, and `entries` those of the new and the changed ones."""
        blocks, loose = [], list(entries)
        # A small block joins the new entries if they are about as many, so each entry is moved only a few times.
        for block in sorted(self._blocks, key=lambda block: len(block.entries)):
            alive, size = block.rows_of(_is_in(documents)), len(block.entries)
            if 2 * alive.sum() < size or size < min(2 * len(loose), _BLOCK_ROWS // 2):
                loose += block.take(alive)
            else:
                blocks.append(block)
        blocks += [_Block(batch, self._dimensions) for batch in in_batches(loose, _BLOCK_ROWS)]
        return Index(self._dimensions, documents, blocks)

    def search(
        self,
        query: str,
        vector: bytes | None,
        vector_share: float,
        count: int,
        admits: Callable[[Row], bool] | None = None,
    ) -> list[Match]:
        """The best segments, with scores above 0 and up to 1."""
        scores = np.zeros(len(self._alive), np.float32)
        if vector_share < 1:
            scores += (1 - vector_share) * self._keyword_scores(query)
        if vector:
            sought = np.frombuffer(vector, "<f4")
            # A matrix product would start threads of its own, which spin on every core.
            cosines = _joined([np.vecdot(block.vectors, sought) for block in self._blocks], np.float32)
            scores += vector_share * cosines.clip(0, 1)
        scores *= self._alive
        if admits:
            admitted = {document.id for document in self.documents.values() if admits(document)}
            scores *= _joined([block.rows_of(lambda id, _: id in admitted) for block in self._blocks], bool)
        return self._best(scores, count)

    def _keyword_scores(self, query: str) -> Array:
        """Measured against a chunk that has each term once, so that the scores of two bases can be compared."""
        terms = np.frombuffer(terms_sought(query), "<u8")
        scores, total, full = np.zeros(len(self._alive), np.float32), self._alive.sum(), 0.0
        for postings in zip(*(block.postings(terms) for block in self._blocks), strict=True):
            rows = np.concatenate([rows + start for (rows, _), start in zip(postings, self._starts, strict=False)])
            counts, holders = np.concatenate([counts for _, counts in postings]), self._alive[rows].sum()
            rarity = float(np.log(1 + (total - holders + 0.5) / (holders + 0.5)))
            scores[rows] += rarity * (_SATURATION + 1) * counts / (counts + self._damping[rows])
            full += rarity
        scores /= full or 1
        return np.tanh(scores, out=scores)

    def _best(self, scores: Array, count: int) -> list[Match]:
        found, looked_at = np.flatnonzero(scores > 0), 8 * count
        while True:  # The best rows may be children of a few segments.
            rows = found[np.argpartition(-scores[found], looked_at)[:looked_at]] if looked_at < len(found) else found
            matches: dict[str, Match] = {}
            for row in rows[np.lexsort((rows, -scores[rows]))]:
                entry, score = self._entry(row), round(float(scores[row]), 6)
                segment_id = entry.parent_id or entry.id
                match = matches.setdefault(segment_id, Match(segment_id, score, {}))
                if entry.parent_id:
                    match.children[entry.id] = score
            if len(matches) >= count or len(rows) == len(found):
                return list(matches.values())[:count]
            looked_at *= 8

    def _entry(self, row: int) -> Entry:
        place = int(self._starts.searchsorted(row, "right")) - 1
        return self._blocks[place].entries[int(row - self._starts[place])]


def _is_in(documents: Mapping[str, Row]) -> Callable[[str, int], bool]:
    return lambda id, revision: id in documents and documents[id].revision == revision


def _joined(arrays: list[Array], dtype: type) -> Array:
    return np.concatenate([np.empty(0, dtype), *arrays])
