"""Reads the operations of an OpenAPI 3 document, and names them and their parameters as Dify does."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, TypeVar

import msgspec
from msgspec import Struct, field

from tailrace_dsl import InvalidApp
from tailrace_dsl.document import Document
from tailrace_dsl.problems import Location
from tailrace_tools.catalog.schemas import Schema, follow, parameters_of, standalone
from tailrace_tools.catalog.tool import Parameter
from tailrace_tools.errors import ToolError

T = TypeVar("T")

PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
FORM, MULTIPART = "application/x-www-form-urlencoded", "multipart/form-data"
_METHODS = ("get", "post", "put", "delete", "patch", "head", "options")
_MOST_HOPS = 20
# Descriptions and names are text, though YAML may read them as something else.
_Text = str | int | float | bool | None


class Field(NamedTuple):
    parameter: Parameter
    place: Literal["path", "query", "header", "cookie", "member", "body"]
    """A member is one property of the body."""
    style: str = ""
    explode: bool = False


class Operation(NamedTuple):
    name: str
    description: str
    method: str
    path: str
    fields: list[Field]
    media_type: str
    """Empty if it has no body."""


class _Variable(Struct):
    default: _Text = ""


class _Server(Struct):
    url: str
    variables: dict[str, _Variable] = {}


class _Root(Struct):
    paths: dict[str, Any]
    servers: list[_Server] | None = None


class _Media(Struct):
    schema: Any = None


class _Parameter(Struct):
    name: str | int
    place: Literal["path", "query", "header", "cookie"] = field(name="in")
    description: _Text = None
    required: bool = False
    schema: Any = None
    content: dict[str, _Media] = {}
    style: str = ""
    explode: bool | None = None
    default: Any = None


class _Body(Struct):
    content: dict[str, _Media | None] = {}
    required: bool = False


class _Operation(Struct, rename="camel"):
    operation_id: _Text = None
    summary: _Text = None
    description: _Text = None
    parameters: list[Any] | None = None
    request_body: Any = None


class Api:
    """Raises ToolError, with the line of what is wrong."""

    def __init__(self, content: bytes) -> None:
        try:
            self._document = Document(content)
        except InvalidApp as error:
            raise _wrong(error.problems[0].line, error.problems[0].message) from None
        self._value = self._document.value
        if not isinstance(self._value, dict) or "swagger" in self._value or not self._value.get("paths"):
            raise ToolError("InvalidSource", "This is not an OpenAPI 3 document with paths. Swagger 2 is not read.")
        root = self._read(self._value, _Root, ())
        self.base_url = _url_of(root.servers[0]) if root.servers else ""
        self.operations: dict[str, Operation] = {}
        for operation in self._operations(root.paths):
            name = operation.name
            name = f"{name}_{len(self.operations) + 1}" if name in self.operations else name
            self.operations[name] = operation._replace(name=name)

    def _operations(self, paths: dict[str, Any]) -> Iterator[Operation]:
        for path in (path for path in paths if not path.startswith("x-")):
            item = self._read(paths[path] or {}, dict[str, Any], ("paths", path))
            shared = self._read(item.get("parameters") or [], list[Any], ("paths", path, "parameters"))
            for method in (method for method in _METHODS if method in item):
                yield self._operation(path, method, item[method] or {}, shared)

    def _operation(self, path: str, method: str, given: Any, shared: list[Any]) -> Operation:
        at = "paths", path, method
        stated = self._read(given, _Operation, at)
        declared = [
            self._field(self._read(one, _Parameter, (*where, "parameters", index)))
            for where, listed in ((at[:2], shared), (at, stated.parameters or ()))
            for index, one in enumerate(listed)
        ]
        implied = [Field(Parameter(name, {"type": "string"}, True), "path") for name in PLACEHOLDER.findall(path)]
        fields = {(one.place, one.parameter.name): one for one in (*implied, *declared)}
        media_type, members = self._body(self._read(stated.request_body or {}, _Body, (*at, "requestBody")))
        name = str(stated.operation_id or f"{re.sub(r'[^A-Za-z0-9_-]', '', path) or 'root'}_{method}")
        description = str(stated.description or stated.summary or f"{method.upper()} {path}")
        return Operation(name, description, method.upper(), path, [*fields.values(), *members], media_type)

    def _field(self, stated: _Parameter) -> Field:
        media = next(iter(stated.content.values()), None)
        schema = standalone(media.schema if media else stated.schema, self._value)
        if stated.description:
            schema["description"] = str(stated.description)
        if stated.default is not None:  # Dify reads it here, too.
            schema.setdefault("default", stated.default)
        style = "json" if media else stated.style or ("form" if stated.place == "query" else "simple")
        parameter = Parameter(str(stated.name), schema, stated.required or stated.place == "path")
        explode = style in ("form", "deepObject") if stated.explode is None else stated.explode
        return Field(parameter, stated.place, style, explode)

    def _body(self, body: _Body) -> tuple[str, list[Field]]:
        if not body.content:
            return "", []
        media_type = next((name for name in body.content if is_json(name)), next(iter(body.content)))
        schema = standalone((body.content[media_type] or _Media()).schema, self._value)
        if not is_json(media_type):
            media_type = media_type.partition(";")[0].strip().lower()
        elif "*" in media_type:
            media_type = "application/json"
        if "properties" in schema and (is_json(media_type) or media_type in (FORM, MULTIPART)):
            return media_type, [Field(_for_files(one), "member", "form", True) for one in parameters_of(schema)]
        if media_type in (FORM, MULTIPART):
            schema["type"] = "object"
        elif not is_json(media_type) and schema.get("format") != "binary":
            schema = {"type": "string", "description": f"The request's body, as {media_type}."}
        required = body.required and schema.get("type") != "object"
        return media_type, [Field(_for_files(Parameter("body", schema, required)), "body")]

    def _read(self, given: Any, shape: type[T], at: Location) -> T:
        for _ in range(_MOST_HOPS):
            if not (isinstance(given, dict) and "$ref" in given):
                try:
                    return msgspec.convert(given, shape, strict=False)
                except msgspec.ValidationError as error:
                    raise _wrong(self._document.line(at), str(error)) from None
            if (given := follow(str(given["$ref"]), self._value)) is None:
                break
        raise _wrong(self._document.line(at), "The $ref leads to nothing in this document, and no other is fetched")


def is_json(media_type: str) -> bool:
    return "json" in media_type.lower() or media_type == "*/*"


def _for_files(parameter: Parameter) -> Parameter:
    """A model cannot name a file."""
    schema: Schema = dict(parameter.schema)
    if "binary" in (schema.get("format"), schema.get("items", {}).get("format")):
        return parameter._replace(schema={"description": schema.get("description", "A file.")}, for_model=False)
    return parameter


def _url_of(server: _Server) -> str:
    defaults = {name: str(variable.default) for name, variable in server.variables.items()}
    return PLACEHOLDER.sub(lambda found: defaults.get(found[1], found[0]), server.url)


def _wrong(line: int, problem: str) -> ToolError:
    return ToolError("InvalidSource", f"Line {line} of the OpenAPI document: {problem}.")
