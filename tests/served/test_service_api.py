import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.apps import (
    MODEL,
    answer,
    app,
    assigner,
    chat,
    end,
    inside,
    iteration,
    llm,
    loop,
    node,
    start,
    template,
    variable,
)
from tests.support.model import refuse
from tests.support.server import USER, Events, until

WORKFLOW = app(start(q={"type": "paragraph", "required": True}), llm("{{#start.q#}}"), end(out="llm.text"))
CHAT = chat(start(), llm("", memory={"window": {"enabled": True, "size": 3}}), answer("Try {{#llm.text#}}."))
NODE = ["node_started", "node_finished"]


@pytest.fixture(scope="module")
def workflow(server):
    return server.add(WORKFLOW)


@pytest.fixture(scope="module")
def chatflow(server):
    return server.add(CHAT)


def test_a_workflow_streams_difys_events_while_the_model_talks(workflow, model):
    seen = threading.Event()
    model.script(["green ", seen, "tea"])
    with workflow.stream(inputs={"q": "hi"}) as stream:
        early = until(stream, "text_chunk")
        seen.set()
        events = Events([*early, *stream])
    texts = ["node_started", "text_chunk", "text_chunk", "node_finished"]
    assert events.names == ["workflow_started", *NODE, *texts, *NODE, "workflow_finished"]
    assert events.outputs == {"out": "green tea"}
    assert events.result["total_tokens"] == events.node("llm")["execution_metadata"]["total_tokens"] == 15
    assert len({event["event_id"] for event in events}) == len(events)


def test_a_stream_opens_with_a_ping_and_has_no_id_lines(workflow, model):
    response = workflow.post(inputs={"q": "hi"}, response_mode="streaming")
    assert response.headers["content-type"].startswith("text/event-stream")
    ping, *blocks, rest = response.text.split("\n\n")
    assert (ping, rest) == ("event: ping", "")
    assert all(block.startswith("data: {") and "\n" not in block for block in blocks)


def test_blocking_calls(workflow, chatflow, model):
    body = workflow.post(inputs={"q": "hi"}).json()
    assert (body["data"]["status"], body["data"]["outputs"]) == ("succeeded", {"out": "hi"})
    body = chatflow.post(query="tea").json()
    assert (body["answer"], body["mode"], body["metadata"]["usage"]["total_tokens"]) == (
        "Try tea.",
        "advanced-chat",
        15,
    )


def test_values_keep_their_json_exactly(server):
    value = {"z": 2.0, "big": 10**30, "a": [None, True, "\u2028 \x00 🍵"]}
    events = server.add(app(start(d="json_object"), end(d="start.d"))).run(inputs={"d": value})
    assert repr(events.outputs["d"]) == repr(value)


def test_a_model_error_fails_the_run_with_the_providers_message(workflow, chatflow, model):
    model.script(*[refuse(400, "no such model")] * 3)
    assert "no such model" in workflow.run(inputs={"q": "hi"}).error
    events = chatflow.run(query="hi")
    assert events.names[-2:] == ["workflow_finished", "error"]
    assert "no such model" in events[-1]["message"]
    assert chatflow.post(query="hi").status_code == 400


def test_memory_sends_the_window_of_earlier_turns(chatflow, model):
    conversation_id = ""
    for query in "abcd":
        conversation_id = chatflow.post(query=query, conversation_id=conversation_id).json()["conversation_id"]
    turns = [("user", "b"), ("assistant", "Try b."), ("user", "c"), ("assistant", "Try c."), ("user", "d")]
    assert model.prompts[-1] == turns


def test_turns_sent_at_once_queue_and_lose_nothing(server, model):
    count = assigner(("conversation.n", "+=", 1))
    say = answer("{{#sys.dialogue_count#}} {{#conversation.n#}}")
    counter = server.add(chat(start(), llm("?"), count, say, conversation_variables=[variable("n", "number", 0)]))
    first = counter.post(query="go").json()["conversation_id"]
    with ThreadPoolExecutor(8) as pool:
        answers = pool.map(lambda _: counter.post(query="go", conversation_id=first).json()["answer"], range(8))
    assert sorted(answers) == [f"{n} {n}" for n in range(2, 10)]


def test_a_conversation_and_a_run_belong_to_one_app_and_user(server, chatflow, model):
    turn, other = chatflow.post(query="hi").json(), server.add(CHAT)
    for caller, user in (chatflow, "someone-else"), (other, USER):
        assert caller.post(query="hi", user=user, conversation_id=turn["conversation_id"]).status_code == 404
        url = f"/v1/workflow/{turn['task_id']}/events"
        assert server.http.get(url, params={"user": user}, headers=caller.headers).status_code == 404


