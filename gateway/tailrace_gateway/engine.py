"""The gateway's client of graph-engine."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing

from grpc import StatusCode
from grpc.aio import AioRpcError, Channel

from tailrace.admin.v1.service_pb2_grpc import AdminServiceStub
from tailrace.relay.v1.service_pb2_grpc import RelayServiceStub
from tailrace.runs.v1.service_pb2 import FollowRunRequest, FollowRunResponse, StartRunRequest, StartRunResponse
from tailrace.runs.v1.service_pb2_grpc import RunServiceStub
from tailrace.uploads.v1.service_pb2_grpc import FileServiceStub
from tailrace_gateway.relay import Relay
from tailrace_rpc.auth import bearer
from tailrace_rpc.refusals import Refusal, unavailable

# How long a stream that has begun waits for the engine to come back.
_PATIENCE_SECONDS = 60

Responses = AsyncGenerator[StartRunResponse | FollowRunResponse]


class Engine:
    def __init__(self, channel: Channel, service_token: str) -> None:
        self.channel = channel
        self.admin = AdminServiceStub(channel)
        self.files = FileServiceStub(channel)
        self.relay = Relay(RelayServiceStub(channel), service_token)
        self._runs = RunServiceStub(channel)

    async def start(self, api_key: str, request: StartRunRequest) -> Responses:
        """Raises Refusal. The run's events to its end: by the relay while that keeps up and holds, then by `follow`."""
        call = self.relay.start(api_key, request)
        run_id, after, finished = "", "", False
        try:
            while not finished and (response := await call.read()):
                run_id, last = run_id or response.run.id, response.events[-1]
                after, finished = last.id, last.HasField("run_finished")
                yield response
        except Refusal:
            if not run_id:
                raise
        finally:
            call.close(finished)
        if not run_id:
            raise unavailable("The engine went away before it confirmed the run.")
        if not finished:
            rest = FollowRunRequest(run_id=run_id, user=request.user, after=after, result_only=request.result_only)
            async with aclosing(self.follow(api_key, rest, begun=True)) as responses:
                async for followed in responses:
                    yield followed

    async def follow(self, api_key: str, request: FollowRunRequest, begun: bool = False) -> Responses:
        """Raises Refusal. Once it has begun, it outlasts a restart of the engine."""
        give_up_at = None
        while True:
            rpc = self._runs.FollowRun(request, metadata=bearer(api_key))
            try:
                async for response in rpc:
                    if response.events:
                        request.after, give_up_at = response.events[-1].id, None
                    begun = True
                    yield response
                return
            except AioRpcError as error:
                give_up_at = give_up_at or time.monotonic() + _PATIENCE_SECONDS
                if not begun or error.code() is not StatusCode.UNAVAILABLE or time.monotonic() > give_up_at:
                    raise Refusal.from_error(error) from None
            finally:
                rpc.cancel()
            await asyncio.sleep(0.1)
