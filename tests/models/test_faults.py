"""Models that misbehave give a clear failure, or are asked again before anything has been heard."""

import itertools
import json
import time

import pytest

from tailrace_models import ChatRequest, ModelError, Models, client, compatible, specialists
from tailrace_models.chat import Upload
from tailrace_settings import Settings
from tests.support.model import HANG_UP, frame

KEY = "sk-secret"
CALLS = {
    "chat": lambda models: models.chat(ChatRequest("openai", "m", [{"role": "user", "content": "hello"}])),
    "embed": lambda models: specialists.embed(models, "openai", "m", ["a", "b"]),
    "rerank": lambda models: specialists.rerank(models, "openai", "m", "q", ["a", "b"]),
    "transcribe": lambda models: specialists.transcribe(models, "openai", "m", Upload("a.mp3", "audio/mpeg", b"x")),
    "speak": lambda models: specialists.speak(models, "openai", "m", "hello", "alloy"),
}
each_call = pytest.mark.parametrize("kind", CALLS)


@pytest.fixture
def call(model, monkeypatch):
    monkeypatch.setattr(client, "_FIRST_WAIT", 0)

    async def call(kind, *replies, **settings):
        model.script(*replies)
        models = Models(Settings(model_base_url=model.base_url, model_api_key=KEY, **settings), {})
        try:
            return await CALLS[kind](models)
        finally:
            await models.close()

    return call


def whole(body, **headers):
    return lambda exchange: exchange.reply(200, body, **headers)


def endless(piece, pause=0.0):
    return lambda exchange: exchange.stream(time.sleep(pause) or piece for _ in itertools.count())


@each_call
async def test_a_reply_that_trickles_for_ever_is_cut_off(call, kind):
    with pytest.raises(ModelError, match=r"had not finished after 0\.1 s \(model_reply_seconds\)"):
        await call(kind, endless(b": keep-alive\n\n", 0.01), model_reply_seconds=0.1)


@each_call
async def test_a_stall_is_named(call, kind):
    with pytest.raises(ModelError, match="model_silence_seconds"):
        await call(kind, endless(b" ", 0.5), model_silence_seconds=0.05)


@each_call
async def test_a_flood_is_cut_off(call, kind, monkeypatch):
    monkeypatch.setattr(compatible, "_MAX_REPLY_BYTES", 100_000)
    with pytest.raises(ModelError, match="passed 100,000 bytes"):
        await call(kind, endless(b"x" * 50_000))


@each_call
async def test_a_dropped_connection_is_tried_again_and_then_named(call, kind, model):
    with pytest.raises(ModelError, match="broke off"):
        await call(kind, *[[b" ", HANG_UP]] * 3)
    assert len(model.requests) == 3


@each_call
@pytest.mark.parametrize(
    ("body", "calls"),
    [
        ({"error": {"message": f"Not with {KEY}"}}, 1),
        ({"code": "InvalidApiKey", "message": f"Not with {KEY}"}, 1),
        ({"error": {"message": f"Not with {KEY}", "type": "server_error", "code": None}}, 3),
        ({"error": {"message": f"Not with {KEY}", "code": "429"}}, 3),
    ],
)
async def test_an_error_inside_a_200_is_one(call, kind, model, body, calls):
    with pytest.raises(ModelError, match=r"reported an error: Not with \*\*\*"):
        await call(kind, *[whole(body)] * 3)
    assert len(model.requests) == calls


@each_call
@pytest.mark.parametrize("garbage", [b"", b"<html>Sign in</html>", b'{"error":' * 100_000, b"[1]"], ids=len)
async def test_garbage_is_a_failure(call, kind, garbage):
    with pytest.raises(ModelError):
        await call(kind, *[whole(garbage, content_type="application/json")] * 3)


@pytest.mark.parametrize(
    "ending",
    [
        frame({"choices": [{"delta": {}, "finish_reason": "error"}]}),
        frame({"choices": [{"delta": {}, "finish_reason": "insufficient_system_resource"}]}),
        frame({"choices": [{"delta": {}, "error": {"message": "gone"}}]}),
        frame({"object": "error", "message": "gone", "code": 500}),
        b'event: error\ndata: {"detail": "gone"}\n\n',
        b'error: {"code": 500, "message": "gone"}\n\n',
    ],
)
async def test_half_a_reply_is_not_passed_off_as_whole(call, ending):
    pieces = [frame({"choices": [{"delta": {"content": "half"}}]}), ending, b"data: [DONE]\n\n"]
    with pytest.raises(ModelError, match="reported an error"):
        await call("chat", lambda exchange: exchange.stream(pieces), model_retries=0)


@pytest.mark.parametrize("count", [-1, 2**63])
async def test_counts_that_cannot_be_are_estimated(call, count):
    usage = {"prompt_tokens": count, "completion_tokens": count}
    reply = await call("chat", whole({"choices": [{"message": {"content": "hi"}}], "usage": usage}))
    assert 0 < reply.usage.tokens < 100


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        ("embed", {"data": [{"embedding": [1]}]}),
        ("embed", {"data": [{"embedding": [1e39]}] * 2}),
        ("rerank", {"results": []}),
        ("rerank", {"results": [{"index": place, "relevance_score": 1} for place in (1, 2)]}),
        ("rerank", {"results": [{"index": 0, "relevance_score": 1}] * 2}),
    ],
    ids=json.dumps,
)
async def test_results_that_do_not_fit_the_texts_are_refused(call, kind, body):
    with pytest.raises(ModelError):
        await call(kind, whole(body))
