"""The agent's model. Its endpoint and key are the operator's, and never part of a request."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AsyncExitStack

import msgspec
from msgspec import Struct

from tailrace.chat import Message, ModelError, Reply
from tailrace.executions import Values
from tailrace.strategies import Context
from tailrace_agents.compositor import Layer
from tailrace_agents.layers.conversation import ExecutionContext
from tailrace_files import FileError, Owner, Storage
from tailrace_models import ChatRequest, Models, NotConfigured
from tailrace_models.attachments import with_files
from tailrace_models.client import Listener


class Choice(Struct):
    provider: str
    model: str
    mode: str | None = None
    completion_params: Values | None = None


class Model(Layer):
    def __init__(self, config: Choice, execution: ExecutionContext, *, models: Models, storage: Storage) -> None:
        self._choice = config
        self._owner = Owner(execution.ids.app_id, execution.ids.user)
        self._models = models
        self._storage = storage

    async def enter(self, context: Context, scope: AsyncExitStack) -> None:
        route = await self._models.prepare(self._choice.provider, self._choice.model)
        context.model_name = self._choice.model
        context.model_calls_tools = route.settings.tool_calls and self._choice.mode != "completion"

    async def chat(
        self,
        model: Values | None,
        messages: Sequence[Message],
        tools: Sequence[Values],
        stop: Sequence[str],
        listener: Listener,
    ) -> Reply:
        choice = msgspec.convert(model, Choice) if model else self._choice
        parameters = choice.completion_params or {}
        if stop:
            parameters = parameters | {"stop": [*stop, *(parameters.get("stop") or ())]}
        try:
            route = await self._models.prepare(choice.provider, choice.model)
            sent = [await with_files(message, route, self._storage, self._owner) for message in messages]
        except (NotConfigured, FileError) as error:
            raise ModelError(str(error)) from None
        return await self._models.chat(ChatRequest(choice.provider, choice.model, sent, parameters, tools), listener)
