"""The metadata of documents, and filters on it."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, Literal

from msgspec import Struct

from tailrace_rpc.refusals import invalid
from tailrace_tools.store.knowledge import Row

BUILT_IN = {
    "document_name": "string",
    "uploader": "string",
    "upload_date": "time",
    "last_update_date": "time",
    "source": "string",
}
AUTHOR = "operator"

_OF_TEXT: dict[str, Callable[[str, str], bool]] = {
    "contains": operator.contains,
    "not contains": lambda text, part: part not in text,
    "start with": str.startswith,
    "end with": str.endswith,
}
_OF_VALUES: dict[str, Callable[[Any, Any], bool]] = {
    **dict.fromkeys(["is", "="], operator.eq),
    **dict.fromkeys(["is not", "≠", "!="], operator.ne),
    **dict.fromkeys(["<", "before"], operator.lt),
    **dict.fromkeys([">", "after"], operator.gt),
    **dict.fromkeys(["≤", "<="], operator.le),
    **dict.fromkeys(["≥", ">="], operator.ge),
}
OPERATORS = [*_OF_TEXT, *_OF_VALUES, "in", "not in", "empty", "not empty"]


class Condition(Struct):
    name: str
    comparison_operator: str
    value: str | int | float | list[str | int | float] | None = None

    def test(self, kind: str) -> Callable[[Any], bool]:
        """Of a document's value. Raises Refusal. A document that has none passes only `empty`."""
        comparison, value = self.comparison_operator, self.value
        if comparison in ("empty", "not empty"):
            return lambda actual: (actual is None) == (comparison == "empty")
        if comparison in ("in", "not in"):
            listed = value if isinstance(value, list) else [part.strip() for part in str(value).split(",")]
            options = {typed(self.name, kind, option) for option in listed}
            return lambda actual: actual is not None and (actual in options) == (comparison == "in")
        if comparison in _OF_TEXT:
            return lambda actual: actual is not None and _OF_TEXT[comparison](str(actual), str(value))
        if comparison not in _OF_VALUES:
            raise invalid(f"A filter cannot compare by {comparison!r}. Use one of these: {', '.join(OPERATORS)}.")
        wanted = typed(self.name, kind, value)
        return lambda actual: actual is not None and wanted is not None and _OF_VALUES[comparison](actual, wanted)


class Filter(Struct):
    logical_operator: Literal["and", "or"] = "and"
    conditions: list[Condition] = []

    @property
    def stated(self) -> list[Condition]:
        """Dify's editor saves conditions that have no value yet."""
        return [one for one in self.conditions if one.value is not None or one.comparison_operator.endswith("empty")]

    def check(self, bases: Iterable[Row]) -> None:
        """A field that no base has would hide every document, and nobody would know why."""
        known = types_in(bases)
        if unknown := [one.name for one in self.stated if one.name not in known]:
            raise invalid(f"The filter names the metadata field {unknown[0]}, which the knowledge base does not have.")

    def test(self, dataset: Row) -> Callable[[Row], bool] | None:
        """Of a document."""
        types, join = types_in([dataset]), all if self.logical_operator == "and" else any
        tests = [(one.name, one.test(types.get(one.name, "string"))) for one in self.stated]
        ids = {field["name"]: field["id"] for field in dataset.fields}

        def value(document: Row, name: str) -> Any:
            return document.field_values.get(ids[name]) if name in ids else _built_in(document).get(name)

        return (lambda document: join(test(value(document, name)) for name, test in tests)) if tests else None


def types_in(bases: Iterable[Row]) -> dict[str, str]:
    return BUILT_IN | {field["name"]: field["type"] for dataset in bases for field in dataset.fields}


def metadata_of(dataset: Row, document: Row) -> list[dict[str, Any]]:
    values = document.field_values
    own = [field | {"value": values[field["id"]]} for field in dataset.fields if field["id"] in values]
    built_in = _built_in(document) if dataset.shows_built_in else {}
    return own + [
        {"id": "built-in", "name": name, "type": BUILT_IN[name], "value": value} for name, value in built_in.items()
    ]


def typed(name: str, kind: str, value: Any) -> str | float | None:
    """Raises Refusal. A time is kept as Unix seconds, and may be given in ISO 8601, by default in UTC."""
    if value is None or value == "":
        return None
    if kind == "string" and isinstance(value, str | int | float):
        return str(value)
    with suppress(ValueError, TypeError, OverflowError):
        if math.isfinite(number := float(value)):
            return int(number) if number.is_integer() else number
    if kind == "time":
        with suppress(ValueError, TypeError):
            moment = datetime.fromisoformat(value)
            return int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())
    raise invalid(f"The metadata field {name} takes a {kind}.")


def _built_in(document: Row) -> dict[str, Any]:
    values = document.name, AUTHOR, int(document.created_at), int(document.updated_at), "upload_file"
    return dict(zip(BUILT_IN, values, strict=True))
