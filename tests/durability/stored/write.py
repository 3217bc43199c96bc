"""Writes a data directory in today's format: `python -m tests.durability.stored.write NAME`.

Add one whenever the format changes. Never write an old one again.
"""

import json
import shutil
import signal
import sqlite3
import sys
import tempfile
import threading
from contextlib import closing
from pathlib import Path

from tests.support.agents import agent, calls, tool
from tests.support.apps import answer, app, assigner, chat, end, form, llm, node, start, tool_node, variable
from tests.support.knowledge import Datasets
from tests.support.model import Model
from tests.support.server import ADMIN_TOKEN, Server, until

CENTURY = 36500
ERRAND = chat(
    start(),
    assigner(("conversation.asked", "append", ("sys", "query"))),
    llm("{{#env.KEY#}} {{#sys.query#}}", memory={}),
    form(timeout=CENTURY, timeout_unit="day"),
    answer("{{#llm.text#}} {{#form.note#}} {{#conversation.asked#}}"),
    edges="start>assign assign>llm llm>form form:yes>answer",
    conversation_variables=[variable("asked", "array[string]", [])],
    environment_variables=[variable("KEY", "secret", "not-a-real-secret")],
)
TWO_CALLS = chat(start(), llm("One", id="first"), llm("Two"), answer("{{#first.text#}} {{#llm.text#}}"))
ASKING = chat(start(), agent(tool("human")), answer("{{#agent.text#}}"))
CHILD = app(start(), form(timeout=CENTURY, timeout_unit="day"), end(note="form.note"), edges="start>form form:yes>end")
PARENT = chat(
    start(),
    tool_node("child", "ask", provider_type="workflow"),
    node("find", "knowledge-retrieval", dataset_ids=["theirs"], query_variable_selector=["tool", "note"]),
    answer("{{#find.result#}}"),
)


def make_parent(server):
    server.put_source("child", "app", CHILD)
    base, parent = Datasets(server, ADMIN_TOKEN).base({"tea": "A teapot holds a litre."}), server.add(PARENT)
    server.admin("POST", f"/apps/{parent.id}/bindings", json={"kind": "dataset", "name": "theirs", "value": base.name})
    return parent, parent.run(query="Look")


def make_runs(server, model, stalled):
    errand, two_calls, asking = map(server.add, (ERRAND, TWO_CALLS, ASKING))
    model.script(["Fetched."], ["Carried."], [calls("ask_human", {"question": "Now?"})], ["First."], ["Lost", stalled])
    finished = errand.run(query="Fetch")
    errand.submit(finished.tokens[0], note="Thanks.")
    events = errand.ending(finished.run_id)
    paused, asked = errand.run(query="Carry"), asking.run(query="Ask")
    parent = make_parent(server)
    with two_calls.stream(query="Go") as stream:
        interrupted = until(stream, "message")
        while "Lost" not in interrupted.text:
            interrupted += until(stream, "message")
        server.stop(signal.SIGKILL)
    runs = {
        "finished": (errand, events),
        "paused": (errand, paused),
        "parent": parent,
        "agent": (asking, asked),
        "interrupted": (two_calls, interrupted),
    }
    return {
        name: {
            "id": app.id,
            "api_key": app.key,
            "needs": [],
            "run": seen.run_id,
            "tokens": seen.tokens,
            "events": [[event["event_id"], event["event"]] for event in seen],
        }
        for name, (app, seen) in runs.items()
    }


def write(target):
    stalled = threading.Event()
    with tempfile.TemporaryDirectory() as folder, Model() as model:
        settings = {"TAILRACE_MODEL_BASE_URL": model.base_url, "TAILRACE_AGENTS__ASK_SECONDS": CENTURY * 86400}
        server = Server(Path(folder), settings).start()
        runs = make_runs(server, model, stalled)
        stalled.set()
        target.mkdir()
        for name in "tailrace.db", "tools.db":
            with closing(sqlite3.connect(server.data_dir / name)) as database:
                database.execute("VACUUM INTO ?", [str(target / name)])
        shutil.copy(server.data_dir / "encryption_key", target)
        (target / "runs.json").write_text(json.dumps(runs) + "\n")


if __name__ == "__main__":
    write(Path(__file__).with_name(sys.argv[1]))
