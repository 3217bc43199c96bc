"""Puts a call's arguments into an HTTP request, each escaped for where it lands."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote, urlencode

import msgspec

from tailrace.files import files_in
from tailrace.tools.v1 import http_pb2 as pb
from tailrace.tools.v1.message_pb2 import Owner
from tailrace_tools.catalog.arguments import invalid
from tailrace_tools.catalog.credentials import Credentials
from tailrace_tools.catalog.tool import Call
from tailrace_tools.openapi.document import FORM, MULTIPART, PLACEHOLDER, Field, Operation, is_json

_SEPARATORS = {"spaceDelimited": " ", "pipeDelimited": "|"}


def request_for(operation: Operation, base_url: str, credentials: Credentials, call: Call) -> pb.SendRequest:
    given = [(one, call.arguments[name]) for one in operation.fields if (name := one.parameter.name) in call.arguments]
    # Dify's editor saves a field that was left empty as empty text.
    filled = [(one, value) for one, value in given if value != ""]

    def texts(place: str) -> dict[str, str]:
        return {one.parameter.name: _joined(one, value) for one, value in filled if one.place == place}

    taken = {*credentials.query, *(one.parameter.name for one in operation.fields)}
    query = [pair for one, value in filled if one.place == "query" for pair in _pairs(one, value, taken)]
    url = base_url + _path(operation.path, texts("path"))
    if query:
        url += ("&" if "?" in url else "?") + urlencode(query, quote_via=quote)
    request = pb.SendRequest(
        owner=Owner(app_id=call.owner.app_id, user=call.owner.user),
        method=operation.method,
        url=credentials.signed(url),
    )
    headers = {"idempotency-key": call.idempotency_key}
    if operation.media_type:
        headers["content-type"] = operation.media_type
        members = {one.parameter.name: value for one, value in given if one.place == "member"}
        _add_body(request, operation.media_type, next((v for one, v in given if one.place == "body"), members))
    headers |= {name.lower(): value for name, value in (*texts("header").items(), *credentials.headers.items())}
    if cookies := [f"{name}={quote(value, safe='/:=+@')}" for name, value in texts("cookie").items()]:
        headers["cookie"] = "; ".join(filter(None, [headers.get("cookie"), *cookies]))
    request.headers.extend(pb.Header(name=name, value=value) for name, value in headers.items())
    return request


def _path(template: str, values: Mapping[str, str]) -> str:
    for name in PLACEHOLDER.findall(template):
        if values.get(name, "") in ("", ".", ".."):  # Each would name another path.
            raise invalid(name, 'is part of the path, and cannot be empty, "." or ".."')
    return "/" + PLACEHOLDER.sub(lambda found: quote(values[found[1]], safe=","), template.removeprefix("/"))


def _pairs(field: Field, value: Any, taken: set[str]) -> Iterator[tuple[str, str]]:
    name = field.parameter.name
    if not (field.explode and isinstance(value, list | dict)):
        yield name, _joined(field, value)
    elif isinstance(value, list):
        yield from ((name, _text(item)) for item in value)
    elif field.style == "deepObject":
        yield from ((f"{name}[{key}]", _text(item)) for key, item in value.items())
    elif taken.isdisjoint(value):
        yield from ((key, _text(item)) for key, item in value.items())
    else:
        raise invalid(name, "has a key that is the name of another parameter")


def _joined(field: Field, value: Any) -> str:
    if field.style == "json":
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, dict):
        pairs = [(key, _text(item)) for key, item in value.items()]
        return ",".join(("=" if field.explode else ",").join(pair) for pair in pairs)
    return _SEPARATORS.get(field.style, ",").join(map(_text, value)) if isinstance(value, list) else _text(value)


def _add_body(request: pb.SendRequest, media_type: str, body: Any) -> None:
    if media_type == FORM:
        request.content = urlencode([(name, _text(item)) for name, item in _items(body)]).encode()
    elif media_type == MULTIPART:
        request.multipart.SetInParent()
        for name, item in _items(body):
            if files := files_in(item):
                request.multipart.parts.add(name=name, file_id=str(files[0].get("related_id")))
            else:
                request.multipart.parts.add(name=name, text=_text(item))
    elif is_json(media_type):
        request.content = msgspec.json.encode(body)
    elif files := files_in(body):
        request.file_id = str(files[0].get("related_id"))
    elif body:
        request.content = _text(body).encode()


def _items(members: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """A form repeats the name of an array."""
    for name, value in members.items():
        yield from ((name, item) for item in (value if isinstance(value, list) else [value]))


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
