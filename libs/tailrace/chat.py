"""What a model is sent and what it answers, whoever the provider is."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Struct

from tailrace.usage import Usage

# In the shape of OpenAI's chat completions.
Message = dict[str, Any]


class Delta(Struct, gc=False):
    text: str
    reasoning: bool = False


class ToolCall(Struct):
    id: str = ""
    name: str = ""
    arguments: str = ""
    """As the model wrote them, which may not be JSON."""
    extra_content: Any = None
    """What the provider wants back with the call, such as Gemini's thought signature."""


class Reply(Struct, frozen=True):
    text: str
    reasoning: str = ""
    tool_calls: list[ToolCall] = []
    finish_reason: str = "stop"
    usage: Usage = Usage()

    def as_message(self) -> Message:
        """To put in the next request."""
        message: Message = {"role": "assistant", "content": self.text or None}
        if self.tool_calls:
            message["tool_calls"] = list(map(_as_sent, self.tool_calls))
        return message | {"reasoning_content": self.reasoning} if self.reasoning and self.tool_calls else message

    def with_results(self, observations: Sequence[str]) -> list[Message]:
        """This reply, and what each of its tool calls gave."""
        results = [
            {"role": "tool", "tool_call_id": call.id, "content": text}
            for call, text in zip(self.tool_calls, observations, strict=True)
        ]
        return [self.as_message(), *results]


def _as_sent(call: ToolCall) -> dict[str, Any]:
    try:
        arguments = call.arguments if isinstance(msgspec.json.decode(call.arguments), dict) else "{}"
    except (ValueError, RecursionError):
        arguments = "{}"  # Providers refuse a history that holds broken arguments.
    sent = {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}}
    return sent | {"extra_content": call.extra_content} if call.extra_content else sent


class ModelError(Exception):
    """A call failed. The message is the provider's own, where there is one."""

    def __init__(self, message: str, *, passing: bool = False, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.passing = passing
        self.retry_after = retry_after
