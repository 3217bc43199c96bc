"""Measures the time, the tokens and the cost of each app's runs. Nodes and events pay for no hook of it."""

from __future__ import annotations

from time import monotonic

from tailrace.events import RunFinished
from tailrace.executions import Execution
from tailrace.layers import Layer
from tailrace.usage import Usage
from tailrace_engine import metrics


class MetricsLayer(Layer):
    def before_run(self) -> None:
        self._began = monotonic()

    def on_usage(self, execution: Execution, usage: Usage) -> None:
        app = self.run.app_id, self.run.app_name
        metrics.TOKENS.add((*app, "input"), usage.prompt_tokens)
        metrics.TOKENS.add((*app, "output"), usage.completion_tokens)
        metrics.COST.add(app, float(usage.price))

    def after_run(self, result: RunFinished | None) -> None:
        metrics.DURATION.record((self.run.app_id, self.run.app_name), monotonic() - self._began)
