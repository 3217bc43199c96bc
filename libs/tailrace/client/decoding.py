"""From the messages of `runs/v1/events.proto` to the API's values."""

from __future__ import annotations

from collections.abc import Callable
from datetime import UTC
from typing import Any

from msgspec.json import decode

from tailrace.client import values
from tailrace.measures import STATUSES, seconds_of, usage_of
from tailrace.runs.v1 import events_pb2 as pb


def event_of(run: pb.Run, event: pb.Event) -> values.Event | None:
    """None for a kind that the API has no class for, such as one of a later server."""
    kind = event.WhichOneof("kind") or ""
    if kind in ("run_finished", "run_paused"):
        return (values.RunFinished if kind == "run_finished" else values.RunPaused)(event.id, result_of(run, event))
    return _EVENTS[kind](event.id, getattr(event, kind)) if kind in _EVENTS else None


def result_of(run: pb.Run, last: pb.Event) -> values.Result:
    paused, finished = last.run_paused, last.run_finished
    ending = paused if last.HasField("run_paused") else finished
    return values.Result(
        run.id,
        run.conversation_id,
        "paused" if ending is paused else STATUSES[finished.status],
        decode(ending.outputs_json),
        usage_of(ending.usage),
        ending.steps,
        seconds_of(ending.elapsed),
        finished.error,
        [form_of(requested.form) for requested in paused.forms],
        paused.hold,
    )


def form_of(form: pb.Form) -> values.Form:
    fields = {field["output_variable_name"]: field for field in decode(form.fields_json)}
    actions = {action["id"]: action["title"] for action in decode(form.actions_json)}
    expires_at = form.expire_time.ToDatetime(UTC)
    return values.Form(form.token, form.content, fields, actions, decode(form.defaults_json), expires_at)


def _node(node: pb.Node) -> values.Node:
    return values.Node(node.id, node.type, node.title)


def _place(execution: pb.Execution | pb.NodeSkipped) -> tuple[values.Node, tuple[int, ...]]:
    return _node(execution.node), tuple(execution.round)


def _node_finished(id: str, finished: pb.NodeFinished) -> values.Event:
    outcome = finished.outcome
    return values.NodeFinished(
        id,
        *_place(finished.execution),
        STATUSES[finished.status],
        decode(outcome.inputs_json),
        decode(outcome.outputs_json),
        outcome.error,
        usage_of(outcome.usage),
        seconds_of(outcome.elapsed),
    )


def _agent_logged(id: str, log: pb.AgentLogged) -> values.Event:
    return values.AgentLogged(
        id,
        *_place(log.execution),
        log.id,
        log.parent_id,
        log.label,
        STATUSES.get(log.status) or "running",
        decode(log.data_json),
        log.error,
    )


_EVENTS: dict[str, Callable[[str, Any], values.Event]] = {
    "run_started": lambda id, it: values.RunStarted(id, decode(it.inputs_json)),
    "run_resumed": lambda id, it: values.RunResumed(id),
    "text_chunk": lambda id, it: values.TextChunk(id, it.text),
    "text_replaced": lambda id, it: values.TextReplaced(id, it.text),
    "reasoning_chunk": lambda id, it: values.ReasoningChunk(id, it.node_id, it.text),
    "node_started": lambda id, it: values.NodeStarted(id, *_place(it.execution)),
    "node_skipped": lambda id, it: values.NodeSkipped(id, *_place(it)),
    "node_retried": lambda id, it: values.NodeRetried(id, *_place(it.execution), it.retry, it.outcome.error),
    "node_finished": _node_finished,
    "round_started": lambda id, it: values.RoundStarted(id, *_place(it.execution), it.round),
    "agent_logged": _agent_logged,
    "form_requested": lambda id, it: values.FormRequested(id, *_place(it.execution), form_of(it.form)),
    "form_filled": lambda id, it: values.FormFilled(id, _node(it.node), it.action_id, decode(it.fields_json)),
    "form_timed_out": lambda id, it: values.FormTimedOut(id, _node(it.node)),
}
