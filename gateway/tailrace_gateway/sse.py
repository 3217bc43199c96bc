"""A run's events as a response of server-sent events, in Dify's framing."""

from __future__ import annotations

import asyncio
from contextlib import aclosing, suppress

import msgspec
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from tailrace.runs.v1.service_pb2 import FollowRunResponse, StartRunResponse
from tailrace_gateway.bodies import status_of
from tailrace_gateway.dialect import Dialect
from tailrace_gateway.engine import Responses
from tailrace_gateway.records import Json
from tailrace_rpc.refusals import Refusal

PING_SECONDS = 10
_PING = b"event: ping\n\n"
# Most runs are over sooner, and are spared the task that pings and watches for a hang-up.
_WATCH_AFTER_SECONDS = 1
_HEADERS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-cache"),
    (b"x-accel-buffering", b"no"),
]
_encode_into = msgspec.json.Encoder().encode_into


class EventStream(Response):
    def __init__(self, first: StartRunResponse | FollowRunResponse, rest: Responses, after: str | None = None) -> None:
        """Only a stream that can take an `after` has `id:` lines, because simple Dify clients trip on them."""
        self._first = first
        self._rest = rest
        self._with_ids = after is not None
        self._dialect = Dialect(first.run, after or "")
        self._watcher: asyncio.Task[None] | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        def watch() -> None:
            self._watcher = asyncio.create_task(_watch(receive, send, patience))

        timer = asyncio.get_running_loop().call_later(_WATCH_AFTER_SECONDS, watch)
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(None) as patience, aclosing(self._rest):
                    await send({"type": "http.response.start", "status": 200, "headers": _HEADERS})
                    await self._stream(send)
        finally:
            timer.cancel()
            if self._watcher:
                self._watcher.cancel()

    async def _stream(self, send: Send) -> None:
        response, body = self._first, bytearray(_PING)
        try:
            while True:
                self._frame(self._dialect.translate(response.events), body)
                if response.events and response.events[-1].HasField("run_finished"):
                    break
                if body:
                    await send({"type": "http.response.body", "body": body, "more_body": True})
                body = bytearray()
                response = await anext(self._rest)
        except StopAsyncIteration:
            pass  # The run has paused, or the follower had seen it all.
        except Refusal as refusal:
            self._frame([self._dialect.error(status_of(refusal), refusal.reason, refusal.message)], body)
        await send({"type": "http.response.body", "body": body})

    def _frame(self, events: list[Json], body: bytearray) -> None:
        """In place, as one event may hold many megabytes."""
        for event in events:
            if self._with_ids and "event_id" in event:
                body += f"id: {event['event_id']}\n".encode()
            body += b"data: "
            _encode_into(event, body, -1)
            body += b"\n\n"


async def _watch(receive: Receive, send: Send, patience: asyncio.Timeout) -> None:
    while True:
        try:
            async with asyncio.timeout(PING_SECONDS):
                if (await receive())["type"] == "http.disconnect":
                    return patience.reschedule(0)
        except TimeoutError:
            await send({"type": "http.response.body", "body": _PING, "more_body": True})
