"""Random runs, crashed at every position of their journal, with the real runner and the stored form of the entries."""

import asyncio
import random
from collections import Counter
from decimal import Decimal

import pytest

from tailrace import events
from tailrace.usage import Usage
from tailrace_engine.compiler import compile_app
from tailrace_engine.core.entries import Answered, Attempted, Begun, Recovered, Resumed
from tailrace_engine.core.fold import Fold
from tailrace_engine.nodes import human_input
from tailrace_engine.running.runner import Identity, Runner
from tailrace_engine.store.codec import Codec
from tailrace_models import Delta, Reply
from tailrace_rpc.ids import new_id
from tests.support import apps
from tests.support.core import NO_PORTS, text_of


class Models:
    """Repeats its prompt word by word, at a random pace."""

    def __init__(self, rng):
        self.rng, self.prompts = rng, Counter()

    async def chat(self, request, listener):
        prompt = request.messages[-1]["content"]
        self.prompts[prompt] += 1
        for word in prompt.split():
            for _ in range(self.rng.randrange(4)):
                await asyncio.sleep(0)
            listener([Delta(f"{word},")])
        return Reply("", "", [], "stop", Usage(1, 1, Decimal("0.5")))


def random_app(rng):
    """Stages in a row, so that the text has one right order, with parallel work inside a stage."""
    nodes, edges, last = [apps.start(d="json_object")], [], ["start"]
    for stage in range(rng.randint(2, 4)):
        id, kind = f"s{stage}", rng.choice(["model", "fork", "branch", "loop", "iteration", "form"])
        say = f"{id}say"
        heads, shown = [id], f"{{{{#{id}.text#}}}}"
        if kind == "model":
            nodes.append(apps.llm(f"{id} one two", id=id))
        elif kind == "fork":
            nodes += [apps.llm(f"{id} left side", id=id), apps.llm(f"{id} right side", id=f"{id}b")]
            heads, shown = [id, f"{id}b"], f"{{{{#{id}b.text#}}}}{shown}"
        elif kind == "branch":
            nodes += [
                apps.if_else(apps.condition("sys.query", "is", rng.choice(["hi", "no"])), id=f"{id}if"),
                apps.llm(f"{id} taken", id=id),
            ]
            edges += [f"{id}if:true>{id}", f"{id}if:false>{say}"]
        elif kind == "form":
            nodes.append(apps.form(id=id))
            shown = f"{{{{#{id}.note#}}}}"
        elif kind == "loop":
            count = apps.assigner((f"{id}.n", "+=", 1), ("conversation.log", "append", (id, "n")), id=f"{id}n")
            body = (
                count,
                apps.llm(f"{id} lap {{{{#{id}.n#}}}}", id=f"{id}m"),
                apps.answer(f"{{{{#{id}m.text#}}}};", id=f"{id}a"),
            )
            nodes += [apps.loop(id, n=0, loop_count=2), *apps.inside(id, *body)]
            edges, shown = [*edges, f"{id}n>{id}m", f"{id}m>{id}a"], "{{#conversation.log#}}"
        else:
            nodes.append(apps.iteration(id, "start.d.items", f"{id}m.text", is_parallel=True, parallel_nums=2))
            nodes += apps.inside(id, apps.llm(f"{id} item {{{{#{id}.item#}}}}", id=f"{id}m"))
            shown = f"{{{{#{id}.output#}}}}"
        nodes.append(apps.answer(f"<{shown}>", id=say))
        edges += [f"{source}>{head}" for source in last for head in ([f"{id}if"] if kind == "branch" else heads)]
        edges += [f"{head}:{'yes' if kind == 'form' else 'source'}>{say}" for head in heads]
        last = [say]
    return apps.chat(*nodes, edges=" ".join(edges), conversation_variables=[apps.variable("log", "array[number]", [])])


class Life:
    """One life of the engine: it reads what is stored, and works to the run's end."""

    def __init__(self, program, stored):
        self.fold, self.entries, self.pages = Fold(program.plan), [], []
        self.rested = asyncio.Event()
        for entry in Codec().decode(Codec().encode(stored)):
            self.fold.apply(entry)
            self.fold.scheduler.ready.clear()
        self.replayed = self.fold.take().events

    async def finish(self, entry):
        scheduler = self.fold.scheduler
        while scheduler.result is None:
            if scheduler.paused:
                for job in list(scheduler.forms.values()):
                    self.apply(Answered(0, job.key, human_input.filled(job.form, "yes", {"note": job.node.id}, "user")))
                entry = Resumed(0, None)
            self.rested.clear()
            Runner(Identity(new_id(), "app", "app", "user"), self.fold, self, [], 2**20).work(entry)
            await self.rested.wait()
        return self.events[-1]

    def apply(self, entry):
        self.fold.apply(entry)
        self.record([entry], self.fold.take())

    def record(self, entries, page):
        self.entries += entries
        self.pages.append(page)
        if self.fold.scheduler.result or self.fold.scheduler.paused:
            self.rested.set()

    def earlier_notes(self, job):
        return []

    def precedent(self, job):
        return None

    @property
    def events(self):
        return [event for page in self.pages for event in page.events]


@pytest.mark.parametrize("seed", range(25))
async def test_a_crash_at_any_position_changes_nothing(seed):
    rng = random.Random(seed)
    models = Models(rng)
    program = compile_app(random_app(rng), NO_PORTS | {"models": models})
    whole = Life(program, [])
    expected = await whole.finish(Begun(0, {"d": {"items": [1, 2, 3]}}, {"query": "hi"}, {"log": []}, "start"))
    assert expected.status == "succeeded"
    every_call = Counter(models.prompts)

    for position in range(1, len(whole.entries)):
        models.prompts.clear()
        stored = whole.entries[:position]
        life = Life(program, stored)
        result = await life.finish(Recovered(0))

        assert (result.outputs, result.usage, result.steps) == (expected.outputs, expected.usage, expected.steps)
        # One client saw only what was stored. Another also saw text from the tail that was lost.
        assert text_of([*life.replayed, *life.events]) == expected.outputs["answer"]
        if not isinstance(life.events[0], events.RunResumed):
            assert text_of([*whole.events, *life.events]) == expected.outputs["answer"]
            assert life.pages[0].before.epoch == 2
        assert life.fold.scheduler.scope.all_of("conversation") == whole.fold.scheduler.scope.all_of("conversation")

        done = [entry for entry in stored if isinstance(entry, Attempted)]
        assert {entry.key for entry in done}.isdisjoint(
            entry.key for entry in life.entries if isinstance(entry, Attempted)
        )
        paid = Counter(entry.outcome.details["prompts"][0]["text"] for entry in done if entry.outcome.usage)
        assert paid + models.prompts == every_call
