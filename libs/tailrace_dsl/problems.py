"""What is wrong with a file, where, and how to mend it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

from pydantic import ValidationError

# The keys and indexes that lead from the top of a file to one of its values.
Location = tuple[str | int, ...]


@dataclass(frozen=True)
class Problem:
    message: str
    fix: str
    line: int = 1
    node: str = ""
    severity: Literal["error", "warning"] = "error"


class InvalidApp(Exception):
    """The file could never run."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__(problems[0].message)
        self.problems = sorted(problems, key=lambda problem: problem.line)


def problems_in(error: ValidationError, line_of: Callable[[Location], int], node: str = "") -> Iterator[Problem]:
    """Pydantic's findings, without the values, which may be secret."""
    for item in error.errors(include_input=False):
        field = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in item["loc"]).lstrip(".")
        message = item["msg"].removeprefix("Value error, ").replace("Input should", "should")
        if item["type"] == "missing":
            message, fix = f"{field} is missing", f"Add {item['loc'][-1]}."
        elif item["type"] in ("model_type", "dict_type"):
            message, fix = f"{field} should be a mapping", "Write it as 'key: value' lines."
        else:
            message, fix = f"{field}: {message}".lstrip(": "), "Correct the value, or export the app from Dify again."
        yield Problem(message, fix, line_of(item["loc"]), node)
