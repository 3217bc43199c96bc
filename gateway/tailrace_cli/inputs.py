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


def type_of(name: str, declared: dict[str, str]) -> str:
    if name not in declared:
        raise CommandError(f"There is no input {name}. There are: {', '.join(declared)}.")
    return declared[name]


def is_url(text: str) -> bool:
    return text.startswith(("http://", "https://"))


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
            if type_of(name, self._types).startswith("file"):
                inputs.setdefault(name, []).append(await self._file(text))
            else:
                inputs[name] = text_of(text)
        return inputs

    async def upload(self, name: str, content: bytes) -> str:
        """Gives the file's id."""
        return (await self._files.UploadFile(self._pieces(name, content), metadata=bearer(self._api_key))).file.id

    async def _file(self, text: str) -> dict[str, str]:
        if is_url(text):
            return {"url": text}
        path = path_of(text)
        return {"upload_file_id": await self.upload(path.name, read_file(path))}

    def _pieces(self, name: str, content: bytes) -> Iterator[UploadFileRequest]:
        yield UploadFileRequest(user=self._user, name=name)
        for start in range(0, len(content), _CHUNK_BYTES):
            yield UploadFileRequest(content=content[start : start + _CHUNK_BYTES])
