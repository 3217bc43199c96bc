"""Turns plain values back into a file, with the comments of the file that they came from."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import yaml

from tailrace_dsl.problems import Location
from tailrace_dsl.scalars import EXPONENT

# All that YAML takes for the end of a line.
_LINE = re.compile("[^\r\n\x85\u2028\u2029]*(?:\r\n|[\r\n\x85\u2028\u2029]|$)")
_END: Location = ()


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        is_block = "\n" in text and not re.search("[\u2028\u2029]", text)
        return self.represent_scalar("tag:yaml.org,2002:str", text, "|" if is_block else None)


_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_implicit_resolver("tag:yaml.org,2002:float", EXPONENT, list("-0123456789"))


def write_document(value: Any, original: str = "") -> str:
    """Each comment of the original, which must be YAML, goes above what it stood above or beside, if that is left."""
    text: str = yaml.dump(value, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=-1)
    if not (comments := _comments(original)):
        return text
    lines = _LINE.findall(text)
    above: dict[int, list[str]] = defaultdict(list)
    for place, number in _places(yaml.compose(text, yaml.CSafeLoader)):
        above[number] += comments.pop(place, [])
    above[len(lines) - 1] += comments.get(_END, [])
    for number, found in above.items():
        indent = " " * (len(lines[number]) - len(lines[number].lstrip(" ")))
        lines[number] = "".join(f"{indent}{comment}\n" for comment in found) + lines[number]
    return "".join(lines)


def _comments(text: str) -> dict[Location, list[str]]:
    lines = _LINE.findall(text)
    taken = [0] * (len(lines) + 1)  # How much of each line is not a comment.
    for token in yaml.scan(text, yaml.CSafeLoader):
        if (start := token.start_mark) and (end := token.end_mark):
            taken[start.line : end.line + 1] = [*map(len, lines[start.line : end.line]), end.column]
    places = sorted(_places(yaml.compose(text, yaml.CSafeLoader)), key=lambda place: place[1])
    comments = defaultdict(list)
    for number, line in enumerate(lines):
        if (rest := line[taken[number] :].strip()).startswith("#"):
            index = bisect_left(places, number, key=lambda place: place[1])
            comments[places[index][0] if index < len(places) else _END].append(rest)
    return comments


def _places(node: yaml.Node | None, place: Location = ()) -> Iterator[tuple[Location, int]]:
    """Every key and item, with its line. An item is known by its id, if it has one, since others come and go."""
    if isinstance(node, yaml.MappingNode):
        for key, value in node.value:
            yield (*place, key.value), key.start_mark.line
            yield from _places(value, (*place, key.value))
    elif isinstance(node, yaml.SequenceNode):
        for index, item in enumerate(node.value):
            pairs = item.value if isinstance(item, yaml.MappingNode) else ()
            name = next((str(value.value) for key, value in pairs if key.value == "id"), index)
            yield (*place, name), item.start_mark.line
            yield from _places(item, (*place, name))
