"""Stop, background runs, idempotency keys, retry, fork and the report."""

import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support.apps import (
    answer,
    app,
    assigner,
    chat,
    code,
    condition,
    end,
    form,
    http,
    if_else,
    inside,
    llm,
    loop,
    node,
    start,
    variable,
)
from tests.support.model import frame, refuse
from tests.support.server import Events, eventually, until

ECHO = app(start(q="paragraph"), llm("{{#start.q#}}"), end(text="llm.text"))


def test_stop_closes_the_models_connection_and_keeps_the_partial_answer(server, model):
    hung_up = threading.Event()

    def endless(exchange):
        def pieces():
            yield frame({"choices": [{"delta": {"content": "partial"}}]})
            exchange.rfile.read(1)
            hung_up.set()

        exchange.stream(pieces())

    bot = server.add(chat(start(), llm("", memory={}), llm("?", id="next"), answer("{{#llm.text#}}")))
    model.script(endless)
    with bot.stream(query="one") as stream:
        early = until(stream, "message")
        bot.stop(early.run_id, user="someone-else")
        assert bot.status(early.run_id) == "running"
        assert bot.stop(early.run_id).json() == {"result": "success"}
        rest = Events(stream)
    assert (rest.names[-2:], rest.result["status"], rest.outputs["answer"]) == (
        ["message_end", "workflow_finished"],
        "stopped",
        "partial",
    )
    assert hung_up.wait(10)
    assert bot.stop(early.run_id).status_code == 200
    bot.run(query="two", conversation_id=early[0]["conversation_id"])
    assert model.prompts[1] == [("user", "one"), ("assistant", "partial"), ("user", "two")]


def test_stop_kills_running_code(server, site):
    body = f"import os, urllib.request\nurllib.request.urlopen('{site.url}/' + str(os.getpid()))\nwhile True: pass"
    workflow = server.add(app(start(), code(body)))
    run_id = workflow.post(headers={"Prefer": "respond-async"}).json()["task_id"]
    stat = Path(f"/proc{eventually(lambda: site.requests)[0].path}/cmdline")
    assert stat.read_bytes()
    workflow.stop(run_id)
    eventually(lambda: not (stat.exists() and stat.read_bytes()), seconds=5)


def test_stopping_a_paused_run_closes_its_form(server):
    review = server.add(app(start(), form()))
    first = review.run()
    review.stop(first.run_id)
    assert (review.status(first.run_id), review.submit(first.tokens[0]).status_code) == ("stopped", 412)


def test_a_background_run(server, model):
    workflow, go = server.add(ECHO), threading.Event()
    model.script([go, "done"])
    accepted = workflow.post(inputs={"q": "x"}, headers={"Prefer": "respond-async"})
    assert (accepted.status_code, workflow.get(accepted.headers["location"]).json()["status"]) == (202, "running")
    go.set()
    workflow.ending(accepted.json()["workflow_run_id"])
    assert workflow.get(accepted.headers["location"]).json()["outputs"] == {"text": "done"}
    assert workflow.get(accepted.headers["location"], user="someone-else").status_code == 404
    assert server.add(ECHO).get(accepted.headers["location"]).status_code == 404


def test_an_idempotency_key_starts_one_run(server, model):
    workflow, call = server.add(ECHO), {"inputs": {"q": "x"}, "headers": {"Idempotency-Key": "order-1"}}
    with ThreadPoolExecutor(8) as pool:
        first, *others = pool.map(lambda _: workflow.run(**call), range(8))
    assert (others, len(model.requests)) == ([first] * 7, 1)
    assert workflow.post(**call).json()["task_id"] == first.run_id
    assert workflow.post(**call | {"inputs": {"q": "y"}}).status_code == 409
    assert workflow.post(**call, user="someone-else").json()["task_id"] != first.run_id


def test_retry_goes_on_from_the_failed_node_in_the_same_turn(server, model, site):
    count = assigner(("conversation.n", "+=", 1))
    nodes = start(), count, http(site.url), llm("", memory={}), answer("{{#conversation.n#}} {{#llm.text#}}")
    bot = server.add(chat(*nodes, conversation_variables=[variable("n", "number", 0)]))
    model.script(refuse(400))
    failed = bot.run(query="one")
    retried = bot.ending(server.admin("POST", f"/runs/{failed.run_id}/retry").json()["run_id"])
    assert (retried.text, len(site.requests)) == ("1 one", 1)
    assert bot.run(query="two", conversation_id=failed[0]["conversation_id"]).text == "2 two"
    assert model.prompts[-1] == [("user", "one"), ("assistant", "1 one"), ("user", "two")]
    assert server.admin("POST", f"/runs/{retried.run_id}/retry").status_code == 400


