"""One MCP server: a kept link to it that is made again when it breaks, and what it last said that it offers."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from functools import partial

from tailrace_files import Storage
from tailrace_settings import Settings
from tailrace_tools.catalog.credentials import masked, masked_result
from tailrace_tools.catalog.tool import Call, Result, Tool
from tailrace_tools.errors import ToolError
from tailrace_tools.http.servicer import HttpServicer
from tailrace_tools.mcp import stdio, web
from tailrace_tools.mcp.addresses import Launcher, Site
from tailrace_tools.mcp.link import Forgotten, Link, Refused
from tailrace_tools.mcp.offers import Kind, Offer, offers
from tailrace_tools.mcp.relays import relays
from tailrace_tools.mcp.results import result_of

# Not every server tells of changes. Asking again also finds a link that has died in silence, before a call does.
_FRESH_SECONDS = 60
_PATIENCE_SECONDS = 10
# A launcher may have to download its program first.
_START_SECONDS = {Launcher: 120, Site: 30}
_CLOSE_SECONDS = 2


class Server:
    def __init__(self, address: Launcher | Site, settings: Settings, storage: Storage, http: HttpServicer) -> None:
        self._address = address
        self._storage = storage
        self._most_bytes = most_bytes = settings.limits.value_bytes
        self._start_seconds = min(_START_SECONDS[type(address)], settings.tools.seconds)
        self._dials = (
            stdio.dials(address, most_bytes)
            if isinstance(address, Launcher)
            else web.dials(address, http.client(), most_bytes)
        )
        self._relays = [tool._replace(listed=False) for tool in relays(lambda call: nullcontext({"": self}))]
        self._link: Link | None = None
        self._holders: set[asyncio.Task[None]] = set()
        self._offered: dict[Kind, list[Tool]] = {}
        self._stale_at = 0.0
        self._listing = asyncio.Lock()

    async def tools(self) -> Sequence[Tool]:
        return [*await self.offered("tools"), *self._relays]

    async def offered(self, kind: Kind) -> list[Tool]:
        if (known := self._known(kind)) is not None:
            return known
        try:
            async with asyncio.timeout(self._start_seconds), self._listing:
                return known if (known := self._known(kind)) is not None else await self._learn(kind)
        except TimeoutError:
            message = f"{self._address.label} did not list its {kind} in {self._start_seconds:g} s."
            raise ToolError("TimeoutError", message) from None
        except ToolError as error:
            raise self._masked(error) from None

    def retire(self) -> None:
        """Its link closes after the calls that it has."""
        if self._link:
            self._link.retire()

    async def aclose(self) -> None:
        self.retire()
        if self._holders:
            await asyncio.wait(self._holders, timeout=_CLOSE_SECONDS)

    def _known(self, kind: Kind) -> list[Tool] | None:
        if not (self._link and self._link.usable) or time.monotonic() > self._stale_at:
            self._forget()
        return self._offered.get(kind)

    def _forget(self) -> None:
        self._offered, self._stale_at = {}, time.monotonic() + _FRESH_SECONDS

    async def _learn(self, kind: Kind) -> list[Tool]:
        offered = self._offered  # A change that is told of meanwhile drops this.
        offered[kind] = [Tool(*offer[:3], partial(self._run, kind, offer)) for offer in await self._list(kind)]
        return offered[kind]

    async def _list(self, kind: Kind) -> list[Offer]:
        """On the link that there is, if it still answers, and else on a new one."""
        question, refusals = partial(offers, kind, self._most_bytes), []
        if self._link and self._link.usable:
            with suppress(ToolError, TimeoutError):
                async with asyncio.timeout(min(_PATIENCE_SECONDS, self._start_seconds / 2)):
                    return await self._link.ask(question)
            self._link.retire()
        for dial in self._dials:
            link = Link(self._address.label, dial, self._forget)
            self._holders.add(link.task)
            link.task.add_done_callback(self._holders.discard)
            try:
                found = await link.ask(question)
            except Refused as refusal:
                refusals.append(refusal)
            else:
                self._link = link
                return found
            finally:
                if self._link is not link:
                    link.retire()
        raise refusals[0]

    async def _run(self, kind: Kind, offer: Offer, call: Call) -> Result:
        try:
            try:
                blocks, structured = await (await self._linked(kind)).ask(partial(offer.take, call))
            except Forgotten:  # The one failure after which a call is sure to have had no effect.
                blocks, structured = await (await self._linked(kind)).ask(partial(offer.take, call))
        except ToolError as error:
            raise self._masked(error) from None
        except asyncio.CancelledError:
            self._forget()  # It may hang for good. The next call finds that out by asking for the list.
            raise
        return masked_result(await result_of(blocks, structured, self._storage, call.owner), self._address.keys)

    async def _linked(self, kind: Kind) -> Link:
        if not (self._link and self._link.usable):
            await self.offered(kind)
        assert self._link
        return self._link

    def _masked(self, error: ToolError) -> ToolError:
        return ToolError(error.failure.type, masked(error.failure.message, self._address.secrets))
