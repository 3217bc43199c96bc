"""The files that go to a plugin and come from it, in one call."""

from __future__ import annotations

import base64
from collections.abc import AsyncIterable
from contextlib import ExitStack
from functools import partial
from typing import Any
from urllib.parse import quote

from tailrace.executions import Values
from tailrace.files import File, is_file
from tailrace.tools.v1 import http_pb2, message_pb2
from tailrace_files import Content, Owner
from tailrace_tools.errors import ToolError
from tailrace_tools.plugins.ports import Ports

_MOST_FILES = 2000
_LARGEST_FILES = 10
"""A call's files may together be as large as so many of the largest."""


class Files(ExitStack):
    """The links that it makes work until it is left. Its methods raise FileError and ToolError."""

    def __init__(self, ports: Ports, owner: Owner) -> None:
        super().__init__()
        self._ports = ports
        self._owner = owner
        self._known: dict[str, File] = {}
        """By their lasting links."""
        self._lasting: dict[bytes, bytes] = {}
        self._files_left, self._bytes_left = _MOST_FILES, _LARGEST_FILES * ports.settings.limits.file_bytes

    async def lend(self, value: Any) -> Any:
        """A parameter, with links to its files that the plugin can reach."""
        if isinstance(value, list):
            return [await self.lend(item) for item in value]
        if not is_file(value):
            return value
        file = await self._ports.storage.find(str(value.get("related_id")), *self._owner)
        chunks = partial(self._ports.storage.chunks, file["related_id"], *self._owner)
        link = f"{self.enter_context(self._ports.counter.giving(file, chunks))}/{quote(file['filename'])}"
        self._known[file["url"]], self._lasting[link.encode()] = file, file["url"].encode()
        return file | {"url": link}

    def with_lasting_links(self, line: bytes) -> bytes:
        """For all that the plugin says, as a link that it was lent ends with the call."""
        for lent, lasting in self._lasting.items():
            line = line.replace(lent, lasting)
        return line

    def own(self, value: Any) -> Any:
        """A parameter that the plugin passes on, with its files as they were before they were lent."""
        if isinstance(value, list):
            return list(map(self.own, value))
        return self._known.get(str(value.get("url")), value) if is_file(value) else value

    async def attach(self, request: Values) -> None:
        """Puts the files that a prompt links to into it. A model's provider may be unable to reach them."""
        for message in request.get("prompt_messages") or ():
            for part in content if isinstance(content := message.get("content"), list) else ():
                if file := self._known.get(part.get("url")):
                    part["base64_data"] = base64.b64encode(await self._ports.storage.read(file, self._owner)).decode()

    async def keep(self, content: bytes, meta: Values) -> File:
        return await self._put(str(meta.get("filename") or ""), str(meta.get("mime_type") or ""), content)

    async def fetch(self, url: str) -> File:
        if url in self._known:
            return self._known[url]
        owner = message_pb2.Owner(app_id=self._owner.app_id, user=self._owner.user)
        return self._count(await self._ports.http.client().fetch(http_pb2.FetchFileRequest(owner=owner, url=url), {}))

    def upload_link(self, request: Values) -> str:
        receive = partial(self._receive, str(request.get("filename") or ""), str(request.get("mimetype") or ""))
        return self.enter_context(self._ports.counter.taking(receive))

    async def _receive(self, name: str, mime_type: str, chunks: AsyncIterable[bytes]) -> Values:
        file = await self._put(name, mime_type, chunks)
        fields = {name: file[name] for name in ("id", "size", "extension", "mime_type")}
        return fields | {"name": file["filename"], "preview_url": file["url"]}

    async def _put(self, name: str, mime_type: str, content: Content) -> File:
        storage = self._ports.storage
        return self._count(await storage.put(self._owner, name, mime_type, content, transfer_method="tool_file"))

    def _count(self, file: File) -> File:
        self._files_left -= 1
        self._bytes_left -= file["size"]
        if min(self._files_left, self._bytes_left) < 0:
            message = f"The plugin made more than {_MOST_FILES:,} files, or {_LARGEST_FILES} times limits.file_bytes."
            raise ToolError("OutputTooLarge", message)
        self._known[file["url"]] = file
        return file
