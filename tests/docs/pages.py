"""The manual's pages, as CommonMark reads them."""

import re
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]


class Block(NamedTuple):
    page: str
    line: int
    anchor: str
    language: str
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}"


class Page:
    def __init__(self, path):
        self.path, self.name = path, str(path.relative_to(ROOT))
        self.anchors, self.links, self.spans, self.tables = [], [], [], []
        self.blocks, self.untested = [], []
        tokens = MarkdownIt().enable("table").parse(path.read_text())
        for before, token in pairwise(tokens):
            if token.type == "fence":
                language = token.info or ("transcript" if token.content.startswith("$ ") else "output")
                marked = re.fullmatch(r"<!-- untested: .+ -->\s*", before.content)
                block = Block(self.name, token.map[0] + 1, self.anchors[-1], language, token.content)
                (self.untested if marked else self.blocks).append(block)
            elif token.type == "table_open":
                self.tables.append([])
            elif token.type == "tr_open":
                self.tables[-1].append([])
            elif token.type == "inline":
                self._read_inline(token, before.type)

    def __str__(self):
        return self.name

    def _read_inline(self, token, container):
        self.spans += [child.content for child in token.children if child.type == "code_inline"]
        self.links += [child.attrs[name] for child in token.children for name in ("href", "src") if name in child.attrs]
        if container == "heading_open":
            self.anchors.append(re.sub(r"[^\w -]", "", token.content.lower()).replace(" ", "-"))
        elif container in ("th_open", "td_open"):
            self.tables[-1][-1].append(token.content)


_PATHS = [path for pattern in ("*.md", "docs/*.md", "examples/*/README.md") for path in sorted(ROOT.glob(pattern))]
PAGES = {page.name: page for page in map(Page, _PATHS)}


def blocks(*languages):
    return [block for page in PAGES.values() for block in page.blocks if block.language in languages]
