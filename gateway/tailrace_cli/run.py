"""`tailrace run` and `tailrace resume`: they host the services in this process, and are their client.

A run has a data directory of its own, so the engine that opens it picks up that run and no other.
"""

from __future__ import annotations

import json
import shlex
import shutil
import sys
import tempfile
from collections.abc import Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Any

import uvloop

from tailrace.admin.v1.runs_pb2 import ApproveRunRequest
from tailrace.admin.v1.runs_pb2_grpc import RunAdminServiceStub
from tailrace.admin.v1.service_pb2 import CreateAppRequest, CreateKeyRequest
from tailrace.admin.v1.service_pb2_grpc import AdminServiceStub
from tailrace.forms.v1.service_pb2 import SubmitFormRequest
from tailrace.forms.v1.service_pb2_grpc import FormServiceStub
from tailrace.runs.v1 import events_pb2 as pb
from tailrace.runs.v1.service_pb2 import FollowRunRequest, GetRunRequest, GetRunResponse, StartRunRequest
from tailrace.runs.v1.service_pb2_grpc import RunServiceStub
from tailrace_cli import questions
from tailrace_cli.arguments import read_file
from tailrace_cli.check import check_source, has_errors
from tailrace_cli.errors import CommandError
from tailrace_cli.findings import describe
from tailrace_cli.hosting import Local, local_engine
from tailrace_cli.inputs import ATTACHMENTS, Inputs
from tailrace_cli.output import INTERRUPTED, PAUSED, Output
from tailrace_cli.questions import Answer
from tailrace_rpc import tracing
from tailrace_rpc.auth import bearer
from tailrace_settings import Settings, load_settings


def run_file(path: Path, assignments: list[str], query: str, user: str, as_json: bool) -> int:
    """Gives the exit status."""
    require_text(query, user, *assignments)
    run = _LocalRun(load_settings(), as_json)
    with tempfile.TemporaryDirectory(prefix="tailrace-") as scratch:
        run.folder = Path(scratch, "run")
        return run.see_through(run.start(path, assignments, StartRunRequest(user=user, query=query)))


def resume_run(run_id: str, answer: Answer, as_json: bool) -> int:
    require_text(run_id, answer.form, answer.action, *answer.assignments)
    run = _LocalRun(load_settings(), as_json)
    run.folder = run.kept_folder(run_id)
    if not (run.folder / "tailrace.db").exists():
        raise CommandError(f"No run {run_id} waits in {run.folder.parent}. For a server's run, use `runs answer`.")
    return run.see_through(run.resume(run_id, answer))


def require_text(*texts: str) -> None:
    if any(text != text.encode(errors="replace").decode() for text in texts):
        raise CommandError("The arguments are not UTF-8 text.")


class _LocalRun:
    folder: Path

    def __init__(self, settings: Settings, as_json: bool) -> None:
        self._data_dir = settings.data_dir
        self._output = Output(as_json)

    def kept_folder(self, run_id: str) -> Path:
        return self._data_dir / "waiting" / Path(run_id).name

    def see_through(self, first: Coroutine[Any, Any, None]) -> int:
        output = self._output
        try:
            with tracing.exporting("tailrace"):
                uvloop.run(first)
                while output.last.HasField("run_paused"):
                    command = self._keep()
                    if not self._answer_in_terminal(output.last.run_paused):
                        questions.explain(output.last.run_paused, command, f"{command} --approve")
                        return PAUSED
        except KeyboardInterrupt:
            if output.run.id and not output.last.HasField("run_finished"):
                print(f"\nTo go on: {self._keep()}", file=sys.stderr)
            return INTERRUPTED
        shutil.rmtree(self.folder)
        output.raise_failure()
        return 0

    async def start(self, path: Path, assignments: list[str], request: StartRunRequest) -> None:
        source = read_file(path)
        async with local_engine(self.folder) as local:
            report = await check_source(local, source)
            if has_errors(report) or report["needs"]:
                raise CommandError("\n".join(describe(path, report)))
            app = await AdminServiceStub(local.channel).CreateApp(
                CreateAppRequest(source=source), metadata=local.as_admin
            )
            declared = {field["name"]: field["type"] for field in report["inputs"]} | {ATTACHMENTS: "file-list"}
            inputs = await Inputs(declared, local.channel, app.api_key, request.user).read(assignments)
            request.files_json = json.dumps(inputs.pop(ATTACHMENTS, []))
            request.inputs_json = json.dumps(inputs)
            await self._output.show(RunServiceStub(local.channel).StartRun(request, metadata=bearer(app.api_key)))

    async def resume(self, run_id: str, answer: Answer) -> None:
        async with local_engine(self.folder) as local:
            runs = RunServiceStub(local.channel)
            found = await runs.GetRun(GetRunRequest(run_id=run_id), metadata=local.as_admin)
            self._output.run, self._output.last = found.run, found.last
            if not found.last.HasField("run_paused"):  # It was interrupted, or its form has timed out.
                whole = FollowRunRequest(run_id=run_id, after="0", result_only=True)
                await self._output.show(runs.FollowRun(whole, metadata=local.as_admin), streamed=False)
            elif answer.approve or answer.action:
                await _send(local, found, answer)
                rest = FollowRunRequest(run_id=run_id, after=found.last.id)
                await self._output.show(runs.FollowRun(rest, metadata=local.as_admin))

    def _answer_in_terminal(self, paused: pb.RunPaused) -> bool:
        answer = None
        with suppress(EOFError):
            answer = questions.ask(paused) if sys.stdin.isatty() and sys.stderr.isatty() else None
        if answer:
            try:
                uvloop.run(self.resume(self._output.run.id, answer))
            except CommandError as error:
                if not self._output.last.HasField("run_paused"):
                    raise
                print(error, file=sys.stderr)
        return answer is not None

    def _keep(self) -> str:
        """Move the run to where it outlasts this process. Gives the command that resumes it."""
        kept = self.kept_folder(self._output.run.id)
        if self.folder != kept:
            self._data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
            kept.parent.mkdir(exist_ok=True)
            self.folder = Path(shutil.move(self.folder, kept))
        return shlex.join(["tailrace", "resume", self._output.run.id])


async def _send(local: Local, found: GetRunResponse, answer: Answer) -> None:
    run = found.run
    if answer.approve:
        await RunAdminServiceStub(local.channel).ApproveRun(ApproveRunRequest(run_id=run.id), metadata=local.as_admin)
        return
    form = questions.form_of(found.last.run_paused, answer.form)
    key = await AdminServiceStub(local.channel).CreateKey(CreateKeyRequest(app_id=run.app_id), metadata=local.as_admin)
    inputs = await Inputs(questions.fields_of(form), local.channel, key.api_key, run.user).read(
        list(answer.assignments)
    )
    submission = SubmitFormRequest(
        token=form.token, user=run.user, action=answer.action, inputs_json=json.dumps(inputs)
    )
    await FormServiceStub(local.channel).SubmitForm(submission, metadata=local.as_admin)
