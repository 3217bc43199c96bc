"""From a request for a chat completion to one for a run."""

from __future__ import annotations

import base64
from collections.abc import AsyncIterator, Iterator
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec import Struct

from tailrace.apps.v1.description_pb2 import DescribeAppResponse, DescribedInput
from tailrace.runs.v1.events_pb2 import APP_KIND_CHAT
from tailrace.runs.v1.service_pb2 import StartRunRequest
from tailrace.uploads.v1.service_pb2 import UploadFileRequest
from tailrace_gateway.engine import Engine
from tailrace_rpc.auth import bearer
from tailrace_rpc.refusals import invalid

_CHUNK_BYTES = 1024 * 1024
_MOST_FILES = 100
_SYSTEM_INPUTS = ("system", "system_prompt")

Json = dict[str, Any]


class _Image(Struct):
    url: str


class _Audio(Struct):
    data: str
    format: str


class _File(Struct):
    file_id: str | None = None
    file_data: str = ""
    filename: str = "file"


class _Part(Struct):
    type: Literal["text", "refusal", "image_url", "input_audio", "file"]
    text: str = ""
    image_url: _Image | str | None = None
    input_audio: _Audio | None = None
    file: _File | None = None


class _Message(Struct):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | list[_Part] | None = None

    @property
    def parts(self) -> list[_Part]:
        return [_Part("text", self.content)] if isinstance(self.content, str) else self.content or []


class _StreamOptions(Struct):
    include_usage: bool | None = None


class Body(Struct):
    """The app has its own models, and their settings, so most of OpenAI's fields mean nothing here."""

    messages: list[_Message]
    stream: bool | None = None
    stream_options: _StreamOptions | None = None
    user: str | int | None = None
    safety_identifier: str | None = None
    metadata: Json | None = None
    n: int | None = None
    tool_choice: Any = None
    inputs: Json | None = None
    conversation_id: str | None = None


class _Turn(NamedTuple):
    asked: list[_Part]
    answered: list[_Part]


class Translator:
    """Serves one request. Raises Refusal."""

    def __init__(self, engine: Engine, api_key: str, app: DescribeAppResponse, body: Body) -> None:
        self._engine, self._api_key, self._app, self._body = engine, api_key, app, body
        self._user = str(body.user or body.safety_identifier or "openai")
        self._inputs = (body.metadata or {}) | (body.inputs or {})

    async def request(self) -> StartRunRequest:
        body, is_chat = self._body, self._app.kind == APP_KIND_CHAT
        if body.n not in (None, 1):
            raise invalid("n must be 1: an app gives one answer.")
        if body.tool_choice not in (None, "auto", "none"):
            raise invalid("An app calls its own tools, and never the caller's. Leave tool_choice out.")
        *earlier, last = self._turns()
        system = _text([part for one in body.messages if one.role in ("system", "developer") for part in one.parts])
        self._inputs = dict.fromkeys(_SYSTEM_INPUTS if system else (), system) | self._inputs
        query, files = _text(last.asked), await self._files(last.asked)
        request = StartRunRequest(user=self._user, conversation_id=body.conversation_id or "")
        if is_chat:
            request.query = query or " " * bool(files)
        elif not self._put_text(query):
            request.query = query
        if name := self._file_input():  # A chat's inputs last, so a turn that has no files keeps the latest.
            latest = next((turn.asked for turn in reversed(earlier) if is_chat and _attached(turn.asked)), [])
            if given := files or await self._files(latest):
                self._inputs[name] = given
        elif files:
            request.files_json = _encode(files)
        request.inputs_json = _encode(self._inputs)
        if is_chat and (earlier or not body.conversation_id):
            request.history.SetInParent()
            for asked, answered in earlier:
                shown = await self._files(asked) if self._app.takes_files else []
                request.history.turns.add(query=_text(asked), answer=_text(answered), files_json=_encode(shown))
        return request

    def _turns(self) -> list[_Turn]:
        """Messages in a row from one side count as one. A greeting before the user's first is no turn."""
        turns: list[_Turn] = []
        for message in self._body.messages:
            if message.role == "user":
                if not turns or turns[-1].answered:
                    turns.append(_Turn([], []))
                turns[-1].asked.extend(message.parts)
            elif message.role == "assistant" and turns:
                turns[-1].answered.extend(part for part in message.parts if part.text)
        if not turns or turns[-1].answered:
            raise invalid("The last of the messages must be the user's.")
        if sum(len(_attached(turn.asked)) for turn in turns) > _MOST_FILES:
            raise invalid(f"The messages have more than {_MOST_FILES} files.")
        return turns

    def _put_text(self, text: str) -> bool:
        """In the input `query`, or else the first of those for text, required ones before others."""
        free = [one for one in self._free("text-input", "paragraph") if one.name not in _SYSTEM_INPUTS]
        free = free or [one for one in self._free("select", "number", "json_object") if one.required]
        if free and text:
            self._inputs[min(free, key=lambda one: (one.name != "query", not one.required)).name] = text
        return bool(free)

    def _file_input(self) -> str:
        """Empty if the app has none, or is a chat that takes files with its messages and requires no other."""
        free = list(self._free("file", "file-list"))
        if self._app.kind == APP_KIND_CHAT and self._app.takes_files:
            free = [one for one in free if one.required]
        return min(free, key=lambda one: not one.required).name if free else ""

    def _free(self, *types: str) -> Iterator[DescribedInput]:
        return (one for one in self._app.inputs if one.type in types and one.name not in self._inputs)

    async def _files(self, parts: list[_Part]) -> list[Json]:
        return [await self._file(part) for part in _attached(parts)]

    async def _file(self, part: _Part) -> Json:
        match part:
            case _Part(image_url=_Image(url) | str(url)):
                return await self._upload("image", url) if url.startswith("data:") else {"url": url}
            case _Part(input_audio=_Audio(data, extension)):
                return await self._upload(f"audio.{extension}", data)
            case _Part(file=_File(file_id, data, name)):
                return {"upload_file_id": file_id} if file_id else await self._upload(name, data)
        raise invalid(f"A part of the type {part.type} needs the field {part.type}.")

    async def _upload(self, name: str, data: str) -> Json:
        """`data` is base64, bare or in a data URL."""
        head, _, encoded = data.rpartition(",")
        try:
            content = base64.b64decode("".join(encoded.split()), validate=True)
        except ValueError:
            raise invalid("The data of an image or a file must be base64.") from None

        async def pieces() -> AsyncIterator[UploadFileRequest]:
            yield UploadFileRequest(user=self._user, name=name, mime_type=head.removeprefix("data:"))
            for start in range(0, len(content), _CHUNK_BYTES):
                yield UploadFileRequest(content=content[start : start + _CHUNK_BYTES])

        uploaded = await self._engine.files.UploadFile(pieces(), metadata=bearer(self._api_key))
        return {"upload_file_id": uploaded.file.id}


def _attached(parts: list[_Part]) -> list[_Part]:
    return [part for part in parts if part.type not in ("text", "refusal")]


def _text(parts: list[_Part]) -> str:
    return "\n\n".join(part.text for part in parts if part.text)


def _encode(value: object) -> str:
    return msgspec.json.encode(value).decode()
