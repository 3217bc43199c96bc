"""A scripted OpenAI-compatible model."""

import json
import threading

from tests.support.web import Web

USAGE = {"prompt_tokens": 10, "completion_tokens": 5}
HANG_UP = object()


class Model(Web):
    """Answers with the next reply of its script, and after the script, with the last message it was sent."""

    def __init__(self):
        super().__init__(self._respond)
        self.base_url = f"{self.url}/v1"
        self.script()

    def script(self, *replies):
        """A reply is a function of the exchange, or a list of pieces. See `frames` for those."""
        self._replies = list(replies)
        self.requests = []

    @property
    def prompts(self):
        return [[(message["role"], message["content"]) for message in sent["messages"]] for sent in self.requests]

    def _respond(self, exchange):
        request = {} if exchange.path.endswith("transcriptions") else json.loads(exchange.body)
        self.requests.append(request | {"headers": exchange.headers, "path": exchange.path})
        reply = self._replies.pop(0) if self._replies else [str(request["messages"][-1]["content"])]
        if callable(reply):
            reply(exchange)
        else:
            exchange.stream(frames(reply))


def frames(pieces):
    """A piece is text, a delta, raw bytes, an event to wait for, or HANG_UP."""
    for piece in pieces:
        if piece is HANG_UP:
            raise ConnectionError
        if isinstance(piece, threading.Event):
            piece.wait(30)
        elif isinstance(piece, bytes):
            yield piece
        else:
            yield frame({"choices": [{"delta": {"content": piece} if isinstance(piece, str) else piece}]})
    yield frame({"choices": [{"delta": {}, "finish_reason": "stop"}], "usage": USAGE})
    yield b"data: [DONE]\n\n"


def frame(chunk):
    return b"data: %s\n\n" % json.dumps(chunk).encode()


def refuse(status, message="scripted failure", **headers):
    return lambda exchange: exchange.reply(status, {"error": {"message": message}}, **headers)
