"""The operator's sources of tools, stored or configured, and a connection to each that is in use."""

from __future__ import annotations

import asyncio
import re
import shlex
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial

from tailrace_rpc.ids import new_id
from tailrace_rpc.serving import StartError
from tailrace_settings import Settings
from tailrace_tools.catalog.source import Connection, Kind, Source, Vetted
from tailrace_tools.catalog.tool import Call, Result, Tool
from tailrace_tools.errors import ToolError
from tailrace_tools.store.sources import SourceStore

# Another process may change the store. This one notices within so long, and at once if a source is new.
_FRESH_SECONDS = 2
_TYPES = {"api": ("openapi", "DOCUMENT"), "mcp": ("mcp", "URL"), "workflow": ("app", "FILE")}
# Official providers whose plugins have another name.
_RENAMED = {"aws": "aws_tools", **{name: f"{name}_tool" for name in ("jina", "siliconflow", "stepfun", "gitee_ai")}}
# A plugin that was being debugged has its workspace's id for an author.
_WORKSPACE = re.compile(r"[0-9a-f-]{36}")


@dataclass(eq=False)
class _Open:
    revision: str
    connection: Connection
    users: int = 0
    retired: bool = False
    given: Sequence[Tool] = ()
    held: Sequence[Tool] = ()
    """The same tools, each of which holds the connection while it runs."""


class Sources:
    def __init__(self, settings: Settings, store: SourceStore, kinds: Mapping[str, Kind]) -> None:
        self.configured = {name: _configured(settings, name) for name in settings.tools.sources}
        self.after_change: list[Callable[[], Awaitable[None]]] = []
        """Each is awaited when this process has stored or removed a source, or has refused one."""
        self._store = store
        self._kinds = kinds
        self._known: dict[str, Source] = {}
        self._stale_at = 0.0
        self._open: dict[str, _Open] = {}
        self._opening: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._changing: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._changes = 0
        self._closing: set[asyncio.Task[None]] = set()

    async def tools(self, provider: str) -> Sequence[Tool]:
        if (source := await self.find(provider)) is None:
            return ()
        async with self._holding(opened := await self._opened(source)) as connection:
            tools = await connection.tools()
        if (tools := list(tools)) != opened.given:  # This is asked before every call, and an API may have hundreds.
            opened.given = tools
            opened.held = [
                tool._replace(run=partial(self._run, opened, tool.run)) if callable(tool.run) else tool
                for tool in tools
            ]
        return opened.held

    async def find(self, provider: str) -> Source | None:
        """By its name in an app's file."""
        names = local_names(provider)
        if time.monotonic() > self._stale_at or not any(name in self._known for name in names):
            await self.all()
        return next((self._known[name] for name in names if name in self._known), None)

    async def all(self) -> list[Source]:
        changes = None
        while changes != self._changes:  # What was read during a change may be from before it.
            changes = self._changes
            stored = {source.name: source for source in await self._store.all()}
        self._known = stored | {name: source for name, (source, _) in self.configured.items()}
        self._stale_at = time.monotonic() + _FRESH_SECONDS
        for name in self._open.keys() - self._known.keys():
            self._retire(name)
        return sorted(self._known.values(), key=lambda source: source.name)

    @asynccontextmanager
    async def using(self, source: Source) -> AsyncIterator[Connection]:
        async with self._holding(await self._opened(source)) as connection:
            yield connection

    async def put(self, name: str, kind: str, config: Mapping[str, object] | None, content: bytes) -> Sequence[Tool]:
        """Raises ToolError. A source is stored only once it has listed its tools. What is not given is kept."""
        if kind not in self._kinds:
            raise ToolError("InvalidSource", f"kind must be one of: {', '.join(self._kinds)}.")
        async with self._changing[name]:
            return await self._put(name, kind, config, content)

    async def delete(self, name: str) -> bool:
        async with self._changing[name]:
            deleted = await self._store.delete(name)
            self._changes += 1
        await self.all()
        await self._changed()
        return deleted

    async def aclose(self) -> None:
        await asyncio.gather(*self._closing, *(opened.connection.aclose() for opened in self._open.values()))

    async def _put(self, name: str, kind: str, config: Mapping[str, object] | None, content: bytes) -> Sequence[Tool]:
        readable = {(one.name, one.kind): one.config for one in await self.all() if one.is_readable}
        before = readable.get((name, kind))
        if before is not None:
            content = content or await self._store.content(name)
        source = Source(name, kind, new_id(), (before if config is None else config) or {})
        connection = await self._kinds[kind](source, content)
        try:
            if isinstance(connection, Vetted):
                vetted, tools = await connection.vet(before or {}, config is not None)
                source = source._replace(config=vetted)
            else:
                tools = await connection.tools()
            await self._store.put(source, content)
        except BaseException:
            await connection.aclose()
            raise
        else:
            self._changes += 1
            self._known[name] = source
            self._keep(source, connection)
        finally:
            await self._changed()
        return tools

    async def _changed(self) -> None:
        for listener in self.after_change:
            await listener()

    async def _opened(self, source: Source) -> _Open:
        name = source.name
        if not source.is_readable:
            fix = "Restore encryption_key in the data directory, or add it again."
            raise ToolError("InvalidSource", f"The source {name} was encrypted with another key. {fix}")
        async with self._opening[name]:
            if name not in self._open or self._open[name].revision != source.revision:
                content = self.configured[name][1] if name in self.configured else await self._store.content(name)
                self._keep(source, await self._kinds[source.kind](source, content))
            return self._open[name]

    async def _run(self, opened: _Open, run: Callable[[Call], Awaitable[Result]], call: Call) -> Result:
        async with self._holding(opened):
            return await run(call)

    @asynccontextmanager
    async def _holding(self, opened: _Open) -> AsyncIterator[Connection]:
        opened.users += 1
        try:
            yield opened.connection
        finally:
            opened.users -= 1
            self._close_if_done(opened)

    def _keep(self, source: Source, connection: Connection) -> None:
        if source.name in self._open:
            self._retire(source.name)
        self._open[source.name] = _Open(source.revision, connection)

    def _retire(self, name: str) -> None:
        opened = self._open.pop(name)
        opened.retired = True
        self._close_if_done(opened)

    def _close_if_done(self, opened: _Open) -> None:
        if opened.retired and not opened.users:
            self._closing.add(task := asyncio.create_task(opened.connection.aclose()))
            task.add_done_callback(self._closing.discard)


