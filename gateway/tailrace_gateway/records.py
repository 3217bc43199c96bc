"""Nodes, forms and messages, as the objects that Dify's events hold."""

from __future__ import annotations

from typing import Any

import msgspec
from msgspec import Raw

from tailrace.files import MARK, File, files_in
from tailrace.measures import seconds_of, usage_of
from tailrace.runs.v1 import events_pb2 as pb
from tailrace_gateway.measures import totals_of

Json = dict[str, Any]

# An installation has no tenants, and Dify's objects name one.
TENANT_ID = "00000000-0000-0000-0000-000000000000"


def form_definition(form: pb.Form) -> Json:
    return {
        "form_content": form.content,
        "inputs": Raw(form.fields_json),
        "resolved_default_values": Raw(form.defaults_json),
        "expiration_time": form.expire_time.seconds,
    }


def form_data(requested: pb.FormRequested) -> Json:
    execution, form = requested.execution, requested.form
    return form_definition(form) | {
        "form_id": execution.id,
        "form_token": form.token,
        "node_id": execution.node.id,
        "node_title": execution.node.title,
        "actions": Raw(form.actions_json),
        "approval_channels": [],
    }


def filled_data(filled: pb.FormFilled) -> Json:
    return {
        "node_id": filled.node.id,
        "node_title": filled.node.title,
        "rendered_content": filled.content,
        "action_id": filled.action_id,
        "action_text": filled.action_title,
        "submitted_data": Raw(filled.fields_json),
    }


def files_of(outputs_json: str) -> list[File]:
    if MARK not in outputs_json:
        return []
    return [file for value in msgspec.json.decode(outputs_json).values() for file in files_in(value)]


def execution_data(execution: pb.Execution) -> Json:
    node = execution.node
    container = execution.container if execution.HasField("container") else None
    return {
        "id": execution.id,
        "node_id": node.id,
        "node_type": node.type,
        "title": node.title,
        "index": execution.index,
        "predecessor_node_id": execution.predecessor_node_id or None,
        "inputs_truncated": False,
        "created_at": execution.start_time.seconds,
        "iteration_id": container.id if container and container.type == "iteration" else None,
        "loop_id": container.id if container and container.type == "loop" else None,
    }


def attempt_data(execution: pb.Execution, outcome: pb.Outcome, status: str) -> Json:
    data, elapsed, metadata = execution_data(execution), seconds_of(outcome.elapsed), {}
    if outcome.HasField("usage"):
        metadata = totals_of(outcome.usage)
    if execution.round:
        kind = execution.container.type
        metadata |= {f"{kind}_id": execution.container.id, f"{kind}_index": execution.round[-1]}
    data |= {
        "inputs": Raw(outcome.inputs_json),
        "process_data": Raw(outcome.details_json),
        "process_data_truncated": False,
        "outputs": Raw(outcome.outputs_json),
        "outputs_truncated": False,
        "status": status,
        "error": outcome.error or None,
        "elapsed_time": elapsed,
        "execution_metadata": metadata or None,
        "finished_at": int(data["created_at"] + execution.start_time.nanos / 1e9 + elapsed),
        "files": files_of(outcome.outputs_json),
    }
    return data


def message_metadata(finished: pb.RunFinished | pb.RunPaused) -> Json:
    return {
        "annotation_reply": None,
        "retriever_resources": Raw(getattr(finished, "citations_json", "") or "[]"),
        "usage": usage_of(finished.usage).as_dify(),
        "reasoning": {},
    }
