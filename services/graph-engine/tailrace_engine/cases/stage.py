"""Compiles an app for cases, and runs them."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from typing import NamedTuple

from async_lru import alru_cache

from tailrace_engine.cases.format import Finding
from tailrace_engine.cases.judging import Judge, Row
from tailrace_engine.cases.ports import offline_ports
from tailrace_engine.cases.rehearsal import rehearse
from tailrace_engine.cases.scenes import Play
from tailrace_engine.cases.script import Cast
from tailrace_engine.compiler import compile_app
from tailrace_settings.schema import Limits


class Verdict(NamedTuple):
    findings: list[Finding]
    """None if the case has passed."""
    ran: bool
    rows: list[Row] = []
    """Of its last turn that ran."""


class Stage:
    def __init__(self, ports: Mapping[str, object], limits: Limits) -> None:
        self.limits = limits
        self.cast = alru_cache(maxsize=16)(self._compile)
        """Raises InvalidApp."""
        self._ports = ports

    async def run(self, play: Play) -> Verdict:
        """It ends with the first turn that fails."""
        # A recording that names a node which is gone cannot pass, but is still worth comparing.
        is_recording = all(scene.turn.recorded and scene.can_start for scene in play.scenes)
        if play.mistakes and not is_recording:
            return Verdict(play.mistakes, ran=False)
        async for rehearsal in rehearse(play, self.limits):
            if (judge := Judge(rehearsal)).findings:
                break
        return Verdict([*play.mistakes, *judge.findings], True, list(judge.rows()))

    async def _compile(self, source: bytes) -> Cast:
        cast = Cast(await asyncio.to_thread(compile_app, source, offline_ports(self._ports)))
        for step, _ in cast.steps.values():
            step.recourse = step.recourse._replace(retry_seconds=0)
        return cast
