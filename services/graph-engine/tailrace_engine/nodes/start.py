"""start: declares the app's inputs. They are checked before the run."""

from __future__ import annotations

from typing import Any, Literal

import msgspec

from tailrace.executions import Outcome, Values
from tailrace.files import File
from tailrace_dsl import Node
from tailrace_dsl.fields import Shape, Text
from tailrace_dsl.value_types import MAX_DEPTH, is_too_deep, parse_number
from tailrace_engine.core.behaviour import Inline
from tailrace_engine.core.scope import Scope

MOST_FILES = 100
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
    allowed_file_types: list[str] = []
    allowed_file_extensions: list[str] = []
    allowed_file_upload_methods: list[str] = []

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

    def check_method(self, method: str) -> None:
        if self.allowed_file_upload_methods and method not in self.allowed_file_upload_methods:
            raise InputError(f"The input {self.variable} takes files only by {self.allowed_file_upload_methods}.")

    def check_kind(self, file: File) -> None:
        kinds = self.allowed_file_types
        # The list of extensions is what "custom" means. Without that kind, it is left over in the editor.
        extensions = [f".{text.lower().lstrip('.')}" for text in self.allowed_file_extensions]
        by_extension = "custom" in kinds and (not extensions or file["extension"] in extensions)
        if kinds and not by_extension and (file["type"] == "custom" or file["type"] not in kinds):
            allowed = ", ".join(
                [kind for kind in kinds if kind != "custom"] + (extensions if "custom" in kinds else [])
            )
            raise InputError(f"The input {self.variable} takes only these kinds of file: {allowed}.")


class Config(Shape):
    variables: list[Input] = []


class Start(Inline):
    def __init__(self, config: Config, *, node: Node) -> None:
        self.id = node.id
        self.inputs = config.variables

    def check(self, given: Values) -> Values:
        """Raises InputError. Undeclared inputs are dropped, and files are only named so far."""
        return {declared.variable: declared.check(given.get(declared.variable)) for declared in self.inputs}

    def compute(self, scope: Scope) -> Outcome:
        inputs = scope.owners[self.id]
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
    if is_too_deep(value):
        raise ValueError(f"nested at most {MAX_DEPTH} levels deep")
    return value


def _file(declared: Input, value: Any) -> Any:
    value = value[0] if isinstance(value, list) and len(value) == 1 else value
    if not (
        isinstance(value, dict) and any(value.get(key) for key in ("upload_file_id", "related_id", "url", "remote_url"))
    ):
        raise ValueError('a file: an object with "upload_file_id" or "url"')
    return value


def _files(declared: Input, value: Any) -> Any:
    files, most = value if isinstance(value, list) else [value], declared.max_length or MOST_FILES
    if len(files) > most or (declared.required and not files):
        raise ValueError(f"{int(declared.required)} to {most} files")
    return [_file(declared, file) for file in files]


_CHECKS = {
    "text-input": _text,
    "paragraph": _text,
    "select": _select,
    "number": _number,
    "checkbox": _checkbox,
    "json_object": _object,
    "file": _file,
    "file-list": _files,
}