def test_a_fork_pays_only_for_what_its_changes_affect(server, model):
    def source(last_prompt):
        models = llm("a {{#start.a#}}", id="a"), llm("b {{#start.b#}}", id="b"), llm(last_prompt, id="c")
        return app(start(a="paragraph", b="paragraph"), *models, end(text="c.text"))

    workflow = server.add(source("c {{#b.text#}}"))
    run_id = workflow.run(inputs={"a": "1", "b": "2"}).run_id

    def fork(**changes):
        model.script()
        ending = workflow.ending(server.admin("POST", f"/runs/{run_id}/fork", json=changes).json()["run_id"])
        assert ending.result["total_tokens"] == 15 * len(model.requests)
        return [prompt[0][1] for prompt in model.prompts], ending.outputs["text"]

    assert fork() == ([], "c b 2")
    assert fork(at="b") == (["b 2", "c b 2"], "c b 2")
    assert fork(inputs={"a": "9"}) == (["a 9"], "c b 2")
    assert fork(inputs={"b": "9"}) == (["b 9", "c b 9"], "c b 9")
    assert fork(file=source("edited {{#a.text#}}").decode()) == (["edited a 1"], "edited a 1")
    assert workflow.run(inputs={"a": "1", "b": "2"}).outputs == {"text": "c b 2"}
    for changes, status in (
        ({"at": "nope"}, 400),
        ({"inputs": {"z": 1}}, 400),
        ({"file": "nope"}, 422),
        ({"colour": 1}, 400),
    ):
        assert server.admin("POST", f"/runs/{run_id}/fork", json=changes).status_code == status


def test_a_chats_fork_works_on_a_copy_of_the_conversation(server, model):
    bot = server.add(chat(start(), llm("", memory={}), answer("{{#llm.text#}}")))
    conversation_id = bot.run(query="one")[0]["conversation_id"]
    second = bot.run(query="two", conversation_id=conversation_id)
    forked = bot.ending(server.admin("POST", f"/runs/{second.run_id}/fork", json={"query": "other"}).json()["run_id"])
    assert [text for _, text in model.prompts[-1]] == ["one", "one", "other"]
    assert forked[0]["conversation_id"] != conversation_id
    bot.run(query="three", conversation_id=conversation_id)
    assert [text for role, text in model.prompts[-1] if role == "user"] == ["one", "two", "three"]


def test_the_report_says_why_each_node_was_skipped_or_is_waiting(server, model):
    nodes = (
        start(),
        loop("loop", n=0, loop_count=60),
        *inside("loop", llm("?")),
        if_else(condition("sys.user_id", "empty")),
        form(),
        end(),
        end(id="other"),
    )
    workflow = server.add(app(*nodes, edges="start>loop loop>if if:false>form form:yes>end if:true>other"))
    first = workflow.run()
    report = server.admin("GET", f"/runs/{first.run_id}").json()
    steps = {step["node_id"]: (step["status"], step["tokens"], step["note"]) for step in report["steps"]}
    assert steps["loop"] == ("succeeded", 900, "")
    assert steps["other"] == ("skipped", 0, "if took the branch false")
    assert steps["form"] == ("waiting", 0, f"for the form {first.tokens[0]}")
    assert steps["end"] == ("waiting", 0, "for form")
    assert (report["run"]["status"], report["omitted"]) == ("paused", 10)
    assert [run["id"] for run in server.admin("GET", f"/runs?app_id={workflow.id}&status=paused").json()["runs"]] == [
        first.run_id
    ]


def test_old_runs_are_pruned_if_they_have_finished(serve):
    server = serve()
    done, review = server.add(app(start(), end())), server.add(app(start(), form()))
    finished, paused = done.run().run_id, review.run().run_id
    server.stop()
    server.environment["TAILRACE_KEEP_RUNS_DAYS"] = "0.000001"
    server.start()
    eventually(lambda: done.get(f"/v1/workflows/run/{finished}").status_code == 404)
    assert review.status(paused) == "paused"


@pytest.mark.parametrize("reply", [["Fine."], refuse(400)])
def test_a_chat_resumes_after_any_of_its_events(server, model, reply):
    model.script(reply)
    added = server.add(chat(start(), llm("Hi"), answer("{{#llm.text#}}")))

    events = added.run(query="?")

    for seen, event in enumerate(events, 1):
        assert added.follow(events.run_id, after=event["event_id"]) == events[seen:]


def test_a_fork_runs_a_tool_again_whose_parameter_has_changed(server):
    parameters = {"code": {"type": "mixed", "value": "print({{#start.x#}})"}, "language": "python3"}
    printing = node("tool", "tool", provider_id="code", tool_name="simple_code", tool_parameters=parameters)
    added = server.add(app(start(x="number"), printing, end(text="tool.text")))
    run_id = added.run(inputs={"x": 1}).run_id

    forked = server.admin("POST", f"/runs/{run_id}/fork", json={"inputs": {"x": 2}}).json()["run_id"]

    assert added.ending(forked).outputs["text"].strip() == "2"


def test_a_retry_does_not_undo_what_a_resumed_turn_has_written(server, model):
    note = assigner(("conversation.said", "append", ("sys", "query")))
    nodes = (
        start(),
        if_else(condition("sys.query", "is", "ask")),
        form(),
        note,
        llm("?"),
        answer("{{#conversation.said#}}"),
    )
    edges = "start>if if:true>form form:yes>assign if:false>assign assign>llm llm>answer"
    bot = server.add(chat(*nodes, edges=edges, conversation_variables=[variable("said", "array[string]", [])]))
    model.script(refuse(400))
    paused = bot.run(query="ask")
    same = {"conversation_id": paused[0]["conversation_id"]}
    failed = bot.run(query="two", **same)
    bot.submit(paused.tokens[0])
    bot.ending(paused.run_id)

    bot.ending(server.admin("POST", f"/runs/{failed.run_id}/retry").json()["run_id"])

    assert bot.run(query="three", **same).text == "- two\n- ask\n- three"
