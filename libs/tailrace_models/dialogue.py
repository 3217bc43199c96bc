"""Chat calls in the shapes of Dify's plugin SDK."""

from __future__ import annotations

from typing import Any

import msgspec
from msgspec import Struct

from tailrace.chat import Message, Reply, ToolCall
from tailrace.executions import Values
from tailrace_models.attachments import content_part
from tailrace_models.chat import ChatRequest
from tailrace_models.client import Models


class _Part(Struct):
    type: str
    data: str = ""
    url: str = ""
    base64_data: str = ""
    mime_type: str = ""
    format: str = ""
    filename: str = ""
    detail: str = "low"


class _Function(Struct):
    name: str
    arguments: str


class _Call(Struct):
    id: str
    function: _Function


class _Message(Struct):
    role: str
    content: str | list[_Part] | None = None
    tool_calls: list[_Call] = []
    tool_call_id: str = ""


class _Request(Struct):
    provider: str
    model: str
    prompt_messages: list[_Message]
    completion_params: Values | None = None
    tools: list[Values] | None = None
    stop: list[str] | None = None
    structured_output_schema: Values | None = None


class Dialogue:
    """The chat calls of one invocation of a plugin."""

    def __init__(self, models: Models) -> None:
        self._models = models
        # By the ids of their tool calls. Providers want parts of these back for which the SDK has no field.
        self._replies: dict[str, Reply] = {}

    async def request(self, asked: Values) -> ChatRequest:
        """Raises ValueError and NotConfigured."""
        wanted = msgspec.convert(asked, _Request)
        accepts = (await self._models.prepare(wanted.provider, wanted.model)).settings.accepts
        parameters = wanted.completion_params or {}
        if wanted.stop:
            parameters = parameters | {"stop": list(dict.fromkeys([*wanted.stop, *(parameters.get("stop") or ())]))}
        spoken = [one for one in wanted.prompt_messages if one.content or one.tool_calls or one.role == "tool"]
        if not spoken:
            raise ValueError("The prompt is empty.")
        messages = [self._message(one, accepts) for one in spoken]
        return ChatRequest(
            wanted.provider, wanted.model, messages, parameters, wanted.tools or [], wanted.structured_output_schema
        )

    def last_chunk(self, model: str, reply: Reply) -> Values:
        """Tool calls come whole, as strategies parse those of each chunk on their own."""
        self._replies |= {call.id: reply for call in reply.tool_calls}
        calls = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            for call in reply.tool_calls
        ]
        message = {"role": "assistant", "content": "", "tool_calls": calls}
        return _chunk(model, message=message, usage=reply.usage.as_dify(), finish_reason=reply.finish_reason)

    def _message(self, message: _Message, accepts: tuple[str, ...]) -> Message:
        content: Any = message.content or ""
        if isinstance(content, list):
            content = [_part(part) for part in content if part.type in ("text", *accepts)]
            if all(part["type"] == "text" for part in content):
                content = "\n".join(part["text"] for part in content)
        if message.role == "tool":
            return {"role": "tool", "tool_call_id": message.tool_call_id, "content": content}
        if not message.tool_calls:
            return {"role": "system" if message.role == "developer" else message.role, "content": content}
        earlier = self._replies.get(message.tool_calls[0].id, Reply(""))
        extras = {call.id: call.extra_content for call in earlier.tool_calls}
        calls = [ToolCall(c.id, c.function.name, c.function.arguments, extras.get(c.id)) for c in message.tool_calls]
        return Reply(content, earlier.reasoning, calls).as_message()


def text_chunk(model: str, text: str) -> Values:
    return _chunk(model, message={"role": "assistant", "content": text})


def _chunk(model: str, **delta: Any) -> Values:
    return {"model": model, "prompt_messages": [], "delta": {"index": 0, **delta}}


def _part(part: _Part) -> Values:
    if part.type == "text":
        return {"type": "text", "text": part.data}
    if part.url and not part.base64_data:
        return {"type": f"{part.type}_url", f"{part.type}_url": {"url": part.url}}
    extension = f".{part.format.lstrip('.')}"
    file = {"type": part.type, "mime_type": part.mime_type, "extension": extension}
    return content_part(file | {"filename": part.filename or f"file{extension}"}, part.base64_data, part.detail)
