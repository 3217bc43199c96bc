"""A result that must match a JSON Schema, which the model hands in through a tool."""

from __future__ import annotations

from contextlib import AsyncExitStack

from msgspec import Struct

from tailrace.executions import Values
from tailrace.strategies import Context, StrategyError, Tool
from tailrace.strategies.context import FINAL_OUTPUT, ToolError
from tailrace_agents.compositor import Layer
from tailrace_agents.layers.conversation import add_instruction
from tailrace_models.structured import Schema, object_in

# The node has these anyway.
_OWN = ("text", "files", "json")


class Config(Struct):
    schema: Values
    retries: int
    defaults: Values = {}
    """For outputs that are still missing or wrong after the retries."""


class StructuredOutput(Layer):
    def __init__(self, config: Config) -> None:
        self._schema = Schema(config.schema)
        self._defaults, self._retries = config.defaults, config.retries
        self._result: Values | None = None

    async def enter(self, context: Context, scope: AsyncExitStack) -> None:
        add_instruction(context, f"End your work by calling {FINAL_OUTPUT} with the result.")
        context.tools[FINAL_OUTPUT] = Tool(
            FINAL_OUTPUT, "Hands in the result, and ends your work.", self._schema.schema, self._take
        )
        context.objection = lambda text: self._judge(object_in(text) or {})

    def outputs(self, text: str) -> Values:
        result = self._with_defaults(object_in(text) or {}) if self._result is None else self._result
        return {
            name: result.get(name) for name in self._schema.schema["properties"] if name in result or name not in _OWN
        }

    async def _take(self, context: Context, arguments: Values) -> str:
        if objection := self._judge(arguments):
            raise ToolError(objection)
        context.finished = True
        return "Accepted."

    def _judge(self, given: Values) -> str:
        given = {name: value for name, value in given.items() if value is not None}
        try:
            self._result = self._schema.check(given)
        except ValueError as error:
            self._retries -= 1
            if self._retries >= 0:
                return f"{error}. Call {FINAL_OUTPUT} with the whole result."
            self._result = self._with_defaults(given)
        return ""

    def _with_defaults(self, given: Values) -> Values:
        properties = self._schema.schema["properties"]
        wrong = {
            name: value
            for name, value in self._defaults.items()
            if not Schema(properties[name]).accepts(given.get(name))
        }
        try:
            return dict(self._schema.check(given | wrong))
        except ValueError as error:
            raise StrategyError(f"The agent ended without its declared outputs. {error}") from None
