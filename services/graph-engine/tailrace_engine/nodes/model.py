"""What the nodes that call a model share: the choice of model, memory, vision, and the call."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from msgspec import Struct

from tailrace.executions import Outcome
from tailrace.files import File, files_in
from tailrace_dsl.fields import NOTHING, Selector, Shape, Text
from tailrace_engine.core.behaviour import Call, Need, NodeError, Turn
from tailrace_engine.core.scope import Scope
from tailrace_files import FileError, Owner, Storage
from tailrace_models import ChatRequest, Message, ModelError, Models, NotConfigured, Reply, Route
from tailrace_models.attachments import readable, with_files
from tailrace_models.body import max_tokens
from tailrace_models.chat import estimate_tokens
from tailrace_models.client import Listener
from tailrace_models.presets import short_name

_MOST_TURNS = 500
_USUAL_REPLY_TOKENS = 1024


class Choice(Shape):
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


class VisionSource(Shape):
    variable_selector: Selector = NOTHING
    detail: Literal["low", "high", "auto"] = "high"


class Vision(Shape):
    enabled: bool = False
    configs: VisionSource = VisionSource()


class ModelNodeConfig(Shape):
    model: Choice
    memory: Memory | None = None
    vision: Vision = Vision()


class Said(Struct):
    """A message, with its files still by reference."""

    role: str
    text: str
    files: Sequence[File] = ()


class Prompt(Struct):
    said: list[Said]
    owner: tuple[str, str]
    """Whose files they must be."""


def model_needs(provider: str, model: str) -> list[Need]:
    return [Need(kind, f"{short_name(provider)}/{model}") for kind in ("model", "price")]


async def recall(call: Call, window: Window, route: Route, parameters: Mapping[str, Any], beside: str) -> list[Turn]:
    """The earlier turns in the window, which counts the present one too, less the oldest if there is no room."""
    turns = await call.history(min(window.size - 1, _MOST_TURNS) if window.enabled else _MOST_TURNS)
    if not (turns and (room := route.tariff.context_tokens)):
        return turns
    room -= (max_tokens(parameters) or _USUAL_REPLY_TOKENS) + estimate_tokens(beside)
    sizes = ((turn, estimate_tokens(f"{turn.query}{turn.answer}{turn.rounds or ''}")) for turn in reversed(turns))
    return [turn for turn, size in sizes if (room := room - size) >= 0][::-1]


class Model:
    def __init__(self, config: ModelNodeConfig, models: Models, files: Storage) -> None:
        self._choice, self._memory, self._vision = config.model, config.memory, config.vision
        self._models = models
        self._files = files
        self.needs = model_needs(self._choice.provider, self._choice.name)

    def sees(self, scope: Scope) -> list[File]:
        """The files that the node's vision setting names."""
        selector = self._vision.configs.variable_selector
        return files_in(scope.get(selector if selector[0] else ("sys", "files"))) if self._vision.enabled else []

    async def remember(self, call: Call, beside: Sequence[Said]) -> list[Said]:
        if self._memory is None:
            return []
        text = "".join(said.text for said in beside)
        turns = await recall(call, self._memory.window, self._route, self._choice.completion_params, text)
        return [
            said
            for turn in turns
            for said in (
                Said("user", turn.query, turn.files if self._vision.enabled else ()),
                Said("assistant", turn.answer),
            )
        ]

    async def about(self, task: str, query: str, scope: Scope, call: Call) -> Prompt:
        """A prompt that sets the model a task on one message, with the conversation so far between the two."""
        first, last = Said("system", task), Said("user", query or "(empty)", self.sees(scope))
        return Prompt([first, *await self.remember(call, [first, last]), last], call.owner)

    async def ask(
        self,
        prompt: Prompt,
        outcome: Outcome,
        listener: Listener | None = None,
        tools: Sequence[Mapping[str, Any]] = (),
        schema: Mapping[str, Any] | None = None,
    ) -> Reply:
        """Calls the model, and notes in the outcome what was sent and spent."""
        choice = self._choice
        which = {"model_provider": choice.provider, "model_name": choice.name}
        prompts = [{"role": said.role, "text": said.text, "files": self._accepted(said)} for said in prompt.said]
        outcome.inputs = outcome.inputs | which
        outcome.details = {"model_mode": choice.mode, "prompts": prompts, **which}
        try:
            messages = [await self._message(said, Owner(*prompt.owner)) for said in prompt.said]
            messages = [message for message in messages if message["content"]]
            if not messages:
                raise NodeError("NoPromptFound", "Every message of the prompt is empty.")
            request = ChatRequest(choice.provider, choice.name, messages, choice.completion_params, tools, schema)
            reply = await self._models.chat(request, listener)
        except (ModelError, NotConfigured, FileError) as error:
            raise NodeError("InvokeError", str(error)) from None
        outcome.usage = reply.usage
        outcome.outputs = {"usage": reply.usage.as_dify()}
        outcome.details |= {**outcome.outputs, "finish_reason": reply.finish_reason}
        return reply

    @property
    def _route(self) -> Route:
        return self._models.router.route(self._choice.provider, self._choice.name)

    def _accepted(self, said: Said) -> list[File]:
        """As in Dify, a model is not sent the kinds of file that it cannot read."""
        return readable(said.files, self._route) if said.files else []

    async def _message(self, said: Said, owner: Owner) -> Message:
        message: Message = {"role": said.role, "content": said.text}
        if not said.files:
            return message
        detail = self._vision.configs.detail
        return await with_files(message | {"files": said.files}, self._route, self._files, owner, detail)
