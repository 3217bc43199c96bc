"""Strangers' JSON Schemas, rewritten so that each stands alone, and is safe to check and to show to a model.

What cannot be kept is dropped, and never made stricter: whoever wrote the schema checks the arguments again.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import unquote

from tailrace_tools.catalog.tool import Parameter

Schema = dict[str, Any]

_MOST_PARTS = 2000
_MOST_DEPTH = 24
_TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")
_BOUNDS = "minimum maximum exclusiveMinimum exclusiveMaximum minLength maxLength minItems maxItems"
# With the types that their values may have. Documents written by hand often have others.
_KEPT: Mapping[str, tuple[type, ...]] = {
    "description": (str,),
    "format": (str,),
    "enum": (list,),
    "default": (str, int, float, bool, list, dict),
    **dict.fromkeys(_BOUNDS.split(), (int, float)),
}


def follow(reference: str, root: Any) -> Any:
    """What a `$ref` points to inside its own document, or None. Nothing is ever fetched."""
    if reference != "#" and not reference.startswith("#/"):
        return None
    for step in reference.split("/")[1:]:
        key = unquote(step).replace("~1", "/").replace("~0", "~")
        try:
            root = root[int(key) if isinstance(root, list) else key]
        except (LookupError, TypeError, ValueError):
            return None
    return root


def standalone(schema: Any, root: Any) -> Schema:
    """With the references into `root` written out, until one leads back to itself or the schema grows too large."""
    return _Rewriter(root).rewrite(schema, (), 0)


def parameters_of(schema: Schema) -> list[Parameter]:
    """Of a standalone schema of an object."""
    required = set(schema.get("required", ()))
    return [Parameter(name, one, name in required) for name, one in schema.get("properties", {}).items()]


def object_of(parameters: Sequence[Parameter]) -> Schema:
    properties = {one.name: one.schema for one in parameters}
    return {"type": "object", "properties": properties, "required": [one.name for one in parameters if one.required]}


class _Rewriter:
    def __init__(self, root: Any) -> None:
        self._root = root
        self._parts = 0

    def rewrite(self, given: Any, within: tuple[str, ...], depth: int) -> Schema:
        """`within` are the references that lead here."""
        if not isinstance(given, dict):
            return {}
        self._parts += 1
        if depth > _MOST_DEPTH or (self._parts > _MOST_PARTS and depth > 0):
            return _own_rules(given)
        schema: Schema = {}
        if isinstance(reference := given.get("$ref"), str):
            target = follow(reference, self._root)
            if reference not in within:
                schema = self.rewrite(target, (*within, reference), depth + 1)
            elif isinstance(target, dict):
                for part in target, *_listed(target.get("allOf")):
                    schema |= _own_rules(part) if isinstance(part, dict) else {}
        for part in _listed(given.get("allOf")):
            schema = _merged(schema, self.rewrite(part, within, depth + 1))
        schema = _merged(schema, _own_rules(given) | self._inner_rules(given, within, depth + 1))
        return _nullable(schema) if given.get("nullable") is True else schema

    def _inner_rules(self, given: Schema, within: tuple[str, ...], depth: int) -> Schema:
        rules: Schema = {
            key: self.rewrite(given[key], within, depth)
            for key in ("items", "additionalProperties")
            if isinstance(given.get(key), dict) and not given.keys() & {"prefixItems", "patternProperties"}
        }
        if options := _listed(given.get("anyOf") or given.get("oneOf")):
            rules["anyOf"] = [self.rewrite(option, within, depth) for option in options]
        properties = given["properties"] if isinstance(given.get("properties"), dict) else {}
        read_only = {name for name, one in properties.items() if isinstance(one, dict) and one.get("readOnly")}
        if properties:
            rules["properties"] = {name: self.rewrite(one, within, depth) for name, one in properties.items()}
        if required := [name for name in map(str, _listed(given.get("required"))) if name not in read_only]:
            rules["required"] = required
        return rules


def _own_rules(given: Schema) -> Schema:
    rules = {key: value for key, value in given.items() if type(value) in _KEPT.get(key, ())}
    if types := [name for name in _listed(given.get("type")) or [given.get("type")] if name in _TYPES]:
        rules["type"] = types if len(types) > 1 else types[0]
    if "array" in types:
        rules["items"] = {}  # Models' APIs refuse an array without.
    if "const" in given:
        rules["enum"] = [given["const"]]
    if not (options := rules.get("enum")) or (types == ["string"] and any(type(one) is bool for one in options)):
        rules.pop("enum", None)  # YAML reads an unquoted `no` or `on` as a boolean, and its spelling is lost.
    elif types == ["string"]:
        rules["enum"] = [one if one is None else str(one) for one in options]
    if isinstance(pattern := given.get("pattern"), str):  # It is another language's, and may never finish.
        rules["description"] = f"{rules.get('description', '')} It must match {pattern}".strip()
    return rules


def _merged(base: Schema, more: Schema) -> Schema:
    merged = base | more
    if "properties" in base:
        merged["properties"] = base["properties"] | more.get("properties", {})
    if "required" in base:
        merged["required"] = list(dict.fromkeys([*base["required"], *more.get("required", ())]))
    return merged


def _nullable(schema: Schema) -> Schema:
    if isinstance(schema.get("type"), str):
        schema["type"] = [schema["type"], "null"]
    if "enum" in schema:
        schema["enum"] = [*schema["enum"], None]
    return schema


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
