"""Decides what runs when. The same entries always give the same events, live or in a replay."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable

from msgspec.structs import replace

from tailrace import events
from tailrace.executions import Failure, Outcome, Status, Values
from tailrace.usage import Usage, plain
from tailrace_engine.core.behaviour import Container, NodeError, Resumable
from tailrace_engine.core.citations import Citations
from tailrace_engine.core.entries import (
    Answered,
    Approved,
    Asked,
    Attempted,
    Begun,
    Briefed,
    DiaryEntry,
    Ended,
    Entry,
    Heard,
    Held,
    Key,
    Logged,
    Noted,
    Opened,
    Paused,
    Recovered,
    Resumed,
    Streamed,
    WaitEntry,
)
from tailrace_engine.core.forms import form_ending
from tailrace_engine.core.frames import Chunks, Frame, FrameClosed, FrameOpened, Job, Restarted, StepSkipped
from tailrace_engine.core.links import relinked
from tailrace_engine.core.plan import Plan, Step
from tailrace_engine.core.scope import Scope

_NO_USAGE = Usage()


class Scheduler:
    def __init__(self, plan: Plan, emit: Callable[[events.Event], None]) -> None:
        self.ready: deque[Job] = deque()
        """Jobs to attempt, open or close. The runner takes them, and passes over any that is `over`."""
        self.stopped: deque[Job] = deque()
        """Jobs to cancel. The runner takes them."""
        self.running: dict[Key, Job] = {}
        """When there are none, only `Ended` is left to apply."""
        self.scope = Scope({"env": plan.environment})
        self.usage = _NO_USAGE
        self.forms: dict[str, Job] = {}
        """The open ones, by their tokens."""
        self.hold = ""
        self.approvals = 0
        self.paused = False
        self.may_resume = False
        self.origin: tuple[str, str] | None = None
        self.history: list[tuple[str, str, list[Values]]] | None = None
        self.result: events.RunFinished | None = None
        self._plan = plan
        self._emit = emit
        self._outputs: Values = {}
        self._citations = Citations()
        self._steps = 0
        self._failures = 0
        self._error = ""

    def totals(self) -> tuple[int, Usage, float | None]:
        """The steps and the usage so far, and when the run ended."""
        return self._steps, self.usage, self.result.at if self.result else None

    def scopes(self) -> set[Scope]:
        """All that a node can still read."""
        return {scope for job in self.running.values() for scope in job.frame.scope.chain()}

    def apply(self, entry: Entry) -> None:
        match entry:
            case Attempted():
                self._attempted(self.running[entry.key], entry.outcome, entry.at)
            case Streamed():
                self._streamed(self.running[entry.key], entry)
            case Begun():
                self._begin(entry)
            case Ended():
                self._end(entry)
            case Opened():
                self._open(self.running[entry.key], entry.at)
            case Recovered():
                self._restart()
            case Briefed() | Noted() | Logged() | Heard():
                self._keep_diary(self.running[entry.key], entry)
            case _:
                self._wait_or_go_on(entry)

    def _streamed(self, job: Job, entry: Streamed) -> None:
        if isinstance(job.node.behaviour, Resumable):
            job.open_diary().said += entry.texts
        self._emit(Chunks(job, entry.texts, entry.reasoning))

    def _restart(self) -> None:
        for job in self.running.values():
            self.ready.append(job)
            if job.diary:
                job.diary.said.clear()
        self._emit(Restarted())

    def _keep_diary(self, job: Job, entry: DiaryEntry) -> None:
        diary = job.open_diary()
        match entry:
            case Briefed():
                diary.start = entry.start
            case Noted(note=note):
                diary.notes.append(note)
                if note.usage:
                    self._spend(job.container, note.usage)
            case Logged(log=log):
                diary.logs[log.id] = log
                self._emit(events.AgentLogged(job, log, diary.started_at.setdefault(log.id, entry.at), entry.at))
            case Heard():
                assert job.form is not None
                assert job.verdict is not None
                diary.hear(job.form.token, job.verdict)
                self._emit(form_ending(job.node, job.verdict, entry.at))
                job.form = job.verdict = None
                self.ready.append(job)

    def _wait_or_go_on(self, entry: WaitEntry) -> None:
        match entry:
            case Asked():
                job = self.forms[entry.form.token] = self.running[entry.key]
                job.form = entry.form
                if entry.call:
                    job.open_diary().question = entry.call
                self._emit(events.FormRequested(job, entry.form))
            case Answered():
                job = self.running[entry.key]
                job.verdict, self.may_resume = entry.outcome, self.paused
                self._close_form(job)
                self.ready.append(job)
            case Held():
                self.hold = entry.reason
            case Approved():
                self.hold, self.approvals, self.may_resume = "", self.approvals + 1, self.paused
                self.ready.extend(self.running.values())
            case Paused():
                self.paused = True
                forms = [events.FormRequested(job, job.form) for job in self.forms.values() if job.form]
                self._emit(events.RunPaused(forms, self.hold, self._outputs, self.usage, self._steps, entry.at))
            case Resumed():
                self.paused = self.may_resume = False
                if entry.conversation is not None:
                    self.scope.owners["conversation"] = dict(entry.conversation)
                for scope in self.scopes() if entry.links else ():
                    scope.owners |= {owner: relinked(scope.all_of(owner), entry.links) for owner in scope.owners}
                self.ready.clear()
                self.ready.extend(self.running.values())
                self._emit(events.RunResumed())

    def _close_form(self, job: Job) -> None:
        if job.form:
            self.forms.pop(job.form.token, None)

    def _begin(self, entry: Begun) -> None:
        self.origin, self.history = entry.origin, entry.history
        self.scope.owners |= {"sys": entry.system, "conversation": dict(entry.conversation), entry.entry: entry.inputs}
        self._emit(events.RunStarted(entry.inputs | {f"sys.{name}": value for name, value in entry.system.items()}))
        frame, entries = Frame(self._plan.graph, self.scope, None, ()), self._plan.graph.entries
        (chosen,) = [step for step in entries if step.id == entry.entry]
        self._enter(frame, [chosen], entry.at)
        if len(entries) > 1:
            self._follow(frame, [(step, False) for step in entries if step is not chosen], chosen, "", entry.at)

    def _end(self, entry: Ended) -> None:
        self._stop(lambda job: True, entry.at)
        self.hold, error = "", self._error or entry.error
        status: Status = (
            "failed"
            if error
            else "stopped"
            if entry.stopped
            else "partial-succeeded"
            if self._failures
            else "succeeded"
        )
        self.result = events.RunFinished(
            status, self._outputs, error, self.usage, self._steps, self._failures, entry.at, self._citations.numbered()
        )
        self._emit(self.result)

    def _enter(self, frame: Frame, entries: list[Step], at: float) -> None:
        if frame.graph.locks:
            self._emit(FrameOpened(frame, entries))
        self._follow(frame, [(step, True) for step in entries], None, "", at)

    def _follow(
        self, frame: Frame, edges: list[tuple[Step, bool]], source: Step | None, handle: str, at: float
    ) -> None:
        """Settle edges, each taken or not. A step starts once none of its own is open and one was taken."""
        for step, taken in edges:  # It grows as steps are skipped.
            if step.incoming > 1:
                still_open, any_taken = frame.joins.pop(step, (step.incoming, False))
                taken = taken or any_taken
                if still_open > 1:
                    frame.joins[step] = still_open - 1, taken
                    continue
            if taken:
                self._steps += 1
                frame.running += 1
                key = step.id, frame.round
                job = self.running[key] = Job(step, self._steps, at, source, frame.container, frame.round, frame, key)
                self.ready.append(job)
                self._emit(events.NodeStarted(job))
            elif source is not None:
                self._emit(StepSkipped(frame, step, source, handle))
                edges += [(target, False) for _, target in step.edges]

    def _attempted(self, job: Job, outcome: Outcome, at: float) -> None:
        if outcome.usage is not None and not job.is_agent:
            self._spend(job.container, outcome.usage)
        recourse, failure = job.node.recourse, outcome.failure
        if failure is None:
            return self._carry_on(job, "succeeded", outcome, at)
        if job.retries < recourse.retries:
            job.retries += 1
            self.ready.append(job)
            return self._emit(events.NodeRetried(job, outcome, job.retries, at))
        self._failures += 1
        if recourse.strategy is None:
            self._finish(job, "failed", outcome, at)
            return self._abandon(job.frame, failure, at)
        outputs = {**(recourse.defaults or {}), "error_message": failure.message, "error_type": failure.type}
        handle = "fail-branch" if recourse.strategy == "fail-branch" else "source"
        return self._carry_on(job, "partial-succeeded", replace(outcome, outputs=outputs, handle=handle), at)

    def _spend(self, container: Job | None, usage: Usage) -> None:
        self.usage += usage
        while container is not None:
            container.spent += usage
            container = container.container

    def _carry_on(self, job: Job, status: Status, outcome: Outcome, at: float) -> None:
        step, frame = job.node, job.frame
        frame.scope.owners[step.id] = outcome.outputs
        for write in outcome.writes:
            frame.scope.apply(write)
        if outcome.citations and self._plan.cites:
            self._citations.add(outcome.citations)
        if step.behaviour.gives == "outputs":
            self._outputs = self._outputs | outcome.outputs
        self._finish(job, status, outcome, at)
        if step.edges:
            edges = [(target, not step.branches or handle == outcome.handle) for handle, target in step.edges]
            self._follow(frame, edges, step, outcome.handle, at)
        if not frame.running and frame.container is not None:
            self._round_ended(frame.container, frame, None, at)

    def _finish(self, job: Job, status: Status, outcome: Outcome, at: float) -> None:
        if job.diary:
            for log in job.diary.open_logs():
                self._keep_diary(job, Logged(at, job.key, replace(log, status="error", error="Cut short.")))
        del self.running[job.key]
        job.over = True
        job.frame.running -= 1
        self._emit(events.NodeFinished(job, status, outcome, at))

    def _abandon(self, frame: Frame, failure: Failure, at: float) -> None:
        """A failure that nothing handles ends its round, or outside any, the run."""
        container, depth = frame.container, len(frame.round)
        if container is None:
            self._error = failure.message or failure.type
            self._stop(lambda job: True, at)
        else:
            self._stop(lambda job: job.round[:depth] == frame.round and _is_inside(job, container), at)
            self._round_ended(container, frame, failure, at)

    def _stop(self, chosen: Callable[[Job], bool], at: float) -> None:
        for job in [job for job in reversed(self.running.values()) if chosen(job)]:
            self._finish(job, "stopped", Outcome(), at)
            self._close_form(job)
            self.stopped.append(job)
            if not job.frame.running and job.frame.graph.locks:
                self._emit(FrameClosed(job.frame))

    def _open(self, job: Job, at: float) -> None:
        assert isinstance(job.node.behaviour, Container)
        try:
            job.rounds = job.node.behaviour.open(job.frame.scope)
        except NodeError as error:
            self._emit(events.RoundsOpened(job, error.outcome.inputs, 0))
            return self._close(job, error.outcome)
        self._emit(events.RoundsOpened(job, job.rounds.inputs, job.rounds.most_rounds))
        return self._start_rounds(job, at)

    def _round_ended(self, job: Job, frame: Frame, failure: Failure | None, at: float) -> None:
        assert job.rounds is not None
        job.rounds_running -= 1
        if frame.graph.locks:
            self._emit(FrameClosed(frame))
        try:
            job.rounds.ended(frame.round[-1], frame.scope, failure)
        except NodeError as error:
            self._stop(lambda other: _is_inside(other, job), at)
            return self._close(job, error.outcome)
        return self._start_rounds(job, at)

    def _start_rounds(self, job: Job, at: float) -> None:
        assert job.rounds is not None
        assert job.node.body is not None
        while (scope := job.rounds.next()) is not None:
            self._emit(events.RoundStarted(job, job.rounds_started, at))
            self._enter(Frame(job.node.body, scope, job, (*job.round, job.rounds_started)), job.node.body.entries, at)
            job.rounds_started += 1
            job.rounds_running += 1
        if not job.rounds_running:
            self._close(job, job.rounds.outcome())

    def _close(self, job: Job, verdict: Outcome) -> None:
        totals = {"rounds": job.rounds_started, "total_tokens": job.spent.tokens, "total_price": plain(job.spent.price)}
        job.verdict = replace(verdict, details=verdict.details | totals)
        self.ready.append(job)


def _is_inside(job: Job, container: Job) -> bool:
    return job.container is not None and (job.container is container or _is_inside(job.container, container))
