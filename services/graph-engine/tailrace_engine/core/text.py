"""How values are written into text."""

from __future__ import annotations

import json
from typing import Any

from tailrace_dsl.fields import Selector
from tailrace_dsl.references import split_references
from tailrace_engine.core.behaviour import NodeError
from tailrace_engine.core.scope import MISSING, Scope


def as_text(value: Any) -> str:
    """For prompts, conditions and requests."""
    if isinstance(value, str):
        return value
    if value is None or value == []:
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
    if isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False, indent=2)
    if isinstance(value, list):
        return "\n".join([f"- {item}" for item in value])
    return str(value)


def require(scope: Scope, selector: Selector) -> Any:
    value = scope.get(selector)
    if value is MISSING:
        if not selector[0]:
            raise NodeError("VariableNotFound", "The node has no variable selected.")
        raise NodeError("VariableNotFound", f"The variable {'.'.join(selector)} does not exist. Did its node run?")
    return value


class Template:
    """Text with references, split once. What is inserted is never scanned again."""

    def __init__(self, text: str, placeholders: tuple[str, ...] = ()) -> None:
        self.parts = split_references(text, placeholders)

    def render(self, scope: Scope, **placeholders: str) -> str:
        pieces = []
        for part in self.parts:
            if isinstance(part, str):
                pieces.append(part)
            else:
                pieces.append(as_text(require(scope, part)) if len(part) > 1 else placeholders[part[0]])
        return "".join(pieces)
