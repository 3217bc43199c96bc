"""What one attempt of a waiting node sees of its run."""

from __future__ import annotations

from time import time
from typing import TYPE_CHECKING, NamedTuple

from tailrace.executions import Log
from tailrace_engine.core.behaviour import Container, Turn
from tailrace_engine.core.diary import Diary
from tailrace_engine.core.entries import Briefed, Logged, Note, Noted, Streamed
from tailrace_engine.core.frames import Job
from tailrace_rpc.ids import derived_id

if TYPE_CHECKING:
    from tailrace_engine.running.runner import Runner


class Attempt(NamedTuple):
    runner: Runner
    job: Job

    @property
    def owner(self) -> tuple[str, str]:
        return self.runner.app_id, self.runner.user

    @property
    def idempotency_key(self) -> str:
        return derived_id(self.runner.id, self.job.index)

    @property
    def run_id(self) -> str:
        return self.runner.id

    @property
    def retries(self) -> int:
        return self.job.retries

    @property
    def stopped(self) -> bool:
        return self.job.over

    @property
    def lane(self) -> list[int]:
        rounds, job = [], self.job
        while job.container is not None:
            if isinstance(container := job.container.node.behaviour, Container) and container.parallel:
                rounds.append(job.round[-1])
            job = job.container
        return rounds

    @property
    def diary(self) -> Diary:
        return self.job.open_diary()

    def stream(self, texts: list[str], reasoning: bool = False) -> None:
        self.runner.report(self.job, Streamed(self.job.key, texts, reasoning))

    def begin(self, start: bytes) -> None:
        self.runner.report(self.job, Briefed(self.job.key, start))

    def note(self, note: Note) -> None:
        self.runner.report(self.job, Noted(self.job.key, note))

    def log(self, log: Log) -> None:
        if self.diary.is_news(log):
            self.runner.report(self.job, Logged(time(), self.job.key, log))

    async def settled(self) -> bool:
        return await self.runner.settled()

    async def history(self, most_turns: int) -> list[Turn]:
        return await self.runner.home.history(most_turns)
