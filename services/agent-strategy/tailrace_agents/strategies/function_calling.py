"""Offers tools through the model's API. A model without that falls back to ReAct."""

from __future__ import annotations

from collections.abc import AsyncIterator

from tailrace.executions import Values
from tailrace.strategies import Context, Parameter, read_manifest
from tailrace_agents.strategies.loop import tool_loop


class FunctionCalling:
    def get_parameters(self) -> list[Parameter]:
        return read_manifest(__file__).parameters

    def invoke(self, parameters: Values, context: Context) -> AsyncIterator[str]:
        return tool_loop(context, parameters, native=True)
