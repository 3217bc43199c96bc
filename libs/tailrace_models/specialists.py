"""Models that do not chat: embeddings, reranking and audio. Each call raises NotConfigured and ModelError."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

import msgspec
from msgspec import Struct

from tailrace.chat import ModelError
from tailrace.usage import Usage
from tailrace_models.assembly import error_text
from tailrace_models.chat import Upload
from tailrace_models.client import Models
from tailrace_models.routing import Route

T = TypeVar("T")


class _Counts(Struct):
    prompt_tokens: int | None = None
    total_tokens: int | None = None


class _Vector(Struct):
    embedding: list[float]
    index: int = 0


class _Vectors(Struct):
    data: list[_Vector]
    usage: _Counts | None = None


class _Score(Struct):
    index: int
    relevance_score: float


class _Scores(Struct):
    results: list[_Score]
    usage: _Counts | None = None


class _Transcript(Struct):
    text: str


async def embed(models: Models, provider: str, model: str, texts: Sequence[str]) -> tuple[list[list[float]], Usage]:
    route = await models.prepare(provider, model, chat=False)
    reply = _read(await models.post(route, "embeddings", {"input": texts, "encoding_format": "float"}), _Vectors)
    if len(reply.data) != len(texts):
        raise ModelError(f"The model gave {len(reply.data)} vectors for {len(texts)} texts.")
    return [one.embedding for one in sorted(reply.data, key=lambda one: one.index)], _usage(reply.usage, route)


async def rerank(
    models: Models, provider: str, model: str, query: str, texts: Sequence[str]
) -> tuple[list[tuple[int, float]], Usage]:
    """The place of each text with its score, best first."""
    route = await models.prepare(provider, model, chat=False)
    reply = _read(
        await models.post(route, "rerank", {"query": query, "documents": texts, "top_n": len(texts)}), _Scores
    )
    scores = [(one.index, one.relevance_score) for one in reply.results if 0 <= one.index < len(texts)]
    return sorted(scores, key=lambda score: -score[1]), _usage(reply.usage, route)


async def transcribe(models: Models, provider: str, model: str, audio: Upload) -> str:
    route = await models.prepare(provider, model, chat=False)
    return _read(await models.post(route, "audio/transcriptions", {}, audio), _Transcript).text


async def speak(models: Models, provider: str, model: str, text: str, voice: str) -> bytes:
    """MP3."""
    route = await models.prepare(provider, model, chat=False)
    return await models.post(route, "audio/speech", {"input": text, "voice": voice, "response_format": "mp3"})


def _read(reply: bytes, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(reply, type=shape)
    except msgspec.ValidationError as error:
        said = msgspec.json.decode(reply)
        cause = error_text(said) if isinstance(said, dict) and "error" in said else error
        raise ModelError(f"The model's reply cannot be used: {cause}") from None
    except ValueError:
        raise ModelError("The model's reply is not JSON.") from None


def _usage(counts: _Counts | None, route: Route) -> Usage:
    tokens = (counts.prompt_tokens or counts.total_tokens or 0) if counts else 0
    return Usage(tokens, 0, *route.tariff.price(tokens, 0, 0)) if route.tariff.price else Usage(tokens)
