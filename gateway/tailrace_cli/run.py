"""`tailrace run`: hosts the services in this process, and is their client."""

from __future__ import annotations

import json
import sys
from contextlib import closing
from pathlib import Path

import msgspec
import uvloop

from tailrace.admin.v1.service_pb2 import CreateAppRequest
from tailrace.admin.v1.service_pb2_grpc import AdminServiceStub
from tailrace.runs.v1 import events_pb2 as pb
from tailrace.runs.v1.service_pb2 import StartRunRequest
from tailrace.runs.v1.service_pb2_grpc import RunServiceStub
from tailrace_cli.check import check_source, has_errors
from tailrace_cli.errors import CommandError
from tailrace_cli.findings import describe, printable, read_file
from tailrace_cli.hosting import local_engine
from tailrace_cli.inputs import ATTACHMENTS, Inputs
from tailrace_cli.progress import Progress, open_progress
from tailrace_gateway.dialect import Dialect
from tailrace_rpc.auth import bearer


def run_file(path: Path, assignments: list[str], query: str, user: str, print_json: bool) -> None:
    if not all(text == text.encode(errors="replace").decode() for text in (query, user, *assignments)):
        raise CommandError("The arguments are not UTF-8 text.")
    uvloop.run(_run(path, assignments, StartRunRequest(user=user, query=query), print_json))


async def _run(path: Path, assignments: list[str], request: StartRunRequest, print_json: bool) -> None:
    source = read_file(path)
    async with local_engine() as local:
        report = await check_source(local, source)
        if has_errors(report) or report["needs"]:
            raise CommandError("\n".join(describe(path, report)))
        app = await AdminServiceStub(local.channel).CreateApp(CreateAppRequest(source=source), metadata=local.as_admin)
        declared = {field["name"]: field["type"] for field in report["inputs"]}
        inputs = await Inputs(declared, local.channel, app.api_key, request.user).read(assignments)
        request.files_json = json.dumps(inputs.pop(ATTACHMENTS, []))
        request.inputs_json = json.dumps(inputs)
        run = pb.Run()
        with closing(open_progress()) as progress:
            async for response in RunServiceStub(local.channel).StartRun(request, metadata=bearer(app.api_key)):
                run = run if run.id else response.run
                for event in response.events:
                    progress.note(event)
                    _print(run, event, progress, print_json)
    if event.run_finished.status == pb.STATUS_FAILED:
        raise CommandError(printable(f"The run failed: {event.run_finished.error}"))


def _print(run: pb.Run, event: pb.Event, progress: Progress, print_json: bool) -> None:
    kind = event.WhichOneof("kind")
    if print_json:
        progress.write("".join(f"{msgspec.json.encode(line).decode()}\n" for line in Dialect(run).translate([event])))
    elif run.kind == pb.APP_KIND_WORKFLOW:
        if kind == "run_finished" and event.run_finished.status != pb.STATUS_FAILED:
            progress.write(json.dumps(json.loads(event.run_finished.outputs_json), ensure_ascii=False, indent=2))
    elif kind == "text_chunk":
        progress.write(event.text_chunk.text)
    elif kind == "text_replaced":
        if not sys.stdout.isatty():
            raise CommandError(
                "A model call failed after some of its text was printed, and a pipe cannot take that back."
            )
        progress.write(f"\n[A model call failed. The answer starts again.]\n{event.text_replaced.text}")
