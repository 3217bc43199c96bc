"""Dify's comparison operators. The variable's type at run time decides what each means."""

from __future__ import annotations

import operator
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from tailrace_dsl.value_types import parse_number, type_of
from tailrace_engine.core.text import as_text

# Takes the variable's value and the expected one. Raises ValueError, which says what it wanted.
Comparison = Callable[[Any, Any], bool]


def _require(value: Any, *types: str) -> None:
    if type_of(value) not in types:
        raise ValueError(f"it needs a variable of the type {' or '.join(types)}, not {type_of(value)}")


def _like(value: Any, expected: Any) -> Any:
    """The expected value, which is usually text, in the type of the actual one."""
    if isinstance(value, bool):
        if (spelled := str(expected).strip().lower()) not in ("true", "false", "1", "0"):
            raise ValueError(f"{expected!r} is neither true nor false")
        return spelled in ("true", "1")
    if isinstance(value, int | float):
        try:
            return parse_number(str(expected))
        except ValueError:
            raise ValueError(f"{expected!r} is not a number") from None
    return as_text(expected)


def _has_item(items: list[Any], expected: Any) -> bool:
    for sample in {type(item): item for item in items}.values():
        with suppress(ValueError):
            if _like(sample, expected) in items:
                return True
    return False


def _contains(value: Any, expected: Any) -> bool:
    if value is None or value == "":
        return False
    _require(value, "string", "array")
    return as_text(expected) in value if isinstance(value, str) else _has_item(value, expected)


def _on(types: tuple[str, ...], compare: Comparison) -> Comparison:
    def comparison(value: Any, expected: Any) -> bool:
        if value is None:
            return False
        _require(value, *types)
        return compare(value, _like(value, expected))

    return comparison


def _among(value: Any, expected: Any) -> bool:
    if not isinstance(expected, list):
        return (text := as_text(value)) != "" and text in as_text(expected)
    return value is not None and any(_has_item([value], option) for option in expected)


def _in(value: Any, expected: Any) -> bool:
    return bool(value) and _among(value, expected)


def _all_of(value: Any, expected: Any) -> bool:
    return bool(value) and all(
        _contains(value, item) for item in (expected if isinstance(expected, list) else [expected])
    )


def _not(comparison: Comparison) -> Comparison:
    return lambda value, expected: not comparison(value, expected)


_NUMBER = ("number",)
_ONE_SIDED: dict[str, Comparison] = {
    "empty": lambda value, _: not value,
    "not empty": lambda value, _: bool(value),
    "null": lambda value, _: value is None,
    "not null": lambda value, _: value is not None,
    "exists": lambda value, _: value is not None,
    "not exists": lambda value, _: value is None,
}
COMPARISONS: dict[str, Comparison] = {
    "contains": _contains,
    "not contains": _not(_contains),
    "start with": _on(("string",), str.startswith),
    "end with": _on(("string",), str.endswith),
    "is": _on(("string", "boolean"), operator.eq),
    "is not": _on(("string", "boolean"), operator.ne),
    "=": _on(("number", "boolean"), operator.eq),
    "≠": _on(("number", "boolean"), operator.ne),
    ">": _on(_NUMBER, operator.gt),
    "<": _on(_NUMBER, operator.lt),
    "≥": _on(_NUMBER, operator.ge),
    "≤": _on(_NUMBER, operator.le),
    "in": _in,
    "not in": _not(_in),
    "all of": _all_of,
    **_ONE_SIDED,
}
# To a branch, 0 is in nothing. A filter that agreed would drop data.
FILTERS = COMPARISONS | {"in": _among, "not in": _not(_among)}
# As people type them, in files that no editor wrote.
SPELLINGS = {
    "==": "=", "!=": "≠", ">=": "≥", "<=": "≤", "starts with": "start with", "ends with": "end with",
    "is empty": "empty", "is not empty": "not empty", "is null": "null", "is not null": "not null",
}  # fmt: skip


def is_one_sided(name: str) -> bool:
    return name in _ONE_SIDED
