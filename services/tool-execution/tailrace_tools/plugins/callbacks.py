"""Serves what a plugin asks of its host, other than tools and files: models and storage."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager

from tailrace.chat import Delta, ModelError
from tailrace.executions import Values
from tailrace.usage import Usage
from tailrace_files import FileError
from tailrace_models import NotConfigured, specialists
from tailrace_models.chat import Upload
from tailrace_models.dialogue import Dialogue, text_chunk
from tailrace_models.structured import object_in
from tailrace_rpc.refusals import Refusal
from tailrace_tools.errors import ToolError
from tailrace_tools.plugins.declaration import Declaration
from tailrace_tools.plugins.ports import Ports

Give = Callable[[Values], None]

# What each needs under `resource.permission` in the manifest. Dify has no permission for uploads.
_PERMISSIONS = {
    "tool": "tool.enabled",
    "storage": "storage.enabled",
    "upload_file": "",
    **dict.fromkeys(("llm", "llm_structured_output", "system_summary"), "model.llm"),
    **{kind: f"model.{kind}" for kind in ("text_embedding", "rerank", "tts", "speech2text")},
}
_LONGEST_KEY = 512
# Providers tell the format of audio by its name, and the SDK sends none. Any other is taken for MP3.
_AUDIO_MARKS = {b"WAVE": "wav", b"OggS": "ogg", b"fLaC": "flac", b"ftyp": "m4a", b"\x1aE\xdf\xa3": "webm"}


def permit(declared: Declaration, kind: str) -> None:
    """Raises ToolError."""
    if kind not in _PERMISSIONS:
        raise ToolError("NotServed", f"Tailrace does not serve a plugin's calls of the type {kind}.")
    if permission := _PERMISSIONS[kind]:
        section, _, switch = permission.partition(".")
        granted = getattr(declared.manifest.resource.permission, section)
        if not (granted.enabled and getattr(granted, switch)):
            message = f"The manifest of {declared.name} lacks the permission {permission}, under resource.permission."
            raise ToolError("PermissionDenied", message)


@contextmanager
def as_tool_errors() -> Iterator[None]:
    """Around work on what a plugin has sent, which may have any shape."""
    try:
        yield
    except (ModelError, NotConfigured, FileError, Refusal) as error:
        raise ToolError(type(error).__name__, str(error)) from None
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        message = f"The plugin sent what cannot be used ({type(error).__name__}: {error})."
        raise ToolError("PluginError", message) from None


class Callbacks:
    def __init__(self, declared: Declaration, ports: Ports, spend: Callable[[Usage], None]) -> None:
        self._declared = declared
        self._ports = ports
        self._models = ports.models
        self._spend = spend
        self._dialogue = Dialogue(ports.models)

    async def serve(self, kind: str, request: Values, give: Give) -> None:
        """Raises ToolError."""
        single: dict[str, Callable[[Values], Awaitable[Values]]] = {
            "system_summary": self._summarize,
            "text_embedding": self._embed,
            "rerank": self._rerank,
            "tts": self._speak,
            "speech2text": self._transcribe,
            "storage": self._store,
        }
        with as_tool_errors():
            give(await (single[kind](request) if kind in single else self._chat(request, give)))

    async def _chat(self, asked: Values, give: Give) -> Values:
        def hear(deltas: list[Delta]) -> None:
            if text := "".join(delta.text for delta in deltas if not delta.reasoning):
                give(text_chunk(request.model, text))

        reply = await self._models.chat(request := await self._dialogue.request(asked), hear)
        self._spend(reply.usage)
        last = self._dialogue.last_chunk(request.model, reply)
        return last | {"structured_output": object_in(reply.text)} if request.schema else last

    async def _summarize(self, request: Values) -> Values:
        """There is no default model. Dify, too, gives a text back whole until it would crowd that model's context."""
        return {"summary": request["text"]}

    async def _embed(self, request: Values) -> Values:
        vectors, usage = await specialists.embed(self._models, request["provider"], request["model"], request["texts"])
        self._spend(usage)
        priced = usage.as_dify()
        counts = priced | {"tokens": usage.tokens} | {n: priced[f"prompt_{n}"] for n in ("unit_price", "price_unit")}
        return {"model": request["model"], "embeddings": vectors, "usage": counts}

    async def _rerank(self, request: Values) -> Values:
        model, texts, threshold = request["model"], request["docs"], request.get("score_threshold")
        scores, usage = await specialists.rerank(self._models, request["provider"], model, request["query"], texts)
        self._spend(usage)
        kept = [(index, score) for index, score in scores if not threshold or score >= threshold]
        documents = [{"index": index, "text": texts[index], "score": score} for index, score in kept]
        return {"model": model, "docs": documents[: request.get("top_n") or None]}

    async def _speak(self, request: Values) -> Values:
        text, voice = request["content_text"], request["voice"]
        audio = await specialists.speak(self._models, request["provider"], request["model"], text, voice)
        return {"result": audio.hex(), "mime_type": "audio/mpeg"}

    async def _transcribe(self, request: Values) -> Values:
        content = bytes.fromhex(request["file"])
        kind = next((kind for mark, kind in _AUDIO_MARKS.items() if mark in content[:12]), "mp3")
        audio = Upload(f"audio.{kind}", "application/octet-stream", content)
        return {"result": await specialists.transcribe(self._models, request["provider"], request["model"], audio)}

    async def _store(self, request: Values) -> Values:
        values, plugin, key = self._ports.values, self._declared.name, str(request["key"])
        if len(key) > _LONGEST_KEY or "\0" in key:
            raise ToolError("StorageError", f"A key is at most {_LONGEST_KEY} characters, none of them NUL.")
        match request["opt"]:
            case "exist":
                return {"data": await values.get(plugin, key) is not None}
            case "get":
                if (value := await values.get(plugin, key)) is None:
                    raise ToolError("StorageError", "There is no such key in the plugin's storage.")
                return {"data": value.hex()}
            case "set":
                size = self._declared.manifest.resource.permission.storage.size
                if not await values.set(plugin, key, bytes.fromhex(request["value"]), size):
                    raise ToolError("StorageError", f"The plugin's manifest allows it only {size:,} bytes of storage.")
            case "del":
                await values.delete(plugin, key)
            case other:
                raise ValueError(other)
        return {"data": "ok"}
