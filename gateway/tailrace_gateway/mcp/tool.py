"""An MCP server whose one tool is an app. It lives for one request, so any replica can serve the next."""

from __future__ import annotations

import re
from contextlib import aclosing
from typing import Any

import mcp_types as types
import msgspec
from mcp import MCPError
from mcp.server import Server, ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.types import Receive, Scope, Send

from tailrace.apps.v1.description_pb2 import DescribeAppResponse, DescribedInput
from tailrace.files import files_in
from tailrace.runs.v1 import events_pb2 as pb
from tailrace.runs.v1.service_pb2 import StartRunRequest
from tailrace_gateway.answers import outputs_of, paced, text_of
from tailrace_gateway.engine import Engine
from tailrace_rpc.refusals import Refusal

Json = dict[str, Any]
Context = ServerRequestContext[Any]

_URL = {"type": "string", "format": "uri"}
_FILES: dict[str, Json] = {"file": _URL, "file-list": {"type": "array", "items": _URL}}
_QUERY = {"type": "string", "description": "The message."}
_CONVERSATION = {"type": "string", "description": "From an earlier result, to go on with that conversation."}


class AppTool:
    def __init__(self, engine: Engine, api_key: str, user: str, app: DescribeAppResponse) -> None:
        self._engine, self._api_key, self._user, self._app = engine, api_key, user, app
        self._name = re.sub(r"[^A-Za-z0-9_-]+", "_", app.name).strip("_")[:64] or "app"

    async def serve(self, scope: Scope, receive: Receive, send: Send, request_bytes: int) -> None:
        server = Server(self._name, title=self._app.name, on_list_tools=self._list, on_call_tool=self._call)
        manager = StreamableHTTPSessionManager(server, stateless=True, max_request_body_size=request_bytes)
        async with manager.run():
            await manager.handle_request(scope, receive, send)

    async def _list(self, context: Context, page: types.PaginatedRequestParams | None) -> types.ListToolsResult:
        app = self._app
        properties = {one.name: msgspec.json.decode(one.schema_json) | _FILES.get(one.type, {}) for one in app.inputs}
        required = [one.name for one in app.inputs if one.required]
        if app.kind == pb.APP_KIND_CHAT:
            properties = {"query": _QUERY, **properties, "conversation_id": _CONVERSATION}
            required = list(dict.fromkeys(["query", *required]))
        elif app.kind == pb.APP_KIND_COMPLETION and not properties:
            properties = {"query": _QUERY}
        schema = {"type": "object", "properties": properties, "required": required}
        tool = types.Tool(name=self._name, title=app.name, description=app.description or app.name, input_schema=schema)
        return types.ListToolsResult(tools=[tool])

    async def _call(self, context: Context, call: types.CallToolRequestParams) -> types.CallToolResult:
        if call.name != self._name:
            raise MCPError(types.INVALID_PARAMS, f"There is no tool {call.name}. This key's is {self._name}.")
        try:
            run, last = await self._run(self._request(call.arguments or {}), context)
            return _result(run, outputs_of(run, last))
        except Refusal as refusal:
            return types.CallToolResult(content=[types.TextContent(text=refusal.message)], is_error=True)

    def _request(self, arguments: Json) -> StartRunRequest:
        inputs = {one.name: _input(one, arguments[one.name]) for one in self._app.inputs if one.name in arguments}
        request = StartRunRequest(user=self._user, inputs_json=msgspec.json.encode(inputs).decode())
        if self._app.kind == pb.APP_KIND_CHAT or "query" not in inputs:
            request.query = str(arguments.get("query") or "")
        if self._app.kind == pb.APP_KIND_CHAT:
            request.conversation_id = str(arguments.get("conversation_id") or "")
        return request

    async def _run(self, request: StartRunRequest, context: Context) -> tuple[pb.Run, pb.Event]:
        """Progress is told as nodes and an agent's steps begin, and again in a silence, to keep the caller waiting."""
        responses = self._engine.start(self._api_key, request)
        first, last, told, doing = await anext(responses), pb.Event(), 0, self._app.name
        async with aclosing(paced(first.events, responses)) as batches:
            async for events in batches:
                steps = [step for event in events if (step := _step(event))]
                last, doing = events[-1] if events else last, steps[-1] if steps else doing
                if steps or not events:
                    await context.session.report_progress(told := told + max(len(steps), 1), message=doing)
        return first.run, last


def _step(event: pb.Event) -> str:
    log = event.agent_logged
    return event.node_started.execution.node.title or ("" if log.status or log.update else log.label)


def _input(declared: DescribedInput, value: Any) -> Any:
    if declared.type not in _FILES or not value:
        return value
    return [{"url": one} if isinstance(one, str) else one for one in (value if isinstance(value, list) else [value])]


def _result(run: pb.Run, outputs: Json) -> types.CallToolResult:
    content: list[types.ContentBlock] = [types.TextContent(text=text_of(run, outputs))]
    if run.conversation_id:  # Many clients show their model the text alone.
        content.append(types.TextContent(text=f"conversation_id: {run.conversation_id}"))
        outputs = outputs | {"conversation_id": run.conversation_id}
    content += [
        types.ResourceLink(name=str(file.get("filename")), uri=str(file.get("url")))
        for value in outputs.values()
        for file in files_in(value)
    ]
    return types.CallToolResult(content=content, structured_content=outputs)
