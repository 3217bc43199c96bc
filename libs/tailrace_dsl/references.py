"""`{{#node.name#}}` in text."""

from __future__ import annotations

import re

from tailrace_dsl.fields import Selector

_REFERENCE = r"[A-Za-z0-9_]{1,50}(?:\.[A-Za-z_][A-Za-z0-9_]{0,29}){1,10}"

# Fixed text, or what to insert.
Part = str | Selector


def split_references(text: str, placeholders: tuple[str, ...] = ()) -> tuple[Part, ...]:
    """A placeholder, such as `context` for `{{#context#}}`, becomes a selector of one name."""
    pieces = re.split(r"\{\{#(" + "|".join([_REFERENCE, *placeholders]) + r")#\}\}", text)
    return tuple(tuple(piece.split(".")) if index % 2 else piece for index, piece in enumerate(pieces) if piece)
