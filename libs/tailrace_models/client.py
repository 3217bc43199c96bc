"""One chat call: routed, traced, and made again if it fails before its first token."""

from __future__ import annotations

import asyncio
import importlib
import os
import random
import time
from collections.abc import Awaitable, Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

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

T = TypeVar("T")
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
            reply = await self._chat(route, build_body(request, route), listener)
            span.set_attribute("gen_ai.usage.input_tokens", reply.usage.prompt_tokens)
            span.set_attribute("gen_ai.usage.output_tokens", reply.usage.completion_tokens)
            span.set_attribute("gen_ai.response.finish_reasons", [reply.finish_reason])
            count_chat(route, reply.usage)
            return reply

    async def post(
        self, route: Route, path: str, body: dict[str, Any], read: Callable[[bytes], T], file: Upload | None = None
    ) -> T:
        """For the calls in `specialists.py`, which do not stream. Raises ModelError, as `read` may."""

        async def attempt() -> T:
            return read(await self._compatible.post(route.endpoint, path, {"model": route.model, **body}, file))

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
            return await self._persist(route, attempt, may_retry=lambda: True)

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

    async def _chat(self, route: Route, body: dict[str, Any], listener: Listener | None) -> Reply:
        transport = self._bridged if route.endpoint.preset.litellm else self._compatible
        started_at, assembly = time.monotonic(), Assembly()

        def receive(payloads: list[bytes]) -> None:
            if (deltas := assembly.add(payloads)) and listener:
                listener(deltas)

        async def attempt() -> Reply:
            nonlocal assembly
            assembly = Assembly()
            await transport.stream(route.endpoint, body, receive)
            return assembly.reply(body["messages"], route.tariff.price, started_at)

        return await self._persist(route, attempt, may_retry=lambda: assembly.first_token_at is None)

    async def _persist(self, route: Route, attempt: Callable[[], Awaitable[T]], may_retry: Callable[[], bool]) -> T:
        retry, seconds = 0, self._settings.model_reply_seconds
        while True:
            try:
                async with asyncio.timeout(seconds):
                    return await attempt()
            except TimeoutError:
                raise ModelError(f"The model had not finished after {seconds:g} s (model_reply_seconds).") from None
            except ModelError as error:
                wait = error.retry_after
                if wait is None:
                    wait = min(_FIRST_WAIT * 2**retry, _LONGEST_WAIT) * random.uniform(0.75, 1)
                if not (error.passing and may_retry()) or retry == self._settings.model_retries or wait > _LONGEST_WAIT:
                    key = route.endpoint.api_key
                    raise ModelError(str(error).replace(key, "***") if key else str(error)) from None
            await asyncio.sleep(wait)
            retry += 1
