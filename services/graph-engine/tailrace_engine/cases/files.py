"""The files of a case. They stay in memory, and have the same id and link in every run."""

from __future__ import annotations

import base64
import uuid
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from tailrace.files import IDENTITY, File, is_file
from tailrace_engine.cases.format import Content, Finding, Mistakes
from tailrace_files import FileError, Owner
from tailrace_files.kinds import describe

FILE = "$file"


class CaseFiles:
    """It stands in for Storage, as far as nodes read from that."""

    def __init__(self, contents: Mapping[str, Content], beside: Mapping[str, bytes]) -> None:
        """Raises Mistakes. `beside` has the files that the case names by their paths."""
        self.wanted: set[str] = set()
        """Those that were asked for and are not here."""
        self._bytes = dict(beside) | {name: _decoded(name, content) for name, content in contents.items()}
        self._contents = contents
        self._names: dict[str, str] = {}

    def value(self, name: str) -> File:
        if name not in self._bytes:
            self.wanted.add(name)
        file_id, content = str(uuid.uuid5(uuid.NAMESPACE_URL, name)), self._contents.get(name, Content())
        self._names[file_id] = name
        return {
            **IDENTITY,
            "id": file_id,
            "transfer_method": "local_file",
            "remote_url": "",
            **describe(name, content.mime_type),
            "size": len(self._bytes.get(name) or b"") or content.size,
            "related_id": file_id,
            "url": f"https://files.invalid/{quote(name)}",
        }

    def resolved(self, value: Any, of_files: bool = False) -> Any:
        """With a file for each `{$file: NAME}`. Where only files can be, a bare name is enough."""
        if isinstance(value, dict):
            if value.keys() == {FILE}:
                return self.value(str(value[FILE]))
            return {key: self.resolved(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.resolved(item, of_files) for item in value]
        return self.value(value) if of_files and value and isinstance(value, str) else value

    def shown(self, value: Any) -> Any:
        """As a case writes it."""
        if is_file(value):
            return {FILE: self._names.get(str(value.get("related_id")), value.get("filename"))}
        if isinstance(value, dict):
            return {key: self.shown(item) for key, item in value.items()}
        return list(map(self.shown, value)) if isinstance(value, list | tuple) else value

    async def find(self, file_id: str, app_id: str | None, user: str | None) -> File:
        if file_id not in self._names:
            raise FileError("The case has no such file.")
        return self.value(self._names[file_id])

    async def read(self, file: File, owner: Owner) -> bytes:
        found = await self.find(str(file.get("related_id")), *owner)
        return self._bytes[self._names[found["id"]]]


def _decoded(name: str, content: Content) -> bytes:
    if content.base64 is None:
        return (content.text or "").encode()
    try:
        return base64.b64decode("".join(content.base64.split()), validate=True)
    except ValueError:
        raise Mistakes(Finding(("contents", name, "base64"), f"The content of {name} is not base64.")) from None