def local_names(provider: str) -> list[str]:
    """The names of the sources that a file may mean, the likeliest first."""
    kind, colon, name = provider.partition(":")
    if colon and kind in _TYPES:
        return [name]
    # It is author/plugin/provider. Files from before Dify had plugins name only what is now an official one.
    author, plugin = provider.split("/")[:2] if "/" in provider else ("langgenius", provider)
    if author != "langgenius" and not _WORKSPACE.fullmatch(author):
        return [provider, f"{author}/{plugin}"]
    return [provider, f"langgenius/{_RENAMED.get(plugin, plugin)}", f"{author}/{plugin}", f"{author}/{plugin}_tool"]


def how_to_add(provider: str) -> str:
    file_type, _, name = provider.partition(":")
    if file_type in _TYPES:
        kind, what = _TYPES[file_type]
        return f"Add it with `tailrace tools add {kind} {shlex.quote(name)} {what}`."
    plugin = local_names(provider)[1]
    return f"Download the plugin {plugin} from Dify's marketplace, and run `tailrace plugins install FILE`."


def _configured(settings: Settings, name: str) -> tuple[Source, bytes]:
    stated = settings.tools.sources[name]
    try:
        content = stated.file.read_bytes() if stated.file else b""
    except OSError as error:
        raise StartError(f"Cannot read the file of tools.sources.{name}, {stated.file}: {error.strerror}.") from None
    return Source(name, stated.kind, "", stated.model_extra or {}), content
