"""What the nodes that call a model share: the choice of model, memory, and the call."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from tailrace.executions import Outcome
from tailrace_dsl.fields import Shape, Text
from tailrace_engine.core.behaviour import Call, Need, NodeError
from tailrace_models import ChatRequest, Message, ModelError, Models, NotConfigured, Reply
from tailrace_models.body import max_tokens
from tailrace_models.chat import estimate_tokens
from tailrace_models.client import Listener
from tailrace_models.presets import short_name

_MOST_TURNS = 500
_USUAL_REPLY_TOKENS = 1024


class ModelConfig(Shape):
    provider: Text = ""
    name: Text = ""
    mode: str = "chat"
    completion_params: dict[str, Any] = {}


class Window(Shape):
    enabled: bool = False
    size: int = _MOST_TURNS


class Memory(Shape):
    window: Window = Window()
    query_prompt_template: Text = ""
    role_prefix: dict[str, Text | None] = {}


class Model:
    def __init__(self, config: ModelConfig, models: Models) -> None:
        self._config = config
        self._models = models
        name = f"{short_name(config.provider)}/{config.name}"
        self.needs = [Need("model", name), Need("price", name)]

    async def remember(self, memory: Memory | None, call: Call, prompt: Sequence[Message]) -> list[Message]:
        """The earlier turns in the window, less the oldest, if the model has no room for them beside the prompt."""
        if memory is None:
            return []
        # The window counts the present turn too.
        turns = await call.history(min(memory.window.size - 1, _MOST_TURNS) if memory.window.enabled else _MOST_TURNS)
        if turns and (
            room := self._models.router.route(self._config.provider, self._config.name).tariff.context_tokens
        ):
            room -= max_tokens(self._config.completion_params) or _USUAL_REPLY_TOKENS
            room -= sum(estimate_tokens(text_of(message)) for message in prompt)
            turns = [turn for turn in reversed(turns) if (room := room - estimate_tokens("".join(turn))) >= 0][::-1]
        return [
            message
            for turn in turns
            for message in ({"role": "user", "content": turn.query}, {"role": "assistant", "content": turn.answer})
        ]

    async def ask(
        self,
        messages: Sequence[Message],
        outcome: Outcome,
        listener: Listener | None = None,
        tools: Sequence[Mapping[str, Any]] = (),
        schema: Mapping[str, Any] | None = None,
    ) -> Reply:
        """Calls the model, and notes in the outcome what was sent and spent."""
        config = self._config
        which = {"model_provider": config.provider, "model_name": config.name}
        prompts = [{"role": message["role"], "text": text_of(message), "files": []} for message in messages]
        outcome.inputs = outcome.inputs | which
        outcome.details = {"model_mode": config.mode, "prompts": prompts, **which}
        request = ChatRequest(config.provider, config.name, messages, config.completion_params, tools, schema)
        try:
            reply = await self._models.chat(request, listener)
        except (ModelError, NotConfigured) as error:
            raise NodeError("InvokeError", str(error)) from None
        outcome.usage = reply.usage
        outcome.outputs = {"usage": reply.usage.as_dify()}
        outcome.details |= {**outcome.outputs, "finish_reason": reply.finish_reason}
        return reply


def text_of(message: Message) -> str:
    content = message["content"]
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
