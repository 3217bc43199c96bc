"""A request that a service will not serve, as an exception and as a gRPC status."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import timedelta

from google.protobuf.any_pb2 import Any as Detail
from google.protobuf.message import Message
from google.rpc.error_details_pb2 import BadRequest, ErrorInfo, RetryInfo
from google.rpc.status_pb2 import Status
from grpc import StatusCode
from grpc.aio import AioRpcError

DETAILS_KEY = "grpc-status-details-bin"
_CODES = {code.value[0]: code for code in StatusCode}
# A status travels in metadata, which gRPC clients cap at 8 KiB by default.
_MESSAGE_BYTES = 700
_STATUS_BYTES = 5000


class Refusal(Exception):
    """`reason` is a stable code for programs, and Dify's own where it has one. `message` is for people."""

    def __init__(self, code: StatusCode, reason: str, message: str, details: Sequence[Detail] = ()) -> None:
        super().__init__(message)
        self.code = code
        self.reason = reason
        self.message = message
        self.details = details

    def to_status(self) -> Status:
        message = self.message.encode()[:_MESSAGE_BYTES].decode(errors="ignore")
        info = detail(ErrorInfo(reason=self.reason, domain="tailrace"))
        status = Status(code=self.code.value[0], message=message, details=[info])
        for item in self.details:
            if status.ByteSize() + item.ByteSize() <= _STATUS_BYTES:
                status.details.append(item)
        return status

    @staticmethod
    def from_status(serialized: bytes) -> Refusal:
        status, info = Status.FromString(serialized), ErrorInfo()
        status.details[0].Unpack(info)
        return Refusal(_CODES[status.code], info.reason, status.message, status.details[1:])

    @staticmethod
    def from_error(error: AioRpcError) -> Refusal:
        if isinstance(serialized := (error.trailing_metadata() or {}).get(DETAILS_KEY), bytes):
            return Refusal.from_status(serialized)
        if error.code() is StatusCode.UNAVAILABLE:
            return unavailable("A service cannot be reached. Try again shortly.")
        return Refusal(error.code(), error.code().name.lower(), error.details() or "")


def detail(message: Message) -> Detail:
    packed = Detail()
    packed.Pack(message)
    return packed


def retry_after(seconds: float) -> Detail:
    return detail(RetryInfo(retry_delay=timedelta(seconds=seconds)))


def invalid(message: str, reason: str = "invalid_param", field: str = "") -> Refusal:
    """`field` is the one at fault, as the request's proto names it."""
    violations = BadRequest(field_violations=[{"field": field, "description": message}])
    return Refusal(StatusCode.INVALID_ARGUMENT, reason, message, [detail(violations)] if field else ())


def not_found(message: str) -> Refusal:
    return Refusal(StatusCode.NOT_FOUND, "not_found", message)


def unauthorized(message: str) -> Refusal:
    return Refusal(StatusCode.UNAUTHENTICATED, "unauthorized", message)


def unavailable(message: str) -> Refusal:
    return Refusal(StatusCode.UNAVAILABLE, "service_unavailable", message, [retry_after(1)])


def internal() -> Refusal:
    return Refusal(StatusCode.INTERNAL, "internal_server_error", "Something went wrong. The server's log has more.")
