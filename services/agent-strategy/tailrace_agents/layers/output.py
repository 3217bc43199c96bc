"""A result that must match a JSON Schema, which the model hands in through a tool."""

from __future__ import annotations

from contextlib import AsyncExitStack

from msgspec import Struct

from tailrace.executions import Values
from tailrace.strategies import Context, StrategyError, Tool
from tailrace.strategies.context import FINAL_OUTPUT, ToolError
from tailrace_agents.compositor import Layer
from tailrace_agents.layers.conversation import add_instruction
from tailrace_models.structured import Schema


class Config(Struct):
    schema: Values


class StructuredOutput(Layer):
    def __init__(self, config: Config) -> None:
        self._schema = Schema(config.schema)
        self._result: Values | None = None

    async def enter(self, context: Context, scope: AsyncExitStack) -> None:
        add_instruction(context, f"End your work by calling {FINAL_OUTPUT} with the result.")
        context.tools[FINAL_OUTPUT] = Tool(
            FINAL_OUTPUT, "Hands in the result, and ends your work.", self._schema.schema, self._take
        )

    def outputs(self, text: str) -> Values:
        try:
            result = self._schema.read(text) if self._result is None else self._result
        except ValueError as error:
            raise StrategyError(f"The agent ended without its declared outputs. {error}") from None
        return dict.fromkeys(self._schema.schema.get("properties", ())) | result

    async def _take(self, context: Context, arguments: Values) -> str:
        try:
            self._result = self._schema.check(arguments)
        except ValueError as error:
            raise ToolError(str(error)) from None
        context.finished = True
        return "Accepted."
