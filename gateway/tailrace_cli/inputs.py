"""The `-i NAME=VALUE` options of a run."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from grpc.aio import Channel

from tailrace.uploads.v1.service_pb2 import UploadFileRequest
from tailrace.uploads.v1.service_pb2_grpc import FileServiceStub
from tailrace_cli.arguments import path_of, read_file, split_assignment, text_of
from tailrace_cli.errors import CommandError
from tailrace_rpc.auth import bearer

ATTACHMENTS = "sys.files"
_CHUNK_BYTES = 1024 * 1024


class Inputs:
    """`@PATH` is a file for a file input, and the file's text for any other."""

    def __init__(self, declared: dict[str, str], channel: Channel, api_key: str, user: str) -> None:
        self._types = declared
        self._files = FileServiceStub(channel)
        self._api_key = api_key
        self._user = user

    async def read(self, assignments: list[str]) -> dict[str, Any]:
        inputs: dict[str, Any] = {}
        for name, text in map(split_assignment, assignments):
            if name not in self._types:
                raise CommandError(f"There is no input {name}. There are: {', '.join(self._types)}.")
            if self._types[name].startswith("file"):
                inputs.setdefault(name, []).append(await self._file(text))
            else:
                inputs[name] = text_of(text)
        return inputs

    async def _file(self, text: str) -> dict[str, str]:
        if text.startswith(("http://", "https://")):
            return {"url": text}
        path = path_of(text)
        uploaded = await self._files.UploadFile(
            self._pieces(path.name, read_file(path)), metadata=bearer(self._api_key)
        )
        return {"upload_file_id": uploaded.file.id}

    def _pieces(self, name: str, content: bytes) -> Iterator[UploadFileRequest]:
        yield UploadFileRequest(user=self._user, name=name)
        for start in range(0, len(content), _CHUNK_BYTES):
            yield UploadFileRequest(content=content[start : start + _CHUNK_BYTES])
