"""A strategy's manifest, in Dify's format, and the check of an app's parameters against it."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Struct

from tailrace.executions import Values

# By language, such as `zh_Hans`. `en_US` is always there.
Label = dict[str, str]

_SHAPES: dict[str, Any] = {
    "string": str, "secret-input": str, "number": int | float, "boolean": bool, "file": dict, "files": list,
    "object": dict, "array": list, "model-selector": dict, "app-selector": dict, "array[tools]": list,
}  # fmt: skip
_MODEL_SCOPES = {"llm", "text-embedding", "rerank", "tts", "speech2text", "moderation"}


class Option(Struct):
    value: str | int | float | bool
    label: Label = {}


class Parameter(Struct, kw_only=True):
    name: Annotated[str, msgspec.Meta(min_length=1)]
    type: Literal[
        "string", "number", "boolean", "select", "secret-input", "file", "files", "object", "array", "any",
        "model-selector", "app-selector", "array[tools]",
    ]  # fmt: skip
    label: Label = {}
    help: Label | None = None
    required: bool = False
    default: Any = None
    min: float | None = None
    max: float | None = None
    precision: int | None = None
    options: list[Option] = []
    scope: str | None = None

    def check(self, value: Any) -> Any:
        """The value in its type, or the default. Raises ValueError."""
        if value is None or (value == "" and self.type not in ("string", "secret-input")):
            value = self.default
        if value is None:
            if self.required:
                raise ValueError(f"{self.name} is required")
            return None
        value = self._in_its_type(value)
        if self.type == "number":
            low, high = -math.inf if self.min is None else self.min, math.inf if self.max is None else self.max
            if not low <= value <= high:
                raise ValueError(f"{self.name} must be from {low:g} to {high:g}")
            return value if self.precision is None else round(value, self.precision or None)
        if self.type == "select" and str(value) not in (options := [str(option.value) for option in self.options]):
            raise ValueError(f"{self.name} must be one of {options}")
        self._check_scope(value)
        return value

    def _in_its_type(self, value: Any) -> Any:
        shape = _SHAPES.get(self.type, Any)
        try:
            if shape is str and isinstance(value, int | float):
                return str(value)
            if shape in (dict, list) and isinstance(value, str):
                value = msgspec.json.decode(value)
            return msgspec.convert(
                [value] if self.type == "files" and isinstance(value, dict) else value, shape, strict=False
            )
        except ValueError:
            raise ValueError(f"{self.name} must be of the type {self.type}") from None

    def _check_scope(self, value: Any) -> None:
        scopes = set((self.scope or "").split("&"))
        if self.type == "model-selector":
            kinds = scopes & _MODEL_SCOPES
            if not value.get("model") or (kinds and value.get("model_type", "llm") not in kinds):
                raise ValueError(f"{self.name} must name a model{f' of the type {min(kinds)}' if kinds else ''}")
        elif self.type == "array[tools]" and self.scope not in (None, "", "all"):
            allowed = scopes | {"builtin"} if "plugin" in scopes else scopes
            if any(isinstance(tool, dict) and tool.get("type", "builtin") not in allowed for tool in value):
                raise ValueError(f"{self.name} takes only tools of the kind {self.scope}")


class Identity(Struct):
    name: str
    author: str
    label: Label = {}
    provider: str = ""
    """Another author whose strategy of this name it stands in for."""
    plugin: str = ""
    """As `author/name`, if it is a Dify plugin's. Tailrace sets it."""


class _Python(Struct):
    source: str = ""


class _Extra(Struct):
    python: _Python = msgspec.field(default_factory=_Python)


class Manifest(Struct):
    identity: Identity
    description: Label = {}
    parameters: list[Parameter] = []
    output_schema: dict[str, Any] | None = None
    features: list[str] = []
    extra: _Extra = msgspec.field(default_factory=_Extra)

    def __post_init__(self) -> None:
        labels = [self.identity.label, self.description, *(parameter.label for parameter in self.parameters)]
        if any(label and "en_US" not in label for label in labels):
            raise ValueError("every label and description needs en_US")

    def answers_to(self, provider: str, name: str) -> bool:
        """A file names a provider as `author/plugin/provider`, or by its author alone."""
        identity = self.identity
        if identity.plugin and not f"{provider}/".startswith(f"{identity.plugin}/"):
            return False
        authors = identity.author, identity.provider.partition("/")[0] or identity.author
        return name.lower() == identity.name.lower() and provider.partition("/")[0] in authors


@functools.cache
def read_manifest(path: str | Path) -> Manifest:
    """Of a YAML file, or of the one that has the same name as a Python file. Raises ValueError and OSError."""
    path = Path(path)
    return msgspec.yaml.decode(
        (path.with_suffix(".yaml") if path.suffix == ".py" else path).read_bytes(), type=Manifest
    )


def check_parameters(declared: Sequence[Parameter], given: Values) -> Values:
    """Raises ValueError. Undeclared ones are dropped."""
    return {parameter.name: parameter.check(given.get(parameter.name)) for parameter in declared}
