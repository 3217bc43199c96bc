"""Whether a value is what a case expects, and how to show that it is not."""

from __future__ import annotations

import difflib
import json
import re
from collections.abc import Callable
from typing import Any

from tailrace_dsl.fields import as_text
from tailrace_engine.cases.writing import as_yaml

_MOST_LINES, _MOST_COMPARED, _WIDTH = 40, 2000, 200


def matches(expected: Any, actual: Any) -> bool:
    """Raises re.error."""
    if isinstance(expected, dict):
        if isinstance(actual, dict) and expected.keys() == actual.keys():
            return all(matches(item, actual[key]) for key, item in expected.items())
        return _is_test(expected) and all(_TESTS[name](wanted, actual) for name, wanted in expected.items())
    if isinstance(expected, list):
        return isinstance(actual, list) and len(expected) == len(actual) and all(map(matches, expected, actual))
    if isinstance(actual, str) and isinstance(expected, int):
        return bool(as_text(expected) == actual)
    return bool(expected == actual and isinstance(expected, bool) == isinstance(actual, bool))


def contrast(expected: Any, actual: Any) -> str:
    if not _is_test(expected) and isinstance(expected, str) == isinstance(actual, str):
        before, after = ((one if isinstance(one, str) else as_yaml(one)).split("\n") for one in (expected, actual))
        if len(before) > 1 or len(after) > 1:
            return _diff(before, after)
    before_text, after_text = (json.dumps(one, ensure_ascii=False) for one in (expected, actual))
    start = 0 if _is_test(expected) else _start_of_difference(before_text, after_text)
    return f"expected: {_cut(before_text, start, _WIDTH)}\n  actual: {_cut(after_text, start, 5 * _WIDTH)}"


def _diff(before: list[str], after: list[str]) -> str:
    # Comparing takes quadratic time, so it begins near the first difference and ends soon.
    same = next((index for index, pair in enumerate(zip(before, after, strict=False)) if pair[0] != pair[1]), None)
    start = max(0, (min(len(before), len(after)) if same is None else same) - 2)
    window = slice(start, start + _MOST_COMPARED)
    lines = list(difflib.unified_diff(before[window], after[window], lineterm="", n=2))[3:]
    shown = ["..." if line.startswith("@@") else f"{line[0]} {_cut(line[1:], 0, 5 * _WIDTH)}" for line in lines]
    return "\n".join(["- expected, + actual", *shown[:_MOST_LINES], *(["..."] if len(shown) > _MOST_LINES else [])])


def _start_of_difference(before: str, after: str) -> int:
    same = next((index for index, pair in enumerate(zip(before, after, strict=False)) if pair[0] != pair[1]), 0)
    return same - 40 if same > _WIDTH - 40 else 0


def _cut(text: str, start: int, width: int) -> str:
    return f"{'…' if start else ''}{text[start : start + width]}{'…' if len(text) > start + width else ''}"


def _is_test(expected: Any) -> bool:
    return isinstance(expected, dict) and bool(expected) and expected.keys() <= _TESTS.keys()


def _holds(wanted: Any, actual: Any) -> list[bool] | None:
    """For each thing that is named, whether the value has it. None if it could have none."""
    if isinstance(actual, dict) and isinstance(wanted, dict):
        return [key in actual and matches(item, actual[key]) for key, item in wanted.items()]
    parts = wanted if isinstance(wanted, list) else [wanted]
    if isinstance(actual, list):
        return [any(matches(part, item) for item in actual) for part in parts]
    if isinstance(actual, str | dict) and all(isinstance(part, str | int | float) for part in parts):
        return [as_text(part) in actual for part in parts]
    return None


_TESTS: dict[str, Callable[[Any, Any], bool]] = {
    "contains": lambda wanted, actual: all(_holds(wanted, actual) or [False]),
    "lacks": lambda wanted, actual: not any(_holds(wanted, actual) or [True]),
    "matches": lambda pattern, actual: isinstance(actual, str) and bool(re.search(str(as_text(pattern)), actual)),
}
