"""JSON with references. The author's text is parsed, and repaired, once, before anything is inserted."""

from __future__ import annotations

import json
import re
import uuid
from contextlib import suppress
from typing import Any

import msgspec

from tailrace_dsl.fields import Selector
from tailrace_engine.core.behaviour import NodeError
from tailrace_engine.core.scope import Scope
from tailrace_engine.core.text import Template, as_text, require
from tailrace_models.repair import repaired

# While the text is parsed, a number stands for each reference: it is valid inside a string and outside one.
_STEM = f"9{uuid.uuid4().int}"
_MARK = re.compile(rf"{_STEM}(\d{{9}})")


class _Unquoted(str):
    """A number as the author spelled it, or a reference outside any string."""


class JsonTemplate(Template):
    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._selectors = {f"{index:09}": part for index, part in enumerate(self.parts) if not isinstance(part, str)}
        marked = "".join(part if isinstance(part, str) else f"{_STEM}{i:09}" for i, part in enumerate(self.parts))
        try:
            self._tree = _parse(marked)
            written = json.dumps(self._tree, ensure_ascii=False)
            written.encode()  # Half a character cannot be sent.
            self._is_sound = self._tree != "" and self._selectors.keys() == set(_MARK.findall(written))
        except (ValueError, RecursionError):
            self._is_sound = False

    def encoded(self, scope: Scope) -> bytes:
        if not self._is_sound:
            raise NodeError("RequestBodyError", "The body is not JSON, and cannot be repaired.")
        if isinstance(self._tree, _Unquoted) and isinstance(text := self._value(self._tree, scope), str):
            return text.encode() if _is_json(text) else _repaired(text)
        return msgspec.json.encode(self._fill(self._tree, scope))

    def _fill(self, node: Any, scope: Scope) -> Any:
        match node:
            case _Unquoted():
                value = self._value(node, scope)
                return msgspec.Raw(value) if isinstance(value, str) and _is_json(value) else value
            case str():
                return self._text(node, scope)
            case dict():
                return {self._text(key, scope): self._fill(item, scope) for key, item in node.items()}
            case [_Unquoted() as only] if isinstance(items := self._value(only, scope), str) and _is_json(f"[{items}]"):
                return msgspec.Raw(f"[{items}]")
            case list():
                return [self._fill(item, scope) for item in node]
        return node

    def _value(self, node: _Unquoted, scope: Scope) -> Any:
        return require(scope, self._selector(mark)) if (mark := _MARK.fullmatch(node)) else self._text(node, scope)

    def _text(self, node: str, scope: Scope) -> str:
        return _MARK.sub(lambda mark: as_text(require(scope, self._selector(mark))), str(node))

    def _parts(self, node: str) -> tuple[str | Selector, ...]:
        pieces = _MARK.split(str(node))
        return tuple(self._selectors[piece] if index % 2 else piece for index, piece in enumerate(pieces))

    def _selector(self, mark: re.Match[str]) -> Selector:
        return self._selectors[mark[1]]


def _parse(text: str) -> Any:
    decode = json.JSONDecoder(parse_int=_Unquoted, parse_float=_Unquoted, strict=False).decode
    try:
        return decode(text)
    except ValueError:
        return decode(repaired(text))


def _repaired(text: str) -> bytes:
    with suppress(ValueError, RecursionError):
        if text.lstrip().startswith(("{", "[", "```")):
            return msgspec.json.encode(json.loads(repaired(text)))
    raise NodeError("RequestBodyError", "The variable that is the whole body does not hold JSON.")


def _is_json(text: str) -> bool:
    try:
        msgspec.json.decode(text, type=msgspec.Raw)
    except (msgspec.DecodeError, RecursionError):
        return False
    return True
