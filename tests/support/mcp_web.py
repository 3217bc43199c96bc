"""The scripted MCP server over HTTP: streamable at /mcp, and the older transport at /sse and /old."""

import itertools
import json
import queue
import uuid
from copy import copy

from tests.support.mcp_server import Script
from tests.support.web import Web


class McpWeb(Web):
    def __init__(self):
        super().__init__(self._respond)
        self.script, self.sessions, self.exchanges = Script(), {}, []

    def forget(self):
        """As a restart would."""
        for events in self.sessions.values():
            events.put(None)
        self.sessions = {}

    def __exit__(self, *error):
        self.forget()
        super().__exit__(*error)

    def _respond(self, exchange):
        self.exchanges.append(copy(exchange))  # It is used again for the next request.
        path, _, query = exchange.path.partition("?")
        if path == "/moved":
            exchange.reply(307, location=query)
        elif path == "/locked":
            exchange.reply(401, {"error": query})
        elif (exchange.command, path) == ("POST", "/mcp"):
            self._streamable(exchange, json.loads(exchange.body))
        elif exchange.command == "GET" and path in ("/sse", "/old"):
            events = self.sessions[session := uuid.uuid4().hex] = queue.Queue()
            events.put(f"event: endpoint\ndata: /messages?{session}\n\n".encode())
            exchange.stream(iter(events.get, None))
        elif path == "/messages" and query in self.sessions:
            for reply in self.script.replies(json.loads(exchange.body)):
                self.sessions[query].put(_event(reply))
            exchange.reply(202)
        else:
            exchange.reply(404 if path == "/messages" else 405)

    def _streamable(self, exchange, message):
        session, name = exchange.headers.get("mcp-session-id"), message.get("params", {}).get("name")
        if message.get("method") == "initialize":
            self.sessions[session := uuid.uuid4().hex] = queue.Queue()
            return exchange.reply(200, self.script.replies(message)[0], mcp_session_id=session)
        if session not in self.sessions:
            return exchange.reply(404 if session else 400)
        replies = self.script.replies(message)
        if name == "crash":
            raise ConnectionError
        if name in ("flood", "chatter"):
            kind = "application/json" if name == "flood" else "text/event-stream"
            return exchange.stream(itertools.repeat(b"x" * 65536), kind)
        return exchange.stream(map(_event, replies)) if replies else exchange.reply(202)


def _event(message):
    return b"event: message\ndata: %s\n\n" % json.dumps(message).encode()
