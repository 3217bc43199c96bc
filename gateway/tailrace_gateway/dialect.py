"""A run's events and result, in the words of Dify's Service API. JSON from the engine passes through undecoded."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import msgspec
from msgspec import Raw

from tailrace.measures import STATUSES, seconds_of
from tailrace.runs.v1 import events_pb2 as pb
from tailrace.runs.v1.service_pb2 import GetRunResponse
from tailrace_gateway.records import (
    Json,
    attempt_data,
    execution_data,
    files_of,
    filled_data,
    form_data,
    message_metadata,
)
from tailrace_gateway.thoughts import agent_log, agent_thought, message_files

_NODE_STATUSES = STATUSES | {pb.STATUS_PARTIAL_SUCCEEDED: "exception"}
# Dify tells of these with events of their own, in place of node_started and node_finished.
_CONTAINERS = ("iteration", "loop")
_WITHOUT_GRAPH = ("message", "agent_", "error", "human_input", "workflow_paused")


class Dialect:
    def __init__(self, run: pb.Run, after: str = "") -> None:
        self._after = after
        self._run = run
        self._id = run.id
        self._created_at = run.create_time.seconds
        self._is_chat = run.kind != pb.APP_KIND_WORKFLOW
        # An app without a graph of its own has no events about one.
        self._has_graph = run.mode in ("workflow", "advanced-chat")
        self._is_agent = run.mode in ("agent-chat", "agent")
        self._envelope: Json = {"task_id": run.id, "workflow_run_id": run.id}
        if self._is_chat:
            self._envelope |= {"message_id": run.id, "created_at": self._created_at}
        if run.conversation_id:
            self._envelope["conversation_id"] = run.conversation_id

    def translate(self, events: Iterable[pb.Event]) -> list[Json]:
        translated: list[Json] = []
        for event in events:
            kind = event.WhichOneof("kind") or ""
            if kind == "text_chunk":
                translated += self._text([(event.id, event.text_chunk.text)], event.text_chunk.selector[:])
            elif kind == "text_chunks":
                chunks = event.text_chunks
                translated += self._text(zip(chunks.ids[:], chunks.texts[:], strict=True), chunks.selector[:])
            elif kind in _TRANSLATORS:
                parts = _TRANSLATORS[kind](self, getattr(event, kind))
                if not self._has_graph:
                    parts = [part for part in parts if part[0].startswith(_WITHOUT_GRAPH)]
                if len(parts) == 1:
                    translated.append({"event": parts[0][0], "event_id": event.id, **self._envelope, **parts[0][1]})
                elif parts:
                    translated += self._unseen(event.id, parts)
        return translated

    def failure(self, finished: pb.RunFinished) -> tuple[str, str]:
        """The code and the message."""
        if self._has_graph:
            return "invalid_param", f"Run failed: {finished.error}"
        return "completion_request_error", finished.error

    def error(self, status: int, code: str, message: str) -> Json:
        return {"event": "error", **self._envelope, "status": status, "code": code, "message": message}

    def result(self, last: pb.Event) -> Json:
        """The body of a blocking call, from its RunFinished or RunPaused."""
        is_paused = last.HasField("run_paused")
        ending = last.run_paused if is_paused else last.run_finished
        if not self._is_chat:
            return {**self._envelope, "data": self._summary(ending)}
        answer = msgspec.json.decode(ending.outputs_json)["answer"]
        fields = {
            **self._envelope,
            "id": self._id,
            "mode": self._run.mode,
            "answer": answer,
            "metadata": message_metadata(ending),
        }
        return (
            {"event": "workflow_paused", **fields, "data": self._summary(ending)}
            if is_paused
            else {"event": "message", **fields}
        )

    def accepted(self) -> Json:
        return {**self._envelope, "status": "running"}

    def detail(self, found: GetRunResponse) -> Json:
        inputs, so_far = {"inputs": found.first.run_started.inputs_json}, found.progress
        if kind := found.last.WhichOneof("kind"):
            return self._summary(getattr(found.last, kind)) | inputs
        as_if_paused = pb.RunPaused(outputs_json="{}", steps=so_far.steps, usage=so_far.usage, elapsed=so_far.elapsed)
        return self._summary(as_if_paused) | inputs | {"status": "running"}

    def _unseen(self, event_id: str, parts: list[tuple[str, Json]]) -> list[Json]:
        """Where one event becomes several, all but the last get a suffix, so that a client can resume between them."""
        ids = [*(f"{event_id}.{number}" for number in range(1, len(parts))), event_id]
        named = [
            {"event": name, "event_id": id, **self._envelope, **fields}
            for id, (name, fields) in zip(ids, parts, strict=True)
        ]
        return named[ids.index(self._after) + 1 :] if self._after in ids else named

    def _run_started(self, started: pb.RunStarted, reason: str = "initial") -> list[tuple[str, Json]]:
        data = {
            "id": self._id,
            "workflow_id": self._run.version_id,
            "inputs": Raw(started.inputs_json),
            "created_at": self._created_at,
            "reason": reason,
        }
        return [("workflow_started", {"data": data})]

    def _run_finished(self, finished: pb.RunFinished) -> list[tuple[str, Json]]:
        user, files = {"id": self._run.end_user_id, "user": self._run.user}, files_of(finished.outputs_json)
        extras = {"created_by": user, "exceptions_count": finished.failures, "files": files}
        closing = "workflow_finished", {"data": self._summary(finished) | extras}
        if not self._is_chat:
            return [closing]
        if finished.status == pb.STATUS_FAILED:
            return [closing, ("error", self.error(400, *self.failure(finished)))]
        ending: list[tuple[str, Json]] = [
            ("message_end", {"id": self._id, "metadata": message_metadata(finished), "files": files}),
            closing,
        ]
        if self._run.mode == "agent":
            return [
                ("message", {"id": self._id, "answer": msgspec.json.decode(finished.outputs_json)["answer"]}),
                *ending,
            ]
        return ending

    def _summary(self, ending: pb.RunFinished | pb.RunPaused) -> Json:
        elapsed = seconds_of(ending.elapsed)
        summary = {
            "id": self._id,
            "workflow_id": self._run.version_id,
            "outputs": Raw(ending.outputs_json),
            "elapsed_time": elapsed,
            "total_tokens": ending.usage.prompt_tokens + ending.usage.completion_tokens,
            "total_steps": ending.steps,
            "created_at": self._created_at,
        }
        if isinstance(ending, pb.RunFinished):
            finished_at = int(self._created_at + self._run.create_time.nanos / 1e9 + elapsed)
            return summary | {
                "status": STATUSES[ending.status],
                "error": ending.error or None,
                "finished_at": finished_at,
            }
        reasons = [{"TYPE": "human_input_required", **form_data(requested)} for requested in ending.forms]
        reasons += [{"TYPE": "scheduled_pause", "message": ending.hold}] if ending.hold else []
        waiting = {"paused_nodes": [requested.execution.node.id for requested in ending.forms], "reasons": reasons}
        return summary | {
            "workflow_run_id": self._id,
            "status": "paused",
            "error": None,
            "finished_at": None,
            **waiting,
        }

    def _run_paused(self, paused: pb.RunPaused) -> list[tuple[str, Json]]:
        return [("workflow_paused", {"data": self._summary(paused)})]

    def _run_resumed(self, resumed: pb.RunResumed) -> list[tuple[str, Json]]:
        return self._run_started(pb.RunStarted(inputs_json="{}"), "resumption")

    def _form_requested(self, requested: pb.FormRequested) -> list[tuple[str, Json]]:
        return [("human_input_required", {"data": form_data(requested) | {"display_in_ui": True}})]

    def _node_started(self, started: pb.NodeStarted) -> list[tuple[str, Json]]:
        data = execution_data(started.execution)
        if data["node_type"] in _CONTAINERS:
            return []
        data |= {"inputs": None, "extras": {}, "agent_strategy": None}
        return [("node_started", {"data": data})]

    def _node_finished(self, finished: pb.NodeFinished) -> list[tuple[str, Json]]:
        data = attempt_data(finished.execution, finished.outcome, _NODE_STATUSES[finished.status])
        if finished.error_strategy:
            data["execution_metadata"] = (data["execution_metadata"] or {}) | {
                "error_strategy": finished.error_strategy
            }
        if data["node_type"] not in _CONTAINERS:
            return [("node_finished", {"data": data})]
        # A container's details are its metadata, and are small.
        metadata = msgspec.json.decode(finished.outcome.details_json)
        data |= {"extras": {}, "steps": metadata.pop("rounds", 0), "total_tokens": metadata.get("total_tokens", 0)}
        data["execution_metadata"] = (data["execution_metadata"] or {}) | metadata
        return [(f"{data['node_type']}_completed", {"data": data})]

    def _node_retried(self, retried: pb.NodeRetried) -> list[tuple[str, Json]]:
        data = attempt_data(retried.execution, retried.outcome, "retry")
        return [("node_retry", {"data": data | {"retry_index": retried.retry}})]

    def _rounds_opened(self, opened: pb.RoundsOpened) -> list[tuple[str, Json]]:
        kind = opened.execution.node.type
        fields = {"inputs": Raw(opened.inputs_json), "metadata": {f"{kind}_length": opened.most_rounds}, "extras": {}}
        return [(f"{kind}_started", {"data": execution_data(opened.execution) | fields})]

    def _round_started(self, started: pb.RoundStarted) -> list[tuple[str, Json]]:
        kind = started.execution.node.type
        data = execution_data(started.execution) | {
            "index": started.round,
            "created_at": started.start_time.seconds,
            "extras": {},
        }
        if kind == "iteration":
            return [("iteration_next", {"data": data})]
        return [("loop_next", {"data": data | {"pre_loop_output": {}}})] if started.round else []

    def _text(self, chunks: Iterable[tuple[str, str]], selector: list[str]) -> list[Json]:
        name = "agent_message" if self._is_agent else "message" if self._is_chat else "text_chunk"
        head, origin = {"event": name, "event_id": "", **self._envelope}, {"from_variable_selector": selector}
        if not self._is_chat:
            return [dict(head, event_id=id, data={"text": text, **origin}) for id, text in chunks]
        head |= {"id": self._id, "answer": "", **({} if self._is_agent else origin)}
        return [dict(head, event_id=id, answer=text) for id, text in chunks]

    def _text_replaced(self, replaced: pb.TextReplaced) -> list[tuple[str, Json]]:
        if self._is_chat:
            reason = "output_moderation" if replaced.moderated else "retry"
            return [("message_replace", {"answer": replaced.text, "reason": reason})]
        return [("text_replace", {"data": {"text": replaced.text}})]

    def _reasoning_chunk(self, chunk: pb.ReasoningChunk) -> list[tuple[str, Json]]:
        data = {"reasoning": chunk.text, "node_id": chunk.node_id, "is_final": chunk.last}
        return [("reasoning_chunk", {"data": data | {"message_id": self._id} if self._is_chat else data})]

    def _agent_logged(self, logged: pb.AgentLogged) -> list[tuple[str, Json]]:
        if self._has_graph:
            return [] if logged.update else [("agent_log", {"data": agent_log(logged)})]
        if logged.kind != pb.LOG_KIND_ROUND:
            return []
        return [*(("message_file", file) for file in message_files(logged)), ("agent_thought", agent_thought(logged))]

    def _form_filled(self, filled: pb.FormFilled) -> list[tuple[str, Json]]:
        return [("human_input_form_filled", {"data": filled_data(filled)})]

    def _form_timed_out(self, timed_out: pb.FormTimedOut) -> list[tuple[str, Json]]:
        node = timed_out.node
        data = {"node_id": node.id, "node_title": node.title, "expiration_time": timed_out.expire_time.seconds}
        return [("human_input_form_timeout", {"data": data})]


# Dify has no word for a skipped node.
_TRANSLATORS: dict[str, Callable[[Dialect, Any], list[tuple[str, Json]]]] = {
    "run_started": Dialect._run_started,
    "run_finished": Dialect._run_finished,
    "run_paused": Dialect._run_paused,
    "run_resumed": Dialect._run_resumed,
    "form_requested": Dialect._form_requested,
    "node_started": Dialect._node_started,
    "node_finished": Dialect._node_finished,
    "node_retried": Dialect._node_retried,
    "rounds_opened": Dialect._rounds_opened,
    "round_started": Dialect._round_started,
    "text_replaced": Dialect._text_replaced,
    "reasoning_chunk": Dialect._reasoning_chunk,
    "agent_logged": Dialect._agent_logged,
    "form_filled": Dialect._form_filled,
    "form_timed_out": Dialect._form_timed_out,
}
