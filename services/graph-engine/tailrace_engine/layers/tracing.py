"""A span for the run and one for each attempt of a node. Calls that a node makes hang under its span."""

from __future__ import annotations

from opentelemetry import context, trace

from tailrace.events import RunFinished
from tailrace.executions import Execution, Outcome
from tailrace.layers import Layer
from tailrace_rpc.tracing import mark_failed, tracer


class TracingLayer(Layer):
    def before_run(self) -> None:
        self._open: dict[Execution, tuple[trace.Span, context.Context]] = {}
        attributes = {
            "gen_ai.operation.name": "invoke_workflow",
            "gen_ai.workflow.name": self.run.app_name,
            "tailrace.app.id": self.run.app_id,
            "tailrace.run.id": self.run.id,
        }
        self._span = tracer.start_span(f"invoke_workflow {self.run.app_name}", attributes=attributes)
        context.attach(trace.set_span_in_context(self._span))

    def before_node(self, execution: Execution) -> None:
        node = execution.node
        attributes = {"tailrace.node.id": node.id, "tailrace.node.type": node.type, "tailrace.node.title": node.title}
        span = tracer.start_span(f"node {node.type}", attributes=attributes)
        self._open[execution] = span, context.get_current()
        context.attach(trace.set_span_in_context(span))

    def after_node(self, execution: Execution, outcome: Outcome | None) -> None:
        span, outer = self._open.pop(execution)
        context.attach(outer)
        # A failure's message may quote a prompt, which stays out of telemetry.
        if outcome is None or outcome.failure:
            mark_failed(span, outcome.failure.type if outcome and outcome.failure else "Cancelled")
        span.end()

    def after_run(self, result: RunFinished | None) -> None:
        self._span.set_attribute("tailrace.run.status", result.status if result else "interrupted")
        self._span.set_attribute("tailrace.run.tokens", self.run.usage.tokens)
        if result and result.error:
            mark_failed(self._span, "RunFailed")
        self._span.end()
