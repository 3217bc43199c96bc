"""A chat call, whoever the provider is."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from msgspec import Struct

from tailrace.chat import Message


class ChatRequest(Struct, frozen=True):
    provider: str
    """As an app's file spells it: `openai` or `langgenius/openai/openai`."""
    model: str
    messages: Sequence[Message]
    parameters: Mapping[str, Any] = {}
    """A node's `completion_params`."""
    tools: Sequence[Mapping[str, Any]] = ()
    """Each has `name`, `description` and `parameters`."""
    schema: Mapping[str, Any] | None = None
    """The JSON Schema that the reply should follow."""


class Upload(NamedTuple):
    name: str
    mime_type: str
    content: bytes


def credible(tokens: int | None) -> int:
    """A provider's count, or 0. Any other would give a quota back, or overflow the store."""
    return tokens if tokens and 0 < tokens < 10**8 else 0


def estimate_tokens(text: str) -> int:
    """Near for Chinese and Japanese, and a third too high for English."""
    return (len(text.encode()) + 2) // 3
