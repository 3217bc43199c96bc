"""A run as a chat completion, whole or in chunks."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import aclosing
from typing import Any, Literal, TypedDict

import msgspec
from msgspec import Struct

from tailrace.apps.v1.description_pb2 import DescribeAppResponse
from tailrace.runs.v1 import events_pb2 as pb
from tailrace_gateway.answers import is_last, no_answer, outputs_of, text_of
from tailrace_gateway.bodies import status_of
from tailrace_rpc.refusals import Refusal

Json = dict[str, Any]

_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


class OpenAiError(TypedDict):
    error: dict[Literal["message", "type", "param", "code"], str | None]


class ChatCompletion(Struct, omit_defaults=True):
    id: str
    object: str
    created: int
    model: str
    choices: list[Json]
    usage: dict[str, int]
    conversation_id: str = ""


def error_of(refusal: Refusal) -> OpenAiError:
    status = status_of(refusal)
    kind = _TYPES.get(status, "server_error" if status >= 500 else "invalid_request_error")
    code = "invalid_api_key" if status == 401 else refusal.reason
    return {"error": {"message": refusal.message, "type": kind, "param": None, "code": code}}


class Completion:
    def __init__(self, app: DescribeAppResponse, run: pb.Run) -> None:
        self._run = run
        self._head: Json = {"id": f"chatcmpl-{run.id}", "created": run.create_time.seconds, "model": app.name}
        if run.conversation_id:
            self._head["conversation_id"] = run.conversation_id
        self._is_workflow = run.kind == pb.APP_KIND_WORKFLOW
        # Any other workflow's answer is JSON, which is known only at its end.
        self._streams = not self._is_workflow or len(app.outputs) == 1
        self._sent: list[str] = []
        self._is_filtered = False

    def whole(self, last: pb.Event) -> ChatCompletion:
        """Raises Refusal."""
        message = {"role": "assistant", "content": text_of(self._run, outputs_of(self._run, last)), "refusal": None}
        choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": "stop"}
        return ChatCompletion(**self._head, object="chat.completion", choices=[choice], usage=_usage(last))

    async def stream(self, batches: AsyncGenerator[Sequence[pb.Event]], with_usage: bool) -> AsyncGenerator[bytes]:
        frames = [self._delta({"role": "assistant", "content": ""})]
        try:
            async with aclosing(batches):
                async for events in batches:
                    frames.extend(self._frames(events, with_usage))  # It keeps those before an error.
                    if frames or not events:
                        yield b"".join(frames) or b": ping\n\n"
                    frames = []
        except Refusal as refusal:
            yield b"".join([*frames, _frame(error_of(refusal))])

    def _frames(self, events: Sequence[pb.Event], with_usage: bool) -> Iterator[bytes]:
        for event in events:
            if event.HasField("reasoning_chunk") and event.reasoning_chunk.text:
                yield self._delta({"reasoning_content": event.reasoning_chunk.text})
            elif event.HasField("text_chunk") and self._is_answer(event.text_chunk):
                yield from self._more(event.text_chunk.text)
            elif event.HasField("text_chunks") and self._is_answer(event.text_chunks):
                yield from (frame for text in event.text_chunks.texts for frame in self._more(text))
            elif event.HasField("text_replaced") and (self._sent or not self._is_workflow):
                if is_last(events[-1]):
                    outputs_of(self._run, events[-1])  # A failure is the better reason.
                yield from self._replace(event.text_replaced)
            elif is_last(event):
                answer = text_of(self._run, outputs_of(self._run, event))
                yield from () if self._is_filtered else self._up_to(answer)
                yield self._delta({}, "content_filter" if self._is_filtered else "stop")
                if with_usage:
                    yield self._chunk(choices=[], usage=_usage(event))
                yield b"data: [DONE]\n\n"

    def _is_answer(self, chunk: pb.TextChunk | pb.TextChunks) -> bool:
        return self._streams and (not self._is_workflow or chunk.selector[1:] == ["text"])

    def _replace(self, replaced: pb.TextReplaced) -> Iterator[bytes]:
        """What was sent before a keyword is clean, so the preset response may follow it."""
        self._is_filtered = replaced.moderated
        if replaced.moderated and self._sent:
            return self._more(f"\n\n{replaced.text}")
        return self._up_to(replaced.text)

    def _up_to(self, text: str) -> Iterator[bytes]:
        if not text.startswith(sent := "".join(self._sent)):
            message = f"The run {self._run.id} has taken back text that was sent, which a stream of chunks cannot do."
            raise no_answer("text_replaced", f"{message} Its answer is at /v1/workflows/run/{self._run.id}.")
        return self._more(text[len(sent) :])

    def _more(self, text: str) -> Iterator[bytes]:
        if text:
            self._sent.append(text)
            yield self._delta({"content": text})

    def _delta(self, delta: Json, finish_reason: str | None = None) -> bytes:
        return self._chunk(choices=[{"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish_reason}])

    def _chunk(self, **fields: Any) -> bytes:
        return _frame({**self._head, "object": "chat.completion.chunk", **fields})


def _usage(last: pb.Event) -> Json:
    prompt, completion = last.run_finished.usage.prompt_tokens, last.run_finished.usage.completion_tokens
    return {"prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": prompt + completion}


def _frame(body: object) -> bytes:
    return b"data: %s\n\n" % msgspec.json.encode(body)
