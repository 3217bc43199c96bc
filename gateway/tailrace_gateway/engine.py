"""The gateway's client of graph-engine."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing

from grpc import StatusCode
from grpc.aio import AioRpcError, Channel

from tailrace.admin.v1.runs_pb2_grpc import RunAdminServiceStub
from tailrace.admin.v1.service_pb2_grpc import AdminServiceStub
from tailrace.admin.v1.tools_pb2_grpc import ToolAdminServiceStub
from tailrace.apps.v1.description_pb2_grpc import DescriptionServiceStub
from tailrace.relay.v1.service_pb2_grpc import RelayServiceStub
from tailrace.runs.v1.service_pb2 import FollowRunRequest, FollowRunResponse, StartRunRequest, StartRunResponse
from tailrace.runs.v1.service_pb2_grpc import RunServiceStub
from tailrace.tools.v1.plugins_pb2_grpc import PluginServiceStub
from tailrace.tools.v1.sources_pb2_grpc import SourceServiceStub
from tailrace.triggers.v1.service_pb2_grpc import TriggerServiceStub
from tailrace.uploads.v1.service_pb2_grpc import FileServiceStub
from tailrace_gateway.relay import Relay
from tailrace_rpc import logs
from tailrace_rpc.auth import bearer
from tailrace_rpc.ids import new_id
from tailrace_rpc.refusals import Refusal, unavailable

# How long a call waits for the engine to come back.
_PATIENCE_SECONDS = 30
_TRIES = 3
_LAST = ("run_finished", "run_paused")

Responses = AsyncGenerator[StartRunResponse | FollowRunResponse]


class Engine:
    def __init__(self, channel: Channel, service_token: str, spread: bool) -> None:
        self.channel = channel
        self.service_token = service_token
        self.admin = AdminServiceStub(channel)
        self.descriptions = DescriptionServiceStub(channel)
        self.files = FileServiceStub(channel)
        self.relay = Relay(RelayServiceStub(channel), service_token, spread)
        self.runs = RunServiceStub(channel)
        self.run_admin = RunAdminServiceStub(channel)
        self.sources = SourceServiceStub(channel)
        self.plugins = PluginServiceStub(channel)
        self.tool_admin = ToolAdminServiceStub(channel)
        self.triggers = TriggerServiceStub(channel)

    async def start(self, api_key: str, request: StartRunRequest) -> Responses:
        """Raises Refusal. A run's events to its end or pause: by the relay while that lasts, and then by `follow`."""
        rest = FollowRunRequest(run_id=new_id(), user=request.user, after="0", result_only=request.result_only)
        logs.run_id.set(rest.run_id)
        for _ in range(_TRIES):
            call, over = self.relay.start(api_key, rest.run_id, request), False
            try:
                while not over and (response := await call.read()):
                    last = response.events[-1]
                    rest.after, over = last.id, last.WhichOneof("kind") in _LAST
                    yield response
            except Refusal:
                if rest.after == "0":
                    raise
            finally:
                call.close(over)
            if over:
                return
            rest.run_id = call.follow or rest.run_id
            try:
                async with aclosing(self.follow(api_key, rest)) as responses:
                    async for followed in responses:
                        yield followed
                return
            except Refusal as refusal:  # If the engine died before it stored the run, it is started again.
                if refusal.code is not StatusCode.NOT_FOUND or rest.after != "0":
                    raise
        raise unavailable("The engine keeps going away before it has stored the run.")

    async def follow(self, api_key: str, request: FollowRunRequest) -> Responses:
        """Raises Refusal. It outlasts a restart of the engine."""
        give_up_at = None
        while True:
            rpc = self.runs.FollowRun(request, metadata=bearer(api_key))
            try:
                async for response in rpc:
                    request.after, give_up_at = response.events[-1].id if response.events else response.after, None
                    yield response
                return
            except AioRpcError as error:
                give_up_at = give_up_at or time.monotonic() + _PATIENCE_SECONDS
                if error.code() is not StatusCode.UNAVAILABLE or time.monotonic() > give_up_at:
                    raise Refusal.from_error(error) from None
            finally:
                rpc.cancel()
            await asyncio.sleep(0.1)
