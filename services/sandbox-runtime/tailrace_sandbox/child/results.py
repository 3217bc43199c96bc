"""Turns what `main` returned into JSON. Done here, under the call's limits, it cannot stall a service."""

from __future__ import annotations

import json
import math
from typing import Any

from msgspec import Raw

from tailrace_sandbox.messages import Failed, Result, Returned

_LARGEST = 2**63 - 1
_DEEPEST = 100


class _Unfit(Exception):
    def __init__(self, problem: str) -> None:
        self.problem = problem
        self.place: list[str] = []  # From the inside out.


def returned(value: Any, max_bytes: int) -> Result:
    if not isinstance(value, dict):
        found = "nothing" if value is None else f"a value of the type {type(value).__name__}"
        return Failed("InvalidOutput", f"main must return an object with a key for each output. It returned {found}.")
    try:
        _check(value, 0)
    except _Unfit as unfit:
        place = "".join(unfit.place[::-1][:8]).removeprefix(".")
        return Failed("InvalidOutput", f"{f'The output {place}' if place else 'The result'} {unfit.problem}.")
    text = json.dumps(value, ensure_ascii=False, check_circular=False, separators=(",", ":")).encode()
    if len(text) > max_bytes:
        return Failed("OutputTooLong", f"The code returned more than {max_bytes:,} bytes (limits.value_bytes).")
    return Returned(Raw(text))


def _check(value: Any, depth: int) -> None:
    if isinstance(value, float) and not math.isfinite(value):
        raise _Unfit(f"is {'NaN' if math.isnan(value) else 'infinite'}, which JSON cannot hold")
    if isinstance(value, int | float):
        if not -_LARGEST <= value <= _LARGEST:
            raise _Unfit("is a number beyond ±(2^63 - 1). Return it as a string")
    elif isinstance(value, dict | list | tuple):
        _check_members(value, depth + 1)
    elif not (value is None or isinstance(value, str)):
        raise _Unfit(f"is of the type {type(value).__name__}, which JSON cannot hold")


def _check_members(value: dict[Any, Any] | list[Any] | tuple[Any, ...], depth: int) -> None:
    if depth > _DEEPEST:
        raise _Unfit(f"holds itself, or is nested more than {_DEEPEST} deep")
    for key, member in value.items() if isinstance(value, dict) else enumerate(value):
        if not (key is None or isinstance(key, (str, int, float))):
            raise _Unfit(f"has a key of the type {type(key).__name__}, which JSON cannot hold")
        try:
            if type(member) is not str:
                _check(member, depth)
        except _Unfit as unfit:
            unfit.place.append(f".{key}" if isinstance(value, dict) else f"[{key}]")
            raise


def failed(kind: str, message: str, line: int | None) -> Failed:
    place = f" at line {line}" if line else ""
    return Failed(kind, f"The code failed{place}: {kind}{': ' if message else ''}{message}")
