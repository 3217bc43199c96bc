"""Turns a request in Dify's terms into the body of an OpenAI chat completion."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any

from tailrace.chat import Message, ModelError
from tailrace_models.chat import ChatRequest
from tailrace_models.routing import Route

_MAX_TOKENS = (
    "max_tokens",
    "max_completion_tokens",
    "max_new_tokens",
    "max_output_tokens",
    "max_tokens_to_sample",
    "num_predict",
)
_STANDARD = {"temperature", "top_p", "frequency_penalty", "presence_penalty", "stop", "seed", "reasoning_effort"}
# These are set here, whatever a file says.
_RESERVED = {
    *_MAX_TOKENS,
    "response_format",
    "json_schema",
    "model",
    "messages",
    "stream",
    "stream_options",
    "n",
    "tools",
}


def max_tokens(parameters: Mapping[str, Any]) -> int | None:
    """The limit on the reply, under whichever name the file's provider has for it."""
    limits = (parameters.get(name) for name in _MAX_TOKENS)
    return next((int(limit) for limit in limits if isinstance(limit, int | float) and limit > 0), None)


def build_body(request: ChatRequest, route: Route) -> dict[str, Any]:
    preset = route.endpoint.preset
    body = {
        name: value
        for name, value in request.parameters.items()
        if value not in (None, "", []) and name not in _RESERVED and (name in _STANDARD or not preset.strict)
    }
    if limit := max_tokens(request.parameters):
        body[preset.max_tokens] = limit
    messages = request.messages
    schema = request.schema or _schema_parameter(request.parameters)
    if schema and preset.takes_schema:
        body["response_format"] = {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}
    elif schema:
        messages = _with_instruction(messages, schema)
    elif request.parameters.get("response_format") in ("json_object", {"type": "json_object"}):
        body["response_format"] = {"type": "json_object"}
    if request.tools:
        body["tools"] = [{"type": "function", "function": tool} for tool in request.tools]
    body |= {"model": route.model, "messages": messages, "stream": True, "stream_options": {"include_usage": True}}
    # TOML has no null, so the operator removes a parameter with an empty string.
    return {name: value for name, value in (body | route.settings.parameters).items() if value != ""}


def _schema_parameter(parameters: Mapping[str, Any]) -> Any:
    stated = parameters.get("json_schema")
    if parameters.get("response_format") != "json_schema" or not stated:
        return None
    try:
        stated = json.loads(stated) if isinstance(stated, str) else stated
        return stated.get("schema", stated)
    except (ValueError, AttributeError):
        raise ModelError("The model parameter json_schema is not a JSON object.") from None


def _with_instruction(messages: Sequence[Message], schema: Mapping[str, Any]) -> list[Message]:
    instruction = (
        f"Reply with one JSON value, and no other text. Its JSON Schema: {json.dumps(schema, ensure_ascii=False)}"
    )
    if messages[0]["role"] == "system":
        return [{"role": "system", "content": f"{messages[0]['content']}\n\n{instruction}"}, *messages[1:]]
    return [{"role": "system", "content": instruction}, *messages]
