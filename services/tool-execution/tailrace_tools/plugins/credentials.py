"""A plugin's credentials, held to the form that it declares."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from tailrace.executions import Values
from tailrace.tools.v1 import plugins_pb2 as pb
from tailrace_tools.catalog.arguments import checked
from tailrace_tools.catalog.credentials import keys_among, masked
from tailrace_tools.errors import ToolError
from tailrace_tools.plugins.fields import Credential

_SHORTEST_SECRET = 4


class Credentials:
    def __init__(self, form: Sequence[Credential], given: Mapping[str, Any]) -> None:
        self._form = {field.name: field for field in form}
        self.given = {name: value for name, value in given.items() if name in self._form}
        defaults = {field.name: field.parameter().schema.get("default") for field in form}
        self._defaults = {name: value for name, value in defaults.items() if value is not None}
        self.values: Values = self._defaults | self.given
        self.missing = [field.name for field in form if field.required and field.name not in self.values]

    def changed(self, changes: Mapping[str, Any]) -> Credentials:
        """Raises ToolError. Null or blank text unsets one."""
        if unknown := changes.keys() - self._form.keys():
            message = f"The plugin has no credential {min(unknown)}. It has: {', '.join(self._form) or 'none'}."
            raise ToolError("InvalidSource", message)
        given = {name: one.strip() if isinstance(one, str) else one for name, one in (self.given | {**changes}).items()}
        given = {name: value for name, value in given.items() if value not in (None, "")}
        given = checked(msgspec.json.encode(given), [self._form[name].parameter() for name in given])
        return Credentials(list(self._form.values()), given)

    @property
    def secrets(self) -> list[str]:
        """Some plugins declare a key as plain text."""
        texts = [(name, str(value)) for name, value in self.given.items()]
        return [*(text for name, text in texts if self._form[name].type == "secret-input"), *keys_among(texts)]

    def masked(self, text: str) -> str:
        return masked(text, self.secrets, _SHORTEST_SECRET)

    def described(self) -> list[pb.Credential]:
        return [
            pb.Credential(
                **field.model_dump(include={"name", "type", "label", "help", "url"}),
                required=field.required and name not in self._defaults,
                options=field.choices,
                default_json=msgspec.json.encode(self._defaults.get(name)).decode(),
                is_set=name in self.given,
            )
            for name, field in self._form.items()
        ]
