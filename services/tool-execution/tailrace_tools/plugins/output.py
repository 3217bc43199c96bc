"""A plugin's messages, gathered into a result as Dify's tool node does."""

from __future__ import annotations

import base64
from collections import defaultdict
from typing import Any

from tailrace.executions import Values
from tailrace.files import File
from tailrace_files import FileError
from tailrace_settings.schema import Limits
from tailrace_tools.catalog.tool import Result
from tailrace_tools.errors import ToolError
from tailrace_tools.plugins.files import Files
from tailrace_tools.plugins.process import Said, flooded


class Output:
    def __init__(self, plugin: str, files: Files, limits: Limits) -> None:
        self._plugin = plugin
        self._files = files
        self._limits = limits
        self._texts: list[str] = []
        self._json: list[Any] = []
        self._made: list[File] = []
        self._variables: Values = {}
        self._streamed: dict[str, list[str]] = defaultdict(list)
        self._blobs: dict[str, bytearray] = defaultdict(bytearray)
        self._said_bytes = 0

    async def take(self, said: Said) -> str:
        """Raises ToolError and FileError. Gives what it adds to the text."""
        kind, message, meta = said.message["type"], said.message.get("message") or {}, said.message.get("meta") or {}
        if kind in ("blob", "blob_chunk"):
            await self._take_blob(message, meta)
            return ""
        self._said_bytes += said.size
        if self._said_bytes > self._limits.value_bytes:
            raise flooded(self._plugin, self._limits.value_bytes)
        if text := await self._take(kind, message):
            self._texts.append(text)
        return text

    def result(self) -> Result:
        if self._blobs:
            raise ToolError("PluginError", f"The plugin {self._plugin} ended in the middle of a file.")
        variables = self._variables | {name: "".join(parts) for name, parts in self._streamed.items()}
        return Result("".join(self._texts), self._json, self._made, variables)

    async def _take(self, kind: str, message: Values) -> str:
        match kind:
            case "text":
                return str(message["text"])
            case "link":
                return f"Link: {message['text']}\n"
            case "image" | "image_link":
                return await self._take_image(str(message["text"]))
            case "json" if message["json_object"]:
                self._json.append(message["json_object"])
            case "variable" if message.get("stream"):
                self._streamed[message["variable_name"]].append(str(message["variable_value"]))
            case "variable":
                self._streamed.pop(message["variable_name"], None)
                self._variables[message["variable_name"]] = message["variable_value"]
        return ""

    async def _take_image(self, url: str) -> str:
        """It has been made, and perhaps paid for, so the link is not lost if it cannot be fetched."""
        try:
            self._made.append(await self._files.fetch(url))
        except (ToolError, FileError) as error:
            return f"The image at {url} cannot be fetched: {error}\n"
        return ""

    async def _take_blob(self, message: Values, meta: Values) -> None:
        """A whole blob is like the last chunk of one."""
        self._blobs[name := message.get("id", "")] += base64.b64decode(message["blob"])
        if sum(map(len, self._blobs.values())) > (most := self._limits.file_bytes):
            raise ToolError("OutputTooLarge", f"The file is larger than {most:,} bytes (limits.file_bytes).")
        if message.get("end", True):
            self._made.append(await self._files.keep(bytes(self._blobs.pop(name)), meta))
