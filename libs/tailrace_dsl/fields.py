"""Building blocks for the pydantic models that read parts of a file."""

from __future__ import annotations

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, WithJsonSchema, model_validator

_DOTTED = re.compile(r"[{#]*+([\w-]++(?:\.[\w-]++)++)[#}]*")


class Shape(BaseModel):
    """Unknown fields are ignored, and null means absent, as Dify's editor writes both freely."""

    model_config = ConfigDict(frozen=True, defer_build=True, protected_namespaces=())

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, data: Any) -> Any:
        return {key: value for key, value in data.items() if value is not None} if isinstance(data, dict) else data


def as_text(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int | float) else value


def as_list(selector: Any) -> Any:
    """Files that no editor wrote have `node.name`, or the list inside another."""
    match selector:
        case str():
            return dotted[1].split(".") if (dotted := _DOTTED.fullmatch(selector)) else [selector]
        case [list(inner)]:
            return inner
    return selector


def _at_least_two(selector: tuple[str, ...]) -> tuple[str, ...]:
    return (*selector, "", "")[:2] if len(selector) < 2 else selector


# Unquoted, YAML reads the id 17 as a number, and the handle true as a boolean.
Text = Annotated[str, BeforeValidator(as_text)]

# An owner (a node id, `sys`, `env` or `conversation`), a name, then keys. One that is too short names nothing.
Selector = Annotated[
    tuple[Text, ...],
    BeforeValidator(as_list),
    AfterValidator(_at_least_two),
    WithJsonSchema({"type": "array", "items": {"type": "string"}, "format": "selector"}),
]
NOTHING = ("", "")
