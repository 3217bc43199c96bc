"""LangGraph, served as its users serve it: FastAPI, SQLite checkpoints, and SSE of tasks and of tokens."""

import gc
import sys
import uuid
from contextlib import asynccontextmanager

import orjson
import uvicorn
from fastapi import FastAPI
from fastapi.responses import StreamingResponse
from graphs import chain, talker
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from openai import DefaultAioHttpClient

# As Tailrace sets its own collector.
gc.freeze()
gc.set_threshold(20_000, 20, 20)

PORT, DATABASE, MODEL_PORT = int(sys.argv[1]), sys.argv[2], sys.argv[3]


@asynccontextmanager
async def lifespan(app):
    async with AsyncSqliteSaver.from_conn_string(DATABASE) as checkpointer:
        app.state.chains = {nodes: chain(nodes, checkpointer) for nodes in (3, 20)}
        where = {"base_url": f"http://127.0.0.1:{MODEL_PORT}", "api_key": "none"}
        app.state.talker = talker(ChatOpenAI(**where, http_async_client=DefaultAioHttpClient()), checkpointer)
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


@app.post("/talk")
async def talk(body: dict):
    async def events():
        config = {"configurable": {"thread_id": str(uuid.uuid4())}}
        async for mode, event in app.state.talker.astream(body["inputs"], config, stream_mode=["tasks", "messages"]):
            yield b"data: %s\n\n" % orjson.dumps(event if mode == "tasks" else {"token": event[0].content})

    return StreamingResponse(events(), media_type="text/event-stream")


uvicorn.run(app, host="127.0.0.1", port=PORT, loop="uvloop", http="httptools", log_level="warning", access_log=False)
