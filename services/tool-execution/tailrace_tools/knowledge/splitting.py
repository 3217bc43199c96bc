"""A document's text as chunks, by the rules of Dify's `process_rule`. Sizes are in characters, as there."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Annotated, Literal

from msgspec import Meta, Struct

_TABLES = (".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods")
_MARKDOWN = (".md", ".markdown", ".mdx")
# The splitter keeps the interpreter to itself, and so gets a long text in parts.
_PART_CHARACTERS = 50_000
_LONGEST_ROW = 2000
_CLEANING = {
    "remove_extra_spaces": [(r"\n{3,}", "\n\n"), (r"[^\S\n]{2,}", " ")],
    "remove_urls_emails": [(r"(?a)https?://[!#-(*-~]+|(?<![\w.+-])[\w.+-]+@[\w-]+(\.[\w-]+)+", "")],
}


class Segmentation(Struct, frozen=True):
    separator: str = ""
    max_tokens: Annotated[int, Meta(ge=10, le=20_000)] = 500
    chunk_overlap: Annotated[int, Meta(ge=0)] = 0

    def __post_init__(self) -> None:
        if 2 * self.chunk_overlap > self.max_tokens:
            raise ValueError("chunk_overlap may be at most half of max_tokens")


class Cleaning(Struct, frozen=True):
    id: Literal["remove_stopwords", "remove_extra_spaces", "remove_urls_emails"]
    enabled: bool = False


class Rules(Struct, frozen=True):
    pre_processing_rules: tuple[Cleaning, ...] = ()
    segmentation: Segmentation = Segmentation(chunk_overlap=50)
    parent_mode: Literal["paragraph", "full-doc"] = "paragraph"
    subchunk_segmentation: Segmentation = Segmentation("\n", 200)


class ProcessRule(Struct, frozen=True):
    mode: Literal["automatic", "custom", "hierarchical"] = "automatic"
    rules: Rules = Rules()

    @property
    def in_force(self) -> Rules:
        return Rules() if self.mode == "automatic" else self.rules


def segments_of(text: str, extension: str, rules: Rules, has_children: bool) -> Iterator[str]:
    for cleaning in rules.pre_processing_rules:
        for pattern, replacement in _CLEANING.get(cleaning.id, ()) if cleaning.enabled else ():
            text = re.sub(pattern, replacement, text)
    if has_children and rules.parent_mode == "full-doc":
        yield from filter(None, [text.strip()])
    elif extension in _TABLES:
        whole_rows = Segmentation(max_tokens=max(rules.segmentation.max_tokens, _LONGEST_ROW))
        yield from (chunk for row in _rows(text) for chunk in split(row, whole_rows))
    else:
        yield from split(text, rules.segmentation, extension in _MARKDOWN)


def split(text: str, how: Segmentation, is_markdown: bool = False) -> Iterator[str]:
    """At each separator, and then what is still too long, at the largest unit of text that fits."""
    from semantic_text_splitter import MarkdownSplitter, TextSplitter

    splitter = (MarkdownSplitter if is_markdown else TextSplitter)(how.max_tokens, how.chunk_overlap)
    separator = how.separator.replace("\\n", "\n")  # As people type it.
    for section in text.split(separator) if separator else [text]:
        for part in _parts(section):
            yield from filter(str.strip, splitter.chunks(part))


def _parts(text: str) -> Iterator[str]:
    start = 0
    while (limit := start + _PART_CHARACTERS) < len(text):
        breaks = (text.rfind(mark, start + _PART_CHARACTERS // 2, limit) for mark in ("\n\n", "\n", " "))
        end = next((place for place in breaks if place > 0), limit)
        yield text[start:end]
        start = end
    yield text[start:]


def _rows(markdown: str) -> Iterator[str]:
    """A row means little without its header, so each cell gets its column's name."""
    for block in re.split(r"(?m)((?:^\| .* \|$\n?){3,})", markdown):
        if not block.startswith("| ") or len(lines := block.strip().split("\n")) < 3:
            yield block
            continue
        header, _, *rows = ([cell.replace("\\|", "|") for cell in line[2:-2].split(" | ")] for line in lines)
        for row in rows:
            yield "\n".join(
                f"{name}: {cell}" if name else cell for name, cell in zip(header, row, strict=False) if cell
            )
