"""Ends a run that takes too many steps or too long."""

from __future__ import annotations

import asyncio

from tailrace.events import RunFinished
from tailrace.executions import Execution
from tailrace.layers import Layer, Run
from tailrace_settings.schema import Limits


class LimitsLayer(Layer):
    def __init__(self, run: Run, limits: Limits) -> None:
        super().__init__(run)
        self._steps = limits.steps
        self._seconds = limits.run_seconds

    def before_run(self) -> None:
        reason = f"The run passed its time limit of {self._seconds:g} s (limits.run_seconds)."
        self._timer = asyncio.get_running_loop().call_later(self._seconds, self.run.fail, reason)

    def before_node(self, execution: Execution) -> None:
        if execution.index > self._steps:
            self.run.fail(f"The run passed its limit of {self._steps:,} steps (limits.steps).")

    def after_run(self, result: RunFinished | None) -> None:
        self._timer.cancel()
