"""CaseService: runs the tests of an app."""

from __future__ import annotations

import asyncio
import time

from tailrace.admin.v1 import cases_pb2 as pb
from tailrace_dsl import InvalidApp
from tailrace_dsl.document import Document
from tailrace_engine.api.admin import refusing_invalid_apps
from tailrace_engine.cases.files import CaseFiles
from tailrace_engine.cases.format import Finding, Mistakes, Nested, load_cases
from tailrace_engine.cases.scenes import Play
from tailrace_engine.cases.stage import Stage
from tailrace_rpc.auth import Context

_MOST_FINDINGS = 20


class CaseServicer:
    def __init__(self, stage: Stage) -> None:
        self._stage = stage

    async def RunCases(self, request: pb.RunCasesRequest, context: Context) -> pb.RunCasesResponse:
        with refusing_invalid_apps():
            cast = await self._stage.cast(request.app)
        try:
            document = await asyncio.to_thread(Document, request.cases, strict=True)
            file = load_cases(document.value)
            files = CaseFiles(file.contents, request.files)
        except InvalidApp as error:
            findings = [pb.Finding(line=one.line, message=one.message, detail=one.fix) for one in error.problems]
            return pb.RunCasesResponse(results=[pb.CaseResult(findings=findings)])
        except Mistakes as mistakes:
            return pb.RunCasesResponse(results=[pb.CaseResult(findings=_findings([*mistakes.findings], document))])
        cases = Nested(file).inner("cases")
        names = [one.name or f"case {number}" for number, one in enumerate(file.cases, 1)] or [file.name]
        plays = [
            (name, Play(case, cast, files)) for name, case in zip(names, cases, strict=True) if request.only in name
        ]
        if files.wanted:
            return pb.RunCasesResponse(wanted_files=sorted(files.wanted))
        return pb.RunCasesResponse(results=[await self._run(name, play, document) for name, play in plays])

    async def _run(self, name: str, play: Play, document: Document) -> pb.CaseResult:
        began = time.monotonic()
        verdict = await self._stage.run(play)
        return pb.CaseResult(
            name=name,
            ran=verdict.ran,
            recorded=any(scene.turn.recorded for scene in play.scenes),
            seconds=time.monotonic() - began,
            findings=_findings(verdict.findings, document),
            nodes=[pb.NodeChange(**row._asdict()) for row in verdict.rows],
        )


def _findings(findings: list[Finding], document: Document) -> list[pb.Finding]:
    if len(findings) > _MOST_FINDINGS + 1:
        more = findings[_MOST_FINDINGS:]
        findings = [*findings[:_MOST_FINDINGS], Finding(more[0].location, f"And {len(more)} more, from here on.")]
    return [pb.Finding(line=document.line(one.location), message=one.message, detail=one.detail) for one in findings]
