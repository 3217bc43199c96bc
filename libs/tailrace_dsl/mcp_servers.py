"""Reads the text in which an app names its MCP servers."""

from __future__ import annotations

import ast
import json
from contextlib import suppress
from typing import Any

_LONGEST_LITERAL = 100_000


def servers_in(text: str) -> dict[str, Any] | None:
    """The settings of each server by its name, or None. The text is a URL, one server's settings, or several."""
    text = text.strip()
    config = {"url": text} if text.startswith(("http://", "https://")) else _object(text)
    if not isinstance(config, dict):
        return None
    config = config.get("mcpServers", config)
    if not isinstance(config, dict):
        return None
    return {"server": config} if any(isinstance(config.get(key), str) for key in ("url", "command")) else config


def _object(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(text, strict=False)
    # One of Dify's plugins reads it as Python, so files have single quotes and trailing commas.
    with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return json.loads(json.dumps(ast.literal_eval(text))) if len(text) < _LONGEST_LITERAL else None
    return None
