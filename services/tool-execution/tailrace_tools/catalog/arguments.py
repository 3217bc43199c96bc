"""Arguments as models and authors write them, made true to a tool's schemas. No message quotes one."""

from __future__ import annotations

import functools
import json
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import msgspec

from tailrace_tools.catalog.tool import Parameter
from tailrace_tools.errors import ToolError

if TYPE_CHECKING:
    from jsonschema.protocols import Validator

_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_TYPES: Mapping[str, tuple[type, ...]] = {
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
}
# A schema with only these keywords, as most are, is met by any value of its type.
_PLAIN = {"type", "description", "title", "default", "format"}


def invalid(name: str, problem: str) -> ToolError:
    return ToolError("ToolParameterError", f"The parameter {name} {problem}.")


def checked(arguments_json: bytes, parameters: Sequence[Parameter]) -> dict[str, Any]:
    try:
        given = msgspec.json.decode(arguments_json or b"{}", type=dict[str, Any])
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        raise ToolError("ToolParameterError", "The arguments are not a JSON object.") from None
    arguments = {}
    for name, schema, required, _ in parameters:
        if not _is_absent(given.get(name), schema):
            arguments[name] = _coerced(given[name], schema)
            _validate(name, arguments[name], schema)
        elif "default" in schema:
            arguments[name] = _coerced(schema["default"], schema)
        elif required:
            raise invalid(name, "is required")
    return arguments


def _is_absent(value: Any, schema: Mapping[str, Any]) -> bool:
    """Dify's editor saves a field that was left empty as blank text."""
    if isinstance(value, str) and not value.strip():
        return "default" in schema or "enum" in schema or "string" not in _types_of(schema)
    return value is None


def _coerced(value: Any, schema: Any) -> Any:
    """What cannot be converted without loss is left for validation to refuse."""
    if not isinstance(schema, Mapping):
        return value
    types = _types_of(schema)
    if types and not any(type(value) in _TYPES[name] for name in types):
        with suppress(ValueError, TypeError, KeyError, RecursionError):
            value = _converted(value, types[0])
    if isinstance(value, str) and value not in (options := schema.get("enum", ())):
        return next((option for option in options if str(option).lower() == value.strip().lower()), value)
    if isinstance(value, list) and (items := schema.get("items")):
        return [_coerced(item, items) for item in value]
    if isinstance(value, dict) and (fields := schema.get("properties")):
        return {key: _coerced(item, fields.get(key)) for key, item in value.items()}
    return value


def _converted(value: Any, kind: str) -> Any:
    if value is None:
        return None
    match kind:
        case "string":
            return json.dumps(value, ensure_ascii=False)
        case "boolean":
            return _TRUTHS[str(value).strip().lower()]
        case "integer" | "number":
            return _number(str(value))
        case "array" if isinstance(value, str) and not value.lstrip().startswith("["):
            return [value]
    return msgspec.json.decode(value)


def _number(text: str) -> float:
    with suppress(ValueError):
        return int(text)
    if not math.isfinite(number := float(text)):
        raise ValueError
    return int(number) if number.is_integer() else number


def _types_of(schema: Any) -> list[str]:
    if not isinstance(schema, Mapping):
        return []
    stated = schema.get("type", [])
    names = [name for name in ([stated] if isinstance(stated, str) else stated) if name in _TYPES]
    return names + [name for option in schema.get("anyOf", ()) for name in _types_of(option)]


@functools.lru_cache(maxsize=4096)
def _validator(schema_json: bytes) -> Validator:
    from jsonschema import Draft202012Validator  # Slow to import.
    from referencing import Registry

    # With a registry of its own, a validator fetches no reference.
    return Draft202012Validator(msgspec.json.decode(schema_json), registry=Registry())


def _validate(name: str, value: Any, schema: Mapping[str, Any]) -> None:
    if schema.keys() <= _PLAIN and any(type(value) in _TYPES[kind] for kind in _types_of(schema)):
        return
    for error in _validator(msgspec.json.encode(schema)).iter_errors(value):
        rule = json.dumps(error.validator_value, ensure_ascii=False)
        problems = {"type": f"must be of the type {rule}", "enum": f"must be one of {rule}"}
        problem = problems.get(str(error.validator), f"must meet the rule {error.validator}: {rule}")
        raise invalid(name + error.json_path.removeprefix("$"), problem)
