"""Calls of the gRPC contracts, whatever carries them, and how they are made again when they are cut off."""

from __future__ import annotations

import asyncio
import random
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import TypeVar

from google.protobuf.message import Message
from google.rpc import code_pb2
from google.rpc.error_details_pb2 import ErrorInfo, RetryInfo
from google.rpc.status_pb2 import Status

from tailrace.client import errors

Response = TypeVar("Response", bound=Message)
Messages = AsyncGenerator[bytes]

_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 2.0
_ERRORS: dict[int, type[errors.Refused]] = {
    code_pb2.INVALID_ARGUMENT: errors.InvalidRequest,
    code_pb2.UNAUTHENTICATED: errors.Unauthorized,
    code_pb2.PERMISSION_DENIED: errors.Unauthorized,
    code_pb2.NOT_FOUND: errors.NotFound,
    code_pb2.FAILED_PRECONDITION: errors.NotReady,
    code_pb2.ALREADY_EXISTS: errors.Conflict,
    code_pb2.ABORTED: errors.Conflict,
    code_pb2.RESOURCE_EXHAUSTED: errors.LimitReached,
    code_pb2.UNAVAILABLE: errors.Unavailable,
}


class Transport(ABC):
    def __init__(self, patience: float) -> None:
        self.closed = False
        self._patience = patience

    @abstractmethod
    def send(self, path: str, request: bytes | Messages) -> Messages:
        """One attempt. Raises Refused."""

    async def stream(
        self, path: str, request: Callable[[], bytes | Messages], response_type: type[Response]
    ) -> AsyncGenerator[Response]:
        """The request is made anew for each attempt, so that it can say what has come so far."""
        give_up_at, pause = None, _FIRST_PAUSE
        while not self.closed:
            try:
                async with aclosing(self.send(path, request())) as responses:
                    async for response in responses:
                        give_up_at, pause = None, _FIRST_PAUSE
                        yield response_type.FromString(response)
                return
            except errors.Unavailable:
                give_up_at = give_up_at or time.monotonic() + self._patience
                if time.monotonic() >= give_up_at and not self.closed:
                    raise
            await asyncio.sleep(pause * random.uniform(0.5, 1))
            pause = min(2 * pause, _LONGEST_PAUSE)
        raise errors.TailraceError("The app is closed.")

    async def call(self, path: str, request: Message, response_type: type[Response]) -> Response:
        """Gives the first response."""
        async with aclosing(self.stream(path, request.SerializeToString, response_type)) as responses:
            return await anext(responses)


def refusal_of(status: Status) -> errors.Refused:
    info, retry = ErrorInfo(), RetryInfo()
    for detail in status.details:
        detail.Unpack(info)
        detail.Unpack(retry)
    seconds = retry.retry_delay.ToTimedelta().total_seconds() if retry.HasField("retry_delay") else None
    return _ERRORS.get(status.code, errors.Refused)(status.message, info.reason, seconds)
