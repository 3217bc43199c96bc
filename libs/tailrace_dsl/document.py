"""Turns a file's bytes into plain values, and finds the line of any of them."""

from __future__ import annotations

import json
import re
from contextlib import suppress

import yaml

from tailrace_dsl.problems import InvalidApp, Location, Problem
from tailrace_dsl.reading import MAX_BYTES, Reader


def text_of(source: bytes) -> str:
    """Raises UnicodeDecodeError. YAML allows the encodings that JSON once did, and tells them apart the same way."""
    return source.decode(json.detect_encoding(source))


class Document:
    def __init__(self, source: bytes, strict: bool = False) -> None:
        """`strict` is for files that people write. It takes more for text, and a key may not come twice."""
        if len(source) > MAX_BYTES:
            raise InvalidApp(Problem(f"The file is larger than {MAX_BYTES:,} bytes", "Split the app."))
        try:
            self.text = text_of(source)
        except UnicodeDecodeError as error:
            line = source.count(b"\n", 0, error.start) + 1
            raise InvalidApp(Problem("The file is not UTF-8 text", "Save it as UTF-8.", line)) from None
        with suppress(ValueError, RecursionError):
            json.loads(self.text)
            self.text = _as_yaml(self.text)
        try:
            self.value, self._first_line, self._lines = Reader(self.text, strict).document()
        except yaml.MarkedYAMLError as error:
            mark = error.problem_mark or error.context_mark
            what = " ".join(filter(None, [error.problem, error.context]))
            line = mark.line if mark else 0
            raise _not_yaml(_pasted(self.text, line) or what, line + 1) from None
        except yaml.reader.ReaderError as error:
            raise _not_yaml(error.reason, self.text.encode().count(b"\n", 0, error.position) + 1) from None

    def line(self, location: Location) -> int:
        """The line of a value, or of the nearest thing around it that the file has."""
        line, lines = self._first_line, self._lines
        for key in location:
            if not lines or key not in lines:
                break
            line, lines = lines[key]
        return line + 1


_JSON_ESCAPES = re.compile(r"\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|\\.", re.IGNORECASE)
_NOT_PLAIN_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufffe\uffff]")


def _as_yaml(text: str) -> str:
    """JSON is YAML, but for its surrogate pairs, tabs and a few characters. Read as YAML, values keep their lines."""
    text = _JSON_ESCAPES.sub(_unescape_pair, text).replace("\t", " ")
    return _NOT_PLAIN_IN_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def _unescape_pair(escape: re.Match[str]) -> str:
    return str(json.loads(f'"{escape[0]}"')) if len(escape[0]) > 2 else escape[0]


_PASTED = {
    r"^ *\t": "a tab indents it, where YAML takes only spaces",
    r"(^ *|:)[\xa0\u3000]": "it has a no-break or wide space, where YAML takes only a plain one",
    r"^```": "it has the ``` of a Markdown code block",
}


def _pasted(text: str, line: int) -> str:
    """What the parser's own words would not lead one to, at a line or the one before."""
    near = "\n".join(text.split("\n", line + 1)[max(0, line - 1) : line + 1])
    return next((cause for pattern, cause in _PASTED.items() if re.search(pattern, near, re.MULTILINE)), "")


def _not_yaml(what: str, line: int) -> InvalidApp:
    fix = "Check the indentation, quotes and brackets at this line and just before it."
    return InvalidApp(Problem(f"The file is not valid YAML: {what}", fix, line))
