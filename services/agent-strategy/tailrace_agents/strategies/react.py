"""Describes tools in the prompt, and reads the model's actions from its text."""

from __future__ import annotations

from collections.abc import AsyncIterator

from tailrace.executions import Values
from tailrace.strategies import Context, Parameter, read_manifest
from tailrace_agents.strategies.loop import tool_loop


class ReAct:
    def get_parameters(self) -> list[Parameter]:
        return read_manifest(__file__).parameters

    def invoke(self, parameters: Values, context: Context) -> AsyncIterator[str]:
        return tool_loop(context, parameters, native=False)
