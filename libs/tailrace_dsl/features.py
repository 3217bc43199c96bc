"""The settings of an app that lie outside its graph."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from pydantic import model_validator

from tailrace_dsl.fields import Shape


class FileUpload(Shape):
    """A file that says nothing of uploads takes any."""

    enabled: bool = True
    number_limits: int = 0
    allowed_file_types: list[str] = []
    allowed_file_extensions: list[str] = []
    allowed_file_upload_methods: list[str] = []

    @model_validator(mode="before")
    @classmethod
    def _from_old_shape(cls, data: Any) -> Any:
        match data:
            case {"image": dict(image)} if "enabled" not in data:
                return {
                    "enabled": bool(image.get("enabled")),
                    "number_limits": image.get("number_limits") or 0,
                    "allowed_file_types": ["image"],
                }
        return data


class Switch(Shape):
    enabled: bool = False


class Features(Shape):
    file_upload: FileUpload = FileUpload()
    sensitive_word_avoidance: Switch = Switch()
    external_data_tools: list[Switch] = []

    def unsupported(self) -> Iterator[str]:
        """Those that are on, and without which the app would answer differently."""
        if self.sensitive_word_avoidance.enabled:
            yield "sensitive_word_avoidance"
        if any(tool.enabled for tool in self.external_data_tools):
            yield "external_data_tools"
