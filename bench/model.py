"""A scripted model: it asks for one tool, and then answers with what the tool said."""

import json
from contextlib import asynccontextmanager

from aiohttp import web

CALL = {"index": 0, "id": "1", "function": {"name": "weekday", "arguments": '{"year": 2031, "month": 4, "day": 2}'}}


@asynccontextmanager
async def scripted_model(port):
    application = web.Application()
    application.router.add_post("/chat/completions", _respond)
    runner = web.AppRunner(application, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port).start()
    yield
    await runner.cleanup()


async def _respond(request):
    last = (await request.json())["messages"][-1]
    delta = {"content": last["content"]} if last["role"] == "tool" else {"tool_calls": [CALL]}
    chunk = {
        "choices": [{"delta": delta, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 9, "completion_tokens": 9},
    }
    return web.Response(text=f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n", content_type="text/event-stream")
