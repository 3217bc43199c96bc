import os
import resource
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx

from tests.support.apps import answer, app, chat, code, end, http, llm, start, template
from tests.support.model import frames
from tests.support.server import USER, Events, events_of, eventually, until


def test_a_finished_node_never_runs_again_and_the_one_in_flight_keeps_its_key(serve, model, site):
    server = serve()
    workflow = server.add(app(start(), llm("?"), http(site.url), end(text="llm.text", body="http.body")))
    site.open.clear()
    run_id = workflow.post(headers={"Prefer": "respond-async"}).json()["workflow_run_id"]
    eventually(lambda: site.requests)
    server.stop(signal.SIGKILL)
    site.open.set()
    server.start()
    assert workflow.ending(run_id).outputs == {"text": "?", "body": "ok"}
    first, second = (request.headers["Idempotency-Key"] for request in site.requests)
    assert (first, len(model.requests)) == (second, 1)


def test_a_client_stays_attached_and_is_told_which_text_stands(serve, model):
    server, never = serve(), threading.Event()
    bot = server.add(chat(start(), llm("?"), answer("> {{#llm.text#}}")))
    model.script(["first try", never], ["second ", "try"])
    with bot.stream(query="hi") as stream:
        early = until(stream, "node_finished") + until(stream, "message")
        server.kill("graph-engine")
        late = Events(stream)
    never.set()
    assert (late[0]["event"], late[0]["answer"]) == ("message_replace", "> ")
    assert Events(early + late).text == "> second try"
    assert len({event["event_id"] for event in early + late[:-1]}) == len(early + late[:-1])
    assert bot.follow(late.run_id, after=early[-1]["event_id"]) == late  # An id from the lost tail.


def stubborn(bot, query):
    """A client that reconnects, as a real one would."""
    events, deadline = Events(), time.monotonic() + 100
    while "workflow_finished" not in events.names and time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if events:
                headers, url = (
                    bot.headers | {"Last-Event-ID": events[-1]["event_id"]},
                    f"/v1/workflow/{events.run_id}/events",
                )
                with bot.http.stream("GET", url, params={"user": USER}, headers=headers) as response:
                    events.extend(events_of(response))
            else:
                with bot.stream(query=query, headers={"Idempotency-Key": query}) as stream:
                    events.extend(stream)
        time.sleep(0.05)
    return events


def test_each_service_is_killed_in_turn_under_50_streaming_runs(serve, model, site):
    server, survived = serve(), threading.Event()
    nodes = [start(), llm("{{#sys.query#}}", id="a"), answer("{{#a.text#}}", id="first"), http(site.url)]
    nodes += [code("import time\ntime.sleep(0.4)\nreturn {'n': 1}", n="number"), template("{{ n + 1 }}", n="code.n")]
    bot = server.add(
        chat(*nodes, llm("{{#sys.query#}}", id="b"), answer("{{#http.body#}}{{#template.output#}}{{#b.text#}}"))
    )
    gates = [threading.Event(), survived]

    def reply(exchange):
        query, gate = exchange.body.partition(b'"content":"')[2].partition(b'"')[0].decode(), gates[gates[0].is_set()]
        exchange.stream(frames(["<", gate, query, ">"]))

    model.script(*[reply] * 1000)
    site.open.clear()
    with ThreadPoolExecutor(50) as pool:
        clients = [pool.submit(stubborn, bot, f"q{index}") for index in range(50)]
        eventually(lambda: len(model.requests) >= 50)
        server.kill("graph-engine")
        eventually(lambda: len(model.requests) >= 100)
        server.kill("gateway")
        gates[0].set()
        eventually(lambda: len(site.requests) >= 50)
        server.kill("tool-execution")
        site.open.set()
        time.sleep(0.3)
        server.kill("sandbox-runtime")
        eventually(lambda: len(model.requests) >= 150)
        server.kill("graph-engine")
        survived.set()
        for index, client in enumerate(clients):
            assert client.result().text == client.result().outputs["answer"] == f"<q{index}>ok2<q{index}>"
    assert [run["status"] for run in server.admin("GET", "/runs?limit=99").json()["runs"]] == ["succeeded"] * 50
    assert len({request.headers["Idempotency-Key"] for request in site.requests}) == 50


def test_a_run_that_keeps_crashing_the_engine_is_failed_and_its_neighbours_are_not(serve, model):
    server, crashes, released = serve(), [], threading.Event()
    workflow = server.add(app(start(q="paragraph"), llm("{{#start.q#}}"), end(text="llm.text")))

    def reply(exchange):
        if b"poison" not in exchange.body:
            return exchange.stream(frames(["fine"] if len(crashes) >= 4 else [released]))
        eventually(lambda: len(run_ids) == 3)
        crashes.append(1)
        return os.kill(server.pid_of("graph-engine"), signal.SIGKILL)

    model.script(*[reply] * 100)
    run_ids = []
    in_background = {"Prefer": "respond-async"}
    run_ids += (
        workflow.post(inputs={"q": q}, headers=in_background).json()["task_id"] for q in ("before", "poison", "after")
    )
    before, poison, after = map(workflow.ending, run_ids)
    released.set()
    assert "kept crashing the engine" in poison.error
    assert before.outputs == after.outputs == {"text": "fine"}
    assert len(crashes) == 6


def test_sigterm_drains_and_leaves_the_rest_to_recovery(serve, model):
    server, soon, never = serve("drain_seconds = 2"), threading.Event(), threading.Event()
    workflow = server.add(
        app(start(), llm("?"), template("{{ t | upper }}", t="llm.text"), end(text="template.output"))
    )
    model.script(["a", never], ["b", soon])
    slow = workflow.post(headers={"Prefer": "respond-async"}).json()["task_id"]
    eventually(lambda: model.requests)
    with workflow.stream() as stream:
        until(stream, "node_finished")
        eventually(lambda: len(model.requests) == 2)
        os.killpg(server.process.pid, signal.SIGTERM)
        time.sleep(0.3)
        soon.set()
        assert Events(stream).outputs == {"text": "B"}
    assert server.process.wait(20) == 0
    never.set()
    server.start()
    assert workflow.ending(slow).outputs == {"text": "?"}


def test_a_deleted_database_acknowledges_nothing(serve):
    server = serve()
    workflow = server.add(app(start(), end()))
    assert workflow.post().status_code == 200
    (server.data_dir / "tailrace.db").unlink()
    refusal = workflow.post(response_mode="streaming")
    assert (refusal.status_code, "was deleted" in refusal.json()["message"]) == (503, True)


def test_a_full_disk_refuses_new_runs_and_the_others_finish_when_there_is_room(serve, model):
    server, full = serve(), threading.Event()
    bot, engine = server.add(chat(start(), llm("?"), answer("{{#llm.text#}}"))), server.pid_of("graph-engine")
    model.script(["lost", full])
    with bot.stream(query="hi") as stream:
        early = until(stream, "message")
        # To SQLite, a file that may not grow is a full disk.
        resource.prlimit(engine, resource.RLIMIT_FSIZE, (4096, resource.RLIM_INFINITY))
        full.set()
        eventually(lambda: "cannot be stored" in server.log.read_text())
        refusal = bot.post(query="another")
        assert (refusal.status_code, "database failed" in refusal.json()["message"]) == (503, True)
        resource.prlimit(engine, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        assert Events([*early, *stream]).outputs["answer"] == "?"
    assert len(server.admin("GET", "/runs").json()["runs"]) == 1
