"""The gateway's end of the stream that carries new runs."""

from __future__ import annotations

import asyncio
import contextvars
import itertools
import math
from contextlib import suppress

from grpc import StatusCode
from grpc.aio import AioRpcError

from tailrace.relay.v1 import service_pb2 as pb
from tailrace.relay.v1.service_pb2_grpc import RelayServiceStub
from tailrace.runs.v1.service_pb2 import StartRunRequest, StartRunResponse
from tailrace_rpc import tracing
from tailrace_rpc.auth import bearer
from tailrace_rpc.refusals import Refusal, unavailable

# A reader that leaves more than this unread is cut off here, and follows its run on a stream of its own.
_UNREAD_BYTES = 1024 * 1024
_REQUEST_BYTES = 1024 * 1024
# A stream stays with one engine. Where there may be several, each new stream goes to the next.
_CALLS_PER_STREAM = 32
# Less than the notice that an engine gives before it stops, so that no call meets its shutdown.
_OPEN_SECONDS = 0.25


class Call:
    def __init__(self, call_id: int, stream: _Stream) -> None:
        self.id = call_id
        self.follow = ""
        """The run to follow, if the engine has named one."""
        self._stream = stream
        self._unread: list[bytes] = []
        self._unread_bytes = 0
        self._over = False
        self._refusal: Refusal | None = None
        self._reader: asyncio.Future[None] | None = None

    async def read(self) -> StartRunResponse | None:
        """All that has come since the last read. None if the relay carries no more of this call."""
        if not self._unread and not self._over:
            self._reader = asyncio.get_running_loop().create_future()
            await self._reader
        if self._unread:
            unread, self._unread, self._unread_bytes = self._unread, [], 0
            return StartRunResponse.FromString(b"".join(unread))  # Joined messages parse as one, with all their events.
        if self._refusal:
            raise self._refusal
        return None

    def close(self, finished: bool) -> None:
        if self._stream.calls.pop(self.id, None) and not finished:
            self._stream.next_request().abandoned.append(self.id)
        self._stream.end_if_spent()

    def receive(self, response: bytes) -> None:
        if self._unread_bytes > _UNREAD_BYTES:
            self.close(finished=False)
            return self.end(None)
        self._unread.append(response)
        self._unread_bytes += len(response)
        return self._wake()

    def end(self, refusal: Refusal | None) -> None:
        self._over, self._refusal = True, refusal
        self._wake()

    def _wake(self) -> None:
        if self._reader is not None and not self._reader.done():
            self._reader.set_result(None)


class Relay:
    def __init__(self, stub: RelayServiceStub, service_token: str, spread: bool) -> None:
        self._calls_per_stream = _CALLS_PER_STREAM if spread else math.inf
        self._stub = stub
        self._service_token = service_token
        self._stream: _Stream | None = None
        self._ids = itertools.count(1)

    def start(self, api_key: str, run_id: str, request: StartRunRequest) -> Call:
        if self._stream is None or self._stream.task.done() or not self._stream.room:
            self._stream = _Stream(self._stub, self._service_token, self._calls_per_stream)
        self._stream.room -= 1
        call = Call(next(self._ids), self._stream)
        self._stream.calls[call.id] = call
        batch = self._stream.next_request(request.ByteSize())
        batch.calls.add(id=call.id, api_key=api_key, run_id=run_id, trace=tracing.headers(), request=request)
        return call

    def close(self) -> None:
        if self._stream:
            self._stream.task.cancel()


class _Stream:
    def __init__(self, stub: RelayServiceStub, service_token: str, room: float) -> None:
        self.room = room
        """How many more calls it takes."""
        self.calls: dict[int, Call] = {}
        self._rpc = stub.Relay(metadata=bearer(service_token))
        self._requests: list[pb.RelayRequest] = []
        self._last_bytes = 0
        self._filled = asyncio.Event()
        self.task = asyncio.create_task(self._receive(), context=contextvars.Context())
        if room < math.inf:
            asyncio.get_running_loop().call_later(_OPEN_SECONDS, self._retire)

    def next_request(self, adding_bytes: int = 0) -> pb.RelayRequest:
        """The request to add to. All that is added while one is on its way goes in the next."""
        self._last_bytes += adding_bytes
        if not self._requests or self._last_bytes > _REQUEST_BYTES:
            self._requests.append(pb.RelayRequest())
            self._last_bytes = adding_bytes
        self._filled.set()
        return self._requests[-1]

    def end_if_spent(self) -> None:
        if not (self.room or self.calls):
            self._rpc.cancel()
            self.task.cancel()

    def _retire(self) -> None:
        self.room = 0
        self.end_if_spent()

    async def _send(self) -> None:
        with suppress(AioRpcError, asyncio.InvalidStateError):  # The receiver sees the same break.
            while await self._filled.wait():
                self._filled.clear()
                requests, self._requests = self._requests, []
                for request in requests:
                    await self._rpc.write(request)

    async def _receive(self) -> None:
        sender, refusal = asyncio.create_task(self._send()), None
        try:
            async for response in self._rpc:
                for reply in response.replies:
                    self._route(reply)
        except AioRpcError as error:
            if error.code() is StatusCode.UNAUTHENTICATED:  # It is not the caller's key that is wrong.
                refusal = unavailable("The engine does not accept the gateway's TAILRACE_SERVICE_TOKEN.")
        finally:
            sender.cancel()
            self._rpc.cancel()
            for call in self.calls.values():
                call.end(refusal)

    def _route(self, reply: pb.Reply) -> None:
        if call := self.calls.get(reply.call_id):
            if response := reply.response:
                call.receive(response)
            else:
                del self.calls[call.id]
                call.follow = reply.follow
                call.end(None if reply.follow else Refusal.from_status(reply.refusal))
