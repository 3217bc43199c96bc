"""Request bodies in, and JSON out, errors included."""

from __future__ import annotations

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any, TypeVar

import msgspec
from google.rpc.error_details_pb2 import RetryInfo
from grpc import StatusCode
from grpc.aio import AioRpcError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from tailrace.admin.v1.service_pb2 import Problem
from tailrace_rpc.auth import token_in
from tailrace_rpc.messages import as_json
from tailrace_rpc.refusals import Refusal, internal, invalid

T = TypeVar("T")

_BY_REASON = {
    "invalid_app": 422,
    "method_not_allowed": 405,
    "request_too_large": 413,
    "file_too_large": 413,
    "audio_too_large": 413,
    "unsupported_audio_type": 415,
    "not_implemented": 501,
}
_BY_CODE = {
    StatusCode.INVALID_ARGUMENT: 400,
    StatusCode.FAILED_PRECONDITION: 400,
    StatusCode.UNAUTHENTICATED: 401,
    StatusCode.PERMISSION_DENIED: 403,
    StatusCode.NOT_FOUND: 404,
    StatusCode.ALREADY_EXISTS: 409,
    StatusCode.ABORTED: 412,
    StatusCode.RESOURCE_EXHAUSTED: 429,
    StatusCode.UNAVAILABLE: 503,
}
_HEADERS = {401: {"WWW-Authenticate": 'Bearer realm="api"'}, 503: {"Retry-After": "1"}}
UNBUFFERED = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
_objects = msgspec.json.Decoder(dict[str, Any])


class Error(msgspec.Struct):
    code: str
    message: str
    status: int


def token_of(request: Request) -> str:
    return token_in(request.headers.get("authorization", ""))


async def read_body(request: Request, most_bytes: int) -> bytes:
    pieces, size = [], 0
    declared = int(request.headers.get("content-length") or 0)
    async for piece in request.stream():
        pieces.append(piece)
        size += len(piece)
        if max(size, declared) > most_bytes:
            raise invalid(
                f"The request is larger than {most_bytes:,} bytes (limits.request_bytes).", "request_too_large"
            )
    return b"".join(pieces)


def parse_json(raw: bytes, decoder: msgspec.json.Decoder[T]) -> T:
    try:
        return decoder.decode(raw.decode("utf-8-sig"))
    except msgspec.ValidationError as error:
        raise invalid(str(error)) from None
    except RecursionError:
        raise invalid("The body is nested too deeply.", "bad_request") from None
    except ValueError as error:
        raise invalid(f"The body is not JSON: {error}", "bad_request") from None


def fields_in(body: bytes) -> dict[str, Any]:
    return parse_json(body, _objects) if body else {}


def json_response(body: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(body), status, headers or _HEADERS.get(status), "application/json")


def refusal_of(error: Exception) -> Refusal:
    if isinstance(error, ClientDisconnect):
        return invalid("The request broke off.", "bad_request")
    if isinstance(error, AioRpcError):
        return Refusal.from_error(error)
    return error if isinstance(error, Refusal) else internal()


def status_of(refusal: Refusal) -> int:
    return _BY_REASON.get(refusal.reason) or _BY_CODE.get(refusal.code, 500)


async def error_response(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        code = HTTPStatus(error.status_code).phrase.lower().replace(" ", "_")
        return json_response(Error(code, error.detail, error.status_code), error.status_code, error.headers)
    refusal = refusal_of(error)
    body = {"code": refusal.reason, "message": refusal.message, "status": status_of(refusal)}
    if refusal.reason == "invalid_app":
        body["problems"] = [as_json(Problem.FromString(detail.value)) for detail in refusal.details]
    return json_response(body, status_of(refusal), retry_after(refusal))


def retry_after(refusal: Refusal) -> dict[str, str]:
    info = RetryInfo()
    return (
        {"Retry-After": str(max(1, info.retry_delay.seconds))}
        if any(one.Unpack(info) for one in refusal.details)
        else {}
    )


ERROR_HANDLERS = dict.fromkeys([Refusal, AioRpcError, HTTPException, ClientDisconnect, Exception], error_response)
