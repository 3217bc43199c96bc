"""A quarter of an hour of mixed runs and careless clients, which shows what each service holds as it goes."""

import asyncio
import itertools
import json
import os
import random
import re
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from bench import report
from tests.support import agents, apps
from tests.support.knowledge import Datasets, Specialists
from tests.support.mcp_server import PROGRAM
from tests.support.model import HANG_UP, frames
from tests.support.server import ADMIN_TOKEN, Events, Server, until
from tests.support.web import Web

MINUTES = float(os.environ.get("SOAK_MINUTES", "15"))
SAMPLES, CLIENTS, RUNS_A_SECOND = 10, 8, 8
SERVICES = "gateway", "graph-engine", "agent-strategy", "tool-execution", "sandbox-runtime"
MEASURES = "MiB", "descriptors", "threads", "children", "tasks"


async def soak():
    await asyncio.to_thread(_soak)


def _soak():
    report.heading(f"A soak of {MINUTES:g} minutes")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        web, embeddings = stack.enter_context(Web(_respond)), stack.enter_context(Specialists())
        settings = {"MODEL_BASE_URL": web.url, "EGRESS_ALLOW": "127.0.0.1", "LOG_LEVEL": "warning"}
        (folder / "tailrace.toml").write_text(f'[providers.scripted]\nbase_url = "{embeddings.url}"')
        server = Server(folder, {f"TAILRACE_{name}": value for name, value in settings.items()})
        stack.callback(server.stop)
        visits = _visits(server.start(), web.url)
        clients = stack.enter_context(ThreadPoolExecutor(CLIENTS))
        made, samples = Counter(), []
        for _ in range(SAMPLES):
            deadline = time.monotonic() + MINUTES * 60 / SAMPLES - 3
            made += sum(clients.map(_keep_visiting, [visits] * CLIENTS, [deadline] * CLIENTS), Counter())
            time.sleep(3)  # Runs that their clients left come to an end.
            samples.append(_sample(server))
            print(f"  {made.total():6} visits", *(f"{name} {held}" for name, held in samples[-1].items()), flush=True)
        log = server.log.read_text()
    _report(made, samples[1], samples[-1])
    assert "Traceback" not in log, log


def _respond(exchange):
    """As a web page, or as a model that does what the last message says."""
    if exchange.command == "GET":
        return exchange.reply(200, b"page" * 1000, content_type="text/plain")
    request = json.loads(exchange.body)
    last = request["messages"][-1]
    if request.get("tools") and last["role"] != "tool":
        return exchange.stream(frames([agents.calls("weekday", agents.WEEKDAY)]))
    pieces = {"long": ["word " * 400] * 200, "drop": ["word ", HANG_UP]}.get(last["content"], ["word "] * 20)
    return exchange.stream(_slowly(frames(pieces)) if last["content"] == "slow" else frames(pieces))


def _slowly(pieces):
    for piece in pieces:
        time.sleep(0.05)
        yield piece


def _workflows(server, page):
    """Those that need nothing of their client, each with what its output must hold."""
    base = Datasets(server, ADMIN_TOKEN).base({"pets": "A cat sleeps."}, embedding_model="scripted/small")
    server.put_source("child", "app", apps.app(apps.start(), apps.template("born"), apps.end(out="template.output")))
    server.put_source("notes", "mcp", command=PROGRAM).raise_for_status()
    find = apps.node("find", "knowledge-retrieval", dataset_ids=[base.name], query_variable_selector=["start", "q"])
    script = "function main() { return {n: 42} }"
    javascript = apps.node("code", "code", code_language="javascript", code=script, outputs={"n": {"type": "number"}})
    each = apps.iteration("each", "code.n", "template.output", is_parallel=True)
    rounds = apps.inside("each", apps.template("{{ x + 1 }}", x="each.item"))
    links = [apps.template("{{ q }}", id=f"t{place}", q="start.q") for place in range(10)]

    def add(output, *nodes, edges=None):
        return server.add(apps.app(apps.start(q="text-input"), *nodes, apps.end(out=output), edges=edges))

    numbers = apps.code("return {'n': [39, 40, 41]}", n="array[number]")
    return {
        "chain": (add("t9.output", *links), "cat"),
        "python": (add("code.n", numbers), "41"),
        "javascript": (add("code.n", javascript), "42"),
        "iteration": (add("each.output", numbers, each, *rounds, edges="start>code code>each each>end"), "42"),
        "http": (add("http.body", apps.http(page)), "page"),
        "child app": (add("tool.text", apps.tool_node("child", "run", provider_type="workflow")), "born"),
        "mcp": (add("tool.text", apps.tool_node("notes", "echo", provider_type="mcp", word="hello")), "hello"),
        "retrieval": (add("find.result", find), "sleeps"),
    }


