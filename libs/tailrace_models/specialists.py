"""Models that do not chat: embeddings, reranking and audio. Each call raises NotConfigured and ModelError."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Annotated, TypeVar

import msgspec
from msgspec import Struct

from tailrace.chat import ModelError
from tailrace.usage import Usage
from tailrace_models.chat import Upload, credible
from tailrace_models.client import Models
from tailrace_models.failures import reported
from tailrace_models.routing import Route

T = TypeVar("T")


class _Counts(Struct):
    prompt_tokens: int | None = None
    total_tokens: int | None = None


class _Vector(Struct):
    embedding: list[Annotated[float, msgspec.Meta(gt=-1e15, lt=1e15)]]  # Their squares must fit 32 bits.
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
    body = {"input": texts, "encoding_format": "float"}
    reply = await models.post(route, "embeddings", body, partial(_read, _Vectors))
    if len(reply.data) != len(texts):
        raise ModelError(f"The model gave {len(reply.data)} vectors for {len(texts)} texts.")
    return [one.embedding for one in sorted(reply.data, key=lambda one: one.index)], _usage(reply.usage, route)


async def rerank(
    models: Models, provider: str, model: str, query: str, texts: Sequence[str]
) -> tuple[list[tuple[int, float]], Usage]:
    """The place of each text with its score, best first."""
    route = await models.prepare(provider, model, chat=False)
    body = {"query": query, "documents": texts, "top_n": len(texts)}
    reply = await models.post(route, "rerank", body, partial(_read, _Scores))
    scores = {one.index: one.relevance_score for one in reply.results if 0 <= one.index < len(texts)}
    if len(scores) != len(reply.results) or (texts and not scores):
        raise ModelError(f"The model's {len(reply.results)} scores are not those of the {len(texts)} texts.")
    return sorted(scores.items(), key=lambda score: -score[1]), _usage(reply.usage, route)


async def transcribe(models: Models, provider: str, model: str, audio: Upload) -> str:
    route = await models.prepare(provider, model, chat=False)
    return (await models.post(route, "audio/transcriptions", {}, partial(_read, _Transcript), audio)).text


async def speak(models: Models, provider: str, model: str, text: str, voice: str) -> bytes:
    """MP3."""
    route = await models.prepare(provider, model, chat=False)
    return await models.post(route, "audio/speech", {"input": text, "voice": voice, "response_format": "mp3"}, _sound)


def _read(shape: type[T], reply: bytes) -> T:
    try:
        return msgspec.json.decode(reply, type=shape)
    except (ValueError, RecursionError) as error:
        raise _unusable(reply, error if isinstance(error, msgspec.ValidationError) else "it is not JSON") from None


def _sound(reply: bytes) -> bytes:
    if reply[:100].lstrip()[:1] in (b"", b"{", b"[", b"<"):
        raise _unusable(reply, "it is not audio")
    return reply


def _unusable(reply: bytes, cause: object) -> ModelError:
    with suppress(ValueError, RecursionError):
        said = msgspec.json.decode(reply, type=dict)
        if said.get("error") or said.get("message"):
            return reported(said.get("error") or said)
    return ModelError(f"The model's reply cannot be used: {cause}.")


def _usage(counts: _Counts | None, route: Route) -> Usage:
    tokens = credible(counts.prompt_tokens or counts.total_tokens) if counts else 0
    return Usage(tokens, 0, *route.tariff.price(tokens, 0, 0)) if route.tariff.price else Usage(tokens)
