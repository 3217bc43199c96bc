"""Brings apps in line with the files of a folder, all at once or not at all."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from tailrace_dsl import InvalidApp, Problem, load_app
from tailrace_dsl.document import Document
from tailrace_engine.catalog import Catalog, draft_of, stands_for_tool
from tailrace_engine.compiler import Program
from tailrace_engine.exports import Difference, difference
from tailrace_engine.matching import Claim, match
from tailrace_engine.store.apps import Applied, AppRecord, AppStore
from tailrace_rpc.ids import new_id
from tailrace_rpc.refusals import unavailable

_TRIES = 10


@dataclass
class Change:
    path: str
    action: Literal["created", "updated", "unchanged", "invalid", "skipped", "missing"]
    app: AppRecord | None = None
    program: Program | None = None
    difference: Difference | None = None
    problems: list[Problem] = field(default_factory=list)
    written: Applied | None = None


class Applier:
    def __init__(self, catalog: Catalog, store: AppStore) -> None:
        self._catalog = catalog
        self._store = store

    async def apply(self, files: Mapping[str, bytes], dry_run: bool, on_new_name: str) -> tuple[bool, list[Change]]:
        """Whether it was done, and the changes. If the apps change meanwhile, the plan is made again."""
        for _ in range(_TRIES):
            seen = await self._store.apps()
            changes = await self._plan(files, [app for app in seen if not stands_for_tool(app.id)], on_new_name)
            if dry_run or any(change.action == "invalid" for change in changes):
                return False, changes
            if not (writes := [change.written for change in changes if change.written]):
                return True, changes
            if await self._catalog.apply(seen, writes):
                return True, changes
        raise unavailable("The apps keep changing. Try again.")

    async def _plan(self, files: Mapping[str, bytes], apps: list[AppRecord], on_new_name: str) -> list[Change]:
        known_paths = {app.path for app in apps}
        read = await asyncio.to_thread(lambda: [_read(path, files[path], path in known_paths) for path in files])
        matched = match([one for one in read if isinstance(one, Claim)], apps, on_new_name)
        changes = [
            one if isinstance(one, Change) else await self._change(one.path, files[one.path], matched.get(one.path))
            for one in read
        ]
        present = {change.app.id for change in changes if change.app}
        gone = [app for app in apps if app.path and app.path not in files and app.id not in present]
        return changes + [Change(app.path, "missing", app) for app in gone]

    async def _change(self, path: str, source: bytes, app: AppRecord | Problem | None) -> Change:
        if isinstance(app, Problem):
            return Change(path, "invalid", problems=[app])
        try:
            if app is None:
                program = await self._catalog.compile(source, app_id := new_id())
                return Change(path, "created", None, program, written=Applied(app_id, path, draft_of(source, program)))
            stored = await self._store.stored(app.version_id)
            if changed := await asyncio.to_thread(difference, stored.source, stored.bindings, source):
                program = await self._catalog.compile_next(app, source)
                return Change(
                    path, "updated", app, program, changed, [], Applied(app.id, path, draft_of(source, program))
                )
        except InvalidApp as error:
            return Change(path, "invalid", app, problems=list(error.problems))
        program = (await self._catalog.version(app.version_id)).program
        return Change(
            path, "unchanged", app, program, written=Applied(app.id, path, None) if app.path != path else None
        )


def _read(path: str, source: bytes, was_app: bool) -> Claim | Change:
    try:
        app = load_app(source)
    except InvalidApp as error:
        if was_app or _is_meant_as_app(source):
            return Change(path, "invalid", problems=list(error.problems))
        return Change(path, "skipped")
    return Claim(path, app.name, str(app.document.value["app"].get("id") or ""))


def _is_meant_as_app(source: bytes) -> bool:
    """A folder has other files too, such as test cases and OpenAPI documents. One that cannot be read may be an app."""
    try:
        value = Document(source).value
    except InvalidApp:
        return True
    return isinstance(value, dict) and (
        value.get("kind") == "app"
        or any(isinstance(value.get(key), dict) for key in ("app", "workflow", "model_config"))
    )
