"""Checks a request to start a run, whichever way it came."""

from __future__ import annotations

import re
from typing import Any

import msgspec

from tailrace.runs.v1.events_pb2 import APP_KIND_CHAT
from tailrace.runs.v1.service_pb2 import StartRunRequest
from tailrace_engine.api.encoding import kind_of
from tailrace_engine.compiler import Program
from tailrace_engine.running.runs import Request
from tailrace_rpc.refusals import invalid

_LONGEST_USER = 255
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_decode_inputs = msgspec.json.Decoder(dict[str, Any]).decode


def check_request(request: StartRunRequest, program: Program) -> Request:
    if request.expected_kind and request.expected_kind != kind_of(program):
        reason = "not_chat_app" if request.expected_kind == APP_KIND_CHAT else "not_workflow_app"
        raise invalid(f"This key belongs to an app of the mode {program.mode}, which has another route.", reason)
    if not 0 < len(request.user) <= _LONGEST_USER or "\0" in request.user:
        raise invalid(f"user is required: 1 to {_LONGEST_USER} characters that name the end user.")
    if program.is_chat and not request.query:
        raise invalid("query is required.")
    conversation_id = request.conversation_id.strip().lower()
    if conversation_id and not _UUID.fullmatch(conversation_id):
        raise invalid("conversation_id must be a UUID.")
    try:
        inputs = _decode_inputs(request.inputs_json or "{}")
    except (ValueError, RecursionError) as error:
        raise invalid(f"inputs must be a JSON object: {error}") from None
    return Request(request.user, inputs, request.query, conversation_id)
