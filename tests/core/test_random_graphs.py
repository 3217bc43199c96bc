"""Random branching graphs under random finishing orders, against the rules written out the slow, obvious way."""

import random
from dataclasses import dataclass, field

import pytest

from tailrace import events
from tailrace.executions import Failure, Outcome
from tailrace_engine.core.entries import Ended, Streamed
from tailrace_engine.core.fold import Fold
from tailrace_engine.store.codec import Codec
from tests.support import apps
from tests.support.core import Run, text_of

HANDLES = {"if": ["true", "false"], "risky": ["source", "fail-branch"]}


@dataclass
class Graph:
    kinds: dict = field(default_factory=lambda: {"start": "start"})
    edges: list = field(default_factory=list)
    shows: dict = field(default_factory=dict)
    takes: dict = field(default_factory=dict)
    """The handle that each branching node will choose."""

    def incoming(self, node):
        return [edge for edge in self.edges if edge[2] == node]

    def edge_state(self, edge, finished):
        source, handle, _ = edge
        if source in finished:
            return "taken" if self.takes.get(source, handle) == handle else "skipped"
        return "skipped" if self.node_state(source, finished) == "skipped" else "open"

    def node_state(self, node, finished):
        states = {self.edge_state(edge, finished) for edge in self.incoming(node)} if node != "start" else {"taken"}
        return "waiting" if "open" in states else "started" if "taken" in states else "skipped"

    def is_unlocked(self, answer, finished, node=None):
        """On some path from the start, every blocking edge is taken."""

        def passable(edge):
            kind = self.kinds[edge[0]]
            blocks = kind in (*HANDLES, "answer") or (kind == "assigner" and "conversation" in self.shows[answer])
            return not blocks or self.edge_state(edge, finished) == "taken"

        edges = self.incoming(node or answer)
        return node == "start" or any(passable(edge) and self.is_unlocked(answer, finished, edge[0]) for edge in edges)

    def ancestors(self, node):
        return {found for source, _, _ in self.incoming(node) for found in (source, *self.ancestors(source))}

    def source(self):
        edges = " ".join(f"{source}:{handle}>{target}" for source, handle, target in self.edges)
        variables = [apps.variable("log", "array[string]", [])]
        return apps.chat(*map(self._node, self.kinds), edges=edges, conversation_variables=variables)

    def _node(self, id):
        match self.kinds[id]:
            case "start":
                return apps.start()
            case "if":
                return apps.if_else(
                    apps.condition("sys.query", "is", "hi" if self.takes[id] == "true" else "no"), id=id
                )
            case "assigner":
                return apps.assigner(("conversation.log", "append", id), id=id)
            case "answer":
                names = [f"{shown}.{'log' if shown == 'conversation' else 'text'}" for shown in self.shows[id]]
                return apps.answer(f"<{id}:" + "".join(f"{{{{#{name}#}}}}|" for name in names) + ">", id=id)
            case kind:
                retry = {"retry_enabled": True, "max_retries": 1}
                return apps.llm(
                    "?", id=id, retry_config=retry, error_strategy="fail-branch" if kind == "risky" else None
                )


def random_graph(rng):
    graph = Graph()
    for index in range(rng.randint(2, 12)):
        kind, id = rng.choice(["llm", "llm", "if", "if", "risky", "assigner", "answer", "answer"]), f"n{index}"
        for source in rng.choices(list(graph.kinds)[-5:], k=rng.choice([1, 1, 2, 3])):
            graph.edges.append((source, rng.choice(HANDLES.get(graph.kinds[source], ["source"])), id))
        graph.kinds[id] = kind
        if kind in HANDLES:
            graph.takes[id] = rng.choice(HANDLES[kind])
    # An answer may show any model: upstream, on another branch, or even downstream.
    shown = ["conversation", *(id for id, kind in graph.kinds.items() if kind in ("llm", "risky"))]
    graph.shows = {id: rng.choices(shown, k=rng.randint(0, 3)) for id, kind in graph.kinds.items() if kind == "answer"}
    return graph


def advance(run, graph, rng, said):
    """One random thing happens: a node computes, or a model says a word, fails or finishes."""
    job = rng.choice(run.running)
    id = job.node.id
    if run.can_step(job):
        run.step(job)
    elif rng.random() < 0.6:
        word = f"{id}w{rng.randrange(100)} "
        said[id] = said.get(id, "") + word
        run.apply(Streamed(job.key, [word], False))
    elif graph.takes.get(id) == "fail-branch" or (job.retries == 0 and rng.random() < 0.2):
        said.pop(id, None)
        run.end(job, Outcome(failure=Failure("Flaky", "try again")))
    else:
        run.end(job, Outcome({"text": said.get(id, "")}))


@pytest.mark.parametrize("seeds", [range(start, start + 150) for start in range(0, 600, 150)], ids=str)
def test_nodes_run_by_the_rules_and_the_stream_equals_the_answers(seeds):
    for seed in seeds:
        rng = random.Random(seed)
        graph, said = random_graph(rng), {}
        run = Run(graph.source())
        while run.running:
            advance(run, graph, rng, said)
            finished = set(run.started) - {job.node.id for job in run.running}
            due = [node for node in graph.kinds if graph.node_state(node, finished) == "started"]
            assert sorted(run.started) == sorted(due), seed
            check_text_is_early_and_certain(run, graph, finished, seed)
        run.apply(Ended(0))

        skipped = [event.node.id for event in run.of(events.NodeSkipped)]
        assert sorted(run.started + skipped) == sorted(graph.kinds), seed
        check_answers(run, graph, said, seed)
        check_replay(run, seed)


def check_text_is_early_and_certain(run, graph, finished, seed):
    unlocked = {answer for answer in graph.shows if graph.is_unlocked(answer, finished)}
    begun = {answer for answer in graph.shows if f"<{answer}:" in run.text}
    assert begun <= unlocked, seed
    if run.text.count("<") == run.text.count(">"):  # No answer is under way, so none may be kept waiting.
        assert begun == unlocked, seed


def check_answers(run, graph, said, seed):
    finals = {event.execution.node.id: event.outcome.outputs.get("answer") for event in run.of(events.NodeFinished)}
    answers = sorted(graph.shows.keys() & finals.keys(), key=lambda id: run.text.index(f"<{id}:"))
    assert run.text == run.outputs["answer"] == "".join(finals[id] for id in answers), seed
    for id in answers:
        for shown, text in zip(graph.shows[id], finals[id].removeprefix(f"<{id}:").split("|"), strict=False):
            if shown != "conversation":
                assert text == said.get(shown, ""), seed
                continue
            written = {line.removeprefix("- ") for line in text.splitlines()}
            assert {
                node for node in graph.ancestors(id) & finals.keys() if graph.kinds[node] == "assigner"
            } <= written, seed
            assert not any(id in graph.ancestors(node) for node in written), seed


def check_replay(run, seed):
    replay = Fold(run.program.plan)
    for entry in Codec().decode(Codec().encode(run.entries)):
        replay.apply(entry)
    assert list(map(type, replay.events)) == list(map(type, run.events)), seed
    assert text_of(replay.events) == run.text, seed
    assert replay.events[-1] == run.result, seed
