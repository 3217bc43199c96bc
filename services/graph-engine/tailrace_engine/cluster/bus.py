"""NATS, between the engines of one installation. Any message may be lost, so none is the only way to learn a thing."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

import nats.errors
from nats.aio.client import Client
from nats.aio.msg import Msg

from tailrace_rpc.serving import StartError

log = logging.getLogger(__name__)

FAILURES = (nats.errors.Error, OSError)
_START_SECONDS = 20


class Bus:
    def __init__(self, name: str) -> None:
        self.name = name
        """Keeps installations apart that share a server."""
        self.client = Client()
        self.reconnected_at = 0.0
        self.on_reconnect: list[Callable[[], None]] = []
        self._unsent: asyncio.Queue[tuple[str, bytes]] = asyncio.Queue()
        self._last_error = ""

    def subject(self, *tokens: str) -> str:
        return ".".join((self.name, *tokens))

    def tell(self, subject: str, payload: bytes = b"") -> None:
        if self.client.is_connected:
            self._unsent.put_nowait((subject, payload))

    async def flush(self) -> None:
        """Returns when the server has all that was told, or cannot be reached."""
        with suppress(*FAILURES):
            await self._unsent.join()
            if self.client.is_connected:
                await self.client.flush(1)

    @asynccontextmanager
    async def hearing(self, subject: str, hear: Callable[[Msg], object]) -> AsyncIterator[None]:
        async def heard(message: Msg) -> None:
            hear(message)

        subscription = await self.client.subscribe(subject, cb=heard)
        try:
            yield
        finally:
            with suppress(*FAILURES):
                await subscription.unsubscribe()

    @asynccontextmanager
    async def connected(self, url: str) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(_START_SECONDS):
                await self.client.connect(
                    url.split(","),
                    error_cb=self._failed,
                    reconnected_cb=self._reconnected,
                    max_reconnect_attempts=-1,
                    reconnect_time_wait=0.2,  # type: ignore[arg-type]
                    ping_interval=2,
                    max_outstanding_pings=3,
                )
        except FAILURES as error:
            raise StartError(f"Cannot use TAILRACE_NATS_URL: {self._last_error or error}") from None
        sender = asyncio.create_task(self._send())
        try:
            yield
        finally:
            await self.flush()
            sender.cancel()
            with suppress(*FAILURES):
                await self.client.close()

    async def _send(self) -> None:
        while True:
            with suppress(*FAILURES):
                await self.client.publish(*await self._unsent.get())
            self._unsent.task_done()

    async def _failed(self, error: Exception) -> None:
        if (said := str(error) or type(error).__name__) != self._last_error:
            self._last_error = said
            log.warning("NATS: %s", said)

    async def _reconnected(self) -> None:
        self.reconnected_at, self._last_error = time.monotonic(), ""
        log.info("NATS is back")
        for callback in self.on_reconnect:
            callback()
