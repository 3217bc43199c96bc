"""One span for each request, under the caller's `traceparent` if it sent one."""

from __future__ import annotations

from opentelemetry.trace import SpanKind
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tailrace_rpc import tracing

PROBES = ("/healthz", "/readyz", "/metrics")


class Traced:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in PROBES:
            return await self._app(scope, receive, send)

        async def send_and_note(message: Message) -> None:
            if message["type"] == "http.response.start":
                span.set_attribute("http.response.status_code", message["status"])
                if route := scope.get("route"):
                    span.update_name(f"{method} {route.path}")
                    span.set_attribute("http.route", route.path)
                if message["status"] >= 500:
                    tracing.mark_failed(span, str(message["status"]))
            await send(message)

        method = scope["method"]
        with tracing.span(method, SpanKind.SERVER, {"http.request.method": method}, Headers(scope=scope)) as span:
            return await self._app(scope, receive, send_and_note)
