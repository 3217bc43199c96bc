"""Runs one row of a batch."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from grpc import StatusCode
from grpc.aio import AioRpcError, Channel

from tailrace.client.decoding import result_of
from tailrace.files import files_in, is_file
from tailrace.runs.v1.events_pb2 import Event, Run
from tailrace.runs.v1.service_pb2 import StartRunRequest
from tailrace.runs.v1.service_pb2_grpc import RunServiceStub
from tailrace.uploads.v1.service_pb2 import DownloadFileRequest
from tailrace.uploads.v1.service_pb2_grpc import FileServiceStub
from tailrace_cli.arguments import read_file
from tailrace_cli.batch.ledger import Ledger, Task
from tailrace_cli.batch.tables import Row, Table, number_in
from tailrace_cli.errors import CommandError
from tailrace_cli.inputs import ATTACHMENTS, Inputs, is_url
from tailrace_rpc.auth import bearer
from tailrace_rpc.refusals import Refusal

QUERY = "query"


class Asker:
    """Says what a row asks of the app."""

    def __init__(self, types: Mapping[str, str], shared: Row, table: Table, folder: Path) -> None:
        self.types = types
        self._shared = shared
        self._table = table
        self._folder = folder

    def asked(self, row: Row) -> Row:
        """An empty cell gives no value. Files are URLs and paths so far."""
        given = {name: row[name] for name in self.types if row.get(name) is not None}
        if self._table.is_csv:
            given = {name: cell for name, cell in given.items() if cell.strip()}
        for name, value in given.items():
            if self.types[name].startswith("file"):
                names = map(str.strip, value.splitlines() if isinstance(value, str) else map(str, _listed(value)))
                given[name] = [one if is_url(one) else str(self._folder / one) for one in names if one]
        return self._shared | given

    def cleaned(self, row: Row) -> Row:
        """Cells as their inputs take them. Raises CommandError."""
        if not self._table.is_csv:
            return row
        cells = {name: cell.strip() for name, cell in row.items() if name in self.types}
        for name, cell in cells.items():
            try:
                cells[name] = number_in(cell, self._table.delimiter) if self.types[name] == "number" else cell
            except ValueError as error:
                raise CommandError(f"The input {name} is in doubt: {error}") from None
        return cells


class RowRunner:
    def __init__(self, asker: Asker, ledger: Ledger, channel: Channel, api_key: str, user: str, files: Path) -> None:
        """`files` is the folder for those that runs give."""
        self._folder = files
        self._files = FileServiceStub(channel)
        self._asker = asker
        self._ledger = ledger
        self._runs = RunServiceStub(channel)
        self._uploads = Inputs({}, channel, api_key, user)
        self._metadata = bearer(api_key)
        self._user = user

    async def run(self, task: Task) -> dict[str, Any]:
        """Its key makes a row that was begun before go on from its journal. A fault of the row alone is its result."""
        try:
            request = await self._request(self._asker.asked(self._asker.cleaned(task.row)))
            request.idempotency_key = digest_of([task.key, task.attempt, request.inputs_json, request.files_json])
            run, last = Run(), Event()
            async for response in self._runs.StartRun(request, metadata=self._metadata):
                run, last = response.run if response.HasField("run") else run, response.events[-1]
        except CommandError as error:
            return _failure(str(error))
        except AioRpcError as error:
            if error.code() is not StatusCode.INVALID_ARGUMENT:
                raise
            return _failure(Refusal.from_error(error).message)
        result = result_of(run, last)
        why = (result.hold or "The run waits for a form.") if result.status == "paused" else result.error
        outputs = {name: await self._saved(value) for name, value in result.outputs.items()}
        return {"status": result.status, "outputs": outputs, "error": why, "tokens": result.usage.tokens}

    async def _request(self, asked: Row) -> StartRunRequest:
        inputs = {
            name: [await self._file(one) for one in value] if self._asker.types[name].startswith("file") else value
            for name, value in asked.items()
        }
        files, query = json.dumps(inputs.pop(ATTACHMENTS, [])), str(inputs.get(QUERY, ""))
        return StartRunRequest(
            user=self._user, query=query, inputs_json=json.dumps(inputs), files_json=files, result_only=True
        )

    async def _file(self, name: str) -> dict[str, str]:
        if is_url(name):
            return {"url": name}
        content = read_file(path := Path(name))
        digest = f"{hashlib.sha256(content).hexdigest()} {path.name}"
        file_id = self._ledger.uploaded(digest) or await self._uploads.upload(path.name, content)
        return {"upload_file_id": self._ledger.uploaded(digest, file_id)}

    async def _saved(self, value: Any) -> Any:
        """A file's link would end with the batch, so it is replaced by the path of a copy."""
        if not is_file(value):
            return [await self._saved(item) for item in value] if files_in(value) else value
        request = DownloadFileRequest(id=str(value.get("related_id")))
        responses = aiter(self._files.DownloadFile(request, metadata=self._metadata))
        try:
            file = (await anext(responses)).file
        except AioRpcError as error:
            if error.code() is StatusCode.NOT_FOUND:  # It only has the shape of a file.
                return value
            raise
        path = self._folder / file.id / Path(file.name).name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"".join([response.content async for response in responses]))
        return str(path)


def digest_of(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def _failure(error: str) -> dict[str, Any]:
    return {"status": "failed", "outputs": {}, "error": error, "tokens": 0}


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
