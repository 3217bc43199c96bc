"""Answers what a plugin's strategy asks of its host. Each answer is a step of the agent."""

from __future__ import annotations

import json
import re
from collections.abc import AsyncIterator, Callable
from functools import partial

import msgspec

from tailrace.chat import ToolCall
from tailrace.executions import Values
from tailrace.strategies import Context, StrategyError
from tailrace.strategies.backend import next_position
from tailrace.strategies.context import Observation
from tailrace.tools.v1.catalog_pb2 import ToolName
from tailrace.tools.v1.strategies_pb2 import Callback
from tailrace.usage import Usage
from tailrace_agents.catalog import Catalog
from tailrace_agents.layers.conversation import ExecutionContext
from tailrace_agents.layers.tools import observe
from tailrace_agents.plugins.parameters import provider_of
from tailrace_agents.plugins.remote import Plugins
from tailrace_models import Models
from tailrace_models.dialogue import Dialogue, text_chunk

_WORD = re.compile(r"[0-9A-Za-z_-]+")
_CHANGING = re.compile(
    r"\d|^([AP]M|(Mon|Tues?|Wed(nes)?|Thu(rs)?|Fri|Sat(ur)?|Sun)(day)?|Jan(uary)?|Feb(ruary)?|Mar(ch)?|Apr(il)?|May"
    r"|June?|July?|Aug(ust)?|Sep(tember)?|Oct(ober)?|Nov(ember)?|Dec(ember)?)$"
)


def blurred(request: object) -> str:
    """What a replay compares. A plugin reads the clock and makes up ids, so words that may be those are left out."""
    return _WORD.sub(lambda word: "" if _CHANGING.search(word[0]) else word[0], msgspec.json.encode(request).decode())


class Callbacks:
    def __init__(
        self,
        plugin: str,
        context: Context,
        execution: ExecutionContext,
        plugins: Plugins,
        catalog: Catalog,
        models: Models,
    ) -> None:
        self._serve = partial(plugins.serve, plugin)
        self._context = context
        self._execution = execution
        self._catalog = catalog
        self._dialogue = Dialogue(models)

    async def answer(self, callback: Callback, spend: Callable[[Usage], None]) -> AsyncIterator[Values]:
        """What it raises is the plugin's to handle."""
        request = msgspec.json.decode(callback.request_json)
        if callback.type == "llm":
            async for chunk in self._chat(request, spend):
                yield chunk
            return
        for item in await (self._call_tool(request) if callback.type == "tool" else self._relay(callback, request)):
            yield item

    async def _chat(self, asked: Values, spend: Callable[[Usage], None]) -> AsyncIterator[Values]:
        request = await self._dialogue.request(asked)
        model = {"provider": request.provider, "model": request.model, "completion_params": request.parameters}
        call = self._context.chat(request.messages, tools=request.tools, model=model, compared=blurred(request))
        async for text in call:
            yield text_chunk(request.model, text)
        spend((reply := await call).usage)
        yield self._dialogue.last_chunk(request.model, reply)

    async def _call_tool(self, request: Values) -> list[Values]:
        async def as_asked(position: str) -> Values:
            return request

        # A replay goes on with the arguments of the first time, which may be those that a person has approved.
        request = await self._context.step(blurred(request), as_asked)
        provider, name, arguments = request["provider"], request["tool"], request["tool_parameters"]
        tool = self._context.tools.get(name)
        if tool and provider.rpartition("/")[2] in ("", provider_of(tool)[1].rpartition("/")[2]):
            observation = await self._context.call_tool(ToolCall("", name, json.dumps(arguments, ensure_ascii=False)))
        else:  # One that the strategy itself has chosen.
            result = await self._catalog.invoke(self._execution, ToolName(provider=provider, name=name), arguments)
            self._execution.files += result["files"]
            observation = observe(result)
        return _messages(observation)

    async def _relay(self, callback: Callback, request: Values) -> list[Values]:
        compared, perform = [callback.type, blurred(request)], partial(self._serve, callback)
        result = await self._execution.caller.step(next_position(), compared, perform)
        if "error" in result:
            raise StrategyError(result["error"])
        return list(result["items"])


def _messages(observation: Observation) -> list[Values]:
    """Of files there is only a notice, as they are among the node's outputs already."""
    if observation.failed:
        raise StrategyError(observation.text.removeprefix("Error: "))
    if not (objects := [one for one in observation.result.get("json", ()) if isinstance(one, dict | list)]):
        return [{"type": "text", "message": {"text": observation.text}}]
    messages = [{"type": "json", "message": {"json_object": one}} for one in objects]
    if observation.result["text"] or observation.result["files"]:
        return [{"type": "text", "message": {"text": observe(observation.result | {"json": []}).text}}, *messages]
    return messages
