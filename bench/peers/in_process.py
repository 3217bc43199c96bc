"""Times graphon and LangGraph on one shape of app, each in all its usual set-ups, and prints milliseconds as JSON."""

import gc
import json
import sys
import time
import uuid

import graphon.dsl
import graphs
import uvloop
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

# As Tailrace sets its own collector.
gc.freeze()
gc.set_threshold(20_000, 20, 20)

SHAPE, SIZE, FOLDER = sys.argv[1], int(sys.argv[2]), sys.argv[3]
SOURCE = sys.stdin.read()
MADE = {"chain": None, "iteration": list(range(SIZE)), "loop": SIZE}[SHAPE]
REPEATS = 3


def checked(outputs, began):
    elapsed = (time.perf_counter() - began) * 1000
    assert (outputs["value"], outputs.get("made")) == ("given", MADE), outputs
    return elapsed


def outputs_of(events):
    """LangGraph streams each task's start and end, as the others do, and no more."""
    results = [event["result"] for event in events if "result" in event]
    made = {"made": sorted(item for result in results for item in result["made"])} if SHAPE == "iteration" else {}
    return {"value": "given"} | results[-1] | made


def config():
    return {"configurable": {"thread_id": str(uuid.uuid4())}, "recursion_limit": SIZE + 10}


def on_graphon(workers):
    """An engine serves one run. Reading the file and building the engine are not timed."""
    engine = graphon.dsl.loads(SOURCE, start_inputs={"value": "given"}, workers=workers)
    began = time.perf_counter()
    *_, last = engine.run()
    return checked(last.outputs, began)


def plain(checkpointer, **options):
    graph, samples = getattr(graphs, SHAPE)(SIZE, checkpointer, False), []
    for _ in range(REPEATS):
        began = time.perf_counter()
        events = list(graph.stream({"value": "given"}, config(), stream_mode="tasks", **options))
        samples.append(checked(outputs_of(events), began))
    return min(samples)


async def awaited(checkpointer, **options):
    graph, samples = getattr(graphs, SHAPE)(SIZE, checkpointer, True), []
    for _ in range(REPEATS):
        began = time.perf_counter()
        events = [event async for event in graph.astream({"value": "given"}, config(), stream_mode="tasks", **options)]
        samples.append(checked(outputs_of(events), began))
    return min(samples)


async def awaited_on_sqlite():
    async with AsyncSqliteSaver.from_conn_string(f"{FOLDER}/awaited.db") as checkpointer:
        return await awaited(checkpointer)


with SqliteSaver.from_conn_string(f"{FOLDER}/plain.db") as saver:
    results = {
        "graphon": min(on_graphon(workers) for workers in (1, 5, 1, 5)),
        "LangGraph": min(plain(None), uvloop.run(awaited(None))),
        "LangGraph on SQLite": min(plain(saver), plain(saver, durability="sync"), uvloop.run(awaited_on_sqlite())),
    }
print(json.dumps(results))
