"""What a fork takes over from the run that it repeats: each outcome whose node and inputs are unchanged."""

from __future__ import annotations

import hashlib

import msgspec
from msgspec.structs import replace

import tailrace_dsl as dsl
from tailrace.executions import Outcome
from tailrace_dsl.fields import Selector
from tailrace_dsl.signatures import reads_of
from tailrace_engine.core.behaviour import Asking, Waiting
from tailrace_engine.core.entries import Attempted, Entry, Key
from tailrace_engine.core.frames import Job
from tailrace_engine.running.replay import Replay

_COSMETIC = ("title", "desc", "selected", "height", "width", "retry_config")
# These differ in every run, and do not make a finished node worth doing again.
_VOLATILE = {("sys", name) for name in ("workflow_run_id", "workflow_id", "timestamp", "conversation_id")}
_encode = msgspec.json.Encoder(order="sorted").encode


class Precedents:
    def __init__(self, graph: dsl.Graph) -> None:
        self._fingerprints = _Fingerprints(graph)
        self._graph = graph
        self._outcomes: dict[Key, tuple[bytes, Outcome]] = {}

    async def learn(self, origin: Replay, redo_from: str) -> None:
        """`origin` has read nothing yet."""
        theirs, redone = _Fingerprints(origin.version.program.graph), self._graph.downstream(redo_from)

        def watch(entry: Entry) -> None:
            if type(entry) is Attempted and entry.key[0] not in redone:
                job, outcome = origin.fold.scheduler.running[entry.key], entry.outcome
                stands = outcome.failure is None or job.node.recourse.strategy is not None
                if stands and isinstance(job.node.behaviour, Waiting | Asking):
                    reused = replace(outcome, usage=None, details=outcome.details | {"reused_from": origin.header.id})
                    self._outcomes[entry.key] = theirs.of(job), reused

        await origin.skip_to_end(watch)

    def find(self, job: Job) -> Outcome | None:
        fingerprint, outcome = self._outcomes.get(job.key, (b"", None))
        return outcome if outcome and fingerprint == self._fingerprints.of(job) else None


class _Fingerprints:
    def __init__(self, graph: dsl.Graph) -> None:
        self._nodes = {node.id: (_settings(node), _selectors(node)) for node in graph.walk()}

    def of(self, job: Job) -> bytes:
        """Of the node's settings, and the present value of all that they name."""
        settings, selectors = self._nodes[job.node.id]
        values = [job.frame.scope.get(selector, None) for selector in selectors]
        return hashlib.sha256(settings + msgspec.json.encode(values)).digest()


def _settings(node: dsl.Node) -> bytes:
    return _encode({name: value for name, value in node.data.items() if name not in _COSMETIC})


def _selectors(node: dsl.Node) -> list[Selector]:
    # Memory and vision read these without naming them.
    implied = [("sys", "query")] if node.data.get("memory") is not None else []
    implied += [("sys", "files")] if node.data.get("vision") else []
    return sorted({*(read.selector for read in reads_of(node)), *implied} - _VOLATILE)
