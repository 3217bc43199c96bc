import asyncio

import pytest

from tailrace_settings import Settings
from tailrace_store import Vault, open_database
from tailrace_tools.catalog.source import Source
from tailrace_tools.catalog.sources import Sources
from tailrace_tools.catalog.tool import Tool
from tailrace_tools.errors import ToolError
from tailrace_tools.store.schema import SCHEMA
from tailrace_tools.store.sources import SourceStore


class Listed:
    """Its tools are named by the keys of its config, which a change adds to, as with a plugin's credentials."""

    def __init__(self, source):
        self.config = source.config

    async def tools(self):
        return [Tool(name, "", [], None) for name in sorted(self.config)]

    async def vet(self, before, is_changed):
        self.config = before | self.config
        return self.config, await self.tools()

    async def aclose(self):
        pass


async def open_listed(source, content):
    return Listed(source)


async def names(sources, provider):
    return [tool.name for tool in await sources.tools(provider)]


@pytest.fixture
async def database(tmp_path):
    async with open_database(Settings(data_dir=tmp_path), SCHEMA) as database:
        yield database


@pytest.fixture
def store(database):
    return SourceStore(database, Vault("key"))


@pytest.fixture
def sources(store):
    return Sources(Settings(), store, {"listed": open_listed})


async def test_a_source_under_another_key_fails_alone_and_can_be_replaced(database, sources):
    await SourceStore(database, Vault("another")).put(Source("lost", "listed", "1", {"a": 1}), b"")
    await sources.put("sound", "listed", {"b": 1}, b"")
    assert [source.name for source in await sources.all()] == ["lost", "sound"]
    assert await names(sources, "sound") == ["b"]
    with pytest.raises(ToolError, match="another key"):
        await sources.tools("lost")
    await sources.put("lost", "listed", {"c": 1}, b"")
    assert await names(sources, "lost") == ["c"]


async def test_changes_at_once_are_all_kept(sources):
    await asyncio.gather(*(sources.put("one", "listed", {name: 1}, b"") for name in "abc"))
    assert await names(sources, "one") == ["a", "b", "c"]


async def test_a_slow_listing_does_not_bring_back_what_was_replaced(store, sources, monkeypatch):
    await sources.put("one", "listed", {"a": 1}, b"")
    read, has_read, changed = store.all, asyncio.Event(), asyncio.Event()

    async def slowly():
        monkeypatch.undo()
        found = await read()
        has_read.set()
        await changed.wait()
        return found

    monkeypatch.setattr(store, "all", slowly)
    listing = asyncio.create_task(sources.all())
    await has_read.wait()
    await sources.put("one", "listed", {"b": 1}, b"")
    changed.set()
    await listing
    assert await names(sources, "one") == ["a", "b"]
