"""start: declares the app's inputs. They are checked before the run."""

from __future__ import annotations

from typing import Any, Literal

import msgspec

from tailrace.executions import Outcome, Values
from tailrace_dsl import Node
from tailrace_dsl.fields import Shape, Text
from tailrace_dsl.value_types import parse_number
from tailrace_engine.core.behaviour import Inline
from tailrace_engine.core.scope import Scope

_MAX_DEPTH = 100
_TEXT_TYPES = ("text-input", "paragraph")


class InputError(Exception):
    """The message names the input."""


class Input(Shape):
    variable: Text
    type: Literal["text-input", "paragraph", "select", "number", "checkbox", "json_object", "file", "file-list"] = (
        "text-input"
    )
    required: bool = False
    default: Any = None
    max_length: int | Literal[""] = 0
    options: list[Text] = []

    def check(self, value: Any) -> Any:
        if value is None:
            if self.required:
                raise InputError(f"The input {self.variable} is required.")
            value = self.default
        # A form sends an empty field as empty text, and the editor saves "no default" the same way.
        if value is None or (value == "" and self.type not in _TEXT_TYPES and not self.required):
            return "" if value == "" and self.type == "select" else None
        try:
            return _CHECKS[self.type](self, value)
        except ValueError as error:
            raise InputError(f"The input {self.variable} must be {error}.") from None


class Config(Shape):
    variables: list[Input] = []


class Start(Inline):
    def __init__(self, config: Config, *, node: Node) -> None:
        self._id = node.id
        self._inputs = config.variables

    def check(self, given: Values) -> Values:
        """Raises InputError. Undeclared inputs are dropped."""
        return {declared.variable: declared.check(given.get(declared.variable)) for declared in self._inputs}

    def compute(self, scope: Scope) -> Outcome:
        inputs = scope.owners[self._id]
        return Outcome(inputs, inputs)


def _text(declared: Input, value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError("a string")
    if declared.max_length and len(value) > declared.max_length:
        raise ValueError(f"at most {declared.max_length} characters long")
    return value


def _select(declared: Input, value: Any) -> Any:
    if value not in declared.options:
        raise ValueError(f"one of {declared.options}")
    return value


def _number(declared: Input, value: Any) -> Any:
    if type(value) in (int, float):
        return value
    try:
        return parse_number(value if isinstance(value, str) else "")
    except ValueError:
        raise ValueError("a number") from None


def _checkbox(declared: Input, value: Any) -> bool:
    if (spelled := str(value).lower()) not in ("true", "false"):
        raise ValueError("true or false")
    return spelled == "true"


def _object(declared: Input, value: Any) -> Any:
    try:
        value = msgspec.json.decode(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        raise ValueError("a JSON object") from None
    if not isinstance(value, dict):
        raise ValueError("a JSON object")
    level: list[Any] = [value]
    for _ in range(_MAX_DEPTH):
        children = (child for item in level for child in (item.values() if isinstance(item, dict) else item))
        if not (level := [child for child in children if isinstance(child, dict | list)]):
            return value
    raise ValueError(f"nested at most {_MAX_DEPTH} levels deep")


def _file(declared: Input, value: Any) -> Any:
    raise ValueError("left out: files are not supported")


_CHECKS = {
    "text-input": _text,
    "paragraph": _text,
    "select": _select,
    "number": _number,
    "checkbox": _checkbox,
    "json_object": _object,
    "file": _file,
    "file-list": _file,
}
