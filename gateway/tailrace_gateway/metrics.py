"""Measures requests, and serves the metrics of every service on this machine."""

from __future__ import annotations

import hmac
import logging
from collections.abc import Awaitable
from http import HTTPMethod
from time import monotonic

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tailrace_gateway.bodies import token_of
from tailrace_gateway.tracing import PROBES
from tailrace_rpc import scraping
from tailrace_rpc.metrics import OVERFLOW, SECONDS, Histogram
from tailrace_rpc.refusals import not_found, unauthorized
from tailrace_settings import Settings

log = logging.getLogger(__name__)

_METHODS = {method.value for method in HTTPMethod}
_REQUESTS = Histogram(
    "http.server.request.duration",
    "s",
    "HTTP requests, to the end of their responses.",
    ("http.request.method", "http.route", "http.response.status_code"),
    SECONDS,
)


class Measured:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in PROBES:
            return await self._app(scope, receive, send)
        status, began = "", monotonic()

        def send_and_note(message: Message) -> Awaitable[None]:
            nonlocal status
            status = status or str(message["status"])
            return send(message)

        try:
            return await self._app(scope, receive, send_and_note)
        finally:
            # The route's pattern, since a path holds ids and tokens.
            method, route = scope["method"], getattr(scope.get("route"), "path", "")
            _REQUESTS.record((method if method in _METHODS else OVERFLOW, route, status), monotonic() - began)
            log.debug("%s %s %s", method, route, status)


def metrics_route(settings: Settings) -> Route:
    async def metrics(request: Request) -> Response:
        """Gives the metrics of every service, for Prometheus."""
        if (folder := scraping.shared_folder(settings)) is None:
            raise not_found("These services run apart. Set metrics_port, and scrape each by itself.")
        given, tokens = token_of(request).encode(), (settings.secret("metrics_token"), settings.secret("admin_token"))
        if not any(hmac.compare_digest(given, token.encode()) for token in tokens):
            raise unauthorized("The token is not valid.")
        return Response(await scraping.of_all(folder), media_type=scraping.CONTENT_TYPE)

    return Route("/metrics", metrics)
