"""human-input: shows a person a form, and takes the branch of the action that they choose."""

from __future__ import annotations

import re
from typing import Any, Literal

from pydantic import ConfigDict, Field, PositiveFloat

from tailrace.executions import Form, Outcome, Values
from tailrace.files import files_in
from tailrace_dsl.fields import NOTHING, Selector, Shape, Text
from tailrace_engine.core.behaviour import Asking, Doubt
from tailrace_engine.core.forms import TIMEOUT_HANDLE
from tailrace_engine.core.scope import Scope
from tailrace_engine.core.text import Template, as_markdown, as_text, require_array
from tailrace_engine.nodes.start import Input, InputError

_FIELD_SLOT = re.compile(r"\{\{#\$output\.([A-Za-z_][A-Za-z0-9_]{0,29})#\}\}")
_SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86400}
_LONGEST_SECONDS = 100 * 365 * 86400


class Source(Shape):
    """Of a default, or of the options of a select."""

    type: Literal["constant", "variable"] = "constant"
    selector: Selector = NOTHING
    value: Any = None


class FormField(Shape):
    model_config = ConfigDict(extra="allow")  # Clients draw the form from all that the file says.

    output_variable_name: Text
    type: Literal["paragraph", "text-input", "text_input", "select", "file", "file-list"] = "paragraph"
    default: Source | None = None
    option_source: Source | None = None
    number_limits: int = 0
    allowed_file_types: list[str] = []
    allowed_file_extensions: list[str] = []
    allowed_file_upload_methods: list[str] = []


class Action(Shape):
    id: Text
    title: Text = ""
    button_style: str = "default"


class Delivery(Shape):
    type: str = "webapp"
    enabled: bool = True


class Config(Shape):
    form_content: Text = ""
    inputs: list[FormField] = []
    user_actions: list[Action] = Field(min_length=1)
    delivery_methods: list[Delivery] = []
    timeout: PositiveFloat = 36
    timeout_unit: Literal["second", "minute", "hour", "day"] = "hour"


class HumanInput(Asking):
    branches = True

    def __init__(self, config: Config) -> None:
        self._config = config
        pieces = _FIELD_SLOT.split(config.form_content)
        self._parts = [piece if index % 2 else Template(piece) for index, piece in enumerate(pieces)]
        self._seconds = min(config.timeout * _SECONDS[config.timeout_unit], _LONGEST_SECONDS)
        if any(method.enabled and method.type != "webapp" for method in config.delivery_methods):
            self.doubts = [Doubt("No email is sent for this form", "Deliver it from the human_input_required event.")]

    def ask(self, scope: Scope, token: str, now: float) -> Form:
        parts = [part if isinstance(part, str) else part.render_markdown(scope) for part in self._parts]
        defaults = {
            field.output_variable_name: as_text(scope.get(field.default.selector, None))
            for field in self._config.inputs
            if field.default and field.default.type == "variable"
        }
        fields = [_offered(field, scope) for field in self._config.inputs]
        actions = [action.model_dump() for action in self._config.user_actions]
        return Form(token, parts, fields, actions, defaults, now + self._seconds)


def _offered(field: FormField, scope: Scope) -> Values:
    offered: Values = field.model_dump(mode="json", exclude_unset=True) | {"type": field.type}
    if source := field.option_source:
        options = require_array(scope, source.selector) if source.type == "variable" else source.value or []
        offered["option_source"]["value"] = list(map(as_text, options))
    return offered


def inputs_of(form: Form) -> list[Input]:
    """The form's fields, to be checked as an app's inputs are."""
    inputs = []
    for offered in form.fields:
        field = FormField.model_validate(offered)
        name, is_text = field.output_variable_name, field.type not in ("select", "file", "file-list")
        default = form.defaults.get(name, as_text(field.default.value) if field.default else "") if is_text else []
        rules = {
            "variable": name,
            "type": "paragraph" if is_text else field.type,
            "required": field.type in ("select", "file"),
            "default": default,
            "options": field.option_source.value if field.option_source else [],
            "max_length": 0 if is_text else field.number_limits,
        }
        inputs.append(Input.model_validate(offered | rules))
    return inputs


def title_of(form: Form, action_id: str) -> str:
    """Raises InputError."""
    titles = {action["id"]: str(action["title"]) for action in form.actions}
    if action_id not in titles:
        raise InputError(f"The action must be one of {list(titles)}.")
    return titles[action_id]


def filled(form: Form, action_id: str, values: Values, user: str) -> Outcome:
    shown = {name: as_markdown(value) if files_in(value) else as_text(value) for name, value in values.items()}
    content = "".join(shown.get(part, "") if index % 2 else part for index, part in enumerate(form.parts))
    outputs = {
        **values,
        "__action_id": action_id,
        "__action_value": title_of(form, action_id),
        "__rendered_content": content,
    }
    return Outcome(outputs, details={"submitted_by": user}, handle=action_id)


def timed_out(form: Form) -> Outcome:
    return Outcome({"__action_id": "", "__action_value": "", "__rendered_content": form.content}, handle=TIMEOUT_HANDLE)
