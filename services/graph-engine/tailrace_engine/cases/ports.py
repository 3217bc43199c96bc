"""What nodes reach in a case, in place of models, the web and tools. Nothing here opens a connection to those."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import Any, NamedTuple

import msgspec

from tailrace import chat
from tailrace.executions import Values
from tailrace.files import File
from tailrace.sandbox.v1.service_pb2 import Language
from tailrace.tools.v1 import catalog_pb2, http_pb2
from tailrace_engine.cases.files import CaseFiles
from tailrace_engine.cases.replies import CLASSIFIER, EXTRACTOR, HTTP, Reply
from tailrace_engine.core.behaviour import NodeError
from tailrace_engine.core.text import as_text
from tailrace_engine.sandbox import Sandbox
from tailrace_engine.tools import Tools
from tailrace_files import FileError, Owner, Storage
from tailrace_models import ChatRequest, Route
from tailrace_models.client import Listener
from tailrace_models.presets import COMPATIBLE
from tailrace_models.routing import Endpoint
from tailrace_settings.schema import Model


class Cue(NamedTuple):
    """What the ports know of the attempt that calls them."""

    node_type: str
    outputs: Values
    files: CaseFiles
    on_network: Callable[[str], None]
    """Told what code has tried to connect to."""


cue: ContextVar[Cue] = ContextVar("cue")


def can_give(node_type: str, reply: Reply) -> bool:
    """Whether the node can do its own work, with the reply coming from a port. No node of another type ever does."""
    if reply.failure or node_type not in ("llm", CLASSIFIER, EXTRACTOR, HTTP, "tool"):
        return False
    derived = {"usage", "__usage", "__is_success", "__reason"}
    return node_type == "tool" or (derived.isdisjoint(reply.outputs) and len(reply.outputs.get("files") or ()) < 2)


def offline_ports(ports: Mapping[str, Any]) -> dict[str, object]:
    tools, sandbox = _Tools(ports["tools"], ports["files"]), _Sandbox(ports["sandbox"])
    return {**ports, "models": _Models(), "tools": tools, "sandbox": sandbox, "files": _Files()}


class _Models:
    @property
    def router(self) -> _Models:
        return self

    def route(self, provider: str, model: str) -> Route:
        return Route("", model, Endpoint(COMPATIBLE, None), Model())

    async def chat(self, request: ChatRequest, listener: Listener | None = None) -> chat.Reply:
        node_type, outputs, *_ = cue.get()
        if node_type != "llm":
            return chat.Reply(json.dumps({"category_id": outputs["class_id"]} if node_type == CLASSIFIER else outputs))
        text, reasoning = as_text(outputs.get("text")), as_text(outputs.get("reasoning_content"))
        if listener:
            listener([delta for delta in (chat.Delta(reasoning, reasoning=True), chat.Delta(text)) if delta.text])
        return chat.Reply(text, reasoning, finish_reason=as_text(outputs.get("finish_reason", "stop")))


class _Tools:
    def __init__(self, tools: Tools, storage: Storage) -> None:
        self._tools = tools
        self._storage = storage

    async def send(self, owner: tuple[str, str], request: http_pb2.SendRequest) -> http_pb2.Reply:
        outputs = cue.get().outputs
        headers = outputs.get("headers", {})
        reply = http_pb2.Reply(
            status=int(outputs.get("status_code", 200)),
            text=outputs.get("body", ""),
            headers=[http_pb2.Header(name=name.lower(), value=as_text(value)) for name, value in headers.items()],
        )
        if outputs.get("files"):
            reply.file_json = msgspec.json.encode(outputs["files"][0])
        return reply

    async def invoke(self, *call: object) -> catalog_pb2.InvokeToolResponse:
        outputs = cue.get().outputs
        result = catalog_pb2.ToolResult(
            text=outputs.get("text", ""),
            json=msgspec.json.encode(outputs.get("json", [])),
            files_json=msgspec.json.encode(outputs.get("files", [])),
            variables_json=msgspec.json.encode(outputs),
        )
        return catalog_pb2.InvokeToolResponse(result=result)

    async def extract_text(self, owner: tuple[str, str], file: File) -> str:
        """Documents are really read, by tool-execution, which finds them in storage."""
        try:
            content = await cue.get().files.read(file, Owner(*owner))
            stored = await self._storage.put(Owner(*owner), file["filename"], file["mime_type"], content)
        except FileError as error:
            raise NodeError("TextExtractionError", str(error)) from None
        return await self._tools.extract_text(owner, stored)


class _Sandbox:
    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        self.render = sandbox.render

    async def run(self, language: Language.ValueType, code: str, arguments: Values) -> Values:
        try:
            return await self._sandbox.run(language, code, arguments, offline=True)
        except NodeError as error:
            if error.outcome.failure and error.outcome.failure.type == "Offline":
                cue.get().on_network(error.outcome.failure.message)
            raise


class _Files:
    def __getattr__(self, name: str) -> Any:
        return getattr(cue.get().files, name)
