"""A scripted model, in a process of its own. It is small, because it shares the cores with what is measured.

Offered tools, it asks for one and then repeats what that said. Otherwise a prompt "ID COUNT SECONDS" gets so many
tokens, so far apart.
"""

import asyncio
import json
import sys

import uvloop

CALL = {"index": 0, "id": "1", "function": {"name": "weekday", "arguments": '{"year": 2031, "month": 4, "day": 2}'}}
_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
_EVENT = b'data: {"id":"c","object":"chat.completion.chunk","created":1,"model":"m","choices":[%s]%s}\n\n'


def tokens_for(prompt):
    name, count, _ = prompt.split()
    return [f"{name}.{index} " for index in range(int(count))]


def _chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


def _delta(fields):
    return _chunk(_EVENT % (b'{"index":0,"delta":%s}' % fields, b""))


_USAGE = b',"usage":{"prompt_tokens":9,"completion_tokens":9,"total_tokens":18}'
_END = _chunk(_EVENT % (b'{"index":0,"delta":{},"finish_reason":"stop"}', _USAGE) + b"data: [DONE]\n\n") + _chunk(b"")


async def _reply(request, writer):
    last = request["messages"][-1]
    writer.write(_HEAD)
    if request.get("tools") or last["role"] == "tool":
        fields = {"content": last["content"]} if last["role"] == "tool" else {"tool_calls": [CALL]}
        writer.write(_delta(json.dumps(fields).encode()))
    else:
        pause = float(last["content"].split()[2])
        for index, token in enumerate(tokens_for(last["content"])):
            if pause and index:
                await asyncio.sleep(pause)
            writer.write(_delta(b'{"role":"assistant","content":"%s"}' % token.encode()))
    writer.write(_END)


async def _connect(reader, writer):
    try:
        while head := (await reader.readuntil(b"\r\n\r\n")).lower():
            if head.startswith(b"get"):
                writer.write(_HEAD + _chunk(b""))
            else:
                length = int(head.partition(b"content-length:")[2].split()[0])
                await _reply(json.loads(await reader.readexactly(length)), writer)
    except (asyncio.IncompleteReadError, ConnectionError, RuntimeError):
        writer.close()


async def _serve(port):
    await (await asyncio.start_server(_connect, "127.0.0.1", port, backlog=4096)).serve_forever()


if __name__ == "__main__":
    uvloop.run(_serve(int(sys.argv[1])))
