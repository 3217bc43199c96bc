"""Puts the gateway together, and serves it."""

from __future__ import annotations

import asyncio
import logging
import math
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, closing, contextmanager

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from tailrace_gateway.admin_api import admin_routes
from tailrace_gateway.audio_api import AudioApi
from tailrace_gateway.bodies import ERROR_HANDLERS, json_response
from tailrace_gateway.console_api import console_routes
from tailrace_gateway.console_pages import console_pages
from tailrace_gateway.conversation_api import ConversationApi
from tailrace_gateway.engine import Engine
from tailrace_gateway.file_api import FileApi
from tailrace_gateway.form_api import FormApi
from tailrace_gateway.grpc_web import grpc_web_routes
from tailrace_gateway.knowledge_api import knowledge_routes
from tailrace_gateway.log_api import LogApi
from tailrace_gateway.mcp.routes import McpApi
from tailrace_gateway.message_api import MessageApi
from tailrace_gateway.metrics import Measured, metrics_route
from tailrace_gateway.openai.routes import OpenAiApi
from tailrace_gateway.openapi import openapi_route
from tailrace_gateway.profile_api import ProfileApi
from tailrace_gateway.service_api import ServiceApi
from tailrace_gateway.tracing import Traced
from tailrace_gateway.unserved import UNSERVED
from tailrace_gateway.webhooks import webhook_route
from tailrace_rpc import tracing
from tailrace_rpc.channels import connect, is_ready
from tailrace_rpc.refusals import unavailable
from tailrace_rpc.serving import StartError
from tailrace_settings import Settings

log = logging.getLogger(__name__)


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # Whoever hosts the service decides when it stops.


@asynccontextmanager
async def host(settings: Settings) -> AsyncIterator[None]:
    """Left in the ordinary way, it lets open responses end first. Cancelled, it stops at once."""
    async with connect(settings.engine_address, settings.tls) as channel:
        engine = Engine(channel, settings.secret("service_token"), not settings.engine_address.startswith("unix:"))
        config = uvicorn.Config(
            _application(engine, settings),
            http="httptools",
            ws="none",
            lifespan="off",
            log_config=None,
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=math.ceil(settings.drain_seconds) + 1,
        )
        server = _Server(config)
        with _listen(settings) as listener, closing(engine.relay):
            serving = asyncio.create_task(server.serve([listener]))
            log.info("Listening on %s", settings.url)
            try:
                yield
                server.should_exit = True
                await asyncio.shield(serving)
            finally:
                server.should_exit = server.force_exit = True
                for connection in list(server.server_state.connections):
                    connection.transport.close()
                await serving


def _listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, settings.port), family=family, backlog=4096)
    except OSError as error:
        raise StartError(f"Cannot listen on {settings.url}: {error.strerror}. Choose another --port.") from None


def _application(engine: Engine, settings: Settings) -> ASGIApp:
    application = Measured(Starlette(routes=routes_of(engine, settings), exception_handlers=ERROR_HANDLERS))
    return Traced(application) if tracing.enabled else application


def routes_of(engine: Engine, settings: Settings) -> list[Route]:
    async def healthz(request: Request) -> Response:
        """Says that the gateway is running."""
        return json_response({"status": "ok"})

    async def readyz(request: Request) -> Response:
        """Says whether every service is ready."""
        if not await is_ready(engine.channel):
            raise unavailable("A service is not ready.")
        return json_response({"status": "ready"})

    front_ends = FormApi, ConversationApi, MessageApi, LogApi, ProfileApi, AudioApi
    routes = [
        *ServiceApi(engine, settings.limits.request_bytes).routes,
        *(route for api in front_ends for route in api(engine.channel, settings.limits.request_bytes).routes),
        *FileApi(engine, settings.limits.file_bytes).routes,
        *OpenAiApi(engine, settings.limits.request_bytes).routes,
        *McpApi(engine, settings.limits.request_bytes).routes,
        *admin_routes(engine, settings.limits.request_bytes),
        *grpc_web_routes(engine.channel, settings.limits.request_bytes),
        *console_routes(engine, settings.limits.request_bytes),
        *console_pages(),
        webhook_route(engine, settings.limits.request_bytes),
        Route("/healthz", healthz),
        Route("/readyz", readyz),
        metrics_route(settings),
        *knowledge_routes(engine, settings.limits.request_bytes),
    ]
    return [*routes, openapi_route(routes), *UNSERVED]
