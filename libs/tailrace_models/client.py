"""One chat call: routed, traced, and made again if it fails before its first token."""

from __future__ import annotations

import asyncio
import importlib
import os
import random
import time
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from opentelemetry.trace import SpanKind

from tailrace.chat import Delta, ModelError, Reply
from tailrace_models.assembly import Assembly
from tailrace_models.body import build_body
from tailrace_models.bridged import BridgedTransport
from tailrace_models.chat import ChatRequest, Upload
from tailrace_models.measuring import count_chat, timed
from tailrace_models.routing import Route, Router
from tailrace_rpc import tracing
from tailrace_settings import Settings

if TYPE_CHECKING:
    from tailrace_models.compatible import CompatibleTransport

_FIRST_WAIT = 0.5
_LONGEST_WAIT = 60.0

Listener = Callable[[list[Delta]], None]


class Models:
    def __init__(self, settings: Settings, environment: Mapping[str, str] = os.environ) -> None:
        self.router = Router(settings, environment)
        self._settings = settings
        self._bridged = BridgedTransport(settings)

    async def chat(self, request: ChatRequest, listener: Listener | None = None) -> Reply:
        """Raises ModelError. The listener hears each piece of the reply once, as it arrives."""
        route = self.router.route(request.provider, request.model)
        attributes = {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": route.provider,
            "gen_ai.request.model": route.model,
        }
        with tracing.span(f"chat {route.model}", SpanKind.CLIENT, attributes) as span, timed("chat", route):
            reply = await self._persist(route, build_body(request, route), listener)
            span.set_attribute("gen_ai.usage.input_tokens", reply.usage.prompt_tokens)
            span.set_attribute("gen_ai.usage.output_tokens", reply.usage.completion_tokens)
            span.set_attribute("gen_ai.response.finish_reasons", [reply.finish_reason])
            count_chat(route, reply.usage)
            return reply

    async def post(self, route: Route, path: str, body: dict[str, Any], file: Upload | None = None) -> bytes:
        """Raises ModelError. For the calls in `specialists.py`, which do not stream."""
        if route.endpoint.preset.litellm:
            raise ModelError(
                f"{route.provider} serves only chat here. Give {route.model} an OpenAI-compatible provider."
            )
        attributes = {
            "gen_ai.operation.name": path,
            "gen_ai.provider.name": route.provider,
            "gen_ai.request.model": route.model,
        }
        with tracing.span(f"{path} {route.model}", SpanKind.CLIENT, attributes), timed(path, route):
            retry = 0
            while True:
                try:
                    return await self._compatible.post(route.endpoint, path, {"model": route.model, **body}, file)
                except ModelError as error:
                    await self._wait_or_raise(error, route, retry, may_retry=True)
                retry += 1

    async def prepare(self, provider: str, model: str, chat: bool = True) -> Route:
        """Raises NotConfigured. Loads what the first call will need, without holding up the event loop."""
        route = self.router.route(provider, model, chat)
        if "tariff" not in vars(route):
            await asyncio.to_thread(lambda: (route.tariff, importlib.import_module("tailrace_models.compatible")))
        return route

    async def close(self) -> None:
        if "_compatible" in vars(self):
            await self._compatible.close()

    @cached_property
    def _compatible(self) -> CompatibleTransport:
        from tailrace_models.compatible import CompatibleTransport  # An app without a model is spared aiohttp.

        return CompatibleTransport(self._settings)

    async def _persist(self, route: Route, body: dict[str, Any], listener: Listener | None) -> Reply:
        started_at = time.monotonic()
        retry = 0
        while True:
            assembly = Assembly()
            try:
                await self._attempt(route, body, assembly, listener)
                return assembly.reply(body["messages"], route.tariff.price, started_at)
            except ModelError as error:
                await self._wait_or_raise(error, route, retry, may_retry=assembly.first_token_at is None)
            retry += 1

    async def _wait_or_raise(self, error: ModelError, route: Route, retry: int, may_retry: bool) -> None:
        wait = error.retry_after
        if wait is None:
            wait = min(_FIRST_WAIT * 2**retry, _LONGEST_WAIT) * random.uniform(0.75, 1)
        if not (may_retry and error.passing) or retry == self._settings.model_retries or wait > _LONGEST_WAIT:
            key = route.endpoint.api_key
            raise ModelError(str(error).replace(key, "***") if key else str(error)) from None
        await asyncio.sleep(wait)

    async def _attempt(self, route: Route, body: dict[str, Any], assembly: Assembly, listener: Listener | None) -> None:
        def receive(payloads: list[bytes]) -> None:
            if (deltas := assembly.add(payloads)) and listener:
                listener(deltas)

        transport = self._bridged if route.endpoint.preset.litellm else self._compatible
        await transport.stream(route.endpoint, body, receive)
