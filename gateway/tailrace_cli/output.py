"""Prints a run: its answer, its outputs or its events on stdout, and its progress on stderr."""

from __future__ import annotations

import json
import sys
from collections.abc import AsyncIterable
from contextlib import closing

import msgspec

from tailrace.runs.v1 import events_pb2 as pb
from tailrace.runs.v1.service_pb2 import FollowRunResponse, StartRunResponse
from tailrace_cli.errors import CommandError
from tailrace_cli.findings import printable
from tailrace_cli.progress import Progress, open_progress
from tailrace_gateway.dialect import Dialect

PAUSED, INTERRUPTED = 3, 130


class Output:
    def __init__(self, as_json: bool) -> None:
        self.run = pb.Run()
        self.last = pb.Event()
        self._as_json = as_json

    async def show(self, responses: AsyncIterable[StartRunResponse | FollowRunResponse], streamed: bool = True) -> None:
        """If the text is not streamed, it is printed whole at the end."""
        with closing(open_progress()) as progress:
            async for response in responses:
                self.run = response.run if response.HasField("run") else self.run
                for self.last in response.events:
                    progress.note(self.last)
                    self._print(self.last, progress, streamed)

    def raise_failure(self) -> None:
        if self.last.run_finished.status == pb.STATUS_FAILED:
            raise CommandError(printable(f"The run failed: {self.last.run_finished.error}"))

    def _print(self, event: pb.Event, progress: Progress, streamed: bool) -> None:
        kind, is_workflow = event.WhichOneof("kind"), self.run.kind == pb.APP_KIND_WORKFLOW
        if self._as_json:
            lines = Dialect(self.run).translate([event])
            progress.write("".join(f"{msgspec.json.encode(line).decode()}\n" for line in lines))
        elif is_workflow or not streamed:
            if kind == "run_finished" and event.run_finished.status != pb.STATUS_FAILED:
                outputs = json.loads(event.run_finished.outputs_json)
                progress.write(json.dumps(outputs, ensure_ascii=False, indent=2) if is_workflow else outputs["answer"])
        elif kind == "text_chunk":
            progress.write(event.text_chunk.text)
        elif kind == "text_replaced":
            if not sys.stdout.isatty():
                raise CommandError(
                    "A model call failed after some of its text was printed, and a pipe cannot take that back."
                )
            progress.write(f"\n[A model call failed. The answer starts again.]\n{event.text_replaced.text}")
