"""The settings of an app that lie outside its graph."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Annotated, Any, TypeVar

from pydantic import Field, ValidationError, ValidatorFunctionWrapHandler, WrapValidator, model_validator
from pydantic.json_schema import SkipJsonSchema
from pydantic_core import PydanticUseDefault

from tailrace_dsl.fields import Shape, Text

T = TypeVar("T")


def _or_default(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    try:
        return validate(value)
    except ValidationError:
        raise PydanticUseDefault from None


# For a setting that no app should be refused for.
Lenient = Annotated[T, WrapValidator(_or_default)]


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


class Speech(Switch):
    voice: Text = ""
    language: Text = ""


class Screen(Switch):
    preset_response: Text = ""


class KeywordRules(Shape):
    keywords: Text = ""
    inputs_config: Screen = Screen()
    outputs_config: Screen = Screen()

    @property
    def words(self) -> list[str]:
        return [line for line in self.keywords.splitlines() if line.strip()]


class Avoidance(Switch):
    type: Lenient[Text] = ""
    config: Lenient[KeywordRules] = KeywordRules()

    @property
    def rules(self) -> KeywordRules | None:
        """None unless it is on, by keywords, and says what to look for and where."""
        rules = self.config
        is_complete = rules.words and (rules.inputs_config.enabled or rules.outputs_config.enabled)
        return rules if self.enabled and self.type == "keywords" and is_complete else None


class Features(Shape):
    file_upload: FileUpload = FileUpload()
    stated_file_upload: SkipJsonSchema[Lenient[dict[str, Any]]] = Field(default={}, validation_alias="file_upload")
    sensitive_word_avoidance: Avoidance = Avoidance()
    external_data_tools: list[Switch] = []
    opening_statement: Lenient[Text] = ""
    suggested_questions: Lenient[list[Text]] = []
    suggested_questions_after_answer: Lenient[Switch] = Switch()
    speech_to_text: Lenient[Switch] = Switch()
    text_to_speech: Lenient[Speech] = Speech()
    retriever_resource: Lenient[Switch] = Switch()

    def unsupported(self) -> Iterator[str]:
        """Those that are on, and without which the app would answer differently."""
        if self.sensitive_word_avoidance.enabled and not self.sensitive_word_avoidance.rules:
            yield "sensitive_word_avoidance"
        if any(tool.enabled for tool in self.external_data_tools):
            yield "external_data_tools"
