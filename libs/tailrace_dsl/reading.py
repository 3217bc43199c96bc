"""Builds values from YAML's events. One pass counts them against the limits and notes their lines."""

from __future__ import annotations

from functools import cache
from typing import Any, NamedTuple, TypeAlias

import yaml
from yaml import AliasEvent, MappingEndEvent, MappingStartEvent, ScalarEvent, SequenceEndEvent

from tailrace_dsl.problems import InvalidApp, Problem
from tailrace_dsl.scalars import TAG, Exported, Handwritten, scalar

MAX_BYTES = 32 * 1024 * 1024
MAX_DEPTH = 100
MAX_VALUES = 2_000_000

# For each key or index of a collection: its line, from 0, and the lines inside it.
Lines: TypeAlias = "dict[str | int, tuple[int, Lines | None]]"
Read: TypeAlias = "tuple[Any, Lines | None]"
_PLAIN = True, False


class _Anchored(NamedTuple):
    read: Read
    text: str | None
    """Of a scalar."""
    values: int
    characters: int
    levels: int


class Reader:
    """Raises yaml.YAMLError, or InvalidApp past a limit. An alias counts as all that it stands for."""

    def __init__(self, text: str, strict: bool) -> None:
        resolver = Handwritten() if strict else Exported()
        self._plain = cache(lambda text: scalar(text, resolver.resolve(yaml.ScalarNode, text, _PLAIN)))
        self._next: Any = yaml.CBaseLoader(text).get_event
        self._strict = strict
        self._anchors: dict[str, _Anchored] = {}
        self._values = self._characters = self._deepest = 0

    def document(self) -> tuple[Any, int, Lines | None]:
        """Its value, its first line, and the lines inside it."""
        self._next()
        if type(self._next()) is yaml.StreamEndEvent:
            return None, 0, None
        value, lines = self._read(first := self._next(), 0)
        self._next()
        if type(following := self._next()) is not yaml.StreamEndEvent:
            raise _wrong("a second document begins", following)
        return value, first.start_mark.line, lines

    def _read(self, event: Any, depth: int) -> Read:
        if event.anchor is None:
            return self._build(event, depth)
        if type(event) is AliasEvent:
            return self._alias(event, depth).read
        values, characters, deepest, self._deepest = self._values, self._characters, self._deepest, depth
        read, text = self._build(event, depth), getattr(event, "value", None)
        if event.anchor in self._anchors:
            raise _wrong(f"the name &{event.anchor} comes twice", event)
        size = self._values - values, self._characters - characters, self._deepest - depth
        self._anchors[event.anchor], self._deepest = _Anchored(read, text, *size), max(deepest, self._deepest)
        return read

    def _alias(self, event: Any, depth: int) -> _Anchored:
        if (anchored := self._anchors.get(event.anchor)) is None:
            raise _wrong(f"no finished value is named &{event.anchor}", event)
        self._count(event, anchored.values, anchored.characters, depth + anchored.levels)
        return anchored

    def _build(self, event: Any, depth: int) -> Read:
        if type(event) is ScalarEvent:
            self._count(event, 1, len(event.value), depth)
            return self._scalar(event), None
        self._count(event, 1, 0, depth + 1)
        is_mapping = type(event) is MappingStartEvent
        if event.tag not in (None, "!", TAG + ("map" if is_mapping else "seq")):
            raise _wrong(f"a collection cannot have the tag {event.tag}", event)
        return self._mapping(depth + 1) if is_mapping else self._sequence(depth + 1)

    def _scalar(self, event: Any) -> Any:
        try:
            if event.implicit[0]:
                return self._plain(event.value)
            return event.value if event.tag in (None, "!") else scalar(event.value, event.tag)
        except (ValueError, LookupError):
            raise _wrong(f"a value does not fit its type ({event.tag or 'number'})", event) from None

    def _sequence(self, depth: int) -> Read:
        items: list[Any] = []
        lines: Lines = {}
        while type(event := self._next()) is not SequenceEndEvent:
            item, inside = self._read(event, depth)
            lines[len(items)] = event.start_mark.line, inside
            items.append(item)
        return items, lines

    def _mapping(self, depth: int) -> Read:
        fields: dict[str, Any] = {}
        lines: Lines = {}
        merged: list[Any] = []
        while type(event := self._next()) is not MappingEndEvent:
            key = self._key(event, depth)
            value, inside = self._read(self._next(), depth)
            if key == "<<" and getattr(event, "implicit", _PLAIN)[0]:
                merged += _mappings_to_merge(value, inside, event)
            elif self._strict and key in fields:
                raise _wrong(f"the key {key} comes twice", event)
            else:
                fields[key], lines[key] = value, (event.start_mark.line, inside)
        return _overlaid([*merged, (fields, lines)]) if merged else (fields, lines)

    def _key(self, event: Any, depth: int) -> str:
        """Keys are text, whatever they look like."""
        if type(event) is ScalarEvent and event.anchor is None:
            self._count(event, 1, len(event.value), depth)
            return str(event.value)
        self._read(event, depth)
        if event.anchor is None or (text := self._anchors[event.anchor].text) is None:
            raise _wrong("a list or a mapping stands for a key", event)
        return text

    def _count(self, event: Any, values: int, characters: int, depth: int) -> None:
        self._values += values
        self._characters += characters
        if depth > self._deepest:
            self._deepest = depth
        if depth > MAX_DEPTH:
            message = f"The file nests deeper than {MAX_DEPTH} levels"
        elif self._values > MAX_VALUES or self._characters > MAX_BYTES:
            message = f"With its aliases expanded, the file has over {MAX_VALUES:,} values or {MAX_BYTES:,} characters"
        else:
            return
        raise InvalidApp(Problem(message, "Make it smaller.", event.start_mark.line + 1))


def _mappings_to_merge(value: Any, lines: Lines | None, key: Any) -> list[Read]:
    """The one that wins comes last."""
    if isinstance(value, dict):
        return [(value, lines)]
    if isinstance(value, list) and all(isinstance(item, dict) for item in value):
        return [(item, inside) for item, (_, inside) in zip(value, (lines or {}).values(), strict=True)][::-1]
    raise _wrong("<< takes a mapping, or a list of them", key)


def _overlaid(mappings: list[Any]) -> Read:
    fields, lines = {}, {}
    for more_fields, more_lines in mappings:
        fields.update(more_fields)
        lines.update(more_lines)
    return fields, lines


def _wrong(problem: str, event: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)
