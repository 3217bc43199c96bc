"""LangGraph, served as its users serve it: FastAPI, SQLite checkpoints, and each task's start and end as SSE."""

import sys
import uuid
from contextlib import asynccontextmanager
from itertools import pairwise
from typing import TypedDict

import orjson
import uvicorn
from fastapi import FastAPI
from fastapi.responses import StreamingResponse
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import END, START, StateGraph

PORT, DATABASE, SIZES = int(sys.argv[1]), sys.argv[2], list(map(int, sys.argv[3:]))


class State(TypedDict):
    value: str


async def pass_on(state: State) -> State:
    return {"value": state["value"]}


def chain(nodes, checkpointer):
    graph, names = StateGraph(State), [f"n{index}" for index in range(nodes)]
    for name in names:
        graph.add_node(name, pass_on)
    for source, target in pairwise([START, *names, END]):
        graph.add_edge(source, target)
    return graph.compile(checkpointer)


@asynccontextmanager
async def lifespan(app):
    async with AsyncSqliteSaver.from_conn_string(DATABASE) as checkpointer:
        app.state.chains = {nodes: chain(nodes, checkpointer) for nodes in SIZES}
        yield


app = FastAPI(lifespan=lifespan)


@app.get("/readyz")
async def readyz():
    return {}


@app.post("/chain/{nodes}")
async def run(nodes: int, body: dict):
    async def events():
        config = {"configurable": {"thread_id": str(uuid.uuid4())}, "recursion_limit": nodes + 10}
        async for event in app.state.chains[nodes].astream(body["inputs"], config, stream_mode="tasks"):
            yield b"data: %s\n\n" % orjson.dumps(event)

    return StreamingResponse(events(), media_type="text/event-stream")


uvicorn.run(app, host="127.0.0.1", port=PORT, loop="uvloop", http="httptools", log_level="warning", access_log=False)
