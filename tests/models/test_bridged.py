"""Bedrock, through LiteLLM, against a server of our own that speaks its binary event stream."""

import json
import struct
import zlib

import pytest

from tailrace_models import ChatRequest, ModelError, Models
from tailrace_settings import Settings
from tests.support.web import Web

REQUEST = ChatRequest("bedrock", "anthropic.claude-3-haiku-20240307-v1:0", [{"role": "user", "content": "hi"}])


def event(kind, payload):
    fields = {":event-type": kind, ":message-type": "event", ":content-type": "application/json"}
    headers = b"".join(
        struct.pack(f">B{len(k)}sBH{len(v)}s", len(k), k.encode(), 7, len(v), v.encode()) for k, v in fields.items()
    )
    body = json.dumps(payload).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(body), len(headers))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + body
    return message + struct.pack(">I", zlib.crc32(message))


async def ask(respond, monkeypatch):
    for name in "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY":
        monkeypatch.setenv(name, "test")
    monkeypatch.setenv("AWS_REGION_NAME", "us-east-1")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    with Web(respond) as web:
        return await Models(Settings(providers={"bedrock": {"base_url": web.url}}), {}).chat(REQUEST)


async def test_a_reply_streams_with_its_usage_and_price(monkeypatch):
    stream = [
        event("messageStart", {"role": "assistant"}),
        *(event("contentBlockDelta", {"contentBlockIndex": 0, "delta": {"text": text}}) for text in ("green", " tea")),
        event("messageStop", {"stopReason": "end_turn"}),
        event(
            "metadata", {"usage": {"inputTokens": 7, "outputTokens": 2, "totalTokens": 9}, "metrics": {"latencyMs": 1}}
        ),
    ]
    reply = await ask(lambda exchange: exchange.stream(stream, "application/vnd.amazon.eventstream"), monkeypatch)
    assert (reply.text, reply.usage.tokens) == ("green tea", 9)
    assert reply.usage.price > 0


async def test_a_refusal_carries_its_message(monkeypatch):
    with pytest.raises(ModelError, match="no such model"):
        await ask(lambda exchange: exchange.reply(400, {"message": "no such model"}), monkeypatch)
