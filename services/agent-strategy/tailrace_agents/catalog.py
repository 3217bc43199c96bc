"""The agents' end of tool-execution's catalogue."""

from __future__ import annotations

from functools import partial

import msgspec
from async_lru import alru_cache
from grpc.aio import AioRpcError
from msgspec import Struct

from tailrace.executions import Values
from tailrace.strategies import StrategyError
from tailrace.strategies.backend import next_position
from tailrace.strategies.context import ToolError
from tailrace.tools.v1 import catalog_pb2 as pb
from tailrace.tools.v1.catalog_pb2_grpc import CatalogServiceStub
from tailrace.tools.v1.message_pb2 import Owner
from tailrace.usage import Usage
from tailrace_agents.layers.conversation import ExecutionContext
from tailrace_rpc import logs, tracing
from tailrace_rpc.channels import Peer
from tailrace_rpc.lanes import Lanes

_BEGUN = pb.InvokeToolResponse(child=pb.ChildApp())


class Described(Struct):
    name: str
    description: str
    properties: Values
    """The JSON Schema of each parameter that a model may set."""
    required: list[str]


class Catalog:
    def __init__(self, peer: Peer) -> None:
        self._peer = peer
        self._stub = CatalogServiceStub(peer.channel)
        self._calls = Lanes(peer, self._stub.InvokeTool)
        self._described = alru_cache(maxsize=10_000, ttl=2)(self._describe)

    async def describe(self, execution: ExecutionContext, provider: str, name: str) -> list[Described]:
        """As they were when the agent began, so that a resumed one asks its model the same."""
        found = await execution.caller.remember(f"tools {provider}/{name}", partial(self._described, provider, name))
        return msgspec.json.decode(found, type=list[Described])

    async def invoke(self, execution: ExecutionContext, tool: pb.ToolName, arguments: Values) -> Values:
        """One step. Gives `text`, `json` and `files`, or raises ToolError."""
        ids, position = execution.ids, next_position()
        key, caller = f"{ids.key}-{position}", execution.caller

        async def perform() -> tuple[Values, Usage | None]:
            request = pb.InvokeToolRequest(
                owner=Owner(app_id=ids.app_id, user=ids.user),
                name=tool,
                arguments_json=msgspec.json.encode(arguments),
                idempotency_key=key,
                conversation_id=ids.workspace,
                trace=tracing.headers() | dict(logs.metadata()),
            )
            try:
                # The source of an app that has begun may have been changed or removed since.
                response = _BEGUN if caller.has_waited(key) else await self._calls.call(request)
            except AioRpcError as error:
                return {"error": f"tool-execution failed: {error.details()}"}, None
            if response.HasField("child"):
                response = await caller.run_app(position, key, response.child)
            return _result(response), msgspec.json.decode(response.usage_json or b"null", type=Usage | None)

        result: Values = await caller.step(position, [tool.provider, tool.name, arguments], perform)
        if "error" in result:
            raise ToolError(result["error"])
        return result

    async def _describe(self, provider: str, name: str) -> bytes:
        request = pb.DescribeToolsRequest(names=[pb.ToolName(provider=provider, name=name)])
        try:
            (group,) = (await self._peer.call(self._stub.DescribeTools, request)).groups
        except AioRpcError as error:
            raise StrategyError(f"tool-execution failed: {error.details()}") from None
        if not group.tools:
            raise StrategyError(f"The tool {provider}/{name} is absent. {group.fix}")
        return msgspec.json.encode(list(map(_for_model, group.tools)))


def _for_model(tool: pb.Tool) -> Described:
    offered = [one for one in tool.parameters if one.for_model]
    properties = {one.name: msgspec.json.decode(one.schema_json) for one in offered}
    return Described(tool.name.name, tool.description, properties, [one.name for one in offered if one.required])


def _result(response: pb.InvokeToolResponse) -> Values:
    if response.HasField("failure"):
        return {"error": response.failure.message}
    given = response.result
    return {
        "text": given.text,
        "json": msgspec.json.decode(given.json or b"[]"),
        "files": msgspec.json.decode(given.files_json or b"[]"),
    }
