"""`[[secret:NAME]]` stands in a file where an export has taken a credential out."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from typing import Any

PLACEHOLDER = re.compile(r"\[\[secret:([\w-]+)\]\]")
# A shorter text may be anywhere by chance, so it is hidden where it is a credential and not looked for elsewhere.
SHORTEST_SOUGHT = 8


def placeholder(name: str) -> str:
    return f"[[secret:{name}]]"


def names_in(value: Any) -> list[str]:
    return PLACEHOLDER.findall(json.dumps(value, ensure_ascii=False))


def with_texts(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: with_texts(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [with_texts(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def filled(value: Any, secret_of: Callable[[str], str | None]) -> Any:
    """A placeholder whose secret is not known stays."""
    return with_texts(value, lambda text: PLACEHOLDER.sub(lambda found: secret_of(found[1]) or found[0], text))
