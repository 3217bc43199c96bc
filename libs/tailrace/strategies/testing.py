"""Runs a strategy in a test, on a scripted model and plain functions as tools."""

from __future__ import annotations

import asyncio
import inspect
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any

from tailrace.chat import Delta, Message, Reply, ToolCall
from tailrace.executions import Log, Values
from tailrace.strategies.backend import Perform
from tailrace.strategies.context import Context, Tool
from tailrace.strategies.manifest import check_parameters
from tailrace.strategies.protocol import Json, Strategy

# Text, the pieces of a text, tool calls, or a function that gives one of those for the messages.
Scripted = str | list[str] | list[ToolCall] | Callable[[Sequence[Message]], Any]


def call(name: str, /, **arguments: Any) -> ToolCall:
    return ToolCall(f"call_{name}", name, json.dumps(arguments))


@dataclass
class Result:
    chunks: list[str] = field(default_factory=list)
    json: list[Any] = field(default_factory=list)
    variables: Values = field(default_factory=dict)
    prompts: list[Sequence[Message]] = field(default_factory=list)
    """What the model was sent, call by call."""
    offered: list[list[str]] = field(default_factory=list)
    """The tools that it was offered."""
    logs: dict[str, Log] = field(default_factory=dict)

    @property
    def text(self) -> str:
        return "".join(self.chunks)


def run_strategy(
    strategy: Strategy,
    replies: Iterable[Scripted],
    *,
    tools: Mapping[str, Callable[..., object]] | None = None,
    answers: Iterable[Values] = (),
    **parameters: Any,
) -> Result:
    """`answers` are those of a person. The strategy is run twice, the second time from the first one's record.

    So a strategy that would not survive a pause or a crash fails here, with an AssertionError.
    """
    given = {"model": {"provider": "scripted", "model": "scripted"}, "tools": [], **parameters}
    checked, record = check_parameters(strategy.get_parameters(), given), dict[str, tuple[str, Any]]()
    first = asyncio.run(_run(strategy, checked, _Script(replies, answers, record), tools or {}))
    again = asyncio.run(_run(strategy, checked, _Script((), (), record), tools or {}))
    assert (first.text, first.variables) == (again.text, again.variables), "run again, the strategy answers differently"
    return first


async def _run(
    strategy: Strategy, parameters: Values, script: _Script, tools: Mapping[str, Callable[..., object]]
) -> Result:
    context, result = Context(script), script.result
    context.instruction = parameters.get("instruction") or ""
    context.question = {"role": "user", "content": parameters.get("query") or ""}
    context.tools = {name: _tool(name, function) for name, function in tools.items()}
    async for message in strategy.invoke(parameters, context):
        if isinstance(message, str):
            result.chunks += filter(None, [message])
        elif isinstance(message, Json):
            result.json.append(message.value)
        else:
            result.variables[message.name] = message.value
    return result


def _tool(name: str, function: Callable[..., object]) -> Tool:
    async def run(context: Context, arguments: Values) -> str:
        async def perform(position: str) -> str:
            return str(function(**arguments))

        return str(await context.step([name, arguments], perform))

    properties: Values = {parameter: {} for parameter in inspect.signature(function).parameters}
    return Tool(name, function.__doc__ or "", {"type": "object", "properties": properties}, run)


class _Script:
    def __init__(
        self, replies: Iterable[Scripted], answers: Iterable[Values], record: dict[str, tuple[str, Any]]
    ) -> None:
        self.result = Result()
        self._replies, self._answers = iter(replies), iter(answers)
        self._record = record

    async def step(self, position: str, request: object, perform: Perform) -> Any:
        if position not in self._record:
            self._record[position] = repr(request), (await perform())[0]
        assert self._record[position][0] == repr(request), "run again, the strategy makes another call"
        return self._record[position][1]

    async def ask(self, position: str, form: Values) -> Values:
        async def answer() -> tuple[Values, None]:
            return {"__action_id": form["actions"][0]["id"], **next(self._answers, {})}, None

        return dict(await self.step(position, form, answer))

    async def chat(
        self,
        model: Values | None,
        messages: Sequence[Message],
        tools: Sequence[Values],
        stop: Sequence[str],
        listener: Callable[[list[Delta]], None],
    ) -> Reply:
        self.result.prompts.append(messages)
        self.result.offered.append([tool["name"] for tool in tools])
        scripted = next(self._replies, None)
        assert scripted is not None, "the script has no more replies"
        scripted = scripted(messages) if callable(scripted) else scripted
        pieces = [scripted] if isinstance(scripted, str) else scripted
        texts = [piece for piece in pieces if isinstance(piece, str)]
        listener(list(map(Delta, texts)))
        return Reply("".join(texts), tool_calls=[piece for piece in pieces if isinstance(piece, ToolCall)])

    def log(self, entry: Log) -> None:
        if entry.status != "update":
            self.result.logs[entry.id] = entry

    def span(self, entry: Log) -> AbstractContextManager[object]:
        return nullcontext()
