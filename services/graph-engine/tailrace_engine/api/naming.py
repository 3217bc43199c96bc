"""Names conversations. A model is asked only when a name is wanted, so no turn waits or pays for one."""

from __future__ import annotations

import asyncio
from contextlib import suppress

from tailrace_engine.api.visitors import Visitor
from tailrace_engine.asides import Asides
from tailrace_engine.running.runs import Runs
from tailrace_engine.store.headings import Heading
from tailrace_rpc.refusals import Refusal

_NAME_CHARACTERS = 60
_PATIENCE_SECONDS = 2
_AT_ONCE = 16


class Namer:
    def __init__(self, asides: Asides, runs: Runs) -> None:
        self._asides = asides
        self._runs = runs
        self._places = asyncio.Semaphore(_AT_ONCE)
        self._pending: dict[str, asyncio.Future[str]] = {}

    async def named(self, visitor: Visitor, headings: list[Heading]) -> list[Heading]:
        """A name that takes longer is there for the next list."""
        wanted = {one.id: self._begin(visitor, one) for one in headings if one.first.details.auto_name and not one.name}
        if wanted:
            await asyncio.wait(wanted.values(), timeout=_PATIENCE_SECONDS)
        names = {id: name.result() for id, name in wanted.items() if name.done()}
        return [one._replace(name=one.name or names.get(one.id) or _from_query(visitor, one)) for one in headings]

    async def generate(self, visitor: Visitor, heading: Heading) -> str:
        """If no model gives a name, it is the start of the first query."""
        first, title = heading.first.content, ""
        if first.query and not first.refused:
            with suppress(Refusal):
                title = await self._asides.title(visitor.version, visitor.masked(first.query))
        is_clean = visitor.moderated(title) == title
        return _shortened(title) if title and is_clean else _from_query(visitor, heading)

    def _begin(self, visitor: Visitor, heading: Heading) -> asyncio.Future[str]:
        if heading.id not in self._pending:
            self._pending[heading.id] = asyncio.get_running_loop().create_future()
            self._runs.spawn(self._name(visitor, heading))
        return self._pending[heading.id]

    async def _name(self, visitor: Visitor, heading: Heading) -> None:
        name = ""
        try:
            async with self._places:
                name = await self.generate(visitor, heading)
            with suppress(Refusal):
                await self._runs.stores.headings.name_if_unnamed(heading.id, name, visitor.version.sealed)
        finally:
            self._pending.pop(heading.id).set_result(name)


def _from_query(visitor: Visitor, heading: Heading) -> str:
    return _shortened(visitor.masked(heading.first.content.query)) or "New conversation"


def _shortened(text: str) -> str:
    words = " ".join(text.split(maxsplit=_NAME_CHARACTERS))
    return words if len(words) <= _NAME_CHARACTERS else f"{words[: _NAME_CHARACTERS - 1].rstrip()}…"
