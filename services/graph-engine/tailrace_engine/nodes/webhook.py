"""trigger-webhook: starts a run from an HTTP request, with the headers, parameters and fields that it declares."""

from __future__ import annotations

import email.parser
import email.policy
from collections.abc import Callable, Mapping
from typing import Annotated, Any, NamedTuple
from urllib.parse import parse_qsl

import msgspec
from pydantic import Field

from tailrace.executions import Values
from tailrace_dsl import Node, value_types
from tailrace_dsl.fields import Shape, Text
from tailrace_engine.nodes import start
from tailrace_engine.nodes.start import InputError

# They are credentials, so a run has them only if the node asks for them by name.
_PRIVATE_HEADERS = ("authorization", "cookie", "proxy-authorization")


class Parameter(Shape):
    name: Text
    type: str = "string"
    required: bool = False


class Config(Shape):
    method: str = "post"
    content_type: str = "application/json"
    headers: list[Parameter] = []
    params: list[Parameter] = []
    body: list[Parameter] = []
    status_code: Annotated[int, Field(ge=200, le=599)] = 200
    response_body: Text = ""


class Upload(NamedTuple):
    """A file of the request, before it is stored."""

    name: str
    mime_type: str
    content: bytes


class Webhook(start.Start):
    def __init__(self, config: Config, *, node: Node) -> None:
        declared = [one for one in (*config.headers, *config.params, *config.body) if one.type != "file"]
        inputs = [
            start.Input(variable=_variable(one.name), type="paragraph", required=one.required) for one in declared
        ]
        super().__init__(start.Config(variables=inputs), node=node)
        self.config = config

    def check(self, given: Values) -> Values:
        """For a run that is started through the API, with the node's variables as its inputs."""
        return _pick([*self.config.headers, *self.config.params, *self.config.body], given, "input", _variable)

    def read(self, headers: Mapping[str, str], query: Mapping[str, str], content: bytes) -> Values:
        """Raises InputError. A file is an Upload so far."""
        body = self._body(headers.get("content-type", ""), content)
        raw = {
            "headers": {name: value for name, value in headers.items() if name not in _PRIVATE_HEADERS},
            "query_params": dict(query),
            "body": {name: value for name, value in body.items() if not isinstance(value, Upload)},
        }
        for field in self.config.body:
            if field.type == "file" and body.get(field.name) and not isinstance(body[field.name], Upload):
                raise InputError(f"The field {field.name} must be an uploaded file.")
        return {
            **_pick(self.config.headers, headers, "header", str.lower),
            **_pick(self.config.params, query, "parameter", str),
            **_pick(self.config.body, body, "field", str),
            "_webhook_raw": raw,
        }

    def _body(self, content_type: str, content: bytes) -> Values:
        expected, stated = self.config.content_type, content_type.partition(";")[0].strip().lower()
        if not content:
            return {}
        if stated != expected and expected != "application/octet-stream":
            raise InputError(f"The Content-Type must be {expected}.")
        try:
            match expected:
                case "application/json":
                    return _json(content)
                case "application/x-www-form-urlencoded":
                    return dict(parse_qsl(content.decode(), keep_blank_values=True, errors="strict"))
                case "multipart/form-data":
                    return _multipart(content_type, content)
                case "text/plain":
                    whole: Any = content.decode("utf-8-sig")
                case _:
                    whole = Upload("", stated, content)
        except (ValueError, RecursionError) as error:
            raise InputError(f"The body is not {expected}: {error}") from None
        return dict.fromkeys([field.name for field in self.config.body] or ["raw"], whole)


def _json(content: bytes) -> Values:
    value = msgspec.json.decode(content.decode("utf-8-sig"))
    if value_types.is_too_deep(value):
        raise ValueError("it is nested too deeply")
    return value if isinstance(value, dict) else {"raw": value}


def _multipart(content_type: str, content: bytes) -> Values:
    message = email.parser.BytesParser(policy=email.policy.HTTP).parsebytes(
        f"Content-Type: {content_type}\r\n\r\n".encode() + content
    )
    fields: Values = {}
    for part in message.iter_parts():
        data, name = part.get_payload(decode=True), str(part.get_param("name", header="content-disposition"))
        if not isinstance(data, bytes):
            raise ValueError(f"send the part {name} as application/octet-stream, not as {part.get_content_type()}")
        filename = part.get_filename()
        fields[name] = data.decode() if filename is None else Upload(filename, part.get("content-type", ""), data)
    return fields


def _variable(name: str) -> str:
    return name.replace("-", "_")


def _pick(declared: list[Parameter], given: Mapping[str, Any], what: str, spelled: Callable[[str], str]) -> Values:
    picked: Values = {}
    for parameter in declared:
        value = given.get(spelled(parameter.name))
        if value == "" and parameter.type != "string":
            value = None
        if value is None and parameter.required:
            raise InputError(f"The {what} {parameter.name} is required.")
        if value is not None and not (parameter.type == "file" and isinstance(value, Upload)):
            try:
                value = value_types.constant(value, parameter.type)
            except ValueError:
                raise InputError(f"The {what} {parameter.name} must be of the type {parameter.type}.") from None
        picked[_variable(parameter.name)] = value
    return picked
