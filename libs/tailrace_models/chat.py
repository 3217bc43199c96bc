"""A chat call and its answer, whoever the provider is."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct

from tailrace.usage import Usage

# In the shape of OpenAI's chat completions.
Message = dict[str, Any]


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


class Delta(Struct, gc=False):
    text: str
    reasoning: bool = False


class ToolCall(Struct):
    id: str = ""
    name: str = ""
    arguments: str = ""
    """As the model wrote them, which may not be JSON."""


class Reply(Struct, frozen=True):
    text: str
    reasoning: str
    tool_calls: list[ToolCall]
    finish_reason: str
    usage: Usage


class ModelError(Exception):
    """A call failed. The message is the provider's own, where there is one."""

    def __init__(self, message: str, *, passing: bool = False, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.passing = passing
        self.retry_after = retry_after


def is_passing(status: object) -> bool:
    """Whether a call that got this HTTP status is worth making again."""
    return isinstance(status, int) and (status in (408, 429) or 500 <= status <= 599)


def estimate_tokens(text: str) -> int:
    """Near for Chinese and Japanese, and a third too high for English."""
    return (len(text.encode()) + 2) // 3
