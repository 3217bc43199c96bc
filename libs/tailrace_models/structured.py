"""JSON in a model's reply."""

from __future__ import annotations

from typing import Any

import msgspec

from tailrace.reasoning import without_reasoning


def json_in(reply: str) -> Any:
    """The JSON of a reply, also in a fence, amid prose or a little broken. None if there is none."""
    text = without_reasoning(reply)
    try:
        return msgspec.json.decode(text)
    except (ValueError, RecursionError):
        import json_repair

    try:
        # Through our own codec, which has no NaN and no half characters.
        found = msgspec.json.decode(msgspec.json.encode(json_repair.loads(text, skip_json_loads=True)))
    except (ValueError, RecursionError):
        return None
    return found if isinstance(found, dict | list) else None


def object_in(reply: str) -> dict[str, Any] | None:
    """The first JSON object of a reply."""
    found = json_in(reply)
    return next((item for item in (found if isinstance(found, list) else [found]) if isinstance(item, dict)), None)


class Schema:
    def __init__(self, schema: dict[str, Any]) -> None:
        """Raises ValueError."""
        import jsonschema
        import referencing

        validator = jsonschema.validators.validator_for(schema, default=jsonschema.Draft202012Validator)
        try:
            validator.check_schema(schema)
        except jsonschema.SchemaError as error:
            raise ValueError(f"not a JSON Schema at {error.json_path}: {error.message}") from None
        self.schema = schema
        # With a registry of its own, a $ref is never fetched from the network.
        self._validator = validator(schema, registry=referencing.Registry())

    def read(self, reply: str) -> Any:
        """Raises ValueError."""
        value = object_in(reply) if self.schema.get("type") == "object" else json_in(reply)
        if value is None:
            raise ValueError("The model's reply holds no JSON of the kind that the schema asks for.")
        return self.check(value)

    def accepts(self, value: Any) -> bool:
        return bool(self._validator.is_valid(value))

    def check(self, value: Any) -> Any:
        """Raises ValueError."""
        from jsonschema.exceptions import best_match
        from referencing.exceptions import Unresolvable

        try:
            error = best_match(self._validator.iter_errors(value))
        except Unresolvable as unresolved:
            raise ValueError(f"The schema refers outside itself, to {unresolved.ref}.") from None
        if error:
            raise ValueError(f"The model's reply does not match the schema at {error.json_path}: {error.message}")
        return value
