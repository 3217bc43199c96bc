"""audio: speech to text, and text to speech, by the models' endpoints."""

from __future__ import annotations

import re
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager

from tailrace.chat import ModelError
from tailrace.files import files_in
from tailrace_files import FileError, Storage
from tailrace_models import Models, NotConfigured
from tailrace_models.chat import Upload
from tailrace_models.specialists import speak, transcribe
from tailrace_settings import schema
from tailrace_tools.catalog.arguments import invalid
from tailrace_tools.catalog.tool import Call, Parameter, Result, Tool
from tailrace_tools.errors import ToolError

# OpenAI speaks at most 4,096 characters at once. A piece ends with a sentence if it can, or else with a word.
_PIECE = re.compile(r".{1,4000}\Z|.{0,3998}(?:[.!?]\s|[。！？\n])|.{0,3999}\s|.{4000}", re.DOTALL)
_AUDIO = Parameter("audio_file", {"description": "The recording."}, required=True, for_model=False)
_TEXT = Parameter("text", {"type": "string", "description": "What to say."}, required=True)


class Audio:
    def __init__(self, defaults: schema.Audio, models: Models, storage: Storage) -> None:
        self._models = models
        self._storage = storage
        hearing = [_AUDIO, _setting("model", defaults.transcription_model)]
        speaking = [_TEXT, _setting("model", defaults.speech_model), _setting("voice", defaults.voice)]
        self.tools = [
            Tool("asr", "Writes down what is said in an audio file.", hearing, self._transcribe),
            Tool("tts", "Reads text aloud, into an audio file.", speaking, self._speak),
        ]

    async def _transcribe(self, call: Call) -> Result:
        if len(files := files_in(call.arguments["audio_file"])) != 1:
            raise invalid("audio_file", "must be one file")
        with _explained():
            file = await self._storage.find(str(files[0].get("related_id")), *call.owner)
            if file["type"] in ("document", "image"):  # Speech also comes as video, or with no known type.
                raise invalid("audio_file", f"must be audio, and is {file['mime_type']}")
            audio = Upload(file["filename"], file["mime_type"], await self._storage.read(file, call.owner))
            return Result(await transcribe(self._models, *_model_of(call), audio))

    async def _speak(self, call: Call) -> Result:
        if not (pieces := [piece for piece in _PIECE.findall(call.arguments["text"]) if piece.strip()]):
            raise invalid("text", "is required")

        async def speech() -> AsyncIterator[bytes]:
            for piece in pieces:  # MP3 streams can be joined end to end.
                yield await speak(self._models, *_model_of(call), piece, call.arguments["voice"])

        with _explained():
            file = await self._storage.put(
                call.owner, "speech.mp3", "audio/mpeg", speech(), transfer_method="tool_file"
            )
        return Result("Audio generated successfully", files=[file])  # Apps compare it with Dify's words.


def _setting(name: str, default: str) -> Parameter:
    return Parameter(name, {"type": "string", "default": default}, for_model=False)


def _model_of(call: Call) -> tuple[str, str]:
    """Files write `provider#model`, and settings `provider/model`."""
    named: str = call.arguments["model"].strip()
    provider, separator, model = named.partition("#" if "#" in named else "/")
    return (provider, model) if separator else ("openai", named)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (NotConfigured, ModelError, FileError) as error:
        raise ToolError(type(error).__name__, str(error)) from None
