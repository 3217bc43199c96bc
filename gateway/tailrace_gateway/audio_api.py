"""/v1/audio-to-text and /v1/text-to-audio."""

from __future__ import annotations

import msgspec
from grpc.aio import Channel
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from tailrace.audio.v1 import service_pb2 as pb
from tailrace.audio.v1.service_pb2_grpc import AudioServiceStub
from tailrace_gateway.bodies import json_response, parse_json, read_body, token_of
from tailrace_gateway.file_api import UPLOAD, uploaded
from tailrace_gateway.openapi import Operation, described
from tailrace_gateway.typed_route import FromUser
from tailrace_rpc.auth import bearer
from tailrace_rpc.refusals import invalid

_RECORDING_BYTES = 30 * 1024 * 1024


class _Speech(FromUser):
    text: str | None = None
    message_id: str | None = None
    voice: str | None = None


class Transcript(msgspec.Struct):
    text: str


_speeches = msgspec.json.Decoder(_Speech)


class AudioApi:
    def __init__(self, channel: Channel, request_bytes: int) -> None:
        self._stub = AudioServiceStub(channel)
        self._request_bytes = request_bytes
        self.routes = [
            described(Route("/v1/audio-to-text", self.transcribe, methods=["POST"]), UPLOAD._replace(gives=Transcript)),
            described(
                Route("/v1/text-to-audio", self.speak, methods=["POST"]),
                Operation(takes=_Speech, gives_as=("audio/*",)),
            ),
        ]

    async def transcribe(self, request: Request) -> Response:
        """Gives the words of a recording."""
        metadata, most_bytes = bearer(token_of(request)), min(_RECORDING_BYTES, self._request_bytes)
        too_large = invalid(f"The recording is larger than {most_bytes:,} bytes.", "audio_too_large")
        async with uploaded(request, most_bytes, too_large) as (upload, user):
            wanted = pb.TranscribeRequest(
                user=user, name=upload.filename or "", mime_type=upload.content_type or "", content=await upload.read()
            )
        return json_response(Transcript((await self._stub.Transcribe(wanted, metadata=metadata)).text))

    async def speak(self, request: Request) -> Response:
        """Reads a text, or the answer of a message, aloud."""
        metadata, body = bearer(token_of(request)), parse_json(await read_body(request, self._request_bytes), _speeches)
        wanted = pb.SpeakRequest(
            user=body.user_name, text=body.text or "", message_id=body.message_id or "", voice=body.voice or ""
        )
        pieces = [piece async for piece in self._stub.Speak(wanted, metadata=metadata)]
        return Response(b"".join(piece.content for piece in pieces), media_type=pieces[0].mime_type)
