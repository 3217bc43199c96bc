"""Puts prompts and replies on spans, if the operator asks.

They go on the span of the node and not of the model call, because only a layer is given them with secrets masked.
"""

from __future__ import annotations

import msgspec
from opentelemetry import trace

from tailrace.executions import Execution, Outcome, Values
from tailrace.layers import Layer
from tailrace_engine.core.text import as_text
from tailrace_rpc import otlp


def is_asked_for() -> bool:
    return otlp.variable("INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT") in ("true", "span_only", "span_and_event")


class ContentLayer(Layer):
    """It lies inside the tracing layer, so the node's span is the current one."""

    def after_node(self, execution: Execution, outcome: Outcome | None) -> None:
        if outcome is None:
            return
        said = [(one["role"], one["text"]) for one in outcome.details.get("prompts", ())]
        if execution.node.type == "agent":
            said = [("system", outcome.inputs.get("instruction")), ("user", outcome.inputs.get("query"))]
        if not (messages := [_message(role, as_text(text)) for role, text in said if text]):
            return
        span = trace.get_current_span()
        span.set_attribute("gen_ai.input.messages", msgspec.json.encode(messages).decode())
        if not outcome.failure:
            found = {name: value for name, value in outcome.outputs.items() if name not in ("usage", "__usage")}
            reply = _message("assistant", as_text(found.get("text", found)))
            reply["finish_reason"] = outcome.details.get("finish_reason", "stop")
            span.set_attribute("gen_ai.output.messages", msgspec.json.encode([reply]).decode())


def _message(role: str, text: str) -> Values:
    return {"role": role, "parts": [{"type": "text", "content": text}]}
