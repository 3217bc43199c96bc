"""Turns a file's bytes into plain values, and finds the line of any of them."""

from __future__ import annotations

import copy
import json
import math
import re
from contextlib import suppress
from functools import cache
from typing import Any

import yaml

from tailrace_dsl.problems import InvalidApp, Location, Problem

MAX_BYTES = 32 * 1024 * 1024
MAX_DEPTH = 100
MAX_VALUES = 2_000_000
# A number as JSON writes it, which PyYAML would take for text.
EXPONENT = re.compile(r"^-?\d+(\.\d+)?e[-+]\d+$")


def _mapping(node: yaml.Node) -> yaml.MappingNode:
    if not isinstance(node, yaml.MappingNode):
        raise yaml.MarkedYAMLError(problem="!!map marks something else", problem_mark=node.start_mark)
    return node


class _Loader(yaml.CSafeLoader):
    """Builds only what JSON can hold. Keys, dates and a bare `=` stay the text that they are."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.resolve = cache(self.resolve)  # type: ignore[assignment]  # The same few words come again and again.

    def construct_object_of_text_keys(self, node: yaml.MappingNode) -> dict[str, Any]:
        self.flatten_mapping(_mapping(node))
        return {self.construct_scalar(key): self.construct_object(value, deep=True) for key, value in node.value}

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        """Most of a file is text, which needs none of the care that is taken over aliases."""
        if node.tag == self.DEFAULT_SCALAR_TAG and type(node) is yaml.ScalarNode:
            return node.value
        return yaml.CSafeLoader.construct_object(self, node, deep)

    def construct_text(self, node: yaml.ScalarNode) -> str:
        return self.construct_scalar(node)

    def construct_printable_int(self, node: yaml.ScalarNode) -> int:
        """Python limits the digits of a decimal number, and of no other."""
        return int(str(self.construct_yaml_int(node)))

    def construct_finite_float(self, node: yaml.ScalarNode) -> float | str:
        number = self.construct_yaml_float(node)
        return number if math.isfinite(number) else self.construct_scalar(node)


_Loader.add_constructor("tag:yaml.org,2002:map", _Loader.construct_object_of_text_keys)
_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_printable_int)
_Loader.add_constructor("tag:yaml.org,2002:float", _Loader.construct_finite_float)
_Loader.add_implicit_resolver("tag:yaml.org,2002:float", EXPONENT, list("-0123456789"))
for _tag in "timestamp", "value", "binary", "set", "omap", "pairs":
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.construct_text)

JSON_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?$")


class _StrictLoader(_Loader):
    """For files that people write. `no`, `007` and `12:30` are text, and a key may not come twice."""

    yaml_implicit_resolvers: dict[Any, Any] = {}

    def construct_object_of_text_keys(self, node: yaml.MappingNode) -> dict[str, Any]:
        keys: set[str] = set()
        for key, _ in _mapping(node).value:
            if (text := self.construct_scalar(key)) in keys:
                raise yaml.MarkedYAMLError(problem=f"the key {text} comes twice", problem_mark=key.start_mark)
            keys.add(text)
        # Merging rewrites the nodes that it reads, and those may be checked later.
        return super().construct_object_of_text_keys(copy.deepcopy(node) if "<<" in keys else node)


_StrictLoader.add_constructor("tag:yaml.org,2002:map", _StrictLoader.construct_object_of_text_keys)
for _tag, _pattern in {
    "null": "(~|null|Null|NULL|)$",
    "bool": "(true|True|TRUE|false|False|FALSE)$",
    "int": "-?(0|[1-9][0-9]*)$",
    "float": JSON_NUMBER.pattern,
    "merge": "<<$",
}.items():
    _StrictLoader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(_pattern), None)


def text_of(source: bytes) -> str:
    """Raises UnicodeDecodeError. YAML allows the encodings that JSON once did, and tells them apart the same way."""
    return source.decode(json.detect_encoding(source))


class Document:
    def __init__(self, source: bytes, strict: bool = False) -> None:
        loader = _StrictLoader if strict else _Loader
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
            _check_size(self.text)
            self._root = yaml.compose(self.text, loader)
            self.value: Any = self._root and loader("").construct_document(self._root)
        except yaml.MarkedYAMLError as error:
            mark = error.problem_mark or error.context_mark
            what = " ".join(filter(None, [error.problem, error.context]))
            line = mark.line if mark else 0
            raise _not_yaml(_pasted(self.text, line) or what, line + 1) from None
        except yaml.reader.ReaderError as error:
            raise _not_yaml(error.reason, self.text.encode().count(b"\n", 0, error.position) + 1) from None
        except (ValueError, LookupError) as error:
            raise _not_yaml(f"a value does not fit its type ({type(error).__name__})", 1) from None

    def line(self, location: Location) -> int:
        """The line of a value, or of the nearest thing around it that the file has."""
        node = self._root
        line = node.start_mark.line if node else 0
        for key in location:
            if isinstance(node, yaml.MappingNode) and (found := [pair for pair in node.value if pair[0].value == key]):
                line, node = found[-1][0].start_mark.line, found[-1][1]
            elif isinstance(node, yaml.SequenceNode) and isinstance(key, int) and key < len(node.value):
                node = node.value[key]
                line = node.start_mark.line
            else:
                break
        return int(line) + 1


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


def _check_size(text: str) -> None:
    """Measure the document with its aliases expanded, before anything recursive touches it."""
    values = characters = 0
    opened: list[tuple[str | None, int, int]] = []
    deepest: list[int] = [0]
    anchors: dict[str | None, tuple[int, int, int]] = {}
    for event in iter(_Loader(text).get_event, None):
        if type(event) is yaml.ScalarEvent:
            values, characters = values + 1, characters + len(event.value)
            if event.anchor is None and values <= MAX_VALUES:
                continue
            anchors[event.anchor] = 1, len(event.value), 0
        elif isinstance(event, yaml.AliasEvent):
            more_values, more_characters, depth = anchors.get(event.anchor, (1, 0, 0))
            values, characters = values + more_values, characters + more_characters
            deepest[-1] = max(deepest[-1], depth)
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values, characters))
            deepest.append(0)
            values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            (anchor, values_before, characters_before), depth = opened.pop(), deepest.pop() + 1
            anchors[anchor] = values - values_before, characters - characters_before, depth
            deepest[-1] = max(deepest[-1], depth)
        if len(opened) + deepest[-1] > MAX_DEPTH:
            message = f"The file nests deeper than {MAX_DEPTH} levels"
        elif values > MAX_VALUES or characters > MAX_BYTES:
            message = f"With its aliases expanded, the file has over {MAX_VALUES:,} values or {MAX_BYTES:,} characters"
        else:
            continue
        raise InvalidApp(Problem(message, "Make it smaller.", event.start_mark.line + 1 if event.start_mark else 1))
