"""`tailrace runs tail` and `tailrace runs answer`: to a server's run what `run` and `resume` are to a file's."""

from __future__ import annotations

import json
import shlex
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from tailrace.client.errors import TailraceError
from tailrace.client.run import RUNS
from tailrace.client.transport import Transport
from tailrace.client.web import open_web
from tailrace.runs.v1 import events_pb2 as pb
from tailrace.runs.v1.service_pb2 import FollowRunRequest, FollowRunResponse, GetRunRequest, GetRunResponse
from tailrace_cli import questions
from tailrace_cli.arguments import split_assignment, text_of
from tailrace_cli.errors import CommandError
from tailrace_cli.inputs import type_of
from tailrace_cli.output import PAUSED, Output
from tailrace_cli.progress import Progress
from tailrace_cli.remote import Remote

_PATIENCE_SECONDS = 30


async def tail(remote: Remote, run_id: str, as_json: bool) -> int:
    """Gives the exit status."""
    output = Output(as_json) if as_json else _Transcript(as_json)
    async with _connected(remote) as transport:
        await output.show(_from_the_beginning(transport, run_id))
    if output.last.HasField("run_paused"):
        run = shlex.quote(run_id)
        questions.explain(output.last.run_paused, f"tailrace runs answer {run}", f"tailrace runs approve {run}")
        return PAUSED
    output.raise_failure()
    return 0


async def answer(remote: Remote, run_id: str, given: questions.Answer, user: str) -> None:
    async with _connected(remote) as transport:
        found = await transport.call(f"{RUNS}/GetRun", GetRunRequest(run_id=run_id), GetRunResponse)
    form = questions.form_of(found.last.run_paused, given.form)
    fields, inputs = questions.fields_of(form), {}
    for name, text in map(split_assignment, given.assignments):
        inputs[name] = {"url": text} if type_of(name, fields).startswith("file") else text_of(text)
    body = json.dumps({"user": user, "action": given.action, "inputs": inputs}).encode()
    remote.open("POST", "v1", "form", "human_input", form.token, body=body).close()


class _Transcript(Output):
    """A run's past is shown as it was: a workflow's text too, and text that was taken back."""

    def _print(self, event: pb.Event, progress: Progress, streamed: bool) -> None:
        if event.HasField("text_replaced"):
            progress.write(f"\n[The text starts again.]\n{event.text_replaced.text}")
        progress.write(event.text_chunk.text)


@asynccontextmanager
async def _connected(remote: Remote) -> AsyncIterator[Transport]:
    remote.call("GET", "runs", limit=1)  # A server that restarts is waited for, and one that was never there is not.
    try:
        async with open_web(remote.base, remote.token, _PATIENCE_SECONDS) as transport:
            yield transport
    except TailraceError as error:
        raise CommandError(str(error)) from None


async def _from_the_beginning(transport: Transport, run_id: str) -> AsyncIterator[FollowRunResponse]:
    request = FollowRunRequest(run_id=run_id, after="0")
    async for response in transport.stream(f"{RUNS}/FollowRun", request.SerializeToString, FollowRunResponse):
        request.after = response.events[-1].id if response.events else request.after
        yield response
