"""RunAdminService: lists, explains, approves, repeats and records runs."""

from __future__ import annotations

from typing import Any

from tailrace.admin.v1 import runs_pb2 as pb
from tailrace_engine.api.admin import refusing_invalid_apps
from tailrace_engine.api.encoding import shown_status, timestamp
from tailrace_engine.api.requests import check_status, decode
from tailrace_engine.cases.recording import Recorder
from tailrace_engine.running.commands import Commands
from tailrace_engine.running.forks import Forks
from tailrace_engine.running.report import Line, Report
from tailrace_engine.running.runs import Runs
from tailrace_engine.store.runs import Summary
from tailrace_rpc.auth import Context

_USUAL_PAGE, _LARGEST_PAGE = 50, 1000
_LARGEST_COUNT = 2**31 - 1


class RunAdminServicer:
    def __init__(self, runs: Runs, commands: Commands, forks: Forks, recorder: Recorder) -> None:
        self._runs = runs
        self._commands = commands
        self._forks = forks
        self._recorder = recorder

    async def ListRuns(self, request: pb.ListRunsRequest, context: Context) -> pb.ListRunsResponse:
        statuses = check_status(request.status)
        most = min(max(request.limit, 0) or _USUAL_PAGE, _LARGEST_PAGE)
        return pb.ListRunsResponse(
            runs=map(_summary, await self._runs.stores.runs.newest(request.app_id, statuses, request.before, most))
        )

    async def DescribeRun(self, request: pb.DescribeRunRequest, context: Context) -> pb.DescribeRunResponse:
        replay, report = await self._runs.replay(await self._runs.find(request.run_id)), Report()
        steps, scheduler = list(map(_step, await report.read(replay))), replay.fold.scheduler
        count, usage, _ = scheduler.totals()
        note, secrets = scheduler.result.error if scheduler.result else scheduler.hold, replay.fold.plan.secrets
        summary = _summary(Summary(replay.header, replay.status, count, usage.tokens))
        return pb.DescribeRunResponse(
            run=summary, note=secrets.mask(note) if secrets else note, steps=steps, omitted=report.omitted
        )

    async def ApproveRun(self, request: pb.ApproveRunRequest, context: Context) -> pb.ApproveRunResponse:
        await self._commands.approve(await self._runs.find(request.run_id))
        return pb.ApproveRunResponse()

    async def RetryRun(self, request: pb.RetryRunRequest, context: Context) -> pb.RetryRunResponse:
        return pb.RetryRunResponse(run_id=(await self._forks.retry(request.run_id)).id)

    async def ForkRun(self, request: pb.ForkRunRequest, context: Context) -> pb.ForkRunResponse:
        inputs = decode("inputs", request.inputs_json or "{}", dict[str, Any])
        with refusing_invalid_apps():
            header = await self._forks.fork(request.run_id, request.at, inputs, request.query, request.file.encode())
        return pb.ForkRunResponse(run_id=header.id)

    async def RecordRun(self, request: pb.RecordRunRequest, context: Context) -> pb.RecordRunResponse:
        return pb.RecordRunResponse(case=await self._recorder.record(request.run_id))


def _summary(summary: Summary) -> pb.RunSummary:
    header = summary.header
    return pb.RunSummary(
        id=header.id,
        app_id=header.app_id,
        user=header.end_user,
        status=shown_status(summary.status),
        steps=summary.steps,
        tokens=min(summary.tokens, _LARGEST_COUNT),
        create_time=timestamp(header.created_at),
        parent_id=header.parent_id,
    )


def _step(line: Line) -> pb.Step:
    facts = {
        "node_id": line.node.id,
        "type": line.node.type,
        "title": line.node.title,
        "status": line.status,
        "note": line.note,
    }
    return pb.Step(round=line.round, seconds=line.seconds, tokens=min(line.tokens, _LARGEST_COUNT), **facts)
