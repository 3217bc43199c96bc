"""Times graphon and LangGraph on one shape of app, each in all its usual set-ups, and prints milliseconds as JSON."""

import json
import sys
import time
import uuid

import graphon.dsl
import graphs
import uvloop
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

SHAPE, SIZE, FOLDER = sys.argv[1], int(sys.argv[2]), sys.argv[3]
SOURCE = sys.stdin.read()
MADE = {"chain": None, "iteration": list(range(SIZE)), "loop": SIZE}[SHAPE]
REPEATS = 3
# Start and finish events, as from the others. The last value is the result.
MODES = ["tasks", "values"]


def checked(outputs, began):
    elapsed = (time.perf_counter() - began) * 1000
    assert (outputs["value"], outputs.get("made")) == ("given", MADE), outputs
    return elapsed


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
        events = list(graph.stream({"value": "given"}, config(), stream_mode=MODES, **options))
        samples.append(checked([event for mode, event in events if mode == "values"][-1], began))
    return min(samples)


async def awaited(checkpointer, **options):
    graph, samples = getattr(graphs, SHAPE)(SIZE, checkpointer, True), []
    for _ in range(REPEATS):
        began = time.perf_counter()
        events = [event async for event in graph.astream({"value": "given"}, config(), stream_mode=MODES, **options)]
        samples.append(checked([event for mode, event in events if mode == "values"][-1], began))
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
