"""Holds every variable within the limits. An outcome that would pass one becomes a failure before it is journaled."""

from __future__ import annotations

from collections import Counter
from typing import Any

import msgspec

from tailrace.executions import Outcome
from tailrace_dsl.value_types import MAX_DEPTH, is_too_deep
from tailrace_engine.core.behaviour import NodeError

_encode = msgspec.json.Encoder().encode


class Sizes:
    """One for each run."""

    def __init__(self, most_bytes: int) -> None:
        self._most_bytes = most_bytes
        self._written: Counter[tuple[str, str]] = Counter()
        self._passed: object = None
        """The last output that was measured. The next node often hands it on."""

    def check(self, outcome: Outcome) -> Outcome:
        try:
            for name, value in outcome.outputs.items():
                is_short = type(value) is str and 6 * len(value) <= self._most_bytes  # A character takes up to 6 bytes.
                if not is_short and value is not self._passed:
                    self._measure(name, value, 0)
                    self._passed = value
            for write in outcome.writes:
                variable = write.owner, write.name
                before = 0 if write.operation == "set" else self._written[variable]
                self._written[variable] = self._measure(write.name, write.value, before)
        except NodeError as error:
            return Outcome(usage=outcome.usage, failure=error.outcome.failure)
        return outcome

    def _measure(self, name: str, value: Any, size: int) -> int:
        try:
            # An array may hold one large value many times, so it is measured only as far as the limit.
            for item in value if type(value) is list else (value,):
                if (size := size + len(_encode(item)) + 1) > self._most_bytes:
                    message = (
                        f"The variable {name} would be larger than {self._most_bytes:,} bytes (limits.value_bytes)."
                    )
                    raise NodeError("VariableTooLarge", message)
            if not isinstance(value, list | dict) or not is_too_deep(value):
                return size
        except RecursionError:
            pass
        raise NodeError("VariableTooDeep", f"The variable {name} is nested too deeply: over {MAX_DEPTH} levels.")
