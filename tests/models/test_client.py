import asyncio
import threading
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tailrace_models import ChatRequest, ModelError, Models, ToolCall, client
from tailrace_models.sse import EventParser
from tailrace_settings import Settings
from tests.support.model import HANG_UP, frame, refuse
from tests.support.server import free_port

HELLO = [{"role": "user", "content": "hello"}]


@pytest.fixture
def waits(monkeypatch):
    """The pauses between attempts, which are noted and not made."""
    waits = []

    async def sleep(seconds):
        waits.append(seconds)

    monkeypatch.setattr(client, "asyncio", type("asyncio", (), vars(asyncio) | {"sleep": sleep}))
    return waits


@pytest.fixture
def ask(model, waits):
    async def ask(*replies, listener=None, name="test-model", **settings):
        model.script(*replies)
        models = Models(Settings(**{"model_base_url": model.base_url, "model_api_key": "sk-secret", **settings}), {})
        try:
            return await models.chat(ChatRequest("openai", name, HELLO), listener)
        finally:
            await models.close()

    return ask


async def test_each_piece_is_heard_before_the_next_is_sent(ask, model):
    heard, first_heard = [], threading.Event()

    def listener(deltas):
        heard.append([delta.text for delta in deltas])
        first_heard.set()

    reply = await ask(["one", first_heard, " two"], listener=listener)
    assert heard == [["one"], [" two"]]
    assert (reply.text, reply.finish_reason, reply.usage.tokens) == ("one two", "stop", 15)
    assert model.requests[0]["headers"]["Authorization"] == "Bearer sk-secret"


async def test_tool_calls_are_put_together_from_interleaved_pieces(ask):
    def piece(index, arguments, **first):
        return {
            "tool_calls": [
                {"index": index, "id": first.get("id"), "function": {"name": first.get("name"), "arguments": arguments}}
            ]
        }

    reply = await ask(
        [
            piece(0, '{"a"', id="x", name="f"),
            piece(1, "{}", id="y", name="g"),
            piece(0, ": 1}"),
            piece(0, "[]", id="z", name="h"),
        ]
    )
    assert reply.tool_calls == [ToolCall("x", "f", '{"a": 1}'), ToolCall("y", "g", "{}"), ToolCall("z", "h", "[]")]


async def test_429_and_5xx_are_tried_again_after_the_time_asked(ask, waits):
    reply = await ask(refuse(429, retry_after=7), refuse(503), ["fine"])
    assert reply.text == "fine"
    assert waits[0] == 7
    assert 0.5 < waits[1] <= 1


async def test_retry_after_may_be_a_date(ask, waits):
    await ask(refuse(429, retry_after="Mon, 01 Jan 2001 00:00:00 GMT"), ["fine"])
    assert waits == [0]


@pytest.mark.parametrize(
    ("replies", "words", "calls"),
    [
        ([refuse(400, "context too long")], "answered 400: context too long", 1),
        ([refuse(401, "sk-secret is wrong")], r"401: \*\*\* is wrong", 1),
        ([refuse(500)] * 3, "answered 500", 3),
        ([refuse(429, "tomorrow", retry_after=86400)], "tomorrow", 1),
        ([["half", HANG_UP]], "broke off", 1),
        ([[frame({"error": {"message": "overloaded"}})]], "overloaded", 1),
        ([[b"data: <oops>\n\n"]], "other than a chat completion", 1),
        ([lambda exchange: exchange.stream([frame({"choices": [{"delta": {"content": "cut"}}]})])], "ended before", 1),
        ([lambda exchange: exchange.reply(200, b"<html>", content_type="text/html")], "<html>", 1),
        ([lambda exchange: exchange.reply(307, location="/elsewhere")], "answered 307", 1),
    ],
)
async def test_failures_carry_the_providers_message(ask, model, replies, words, calls):
    with pytest.raises(ModelError, match=words):
        await ask(*replies)
    assert len(model.requests) == calls


async def test_a_connection_lost_before_the_first_token_is_tried_again(ask):
    assert (await ask([HANG_UP], ["fine"])).text == "fine"


async def test_silence_times_out(ask):
    release = threading.Event()
    with pytest.raises(ModelError, match=r"sent nothing for 0\.1 s"):
        await ask(["a", release], model_silence_seconds=0.1)
    release.set()


async def test_an_endpoint_that_is_down_is_named(ask):
    port = free_port()
    with pytest.raises(ModelError, match=f"127.0.0.1:{port} cannot be reached"):
        await ask(model_base_url=f"http://127.0.0.1:{port}/v1")


async def test_a_server_that_neither_streams_nor_counts_still_works(ask):
    reply = await ask(lambda exchange: exchange.reply(200, {"choices": [{"message": {"content": "whole reply"}}]}))
    assert reply.text == "whole reply"
    assert reply.usage.completion_tokens > 0


async def test_prices_come_from_the_settings_or_the_list(ask):
    stated = await ask(["a"], models={"test-model": {"input_price": 2, "output_price": 10}})
    assert stated.usage.price == Decimal("0.00007")
    assert stated.usage.as_dify()["completion_unit_price"] == "10"
    assert (await ask(["a"], name="gpt-4o-mini")).usage.price == Decimal("0.0000045")
    assert (await ask(["a"])).usage.price == 0


@given(st.sampled_from([b"\n", b"\r\n", b"\r"]), st.sets(st.integers(0, 70)))
def test_events_are_the_same_however_the_bytes_are_cut(newline, cuts):
    stream = "\ufeffdata: é\nevent: x\n\n: hi\n\ndata:a\ndata: b\n\n\ndata: last".encode().replace(b"\n", newline)
    parser, bounds = EventParser(), [0, *sorted(cuts), 1000]
    found = [
        event for index in range(len(bounds) - 1) for event in parser.feed(stream[bounds[index] : bounds[index + 1]])
    ]
    assert found + parser.finish() == ["é".encode(), b"a\nb", b"last"]
