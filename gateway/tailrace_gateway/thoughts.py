"""An agent's log tree, as Dify's `agent_log` for nodes and `agent_thought` for apps."""

from __future__ import annotations

from typing import Any

import msgspec

from tailrace.measures import seconds_of
from tailrace.runs.v1 import events_pb2 as pb
from tailrace_gateway.measures import totals_of

_STATUSES = {pb.STATUS_SUCCEEDED: "success", pb.STATUS_FAILED: "error"}


def agent_log(logged: pb.AgentLogged) -> dict[str, Any]:
    started_at, elapsed = logged.start_time.seconds + logged.start_time.nanos / 1e9, seconds_of(logged.elapsed)
    metadata: dict[str, Any] = {"started_at": started_at}
    if logged.status:
        metadata |= {"finished_at": started_at + elapsed, "elapsed_time": elapsed}
    if logged.HasField("usage"):
        metadata |= totals_of(logged.usage)
    return {
        "id": logged.id,
        "parent_id": logged.parent_id or None,
        "label": logged.label,
        "status": _STATUSES.get(logged.status, "start"),
        "error": logged.error or None,
        "data": _round(logged) if logged.kind == pb.LOG_KIND_ROUND and logged.status else msgspec.Raw(logged.data_json),
        "metadata": metadata,
        "node_id": logged.execution.node.id,
        "node_execution_id": logged.execution.id,
    }


def agent_thought(round: pb.AgentLogged) -> dict[str, Any]:
    data = msgspec.json.decode(round.data_json)
    calls = _by_name(data.get("calls") or [])
    observed = {name: call["observation"] for name, call in calls.items() if round.status}
    return {
        "id": round.id,
        "position": data.get("position", 0),
        "thought": data.get("thought", ""),
        "tool": ";".join(call["name"] for call in calls.values()),
        "tool_labels": {call["name"]: {"en_US": call["name"]} for call in calls.values()},
        "tool_input": _as_json({name: _arguments(call["arguments"]) for name, call in calls.items()}),
        "observation": _as_json(observed),
        "message_files": [file["id"] for file in data.get("files", ())],
    }


def message_files(round: pb.AgentLogged) -> list[dict[str, Any]]:
    """Those that the round's tools have made."""
    files = msgspec.json.decode(round.data_json).get("files", ())
    return [{"id": file["id"], "type": file["type"], "belongs_to": "assistant", "url": file["url"]} for file in files]


def past_thought(round: pb.AgentLogged, message_id: str) -> dict[str, Any]:
    """As the history has it."""
    thought = agent_thought(round)
    files = thought.pop("message_files")
    return thought | {
        "message_id": message_id,
        "chain_id": None,
        "files": files,
        "created_at": round.start_time.seconds,
    }


def _round(round: pb.AgentLogged) -> dict[str, Any]:
    data = msgspec.json.decode(round.data_json)
    responses = [
        {
            "tool_call_id": call["id"],
            "tool_call_name": call["name"],
            "tool_call_input": _arguments(call["arguments"]),
            "tool_response": call["observation"],
        }
        for call in data.pop("calls", ())
    ]
    return {**data, "output": {"llm_response": data.get("thought", ""), "tool_responses": responses}}


def _by_name(calls: list[dict[str, str]]) -> dict[str, dict[str, str]]:
    """Dify keys these by the tool's name. A second call of one tool gets a number, and is not lost."""
    named: dict[str, dict[str, str]] = {}
    for number, call in enumerate(calls, 1):
        named[f"{call['name']}#{number}" if call["name"] in named else call["name"]] = call
    return named


def _arguments(written: str) -> Any:
    try:
        return msgspec.json.decode(written or "{}")
    except (ValueError, RecursionError):
        return written


def _as_json(values: dict[str, Any]) -> str:
    return msgspec.json.encode(values).decode() if values else ""
