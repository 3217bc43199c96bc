"""Names the run in all that is logged for it, here and in the services that its nodes call."""

from __future__ import annotations

from tailrace.layers import Layer
from tailrace_rpc import logs


class LogsLayer(Layer):
    def before_run(self) -> None:
        logs.run_id.set(self.run.id)