@pytest.mark.parametrize(
    ("path", "body", "status", "code", "words"),
    [
        ("/v1/workflows/run", b"{nope", 400, "bad_request", "not JSON"),
        ("/v1/workflows/run", b'{"inputs": {"q": "\\ud800"}, "user": "u"}', 400, None, ""),
        ("/v1/workflows/run", b'{"inputs": {"q": "\xff"}, "user": "u"}', 400, "bad_request", ""),
        ("/v1/workflows/run", b'{"inputs":' + b"[" * 50_000, 400, "bad_request", ""),
        ("/v1/workflows/run", {"user": "u"}, 400, "invalid_param", "inputs"),
        ("/v1/workflows/run", {"inputs": [], "user": "u"}, 400, "invalid_param", "inputs"),
        ("/v1/workflows/run", {"inputs": {"q": "x"}}, 400, "invalid_param", "user"),
        (
            "/v1/workflows/run",
            {"inputs": {}, "user": "u", "response_mode": "streaming"},
            400,
            "invalid_param",
            "input q",
        ),
        (
            "/v1/workflows/run",
            {"inputs": {}, "user": "u", "response_mode": "fast"},
            400,
            "invalid_param",
            "response_mode",
        ),
        ("/v1/chat-messages", {"inputs": {}, "user": "u", "query": "x"}, 400, "not_chat_app", "workflow"),
        ("/v1/nope", {}, 404, "not_found", ""),
        ("/healthz", {}, 405, "method_not_allowed", ""),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_gets_difys_error_body(server, workflow, path, body, status, code, words):
    content = body if isinstance(body, bytes) else json.dumps(body)
    response = server.http.post(path, content=content, headers=workflow.headers)
    assert response.status_code == response.json()["status"] == status
    assert code in (None, response.json()["code"])
    assert words in response.json()["message"]


@pytest.mark.parametrize("authorization", ["", "Bearer", "Basic abc", "Bearer app-wrong", "Bearer é".encode()])
def test_a_bad_key_is_unauthorized(server, authorization):
    response = server.http.post(
        "/v1/workflows/run", json={"inputs": {}, "user": "u"}, headers={"Authorization": authorization}
    )
    assert (response.status_code, response.json()["code"]) == (401, "unauthorized")


def test_a_run_outlives_its_client_and_can_be_followed_from_any_event(chatflow, model):
    left = threading.Event()
    model.script(["a", "b", left, "c"])
    with chatflow.stream(query="hi") as stream:
        first = next(stream)
    left.set()
    whole = chatflow.follow(first["task_id"], after="0")
    assert (whole[0], whole.text) == (first, "Try abc.")
    for index, event in enumerate(whole):
        later = [other for other in whole[index:] if other["event_id"] != event["event_id"]]
        assert chatflow.follow(first["task_id"], after=event["event_id"]) == later


def test_a_slow_reader_misses_nothing(server):
    nodes = start(d="json_object"), iteration("each", "start.d.items", "template.output"), end(out="each.output")
    long = server.add(
        app(*nodes, *inside("each", template("{{ x }}" + "." * 500, x="each.item")), edges="start>each each>end")
    )
    with long.stream(inputs={"d": {"items": list(range(8000))}}) as stream:
        first = next(stream)
        time.sleep(1)
        events = Events([first, *stream])
    assert [data["index"] for data in events.data("iteration_next")] == list(range(8000))
    assert len(events.data("node_finished")) == 8002
    assert len(events.outputs["out"]) == 8000


def test_containers_have_events_of_their_own(server, model):
    nodes = start(), loop("loop", n=0, loop_count=2), *inside("loop", llm("?"))
    events = server.add(app(*nodes, edges="start>loop")).run()
    assert events.names[3:-1] == ["loop_started", *NODE, "loop_next", *NODE, "loop_completed"]
    (completed,) = events.data("loop_completed")
    assert (completed["execution_metadata"]["completed_reason"], completed["total_tokens"]) == ("loop_completed", 30)
    assert (events.node("llm")["loop_id"], events.node("llm")["execution_metadata"]["loop_index"]) == ("loop", 1)


def simple_app(mode):
    form = [{"text-input": {"variable": "tone", "required": True}}]
    config = {"model": MODEL, "pre_prompt": "Be {{tone}}. {{other}} {{#a.b#}}", "user_input_form": form}
    return json.dumps({"app": {"mode": mode}, "model_config": config})


def test_a_chat_app_has_messages_and_memory_but_no_graph_events(server, model):
    bot = server.add(simple_app("chat"))
    first = bot.run(query="one", inputs={"tone": "brief"})
    assert first.names == ["message", "message_end"]
    bot.run(query="two", inputs={"tone": "{{tone}}"}, conversation_id=first[0]["conversation_id"])
    system = "system", "Be {{tone}}. {{other}} {{#a.b#}}"
    assert model.prompts[-1] == [system, ("user", "one"), ("assistant", "one"), ("user", "two")]


def test_a_completion_app(server, model):
    writer, call = server.add(simple_app("completion")), {"url": "/v1/completion-messages", "inputs": {"tone": "kind"}}
    body = writer.post(**call).json()
    assert (body["mode"], body["answer"], "conversation_id" in body) == (
        "completion",
        "Be kind. {{other}} {{#a.b#}}",
        False,
    )
    model.script(refuse(400))
    (error,) = writer.run(**call)
    assert (error["event"], error["code"]) == ("error", "completion_request_error")


def test_a_loop_variable_of_another_type_fails_its_node(server):
    copied = {"label": "items", "var_type": "array[string]", "value_type": "variable", "value": ["start", "x"]}
    body = inside("loop", assigner(("loop.items", "append", "z")))
    source = app(
        start(x="number"), node("loop", "loop", loop_variables=[copied]), *body, end(), edges="start>loop loop>end"
    )

    assert "items needs the type array[string]" in server.add(source).run(inputs={"x": 3}).error