def _visits(server, page):
    """What a client may do, by name. Each checks what it gets."""
    memory = {"window": {"enabled": True, "size": 5}}
    talker = server.add(apps.chat(apps.start(), apps.llm("Hello", memory=memory), apps.answer("{{#llm.text#}}")))
    agent = server.add(
        apps.chat(apps.start(), agents.agent(agents.tool("time/weekday")), apps.answer("{{#agent.text#}}"))
    )
    asker = server.add(apps.app(apps.start(), apps.form(), apps.end(out="form.note"), edges="start>form form:yes>end"))
    sleeper = server.add(apps.app(apps.start(), apps.code("import time\ntime.sleep(9)"), apps.end()))

    def run(app, wanted):
        assert wanted in str(app.run(inputs={"q": "cat"}).outputs)

    def converse():
        first = talker.run(query="Hi")
        assert talker.post(query="More", conversation_id=first[0]["conversation_id"]).json()["answer"] == first.text

    def use_tool():
        assert "word" in agent.run(query="Hi").text

    def fill_form():
        paused = asker.run()
        asker.submit(paused.tokens[0], note="fine").raise_for_status()
        assert asker.ending(paused.run_id).outputs == {"out": "fine"}

    def leave(app):
        with app.stream(query="slow") as events:
            until(events, "node_finished")

    def read_slowly():
        with talker.stream(query="long") as events:
            time.sleep(1)
            assert len(Events(events).text) == 400_000

    def stop(app, **body):
        with app.stream(**body) as events:
            run_id = until(events, "node_finished").run_id
            time.sleep(0.1)
            app.stop(run_id).raise_for_status()
            assert Events(events).result["status"] != "failed"

    def lose_model():
        assert talker.run(query="drop").error

    return {name: (run, *workflow) for name, workflow in _workflows(server, page).items()} | {
        "conversation": (converse,),
        "agent": (use_tool,),
        "form": (fill_form,),
        "left chat": (leave, talker),
        "left agent": (leave, agent),
        "slow reader": (read_slowly,),
        "stopped chat": (lambda: stop(talker, query="slow"),),
        "stopped agent": (lambda: stop(agent, query="slow"),),
        "stopped code": (stop, sleeper),
        "lost model": (lose_model,),
    }


def _keep_visiting(visits, deadline):
    made = Counter()
    for name in itertools.cycle(random.sample(list(visits), len(visits))):
        if (began := time.monotonic()) > deadline:
            break
        visit, *arguments = visits[name]
        visit(*arguments)
        made[name] += 1
        time.sleep(max(0, began + CLIENTS / RUNS_A_SECOND - time.monotonic()))
    return made


def _sample(server):
    metrics = server.http.get("/metrics", headers={"Authorization": f"Bearer {ADMIN_TOKEN}"}).text
    tasks = dict(re.findall(r'^tailrace_tasks\{service="(.+)"\} (\d+)', metrics, re.MULTILINE))
    return {name: (*_held_by(Path(f"/proc/{server.pid_of(name)}")), int(tasks[name])) for name in SERVICES}


def _held_by(process):
    resident = int((process / "statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")
    descriptors, threads = (len(list((process / name).iterdir())) for name in ("fd", "task"))
    return resident >> 20, descriptors, threads, _descendants(process)


def _descendants(process):
    children = [child for listed in process.glob("task/*/children") for child in listed.read_text().split()]
    return sum(1 + _descendants(Path(f"/proc/{child}")) for child in children)


def _report(made, early, last):
    report.figure(f"Visits, of {len(made)} kinds", made.total(), "")
    print(f"  {'After a fifth, and at the end':30}" + "".join(f"{measure:>13}" for measure in MEASURES))
    for name in SERVICES:
        pairs = zip(early[name], last[name], strict=True)
        print(f"  {name:30}" + "".join(f"{f'{before} > {after}':>13}" for before, after in pairs))
