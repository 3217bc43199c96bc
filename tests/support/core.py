"""Drives the core by hand: the test is the runner, and decides what finishes when."""

import itertools

from tailrace import events
from tailrace.executions import Failure, Outcome
from tailrace_engine.compiler import compile_app
from tailrace_engine.core.behaviour import Container, Inline, NodeError
from tailrace_engine.core.entries import Attempted, Begun, Ended, Opened, Streamed
from tailrace_engine.core.fold import Fold

NO_PORTS = dict.fromkeys(["models", "sandbox", "agents", "ask_seconds", "tools", "files", "limits", "children"])


def compiled(source):
    return compile_app(source, NO_PORTS)


class Run:
    def __init__(self, source, query="hi", **inputs):
        self.program = compiled(source) if isinstance(source, bytes) else source
        self.fold, self.entries, self.events, self._clock = Fold(self.program.plan), [], [], itertools.count()
        variables = {variable.name: variable.value for variable in self.program.conversation_variables}
        self.apply(
            Begun(0, self.program.start.check(inputs), {"query": query, "files": []}, variables, self.program.start.id)
        )

    def apply(self, entry):
        self.entries.append(entry)
        self.fold.apply(entry)
        self.events += self.fold.take().events

    @property
    def running(self):
        return list(self.fold.scheduler.running.values())

    def job(self, node_id):
        return next(job for job in self.running if job.node.id == node_id)

    def can_step(self, job):
        behaviour = job.node.behaviour
        return isinstance(behaviour, Inline) or (
            isinstance(behaviour, Container) and bool(job.verdict or not job.rounds)
        )

    def step(self, job):
        """For a job that needs nothing from outside."""
        if isinstance(job.node.behaviour, Container):
            return self.end(job, job.verdict) if job.verdict else self.apply(Opened(next(self._clock), job.key))
        try:
            return self.end(job, job.node.behaviour.compute(job.frame.scope))
        except NodeError as error:
            return self.end(job, error.outcome)

    def end(self, job, outcome):
        self.apply(Attempted(next(self._clock), job.key, outcome))

    def settle(self):
        """Go as far as is possible without a waiting node."""
        while job := next(filter(self.can_step, self.running), None):
            self.step(job)
        if not self.running and not self.of(events.RunFinished):
            self.apply(Ended(next(self._clock)))
        return self

    def say(self, node_id, *texts, reasoning=False):
        self.apply(Streamed(self.job(node_id).key, list(texts), reasoning))
        return self

    def finish(self, node_id, **outputs):
        self.end(self.job(node_id), Outcome(outputs))
        return self.settle()

    def fail(self, node_id, message="broken"):
        self.end(self.job(node_id), Outcome(failure=Failure("TestError", message)))
        return self.settle()

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    @property
    def started(self):
        return [event.execution.node.id for event in self.of(events.NodeStarted)]

    @property
    def text(self):
        return text_of(self.events)

    @property
    def result(self):
        (finished,) = self.of(events.RunFinished)
        return finished

    @property
    def outputs(self):
        assert not self.result.error, self.result.error
        return self.result.outputs

    def variable(self, name):
        return self.fold.scheduler.scope.get(("conversation", name))


def run(source, query="hi", **inputs):
    return Run(source, query, **inputs).settle()


def text_of(stream):
    text = ""
    for event in stream:
        if isinstance(event, events.TextChunk | events.TextReplaced):
            text = (text if isinstance(event, events.TextChunk) else "") + event.text
    return text
