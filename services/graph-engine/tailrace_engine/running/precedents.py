"""What a fork takes over from the run that it repeats: each outcome whose node and inputs are unchanged."""

from __future__ import annotations

import hashlib
import re
from itertools import dropwhile
from typing import Literal

import msgspec
from msgspec.structs import replace

import tailrace_dsl as dsl
from tailrace.executions import Outcome
from tailrace_dsl.fields import Selector
from tailrace_dsl.signatures import reads_of
from tailrace_engine.core.behaviour import Asking, Resumable, Waiting
from tailrace_engine.core.entries import Attempted, Briefed, Entry, Key, Note
from tailrace_engine.core.frames import Job
from tailrace_engine.core.links import relinked
from tailrace_engine.running.relinking import new_links
from tailrace_engine.running.replay import Replay
from tailrace_files import Storage

_COSMETIC = ("title", "desc", "selected", "height", "width", "retry_config", "isInIteration", "isInLoop")
# These differ in every run, and do not make a finished node worth doing again.
_VOLATILE = {("sys", name) for name in ("workflow_run_id", "workflow_id", "timestamp", "conversation_id")}
# After any other, an agent that went the same way would fail the same way.
_OUTSIDE_FAILURES = ("ModelError", "AgentServiceError")
# A file with a new link is the same file.
_SIGNATURE = re.compile(rb"/file-preview\?expires=\d+&sign=\w+")

# A digest of each setting of a node, and of each variable that it reads. Only the names of those have a dot.
Fingerprint = dict[str, str]


class Precedents:
    def __init__(self, graph: dsl.Graph) -> None:
        self.links: dict[str, str] = {}
        """New ones, for the files that the run began with or made."""
        self._fingerprints = Fingerprints(graph)
        self._graph = graph
        self._outcomes: dict[Key, tuple[Fingerprint, Outcome]] = {}
        self._agents: dict[Key, tuple[Fingerprint, Job]] = {}

    async def learn(self, origin: Replay, redo_from: str, storage: Storage) -> None:
        """`origin` has read nothing yet."""
        theirs, redone = Fingerprints(origin.version.program.graph), self._graph.downstream(redo_from)

        def watch(entry: Entry) -> None:
            if type(entry) is Briefed and entry.key[0] not in redone:
                job = origin.fold.scheduler.running[entry.key]
                self._agents[entry.key] = theirs.of(job), job
            elif type(entry) is Attempted and entry.key[0] not in redone:
                job, outcome = origin.fold.scheduler.running[entry.key], entry.outcome
                stands = outcome.failure is None or job.node.recourse.strategy is not None
                if outcome.failure is None or outcome.failure.type not in _OUTSIDE_FAILURES:
                    self._agents.pop(entry.key, None)
                if stands and isinstance(job.node.behaviour, Waiting | Asking) and _stands_alone(job):
                    reused = replace(outcome, usage=None, details=outcome.details | {"reused_from": origin.header.id})
                    self._outcomes[entry.key] = theirs.of(job), reused

        await origin.skip_to_end(watch)
        held = [outcome.outputs for _, outcome in self._outcomes.values()]
        held += [begun.inputs, begun.system, begun.conversation] if (begun := origin.fold.begun) else []
        self.links = await new_links(storage, origin.header.owner, held)

    def find(self, job: Job) -> Outcome | None:
        fingerprint, outcome = self._outcomes.get(job.key, ({}, None))
        if outcome is None or fingerprint != self._fingerprints.of(job):
            return None
        return replace(outcome, outputs=relinked(outcome.outputs, self.links))

    def notes(self, job: Job) -> list[Note]:
        """Of an agent that was cut short: its calls, less those that failed at the end."""
        fingerprint, earlier = self._agents.get(job.key, ({}, None))
        if job.diary or not (earlier and earlier.diary and _stands_alone(earlier)):
            return []
        kept = list(dropwhile(lambda note: note.failed, reversed(earlier.diary.notes)))[::-1]
        return [replace(note, usage=None) for note in kept] if fingerprint == self._fingerprints.of(job) else []


def _stands_alone(job: Job) -> bool:
    behaviour = job.node.behaviour
    return not (job.diary and isinstance(behaviour, Resumable)) or behaviour.stands_alone(job.diary)


class Fingerprints:
    def __init__(self, graph: dsl.Graph) -> None:
        self._nodes = {node.id: (_settings(node), _selectors(node)) for node in graph.walk()}

    def of(self, job: Job) -> Fingerprint:
        """Of the node's settings, and the present value of all that they name."""
        settings, selectors = self._nodes[job.node.id]
        return settings | {".".join(selector): digest_of(job.frame.scope.get(selector, None)) for selector in selectors}


def digest_of(value: object, order: Literal["sorted"] | None = None) -> str:
    return hashlib.sha256(_SIGNATURE.sub(b"", msgspec.json.encode(value, order=order))).hexdigest()


def _settings(node: dsl.Node) -> Fingerprint:
    stated = {name: value for name, value in node.data.items() if name not in _COSMETIC and value is not None}
    return {name: digest_of(value, "sorted") for name, value in stated.items()}


def _selectors(node: dsl.Node) -> list[Selector]:
    # Memory and vision read these without naming them.
    implied = [("sys", "query")] if node.data.get("memory") is not None else []
    implied += [("sys", "files")] if node.data.get("vision") else []
    return sorted({*(read.selector for read in reads_of(node)), *implied} - _VOLATILE)
