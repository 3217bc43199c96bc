"""AudioService: speech to text and back, by the catalogue's audio tools."""

from __future__ import annotations

import msgspec
from grpc.aio import AioRpcError

from tailrace.audio.v1 import service_pb2 as pb
from tailrace.executions import Values
from tailrace.files import File
from tailrace.tools.v1.catalog_pb2 import ToolName, ToolResult
from tailrace.usage import Usage
from tailrace_engine.api.files import put
from tailrace_engine.api.visitors import Visitor, Visitors
from tailrace_engine.asides import Asides, unconfigured
from tailrace_engine.core.behaviour import NodeError
from tailrace_engine.running.runs import Runs
from tailrace_engine.store.messages import Place
from tailrace_engine.tools import Tools
from tailrace_files import Storage
from tailrace_files.kinds import describe
from tailrace_rpc.auth import Context
from tailrace_rpc.ids import new_id
from tailrace_rpc.refusals import invalid, unavailable

_MOST_BYTES = 30 * 1024 * 1024
# Browsers record sound in these containers too.
_ALSO_AUDIO = ("video/webm", "video/mp4")


class AudioServicer:
    def __init__(self, visitors: Visitors, runs: Runs, asides: Asides, tools: Tools, storage: Storage) -> None:
        self._visitors = visitors
        self._runs = runs
        self._asides = asides
        self._tools = tools
        self._storage = storage

    async def Transcribe(self, request: pb.TranscribeRequest, context: Context) -> pb.TranscribeResponse:
        visitor = await self._visitors.of(context, request.user)
        if not visitor.version.program.features.speech_to_text.enabled:
            raise invalid("The app has speech_to_text turned off.", "speech_to_text_disabled")
        kind = describe(request.name, request.mime_type)
        if kind["type"] != "audio" and kind["mime_type"] not in _ALSO_AUDIO:
            raise invalid(f"The file is {kind['mime_type']}, which is not audio.", "unsupported_audio_type")
        if len(request.content) > _MOST_BYTES:
            raise invalid(f"The recording is larger than {_MOST_BYTES:,} bytes.", "audio_too_large")
        await self._admit(visitor, "asr")
        file = await put(self._storage, visitor.owner, request.name, request.mime_type, request.content)
        result = await self._invoke(visitor, "asr", {"audio_file": file})
        return pb.TranscribeResponse(text=visitor.masked(result.text))

    async def Speak(self, request: pb.SpeakRequest, context: Context) -> None:
        visitor = await self._visitors.of(context, request.user)
        if not (speech := visitor.version.program.features.text_to_speech).enabled:
            raise invalid("The app has text_to_speech turned off.")
        text = await self._answer(visitor, request.message_id) if request.message_id else request.text
        if not text.strip():
            raise invalid("Send a text, or the message_id of an answer that has some.")
        await self._admit(visitor, "tts")
        voice = request.voice or speech.voice
        result = await self._invoke(
            visitor, "tts", {"text": visitor.masked(text)} | ({"voice": voice} if voice else {})
        )
        (file,) = msgspec.json.decode(result.files_json, type=list[File])
        await context.write(pb.SpeakResponse(mime_type=file["mime_type"]))
        async for chunk in self._storage.chunks(file["related_id"], *visitor.owner):
            await context.write(pb.SpeakResponse(content=chunk))

    async def _answer(self, visitor: Visitor, message_id: str) -> str:
        found = await visitor.message(message_id)
        if isinstance(found, Place):
            messages = await self._runs.stores.messages.latest(found.conversation_id, found.turn + 1, 1)
            return "".join(message.content.answer for message in messages)
        completion = await self._runs.replay(found)
        await completion.skip_to_end()
        return completion.fold.answer

    async def _admit(self, visitor: Visitor, tool: str) -> None:
        try:
            group = await self._tools.describe("audio", tool)
        except AioRpcError as error:
            raise unavailable(self._tools.remote.fix_for(error)) from None
        if not group.tools:
            raise unconfigured(group.fix)
        await self._asides.admit(visitor.version)

    async def _invoke(self, visitor: Visitor, tool: str, arguments: Values) -> ToolResult:
        try:
            response = await self._tools.invoke(
                visitor.owner, ToolName(provider="audio", name=tool), arguments, new_id()
            )
        except NodeError as error:
            raise unavailable(str(error)) from None
        if response.usage_json:
            await self._asides.charge(visitor.version, msgspec.json.decode(response.usage_json, type=Usage))
        if response.HasField("failure"):
            kind, message = response.failure.type, response.failure.message
            raise unconfigured(message) if kind == "NotConfigured" else invalid(message, "completion_request_error")
        return response.result
