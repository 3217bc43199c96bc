"""Formats that are text already."""

from __future__ import annotations

import csv
import io
import json
import re
import sys
from collections import Counter
from itertools import islice

from bs4.dammit import EncodingDetector, UnicodeDammit

from tailrace_tools.documents.tables import as_markdown
from tailrace_tools.documents.unreadable import Unreadable

_EXCEL_HINT = re.compile(r"sep=(.)\n")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a]")
_SAMPLE = 1_000_000
csv.field_size_limit(sys.maxsize)


def decoded(content: bytes, charset: str = "", is_html: bool = False) -> str:
    content, marked = EncodingDetector.strip_byte_order_mark(content)
    if marked or _is_mostly_utf8(content):
        return content.decode(marked or "utf-8", "replace")
    return UnicodeDammit(content, [charset] if charset else [], is_html=is_html).unicode_markup or ""


def read_text(content: bytes) -> str:
    text = decoded(content)
    sample = text[:_SAMPLE]
    if len(_CONTROL.findall(sample)) > 10 + len(sample) / 20:
        raise Unreadable("it is not text. Save it as UTF-8.")
    return text.replace("\0", "").replace("\r\n", "\n").replace("\r", "\n")


def read_json(content: bytes) -> str:
    text = read_text(content)
    try:
        return json.dumps(json.loads(text, strict=False), indent=2, ensure_ascii=False)
    except json.JSONDecodeError as error:
        raise Unreadable(f"line {error.lineno} is not valid JSON ({error.msg}).") from None


def read_csv(content: bytes) -> str:
    text = read_text(content)
    if hint := _EXCEL_HINT.match(text):
        delimiter, text = hint[1], text[hint.end() :]
    else:
        delimiter = max("\t;,|", key=lambda delimiter: _regularity(text, delimiter))
    # An open quote would take all the rest as one cell, and with it this last row, which no text can hold.
    *rows, last = csv.reader(io.StringIO(f"{text}\n\0"), delimiter=delimiter, skipinitialspace=True)
    if last != ["\0"]:
        raise Unreadable(f"a quote in row {len(rows) + 1} is never closed.")
    return as_markdown(rows)


def _is_mostly_utf8(content: bytes) -> bool:
    """Left to guess, one damaged byte would garble it all. One damaged place may be half of all beyond ASCII."""
    sound = content.decode(errors="ignore").encode()
    beyond_ascii = len(sound) - len(sound.decode("ascii", "ignore"))
    places = sum(1 for _ in re.finditer("[\udc80-\udcff]+", content.decode(errors="surrogateescape")))
    return len(content) - len(sound) + places - 1 <= beyond_ascii


def _regularity(text: str, delimiter: str) -> tuple[int, int]:
    """How many of the first rows it splits alike, and into how many cells."""
    rows = csv.reader(io.StringIO(text[:_SAMPLE]), delimiter=delimiter, skipinitialspace=True)
    widths = Counter(len(row) for row in islice(filter(any, rows), 200))
    # In a file of one column, a few rows hold the character by chance.
    return max(((n, width) for width, n in widths.items() if width > 1 and 2 * n >= widths[1]), default=(0, 0))
