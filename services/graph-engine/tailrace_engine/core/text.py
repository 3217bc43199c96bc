"""How values are written into text."""

from __future__ import annotations

import json
import re
from typing import Any

from tailrace.files import files_in, is_file
from tailrace_dsl.fields import Selector
from tailrace_dsl.references import Part, split_references
from tailrace_dsl.value_types import type_of
from tailrace_engine.core.behaviour import NodeError
from tailrace_engine.core.scope import MISSING, Scope


def as_text(value: Any) -> str:
    """For prompts, conditions and requests."""
    if isinstance(value, str):
        return value
    if value is None or value == [] or files_in(value):
        return ""
    if isinstance(value, dict) or (isinstance(value, list) and all(isinstance(item, str) for item in value)):
        return json.dumps(value, ensure_ascii=False)
    return str(value)


def as_markdown(value: Any) -> str:
    """For answers."""
    if isinstance(value, str):
        return value
    if value is None or value is MISSING:
        return ""
    if is_file(value):
        name = re.sub(r"[][\\<>`*]", r"\\\g<0>", str(value.get("filename")))
        return f"{'!' if value.get('type') == 'image' else ''}[{name}]({value.get('url')})"
    if isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False, indent=2)
    if isinstance(value, list):
        return "\n".join([as_markdown(item) if is_file(item) else f"- {item}" for item in value])
    return str(value)


def require(scope: Scope, selector: Selector) -> Any:
    value = scope.get(selector)
    if value is MISSING:
        if not selector[0]:
            raise NodeError("VariableNotFound", "The node has no variable selected.")
        raise NodeError("VariableNotFound", f"The variable {'.'.join(selector)} does not exist. Did its node run?")
    return value


def require_array(scope: Scope, selector: Selector) -> list[Any]:
    """Null counts as empty."""
    value = require(scope, selector)
    if value is not None and not isinstance(value, list):
        raise NodeError(
            "NotAnArray", f"The variable {'.'.join(selector)} is of the type {type_of(value)}, not an array."
        )
    return value or []


class Template:
    """Text with references, split once. What is inserted is never scanned again."""

    def __init__(self, text: str | tuple[Part, ...], placeholders: tuple[str, ...] = ()) -> None:
        self.parts = split_references(text, placeholders) if isinstance(text, str) else text
        self.selectors = [part for part in self.parts if not isinstance(part, str) and len(part) > 1]

    def render(self, scope: Scope, **placeholders: str) -> str:
        pieces = []
        for part in self.parts:
            if isinstance(part, str):
                pieces.append(part)
            else:
                pieces.append(as_text(require(scope, part)) if len(part) > 1 else placeholders.get(part[0], ""))
        return "".join(pieces)

    def render_markdown(self, scope: Scope) -> str:
        """For people, to whom a missing variable is nothing."""
        return "".join([part if isinstance(part, str) else as_markdown(scope.get(part)) for part in self.parts])
