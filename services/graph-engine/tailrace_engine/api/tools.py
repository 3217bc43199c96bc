"""SourceService and ToolAdminService: the operator's way to the catalogue."""

from __future__ import annotations

import logging
from typing import Any

from tailrace.admin.v1.tools_pb2 import TryToolRequest, TryToolResponse
from tailrace.tools.v1 import sources_pb2 as pb
from tailrace.tools.v1.catalog_pb2 import ToolName
from tailrace.tools.v1.sources_pb2_grpc import SourceServiceStub
from tailrace_engine.api.encoding import as_json_text
from tailrace_engine.api.forwarding import Forwarder
from tailrace_engine.api.requests import decode
from tailrace_engine.catalog import Catalog
from tailrace_engine.core.behaviour import NodeError
from tailrace_engine.nodes.tool import outputs_of
from tailrace_engine.running.children import Children
from tailrace_engine.tools import Tools
from tailrace_files import Owner
from tailrace_rpc.auth import Context
from tailrace_rpc.ids import new_id
from tailrace_rpc.refusals import Refusal, unavailable

log = logging.getLogger(__name__)

_OPERATOR = Owner("", "operator")


class SourceServicer(Forwarder):
    def __init__(self, tools: Tools, catalog: Catalog) -> None:
        super().__init__(tools.peer, SourceServiceStub(tools.peer.channel))
        self._tools = tools
        self._catalog = catalog

    async def PutSource(self, request: pb.PutSourceRequest, context: Context) -> Any:
        if request.kind == "app" and (
            app_id := decode("config", request.config_json or "{}", dict[str, Any]).get("app")
        ):
            request.content = await self._file_of(str(app_id))
        return await self._change("PutSource", request)

    async def DeleteSource(self, request: pb.DeleteSourceRequest, context: Context) -> Any:
        return await self._change("DeleteSource", request)

    async def refresh(self, app_id: str) -> None:
        """The tools that stand for an app take the inputs of its new version."""
        try:
            for source in (await self.forward("ListSources", pb.ListSourcesRequest())).sources:
                if source.app_id == app_id:
                    file = await self._file_of(app_id)
                    await self._change("PutSource", pb.PutSourceRequest(name=source.name, kind="app", content=file))
        except Refusal as refusal:
            log.warning("The tools of app %s may have its old inputs, until they are added again: %s", app_id, refusal)

    async def _file_of(self, app_id: str) -> bytes:
        return (await self._catalog.version((await self._catalog.app(app_id)).version_id)).source

    async def _change(self, method: str, request: Any) -> Any:
        try:
            return await self.forward(method, request)
        finally:
            self._tools.forget()


class ToolAdminServicer:
    def __init__(self, tools: Tools, children: Children) -> None:
        self._tools = tools
        self._children = children

    async def TryTool(self, request: TryToolRequest, context: Context) -> TryToolResponse:
        name = ToolName(provider=request.name, name=request.tool)
        arguments = decode("arguments", request.arguments_json or "{}", dict[str, Any])
        try:
            response = await self._tools.invoke(_OPERATOR, name, arguments, new_id())
        except NodeError as error:
            raise unavailable(str(error)) from None
        if response.HasField("child"):
            response = await self._children.try_out(response.child, _OPERATOR)
        if response.HasField("failure"):
            return TryToolResponse(failure=response.failure)
        return TryToolResponse(outputs_json=as_json_text(outputs_of(response.result)))
