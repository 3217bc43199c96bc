"""Checks what callers send, whichever way it came."""

from __future__ import annotations

import re
from typing import Any, TypeVar

import msgspec

from tailrace.runs.v1.events_pb2 import APP_KIND_CHAT, APP_KIND_WORKFLOW
from tailrace.runs.v1.service_pb2 import EarlierTurn, StartRunRequest
from tailrace_engine.api.encoding import kind_of
from tailrace_engine.catalog import Version
from tailrace_engine.core.behaviour import Turn
from tailrace_engine.running.starting import Request, request_key
from tailrace_engine.store.schema import RUNNABLE
from tailrace_rpc.refusals import invalid

_LONGEST_NAME = 255
_USUAL_LIMIT = 20
_STATUSES = ("running", "paused", "succeeded", "partial-succeeded", "failed", "stopped")
_WRONG_KIND = {APP_KIND_CHAT: "not_chat_app", APP_KIND_WORKFLOW: "not_workflow_app"}
_ROUTES = {APP_KIND_CHAT: "chat-messages", APP_KIND_WORKFLOW: "workflows/run"}
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")

T = TypeVar("T")


def check_request(request: StartRunRequest, version: Version, run_id: str = "") -> Request:
    program = version.program
    if request.expected_kind and request.expected_kind != kind_of(program):
        reason = _WRONG_KIND.get(request.expected_kind, "app_unavailable")
        route = _ROUTES.get(kind_of(program), "completion-messages")
        raise invalid(f"This key belongs to an app of the mode {program.mode}, whose route is /v1/{route}.", reason)
    user = check_user(request.user)
    if program.is_chat and not request.query:
        raise invalid("query is required.", field="query")
    conversation_id = request.conversation_id.strip() and check_id("conversation_id", request.conversation_id)
    inputs = decode("inputs", request.inputs_json or "{}", dict[str, Any])
    files = decode("files", request.files_json, list[Any]) if request.files_json else []
    if len(request.idempotency_key) > _LONGEST_NAME:
        raise invalid(f"An Idempotency-Key has at most {_LONGEST_NAME} characters.", field="idempotency_key")
    history = list(map(_turn, request.history.turns)) if program.is_chat and request.HasField("history") else None
    asked = [inputs, files, request.query, conversation_id, *(history or ())]
    key = request_key(version.app_id, user, request.idempotency_key, asked)
    return Request(
        user,
        inputs,
        files,
        request.query,
        conversation_id,
        key,
        run_id,
        history=history,
        auto_name=request.auto_generate_name,
    )


def _turn(turn: EarlierTurn) -> Turn:
    return Turn(turn.query, turn.answer, decode("files", turn.files_json or "[]", list[Any]))


def check_user(user: str) -> str:
    if not 0 < len(user) <= _LONGEST_NAME or "\0" in user:
        raise invalid(f"user is required: 1 to {_LONGEST_NAME} characters that name the end user.", field="user")
    return user


def check_id(name: str, given: str) -> str:
    if not _UUID.fullmatch(id := given.strip().lower()):
        raise invalid(f"{name} must be a UUID.", field=name)
    return id


def check_page(page: int, limit: int, most: int = 100) -> tuple[int, int]:
    """How many to skip, and how many to give. 0 is the default of each."""
    if page < 0 or not 0 <= limit <= most:
        raise invalid(f"page counts from 1, and limit is from 1 to {most}.")
    limit = limit or _USUAL_LIMIT
    return max(0, page - 1) * limit, limit


def check_limit(limit: int) -> int:
    return check_page(1, limit)[1]


def check_status(status: str) -> list[str]:
    """The stored statuses that it stands for. To callers, a run that is queued is running."""
    if status not in ("", *_STATUSES):
        raise invalid(f"status must be one of {', '.join(_STATUSES)}.")
    return {"": [], "running": [*RUNNABLE]}.get(status, [status])


def decode(name: str, text: str, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(text, type=shape)
    except (ValueError, RecursionError) as error:
        raise invalid(f"{name}: {error}", field=f"{name}_json") from None
