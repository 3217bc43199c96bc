"""JSON in a model's reply."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import msgspec

from tailrace.reasoning import without_reasoning
from tailrace_models.repair import repaired

_OPENING = re.compile(r"[{\[]")
_TOKENS = re.compile(r'"(?:[^"\\]|\\.)*+"|[][{}]')
_MOST_TRIES = 100
_decoder = json.JSONDecoder(strict=False)  # Models put raw newlines in strings.


def json_in(reply: str, wanted: Callable[[Any], object] = lambda found: isinstance(found, dict | list)) -> Any:
    """The first JSON of a reply, also in a fence, amid prose or a little broken. None if there is none."""
    with suppress(ValueError, RecursionError):
        return msgspec.json.decode(reply)
    text = reply if reply.lstrip().startswith(("{", "```")) else without_reasoning(reply)
    with suppress(ValueError, RecursionError):
        return msgspec.json.decode(text)
    spans = list(islice(_bracketed(text), _MOST_TRIES))
    for read in _decoder.decode, _repaired:
        for span in spans:
            with suppress(ValueError, RecursionError):
                # Through our own codec, which has no NaN and no half characters.
                if wanted(found := msgspec.json.decode(msgspec.json.encode(read(span)))):
                    return found
    return None


def _bracketed(text: str) -> Iterator[str]:
    """Each outermost part in brackets. One that is never closed runs to the end."""
    position = 0
    while opening := _OPENING.search(text, position):
        depth, position = 0, len(text)
        for token in _TOKENS.finditer(text, opening.start()):
            depth += (token[0] in ("{", "[")) - (token[0] in ("}", "]"))
            if not depth:
                position = token.end()
                break
        yield text[opening.start() : position]


def _repaired(span: str) -> Any:
    return json.loads(repaired(span))


def object_in(reply: str) -> dict[str, Any] | None:
    """The first JSON object of a reply."""
    return _first_object(json_in(reply, lambda found: _first_object(found) is not None))


def _first_object(found: Any) -> dict[str, Any] | None:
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
