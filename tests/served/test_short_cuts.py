"""What the engine answers from memory, or sends by another way, is what its journal says."""

import json
import threading

from tests.support.apps import app, end, llm, start, variable
from tests.support.server import USER, Events, events_of, until


def test_a_run_at_work_is_got_and_followed_from_the_present(server, model):
    secret, go = variable("KEY", "secret", "hush-hush-hush"), threading.Event()
    workflow = server.add(app(start(q="paragraph"), llm("Hi"), end(text="llm.text"), environment_variables=[secret]))
    model.script(["one ", go, "two"])
    with workflow.stream(inputs={"q": "hush-hush-hush!"}) as events:
        run_id = until(events, "text_chunk").run_id
        running = workflow.get(f"/v1/workflows/run/{run_id}").json()
        url = f"/v1/workflow/{run_id}/events?user={USER}"
        with server.http.stream("GET", url, headers=workflow.headers) as response:
            go.set()
            followed = list(events_of(response))
        assert followed == list(events)
    assert (running["status"], running["total_steps"]) == ("running", 2)
    assert "hush" not in json.dumps(running)
    assert running["inputs"] == workflow.get(f"/v1/workflows/run/{run_id}").json()["inputs"]
    assert workflow.follow(run_id, after="") == followed[-1:]


def test_a_stream_goes_on_after_an_event_too_large_for_the_relay(server):
    workflow, text = server.add(app(start(q="paragraph", r="paragraph"), end(r="start.r"))), "é" * 9_000_000
    response = workflow.post(inputs={"q": text, "r": "small"}, response_mode="streaming")
    events = Events(json.loads(line[6:]) for line in response.content.split(b"\n") if line.startswith(b"data: "))
    assert events[0]["data"]["inputs"]["q"] == events.node("start")["outputs"]["q"] == text
    assert (events.names.count("node_finished"), events.outputs) == (2, {"r": "small"})
