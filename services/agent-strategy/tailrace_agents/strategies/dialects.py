"""The two ways for a model to ask for a tool: its API's own tool calls, or ReAct's written actions."""

from __future__ import annotations

import json
import re
from collections.abc import AsyncIterator, Sequence
from typing import Protocol

from tailrace.chat import Message, ModelError, Reply, ToolCall
from tailrace.strategies import Context, Tool
from tailrace_agents.strategies.react_parser import Action, Parser

_WITH_TOOLS = """You can use these tools, one at a time:

{tools}

Begin every reply with "Thought:" and your reasoning. To use a tool, end the reply with one line like this:
Action: {{"action": "TOOL_NAME", "action_input": {{"PARAMETER": "VALUE"}}}}
Its result comes back as "Observation:". Never write that yourself.
When you can answer, write "Final Answer:" and then your answer to the user."""
_WITHOUT_TOOLS = 'You can use no tools now. Write "Final Answer:" and then your best answer to the user.'
# These refuse stop words. The parser drops an observation that they write themselves.
_TAKES_NO_STOP = re.compile(r"(.*/)?(gpt-5|o\d|grok-[34])")
_REFUSES_TOOLS = re.compile(
    r"\b40[04]\b.*(not support.{0,40}(tool|function)|(tool|function).{0,60}(not supported|unsupported|requires --))",
    re.IGNORECASE | re.DOTALL,
)


class Dialect(Protocol):
    """How a model is told of tools, and asks for them."""

    thought: str
    calls: Sequence[ToolCall]

    def think(self, steps: list[Message], tools: Sequence[Tool]) -> AsyncIterator[str]:
        """One model call. Yields the text that is for the user, and leaves `thought` and `calls` set."""

    def recount(self, observations: Sequence[str]) -> list[Message]:
        """The last call and what its tools gave, as messages for the next."""


class Native:
    thought = ""
    calls: Sequence[ToolCall] = ()

    def __init__(self, context: Context) -> None:
        self._context = context
        self._reply = Reply("")

    async def think(self, steps: list[Message], tools: Sequence[Tool]) -> AsyncIterator[str]:
        call = self._context.chat([*self._context.prompt(with_tools=True), *steps], tools=tools)
        async for text in call:
            yield text
        self._reply = await call
        self.thought, self.calls = self._reply.text, self._reply.tool_calls

    def recount(self, observations: Sequence[str]) -> list[Message]:
        return self._reply.with_results(observations)


class Written:
    thought = ""
    calls: Sequence[ToolCall] = ()

    def __init__(self, context: Context) -> None:
        self._context = context
        self._rounds = 0

    async def think(self, steps: list[Message], tools: Sequence[Tool]) -> AsyncIterator[str]:
        offers = "\n".join(json.dumps(tool.offer, ensure_ascii=False) for tool in tools)
        rules = _WITH_TOOLS.format(tools=offers) if tools else _WITHOUT_TOOLS
        prompt, parser = self._context.prompt(f"{self._context.instruction}\n\n{rules}".strip()), Parser()
        stop = [] if _TAKES_NO_STOP.match(self._context.model_name) else ["\nObservation:"]
        async for text in self._context.chat([*prompt, *steps], stop=stop):
            if answer := parser.feed(text):
                yield answer
        if answer := parser.finish():
            yield answer
        self._rounds += 1
        self.thought, self.calls = parser.thought, [self._call(parser.action)] if parser.action else []

    def recount(self, observations: Sequence[str]) -> list[Message]:
        (call,), (observation,) = self.calls, observations
        action = f'{{"action": {json.dumps(call.name)}, "action_input": {call.arguments}}}'
        return [
            {"role": "assistant", "content": f"Thought: {self.thought}\nAction: {action}"},
            {"role": "user", "content": f"Observation: {observation}"},
        ]

    def _call(self, action: Action) -> ToolCall:
        arguments, tool = action.input, self._context.tools.get(action.name)
        names = list(tool.parameters.get("properties", {})) if tool else []
        if not isinstance(arguments, dict) and tool and len(names) <= 1:  # A bare value is the only parameter's.
            arguments = dict.fromkeys(names, arguments)
        return ToolCall(f"action_{self._rounds}", action.name, json.dumps(arguments, ensure_ascii=False))


class Fallback:
    """Native, unless the provider's first answer is that the model takes no tools."""

    thought = ""
    calls: Sequence[ToolCall] = ()

    def __init__(self, context: Context) -> None:
        self._context = context
        self._dialect: Dialect = Native(context)

    async def think(self, steps: list[Message], tools: Sequence[Tool]) -> AsyncIterator[str]:
        try:
            async for text in self._dialect.think(steps, tools):
                yield text
        except ModelError as error:
            if self.calls or not (tools and _REFUSES_TOOLS.search(str(error))):
                raise
            self._context.model_calls_tools, self._dialect = False, Written(self._context)
            async for text in self._dialect.think(steps, tools):
                yield text
        self.thought, self.calls = self._dialect.thought, self._dialect.calls

    def recount(self, observations: Sequence[str]) -> list[Message]:
        return self._dialect.recount(observations)
