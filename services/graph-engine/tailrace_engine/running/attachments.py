"""Turns the files that a request names, uploaded or remote, into files of the run."""

from __future__ import annotations

import asyncio
from typing import Any

from tailrace.executions import Values
from tailrace.files import File
from tailrace_engine.compiler import Program
from tailrace_engine.core.behaviour import NodeError
from tailrace_engine.nodes.start import Input, InputError
from tailrace_engine.tools import Tools
from tailrace_files import FileError, Owner, Storage


class Attachments:
    def __init__(self, storage: Storage, tools: Tools) -> None:
        self._storage = storage
        self._tools = tools

    async def resolve(
        self, program: Program, checked: Values, files: list[Any], owner: Owner
    ) -> tuple[Values, list[File]]:
        """The inputs with their files, and `sys.files`. Raises InputError."""
        for declared in program.start.file_inputs:
            if isinstance(named := checked[declared.variable], list):
                checked = checked | {declared.variable: await self._files(declared, named, owner)}
            elif named:
                checked = checked | {declared.variable: await self._file(declared, named, owner)}
        if files and program.attachments is None:
            raise InputError("The app takes no files: features.file_upload is off.")
        if files and program.attachments:
            files = await self._files(program.attachments, program.attachments.check(files), owner)
        return checked, files

    async def _files(self, declared: Input, named: list[Values], owner: Owner) -> list[File]:
        return await asyncio.gather(*(self._file(declared, one, owner) for one in named))

    async def _file(self, declared: Input, named: Values, owner: Owner) -> File:
        upload_id, url = (
            named.get("upload_file_id") or named.get("related_id"),
            named.get("url") or named.get("remote_url"),
        )
        is_remote = bool(url) and (not upload_id or named.get("transfer_method") == "remote_url")
        declared.check_method("remote_url" if is_remote else "local_file")
        try:
            file = await (
                self._tools.fetch_file(owner, str(url)) if is_remote else self._storage.find(str(upload_id), *owner)
            )
        except (FileError, NodeError) as error:
            raise InputError(f"The file for {declared.variable} cannot be used. {error}") from None
        declared.check_kind(file)
        return file
