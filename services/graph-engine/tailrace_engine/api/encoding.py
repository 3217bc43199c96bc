"""Events, as the messages of `runs/v1/events.proto`."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator
from itertools import groupby
from operator import attrgetter
from typing import Any, Generic, TypeVar

import msgspec
from google.protobuf.duration_pb2 import Duration
from google.protobuf.timestamp_pb2 import Timestamp

from tailrace import events
from tailrace.executions import Execution, Form, Log, Node, Outcome, Values
from tailrace.runs.v1 import events_pb2 as pb
from tailrace.runs.v1.service_pb2 import FollowRunResponse, StartRunResponse
from tailrace.usage import Usage, plain
from tailrace_engine.compiler import Program
from tailrace_engine.core.fold import Cursor, Page
from tailrace_engine.core.plan import Step
from tailrace_engine.store.end_users import end_user_id
from tailrace_engine.store.runs import Header
from tailrace_engine.store.schema import RUNNABLE
from tailrace_rpc.ids import derived_id

Response = TypeVar("Response", StartRunResponse, FollowRunResponse)

# A response ends at this size, well under the 4 MiB that gRPC clients accept by default.
_RESPONSE_BYTES = 512 * 1024
_EVENT_BYTES = 200
_KINDS = {"workflow": pb.APP_KIND_WORKFLOW, "completion": pb.APP_KIND_COMPLETION}
RESULTS = (events.RunStarted, events.RunPaused, events.RunFinished)
_STATUSES = {
    "succeeded": pb.STATUS_SUCCEEDED,
    "failed": pb.STATUS_FAILED,
    "partial-succeeded": pb.STATUS_PARTIAL_SUCCEEDED,
    "stopped": pb.STATUS_STOPPED,
}
_LOG_STATUSES = {"success": pb.STATUS_SUCCEEDED, "error": pb.STATUS_FAILED}
_LOG_KINDS = {
    "round": pb.LOG_KIND_ROUND,
    "thought": pb.LOG_KIND_THOUGHT,
    "tool": pb.LOG_KIND_TOOL,
    "other": pb.LOG_KIND_UNSPECIFIED,
}
_encode_json = msgspec.json.Encoder().encode


def kind_of(program: Program) -> pb.AppKind.ValueType:
    return _KINDS.get(program.mode, pb.APP_KIND_CHAT)


def shown_status(stored: str) -> str:
    return "running" if stored in RUNNABLE else stored


def set_time(message: Timestamp | Duration, seconds: float) -> None:
    message.seconds = whole = int(seconds)
    message.nanos = int((seconds - whole) * 1e9)


def timestamp(seconds: float) -> Timestamp:
    message = Timestamp()
    set_time(message, seconds)
    return message


def as_json_text(value: Any) -> str:
    return _encode_json(value).decode()


def fill_run(header: Header, mode: str, run: pb.Run) -> None:
    run.id, run.app_id, run.version_id, run.user, run.conversation_id, created_at, _ = header
    run.kind, run.mode = _KINDS.get(mode, pb.APP_KIND_CHAT), mode
    run.end_user_id = end_user_id(header.app_id, header.end_user)
    set_time(run.create_time, created_at)


def fill_log(log: Log, started_at: float, logged: pb.AgentLogged) -> None:
    """Its execution is filled in already."""
    logged.id = _log_id(logged.execution.id, log.id)
    logged.parent_id = log.parent_id and _log_id(logged.execution.id, log.parent_id)
    logged.label, logged.error, logged.data_json = log.label, log.error, as_json_text(log.data)
    logged.kind, logged.update = _LOG_KINDS[log.kind], log.status == "update"
    logged.status = _LOG_STATUSES.get(log.status, pb.STATUS_UNSPECIFIED)
    set_time(logged.start_time, started_at)
    if log.usage:
        fill_usage(log.usage, logged.usage)


def fill_form(form: Form, message: pb.Form) -> None:
    message.token, message.content = form.token, form.content
    message.fields_json, message.actions_json = as_json_text(form.fields), as_json_text(form.actions)
    message.defaults_json = as_json_text(form.defaults)
    set_time(message.expire_time, form.expires_at)


class _TextChunks(events.Event):
    ids: list[str]
    texts: list[str]
    selector: tuple[str, ...]


def _joined(page: Page) -> Iterator[tuple[int, events.Event]]:
    """Each event with its position, and each row of chunks as one event, at the position of its last."""
    position, epoch = page.before.position, f"{page.before.epoch}-"
    for kind, alike in groupby(page.events, type):
        if kind is not events.TextChunk:
            for event in alike:
                yield (position := position + 1), event
            continue
        for selector, chunks in groupby(alike, attrgetter("selector")):
            texts = list(map(attrgetter("text"), chunks))
            ids = [epoch + number for number in map(str, range(position + 1, position + 1 + len(texts)))]
            yield (position := position + len(texts)), _TextChunks(ids, texts, selector)


class Encoder(Generic[Response]):
    """Serves one call."""

    def __init__(self, response_type: type[Response], header: Header, program: Program, result_only: bool) -> None:
        self._response_type: type[Response] = response_type
        self._header = header
        self._program = program
        self._result_only = result_only
        self.omits: Callable[[events.Event, Cursor], bool] | None = None
        self.echoes_inputs = True
        self._introduced = False
        self._bytes = 0
        self._executions: dict[Execution, pb.Execution] = {}
        """Those in the response that is being filled. Copying one is several times quicker than filling it again."""

    def response(self) -> Response:
        """One without events. The first says which run this is."""
        response, self._bytes = self._response_type(), 0
        if not self._introduced:
            self._introduced = True
            fill_run(self._header, self._program.mode, response.run)
        return response

    def responses(self, page: Page, join_chunks: bool = False) -> Iterator[Response]:
        response, epoch = None, page.before.epoch
        for position, event in _joined(page) if join_chunks else enumerate(page.events, page.before.position + 1):
            if self._result_only and type(event) not in RESULTS:
                continue
            if self.omits and self.omits(event, Cursor(epoch, position)):
                continue
            if response is None:
                response = self.response()
            message = response.events.add()
            message.id = f"{epoch}-{position}"
            _FILLERS[type(event)](self, event, message)
            self._bytes += _EVENT_BYTES
            if self._bytes > _RESPONSE_BYTES:
                self._executions.clear()
                yield response
                response = None
        if response is not None:
            self._executions.clear()
            yield response

    def _run_started(self, event: events.RunStarted, message: pb.Event) -> None:
        message.run_started.inputs_json = self._json(event.inputs if self.echoes_inputs else {})

    def _run_finished(self, event: events.RunFinished, message: pb.Event) -> None:
        finished = message.run_finished
        finished.status = _STATUSES[event.status]
        finished.outputs_json = self._json(event.outputs)
        finished.error, finished.steps, finished.failures = event.error, event.steps, event.failures
        if event.citations:
            finished.citations_json = as_json_text(event.citations)
        fill_usage(event.usage, finished.usage)
        set_time(finished.elapsed, event.at - self._header.created_at)

    def _run_paused(self, event: events.RunPaused, message: pb.Event) -> None:
        paused = message.run_paused
        paused.hold, paused.outputs_json, paused.steps = event.hold, self._json(event.outputs), event.steps
        fill_usage(event.usage, paused.usage)
        set_time(paused.elapsed, event.at - self._header.created_at)
        for requested in event.forms:
            self._form(requested, paused.forms.add())

    def _run_resumed(self, event: events.RunResumed, message: pb.Event) -> None:
        message.run_resumed.SetInParent()

    def _form_requested(self, event: events.FormRequested, message: pb.Event) -> None:
        self._form(event, message.form_requested)

    def _form(self, event: events.FormRequested, message: pb.FormRequested) -> None:
        self._execution(event.execution, message.execution)
        fill_form(event.form, message.form)

    def _node_started(self, event: events.NodeStarted, message: pb.Event) -> None:
        self._execution(event.execution, message.node_started.execution)

    def _node_finished(self, event: events.NodeFinished, message: pb.Event) -> None:
        finished = message.node_finished
        finished.status = _STATUSES[event.status]
        self._execution(event.execution, finished.execution)
        self._outcome(event.outcome, event.at - event.execution.started_at, finished.outcome)
        if event.status == "partial-succeeded" and isinstance(step := event.execution.node, Step):
            finished.error_strategy = step.recourse.strategy or ""

    def _node_retried(self, event: events.NodeRetried, message: pb.Event) -> None:
        retried = message.node_retried
        retried.retry = event.retry
        self._execution(event.execution, retried.execution)
        self._outcome(event.outcome, event.at - event.execution.started_at, retried.outcome)

    def _node_skipped(self, event: events.NodeSkipped, message: pb.Event) -> None:
        skipped = message.node_skipped
        _fill_node(event.node, skipped.node)
        skipped.cause_node_id, skipped.cause_handle = event.cause.id, event.handle
        skipped.round.extend(event.round)

    def _rounds_opened(self, event: events.RoundsOpened, message: pb.Event) -> None:
        opened = message.rounds_opened
        opened.inputs_json, opened.most_rounds = self._json(event.inputs), event.most_rounds
        self._execution(event.execution, opened.execution)

    def _round_started(self, event: events.RoundStarted, message: pb.Event) -> None:
        started = message.round_started
        started.round = event.round
        set_time(started.start_time, event.at)
        self._execution(event.execution, started.execution)

    def _text_chunk(self, event: events.TextChunk, message: pb.Event) -> None:
        chunk = message.text_chunk
        chunk.text = event.text
        chunk.selector.extend(event.selector)
        self._bytes += len(event.text)

    def _text_chunks(self, event: _TextChunks, message: pb.Event) -> None:
        chunks = message.text_chunks
        chunks.ids.extend(event.ids)
        chunks.texts.extend(event.texts)
        chunks.selector.extend(event.selector)
        self._bytes += sum(map(len, event.texts))

    def _text_replaced(self, event: events.TextReplaced, message: pb.Event) -> None:
        message.text_replaced.SetInParent()
        message.text_replaced.text, message.text_replaced.moderated = event.text, event.moderated
        self._bytes += len(event.text)

    def _reasoning_chunk(self, event: events.ReasoningChunk, message: pb.Event) -> None:
        chunk = message.reasoning_chunk
        chunk.node_id, chunk.text, chunk.last = event.node.id, event.text, event.last
        self._bytes += len(event.text)

    def _agent_logged(self, event: events.AgentLogged, message: pb.Event) -> None:
        logged = message.agent_logged
        self._execution(event.execution, logged.execution)
        fill_log(event.log, event.started_at, logged)
        set_time(logged.elapsed, event.at - event.started_at)
        self._bytes += len(logged.data_json)

    def _form_filled(self, event: events.FormFilled, message: pb.Event) -> None:
        filled = message.form_filled
        _fill_node(event.node, filled.node)
        filled.action_id, filled.action_title, filled.content = event.action_id, event.action_title, event.content
        filled.fields_json = self._json(event.fields)

    def _form_timed_out(self, event: events.FormTimedOut, message: pb.Event) -> None:
        _fill_node(event.node, message.form_timed_out.node)
        set_time(message.form_timed_out.expire_time, event.at)

    def _execution(self, execution: Execution, message: pb.Execution) -> None:
        if (filled := self._executions.setdefault(execution, message)) is not message:
            message.CopyFrom(filled)
            return
        message.id = derived_id(self._header.id, execution.index)
        message.index = execution.index
        _fill_node(execution.node, message.node)
        set_time(message.start_time, execution.started_at)
        if execution.predecessor is not None:
            message.predecessor_node_id = execution.predecessor.id
        if execution.container is not None:
            _fill_node(execution.container.node, message.container)
            message.round.extend(execution.round)

    def _outcome(self, outcome: Outcome, elapsed: float, message: pb.Outcome) -> None:
        message.inputs_json = self._json(outcome.inputs)
        message.outputs_json = self._json(outcome.outputs)
        details = outcome.details | {"writes": outcome.writes} if outcome.writes else outcome.details
        message.details_json = self._json(details)
        set_time(message.elapsed, elapsed)
        if outcome.failure is not None:
            message.error = outcome.failure.message or outcome.failure.type
        if outcome.usage is not None:
            fill_usage(outcome.usage, message.usage)

    def _json(self, values: Values) -> Any:
        """A string field takes UTF-8 as it is. Decoded, it would only be encoded again."""
        if not values:
            return b"{}"
        encoded = _encode_json(values)
        self._bytes += len(encoded)
        return encoded


def _log_id(execution_id: str, position: str) -> str:
    return derived_id(
        execution_id, int.from_bytes(hashlib.blake2b(f"{execution_id}{position}".encode(), digest_size=6).digest())
    )


def _fill_node(node: Node, message: pb.Node) -> None:
    message.id, message.type, message.title = node.id, node.type, node.title


def fill_usage(usage: Usage, message: pb.Usage) -> None:
    message.prompt_price, message.completion_price = plain(usage.prompt_price), plain(usage.completion_price)
    if usage.latency or usage.tokens:
        message.prompt_tokens, message.completion_tokens = usage.prompt_tokens, usage.completion_tokens
        set_time(message.latency, usage.latency)
        set_time(message.time_to_first_token, usage.time_to_first_token)


_FILLERS: dict[type[events.Event], Callable[[Encoder[Any], Any, pb.Event], None]] = {
    events.RunStarted: Encoder._run_started,
    events.RunFinished: Encoder._run_finished,
    events.RunPaused: Encoder._run_paused,
    events.RunResumed: Encoder._run_resumed,
    events.FormRequested: Encoder._form_requested,
    events.NodeStarted: Encoder._node_started,
    events.NodeFinished: Encoder._node_finished,
    events.NodeRetried: Encoder._node_retried,
    events.NodeSkipped: Encoder._node_skipped,
    events.RoundsOpened: Encoder._rounds_opened,
    events.RoundStarted: Encoder._round_started,
    events.TextChunk: Encoder._text_chunk,
    _TextChunks: Encoder._text_chunks,
    events.TextReplaced: Encoder._text_replaced,
    events.ReasoningChunk: Encoder._reasoning_chunk,
    events.AgentLogged: Encoder._agent_logged,
    events.FormFilled: Encoder._form_filled,
    events.FormTimedOut: Encoder._form_timed_out,
}
