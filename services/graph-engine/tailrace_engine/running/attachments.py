"""Turns the files that a request names, uploaded or remote, into files of the run."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable
from typing import Any

from tailrace.executions import Values
from tailrace.files import File, files_in, is_file
from tailrace_engine.core.behaviour import NodeError
from tailrace_engine.core.links import Links
from tailrace_engine.nodes.start import Input, InputError
from tailrace_engine.running.relinking import new_links
from tailrace_engine.tools import Tools
from tailrace_files import FileError, Owner, Storage


class Attachments:
    """Its methods raise InputError."""

    def __init__(self, storage: Storage, tools: Tools) -> None:
        self._storage = storage
        self._tools = tools

    async def for_inputs(self, declared: list[Input], checked: Values, owner: Owner, reader: str = "") -> Values:
        """`reader` is the run's user, if another has sent the files."""
        for one in declared:
            if one.type == "file-list" and checked[one.variable]:
                files = await asyncio.gather(
                    *(self._file(one, named, owner, reader) for named in checked[one.variable])
                )
                checked = checked | {one.variable: files}
            elif one.type == "file" and checked[one.variable]:
                checked = checked | {one.variable: await self._file(one, checked[one.variable], owner, reader)}
        return checked

    async def for_message(self, declared: Input | None, named: list[Any], owner: Owner) -> list[File]:
        if not named:
            return []
        if declared is None:
            raise InputError("The app takes no files: features.file_upload is off.")
        files: list[File] = (await self.for_inputs([declared], {"files": declared.check(named)}, owner))["files"]
        return files

    async def handed_over(self, values: Values, giver: Owner, taker: Owner) -> Values:
        """The same values, with a copy for the taker of each file in them."""

        async def handed(value: Any) -> Any:
            if isinstance(value, list) and files_in(value):
                return [await handed(item) for item in value]
            return await self._copy(str(value.get("related_id")), giver, taker) if is_file(value) else value

        try:
            return values if giver == taker else {name: await handed(value) for name, value in values.items()}
        except FileError as error:
            raise InputError(str(error)) from None

    async def new_links(self, owner: Owner, held: Iterable[Values]) -> Links:
        return await new_links(self._storage, owner, held)

    async def _copy(self, file_id: str, giver: Owner, taker: Owner) -> File:
        file = await self._storage.find(file_id, *giver)
        origin = {name: file[name] for name in ("transfer_method", "remote_url") if file["remote_url"]}
        chunks = self._storage.chunks(file_id, *giver)
        return await self._storage.put(taker, file["filename"], file["mime_type"], chunks, **origin)

    async def _file(self, declared: Input, named: Values, owner: Owner, reader: str) -> File:
        file_id, url = (
            named.get("upload_file_id") or named.get("related_id"),
            named.get("url") or named.get("remote_url"),
        )
        is_remote = bool(url) and (not file_id or named.get("transfer_method") == "remote_url")
        declared.check_method("remote_url" if is_remote else "local_file")
        try:
            if is_remote and not is_file(named):
                file = await self._tools.fetch_file(owner, str(url))
            else:
                file = await self._storage.find(str(file_id), *owner)
            declared.check_kind(file)
            if reader not in ("", owner.user):
                file = await self._copy(file["id"], owner, owner._replace(user=reader))
        except (FileError, NodeError) as error:
            raise InputError(f"The file for {declared.variable} cannot be used. {error}") from None
        return file
