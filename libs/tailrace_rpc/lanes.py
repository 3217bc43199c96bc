"""Calls on streams that are kept open for the next call, since opening one costs more than a quick call does."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from typing import Generic, cast

from grpc.aio import AioRpcError, StreamStreamCall, StreamStreamMultiCallable

from tailrace_rpc.auth import Metadata
from tailrace_rpc.channels import Peer, Request, Response

# A stream takes calls only so long, so that calls move to new replicas, and off one that drains.
_OPEN_SECONDS = 1


class Lanes(Generic[Request, Response]):
    """For a method that answers each request with one response. A stream carries one call at a time."""

    def __init__(self, peer: Peer, method: StreamStreamMultiCallable[Request, Response]) -> None:
        self._peer = peer
        self._method = method
        self._young: set[StreamStreamCall[Request, Response]] = set()
        self._idle: dict[StreamStreamCall[Request, Response], None] = {}

    async def call(self, request: Request) -> Response:
        """As `Peer.call`. The trace context must be in the request."""
        return await self._peer.persist(lambda metadata: self._exchange(request, metadata))

    async def _exchange(self, request: Request, metadata: Metadata) -> Response:
        lane = self._idle.popitem()[0] if self._idle else self._open(metadata)
        try:
            with suppress(asyncio.InvalidStateError, AioRpcError):  # The stream is over, and reading it tells how.
                await lane.write(request)
            response = cast(Response, await lane.read())
        except BaseException:
            lane.cancel()
            raise
        if lane in self._young:
            self._idle[lane] = None
        else:
            lane.cancel()
        return response

    def _open(self, metadata: Metadata) -> StreamStreamCall[Request, Response]:
        self._young.add(lane := self._method(metadata=metadata))
        asyncio.get_running_loop().call_later(_OPEN_SECONDS, self._retire, lane)
        return lane

    def _retire(self, lane: StreamStreamCall[Request, Response]) -> None:
        self._young.discard(lane)
        if lane in self._idle:
            del self._idle[lane]
            lane.cancel()
