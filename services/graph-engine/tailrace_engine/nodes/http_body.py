"""The body of an http-request."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Literal
from urllib.parse import urlencode

from pydantic import ValidationInfo, field_validator

from tailrace.tools.v1 import http_pb2 as pb
from tailrace_dsl.fields import NOTHING, Selector, Shape, Text
from tailrace_engine.core.behaviour import NodeError
from tailrace_engine.core.scope import Scope
from tailrace_engine.core.text import Template
from tailrace_engine.nodes.file_variables import require_files
from tailrace_engine.nodes.json_template import JsonTemplate

_FORMS = ("x-www-form-urlencoded", "form-data")
_CONTENT_TYPES = {
    "json": "application/json",
    "raw-text": "text/plain",
    "x-www-form-urlencoded": "application/x-www-form-urlencoded",
}


def pairs_in(lines: str) -> Iterator[tuple[str, str]]:
    for line in lines.split("\n"):
        key, _, value = line.partition(":")
        if key.strip():
            yield key.strip(), value.strip()


class Item(Shape):
    key: Text = ""
    type: Literal["text", "file"] = "text"
    value: Text = ""
    file: Selector = NOTHING


class Config(Shape):
    type: Literal["none", "json", "raw-text", "x-www-form-urlencoded", "form-data", "binary"] = "none"
    data: list[Item] = []

    @field_validator("data", mode="before")
    @classmethod
    def _from_one_string(cls, data: Any, info: ValidationInfo) -> Any:
        if not isinstance(data, str):
            return data
        if info.data.get("type") in _FORMS:
            return [{"key": key, "value": value} for key, value in pairs_in(data)]
        return [{"value": data}]


class Body:
    def __init__(self, config: Config) -> None:
        first = config.data[0] if config.data else Item()
        self.content_type = _CONTENT_TYPES.get(config.type)
        self._type = config.type
        self._file = first.file
        self._text = Template(first.value if config.type in ("json", "raw-text") else "")
        self._json = JsonTemplate(first.value) if config.type == "json" and first.value.strip() else None
        self._fields = [
            (Template(item.key), item.file if item.type == "file" else Template(item.value))
            for item in config.data
            if item.key and config.type in _FORMS
        ]

    def add_to(self, request: pb.SendRequest, scope: Scope) -> None:
        match self._type:
            case "json" if self._json:
                request.content = self._json.encoded(scope)
            case "raw-text":
                request.content = self._text.render(scope).encode()
            case "x-www-form-urlencoded":
                request.content = urlencode(self.text_fields(scope)).encode()
            case "form-data":
                request.multipart.CopyFrom(pb.Multipart(parts=self._parts(scope)))
            case "binary":
                if len(ids := _file_ids(scope, self._file)) != 1:
                    raise NodeError("RequestBodyError", f"A binary body is one file, and there are {len(ids)}.")
                request.file_id = ids[0]

    def text(self, scope: Scope) -> str:
        """Of a JSON or raw body, with nothing escaped."""
        return self._text.render(scope)

    def text_fields(self, scope: Scope) -> list[tuple[str, str]]:
        return [(key.render(scope), value.render(scope)) for key, value in self._fields if isinstance(value, Template)]

    def _parts(self, scope: Scope) -> Iterator[pb.Part]:
        for key, value in self._fields:
            if isinstance(value, Template):
                yield pb.Part(name=key.render(scope), text=value.render(scope))
            else:
                yield from (pb.Part(name=key.render(scope), file_id=file_id) for file_id in _file_ids(scope, value))


def _file_ids(scope: Scope, selector: Selector) -> list[str]:
    return [str(file.get("related_id")) for file in require_files(scope, selector)]
