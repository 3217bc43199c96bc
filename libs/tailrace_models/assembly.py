"""Puts a reply together from OpenAI's stream chunks."""

from __future__ import annotations

import time
from decimal import Decimal
from typing import Any

import msgspec
from msgspec import Struct

from tailrace.chat import Delta, ModelError, Reply, ToolCall
from tailrace.usage import Usage
from tailrace_models.chat import credible, estimate_tokens
from tailrace_models.failures import reported
from tailrace_models.prices import Pricer


class _Function(Struct):
    name: str | None = None
    arguments: str | None = None


class _CallPiece(Struct):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None
    extra_content: Any = None


class _Piece(Struct, gc=False):
    content: str | None = None
    refusal: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    tool_calls: list[_CallPiece] | None = None


class _Choice(Struct, gc=False):
    delta: _Piece | None = None
    message: _Piece | None = None  # From a server that does not stream.
    finish_reason: str | None = None
    error: Any = None


class _Cached(Struct):
    cached_tokens: int | None = None


class _Counts(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    prompt_tokens_details: _Cached | None = None


class _Chunk(Struct, gc=False):
    choices: list[_Choice] | None = None
    usage: _Counts | None = None
    error: Any = None
    message: Any = None  # With `code`, of an error that is not wrapped as one.
    code: Any = None


_chunks = msgspec.json.Decoder(_Chunk)
DONE = b"[DONE]"
# Beyond OpenAI's own reasons: those by which other servers say that they gave up half-way.
_GAVE_UP = ("error", "abort", "network_error", "insufficient_system_resource")


class Assembly:
    """The reply of one attempt."""

    def __init__(self) -> None:
        self.first_token_at: float | None = None
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._calls: list[ToolCall] = []
        self._calls_by_index: dict[int | None, ToolCall] = {}
        self._counts = _Counts()
        self._finish_reason = ""
        self._done = False

    def add(self, payloads: list[bytes]) -> list[Delta]:
        deltas: list[Delta] = []
        for payload in payloads:
            if payload == DONE:
                self._done = True
            elif payload:
                self._add_chunk(payload, deltas)
        if deltas and self.first_token_at is None:
            self.first_token_at = time.monotonic()
        return deltas

    def reply(self, prompt: Any, price: Pricer | None, started_at: float) -> Reply:
        if not (self._finish_reason or (self._done and (self._text or self._calls))):
            raise ModelError("The model's stream ended before its reply was complete.", passing=True)
        text, reasoning, counts = "".join(self._text), "".join(self._reasoning), self._counts
        # A quota must hold against a server that counts nothing, too.
        sent = credible(counts.prompt_tokens) or estimate_tokens(str(prompt))
        received = credible(counts.completion_tokens) or estimate_tokens(
            "".join([text, reasoning, *(call.arguments for call in self._calls)])
        )
        cached = min(sent, credible((counts.prompt_tokens_details or _Cached()).cached_tokens))
        prices = price(sent, cached, received) if price else (Decimal(0), Decimal(0))
        now = time.monotonic()
        usage = Usage(sent, received, *prices, now - started_at, (self.first_token_at or now) - started_at)
        return Reply(text, reasoning, self._calls, self._finish_reason or "stop", usage)

    def _add_chunk(self, payload: bytes, deltas: list[Delta]) -> None:
        try:
            chunk = _chunks.decode(payload)
        except (ValueError, RecursionError):
            start = payload[:200].decode(errors="replace")
            raise ModelError(f"The model sent something other than a chat completion: {start!r}") from None
        if chunk.error or (chunk.message and not chunk.choices and not chunk.usage):
            raise reported(chunk.error or {"message": chunk.message, "code": chunk.code})
        if chunk.usage:
            self._counts = chunk.usage
        if not chunk.choices:
            return
        choice = chunk.choices[0]
        if choice.error or choice.finish_reason in _GAVE_UP:
            raise reported(choice.error or {"message": f"it gave up ({choice.finish_reason}).", "code": 500})
        self._finish_reason = choice.finish_reason or self._finish_reason
        if piece := choice.delta or choice.message:
            if reasoning := piece.reasoning_content or piece.reasoning:
                self._reasoning.append(reasoning)
                deltas.append(Delta(reasoning, reasoning=True))
            if text := piece.content or piece.refusal:
                self._text.append(text)
                deltas.append(Delta(text))
            for call in piece.tool_calls or ():
                self._add_call(call)

    def _add_call(self, piece: _CallPiece) -> None:
        call = self._calls_by_index.get(piece.index)
        # Some providers give every call the same index, or none, and only the id tells them apart.
        if call is None or (piece.id and piece.id != call.id):
            call = self._calls_by_index[piece.index] = ToolCall(piece.id or f"call_{len(self._calls)}")
            self._calls.append(call)
        call.extra_content = piece.extra_content or call.extra_content
        if piece.function:
            call.name = piece.function.name or call.name
            call.arguments += piece.function.arguments or ""
