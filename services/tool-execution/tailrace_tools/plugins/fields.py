"""The parameters and credentials that a plugin declares, as the catalogue's parameters."""

from __future__ import annotations

from contextlib import suppress
from typing import Annotated, Any

import msgspec
from pydantic import BeforeValidator

from tailrace.executions import Values
from tailrace_dsl.fields import Shape, Text, as_text
from tailrace_tools.catalog.arguments import checked
from tailrace_tools.catalog.tool import Parameter
from tailrace_tools.errors import ToolError

English = Annotated[
    str, BeforeValidator(lambda text: as_text(text.get("en_US") or "" if isinstance(text, dict) else text))
]

FILE_TYPES = ("file", "files", "system-files")
# Any other is text.
_JSON_TYPES = {
    "number": "number", "boolean": "boolean", "array": "array", "array[tools]": "array", "object": "object",
    "model-selector": "object", "app-selector": "object", "date-range": "object",
    **dict.fromkeys(("any", "checkbox", *FILE_TYPES), ""),
}  # fmt: skip


class _Option(Shape):
    value: Text = ""


class _Field(Shape):
    name: Text
    type: str = "string"
    label: English = ""
    help: English = ""
    required: bool = False
    default: Any = None
    options: list[_Option] = []
    multiple: bool = False

    @property
    def choices(self) -> list[str]:
        return [option.value for option in self.options] if self.type == "select" else []

    def schema_for(self, stated: Values) -> Values:
        kind = _JSON_TYPES.get(self.type, "string")
        schema: Values = ({"type": kind} if kind else {}) | ({"enum": self.choices} if self.choices else {})
        schema = ({"type": "array", "items": schema} if self.multiple else schema) | stated
        # Defaults are written loosely, as `"5"` for a number. One that cannot be used is none.
        with suppress(ToolError):
            given = msgspec.json.encode({self.name: self.default})
            if (default := checked(given, [Parameter(self.name, schema)]).get(self.name)) not in (None, ""):
                return schema | {"default": default}
        return schema


class Credential(_Field):
    url: Text = ""

    def parameter(self) -> Parameter:
        return Parameter(self.name, self.schema_for({}))


class ToolParameter(_Field):
    """Its `min` and `max` are not read, as Dify holds only its editor to them."""

    form: str = "llm"
    human_description: English = ""
    llm_description: English = ""
    input_schema: Values = {}
    scope: Text | None = None

    def parameter(self) -> Parameter:
        schema = self.schema_for({"description": self.llm_description or self.human_description} | self.input_schema)
        for_model = self.form == "llm" and self.type not in (*FILE_TYPES, "model-selector", "app-selector")
        return Parameter(self.name, schema, self.required and "default" not in schema, for_model)

    def for_strategy(self) -> Values:
        options = [{"value": choice} for choice in self.choices]
        # An app that runs on a strategy of ours goes on running when the plugin takes its place.
        required = self.required and self.type != "array[tools]" and self.name != "instruction"
        fields = self.model_dump(include={"name", "type", "default", "scope"}) | {"required": required}
        return fields | {"label": {"en_US": self.label}, "help": {"en_US": self.help}, "options": options}
