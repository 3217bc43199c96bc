import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.support.apps import answer, app, assigner, chat, end, form, llm, start, tool_node, variable
from tests.support.front import Front, keywords
from tests.support.model import refuse
from tests.support.server import Events, eventually, until

NOWHERE = "00000000-0000-4000-8000-000000000000"
ECHO = chat(
    start(name="text-input"), answer("{{#sys.query#}}"), features={"opening_statement": "Hello {{name}}, {{other}}"}
)
TALKER = chat(start(), llm("{{#sys.query#}}", memory={}), answer("{{#llm.text#}}"))
NOTES = chat(
    start(),
    llm("{{#sys.query#}}"),
    assigner(("conversation.asked", "append", ("sys", "query"))),
    answer("{{#conversation.count#}}"),
    conversation_variables=[
        variable("asked", "array[string]", []),
        variable("count", "integer", 1) | {"description": "How many"},
        variable("topic", "string", "tea"),
    ],
)


@pytest.fixture
def stored(server):
    """Gives every row of the database, as one text."""
    if server.environment["TAILRACE_DATABASE_URL"]:
        return None

    def stored():
        with closing(sqlite3.connect(server.data_dir / "tailrace.db")) as database:
            tables = [name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
            return repr([database.execute(f"SELECT * FROM {name}").fetchall() for name in tables])

    return stored


def test_conversations_are_sorted_and_paged(server):
    front = Front(server.add(ECHO), "007")
    a, b, c = (front.say(query, inputs={"name": "Ada"})[0] for query in "abc")
    front.say("again", a, inputs={"name": "Eve"})
    for order, ids in {
        "": [a, c, b],
        "updated_at": [b, c, a],
        "created_at": [a, b, c],
        "-created_at": [c, b, a],
    }.items():
        first = front.ok("GET", "/conversations", sort_by=order, limit=2)
        rest = front.ok("GET", "/conversations", sort_by=order, limit=2, last_id=ids[1])
        assert [one["id"] for one in first["data"] + rest["data"]] == ids
        assert (first["has_more"], rest["has_more"], rest["limit"]) == (True, False, 2)
    newest = front.list("/conversations")[0]
    assert (newest["name"], newest["inputs"], newest["introduction"]) == ("a", {"name": "Ada"}, "Hello Ada, {{other}}")

    assert front.refusal("GET", "/conversations", last_id=NOWHERE) == (404, "not_found")
    for bad in {"limit": 0}, {"limit": 101}, {"limit": "many"}, {"sort_by": "name"}, {"last_id": "x"}:
        assert front.refusal("GET", "/conversations", **bad) == (400, "invalid_param")
    assert Front(server.add(app(start(), end()))).refusal("GET", "/conversations") == (400, "not_chat_app")


def test_nobody_else_reaches_a_conversation(server, model):
    front = Front(server.add(NOTES))
    conversation, message = front.say("mine")
    variables = f"/conversations/{conversation}/variables"
    calls = [
        ("GET", "/messages", {"conversation_id": conversation}),
        ("GET", "/conversations", {"last_id": conversation}),
        ("GET", variables, {}),
        ("PUT", f"{variables}/{front.list(variables, 'id')[2]}", {"value": "x"}),
        ("POST", f"/conversations/{conversation}/name", {"name": "x"}),
        ("POST", f"/messages/{message}/feedbacks", {"rating": "like"}),
        ("GET", f"/messages/{message}/suggested", {}),
        ("DELETE", f"/conversations/{conversation}", {}),
    ]
    for other in Front(front.app, "another"), Front(front.app, ""), Front(server.add(NOTES)):
        assert other.list("/conversations") == []
        for method, path, fields in calls:
            expected = 400 if not other.user and message in path else 404
            assert other.refusal(method, path, **fields)[0] == expected, path
    assert front.list("/conversations", "name") == ["mine"]


def test_a_model_names_a_conversation_once_and_only_when_it_is_listed(server, model):
    front = Front(server.add(TALKER))
    model.script(["Green."], ['<think>Hm.</think>"Choosing a tea"'], ["Tea again"])
    conversation = front.app.post(query="Which tea?").json()["conversation_id"]
    assert len(model.requests) == 1
    eventually(lambda: front.list("/conversations", "name") == ["Choosing a tea"])
    assert front.list("/conversations", "name") == ["Choosing a tea"]
    assert [prompt[-1] for prompt in model.prompts] == [("user", "Which tea?")] * 2

    path = f"/conversations/{conversation}/name"
    assert front.ok("POST", path, auto_generate=True)["name"] == "Tea again"
    assert front.ok("POST", path, name=" 茶 ")["name"] == "茶"
    front.say("More", conversation)
    assert front.list("/conversations", "name") == ["茶"]
    assert front.refusal("POST", path, name=" ") == (400, "invalid_param")


def test_a_slow_or_failing_model_leaves_the_query_as_the_name(server, model):
    front, release = Front(server.add(TALKER)), threading.Event()
    model.script(["."], [release, "Late"], ["."], refuse(400))
    front.say("First", auto_generate_name=True)
    assert front.list("/conversations", "name") == ["First"]
    release.set()
    eventually(lambda: front.list("/conversations", "name") == ["Late"])
    front.say("word\n" * 100, auto_generate_name=True)
    assert front.list("/conversations", "name")[0] == ("word " * 12).rstrip() + "…"


def test_variables_are_listed_and_set(server, model):
    front = Front(server.add(NOTES))
    conversation, _ = front.say("茶")
    path = f"/conversations/{conversation}/variables"
    asked, count, topic = front.list(path)
    assert [one["value"] for one in (asked, count, topic)] == ['["茶"]', "1", "tea"]
    assert (count["value_type"], count["description"]) == ("number", "How many")
    assert front.list(path, "name", last_id=asked["id"], limit=1) == ["count"]
    assert front.list(path, "name", variable_name="topic") == ["topic"]
    assert front.refusal("GET", path, last_id=NOWHERE) == (400, "invalid_param")

    assert front.ok("PUT", f"{path}/{count['id']}", value=2.5)["value"] == "2.5"
    assert front.app.run(query="x", conversation_id=conversation).text == "2.5"
    for one, value in (count, "3"), (count, True), (asked, [1]), (topic, None):
        assert front.refusal("PUT", f"{path}/{one['id']}", value=value) == (400, "bad_request")
    assert front.refusal("PUT", f"{path}/{NOWHERE}", value=1) == (404, "not_found")


def test_a_write_waits_for_the_running_turn_and_neither_is_lost(server, model):
    front, release = Front(server.add(NOTES)), threading.Event()
    model.script([release, "."])
    with front.app.stream(query="slow") as events, ThreadPoolExecutor() as pool:
        path = f"/conversations/{until(events, 'node_started')[0]['conversation_id']}/variables"
        write = pool.submit(front.ok, "PUT", f"{path}/{front.list(path, 'id')[2]}", value="coffee")
        with pytest.raises(TimeoutError):
            write.result(0.2)
        release.set()
        write.result()
    assert front.list(path, "value") == ['["slow"]', "1", "coffee"]


def test_deleting_stops_every_turn_and_leaves_nothing(server, model, stored):
    child = server.add(chat(start(query="paragraph"), answer("{{#sys.query#}}")))
    server.put_source("deleted-child", "app", app=child.id).raise_for_status()
    nodes = (
        tool_node("deleted-child", "run", provider_type="workflow", query="{{#sys.query#}}"),
        llm("{{#tool.text#}}"),
        form("{{#llm.text#}}"),
    )
    front = Front(server.add(chat(start(), *nodes, answer("."), edges="start>tool tool>llm llm>form form:yes>answer")))
    kept, _ = front.say("keepsake")
    paused = front.app.run(query="ephemeral one")
    conversation, never = paused[0]["conversation_id"], threading.Event()
    front.ok("POST", f"/messages/{paused.run_id}/feedbacks", rating="like", content="ephemeral remark")
    fork = server.admin("POST", f"/runs/{paused.run_id}/fork", json={}).json()["run_id"]
    eventually(lambda: front.app.status(fork) == "paused")
    assert front.list("/conversations", "id") == [conversation, kept]
    assert Front(child).list("/conversations") == []

    model.script([never], [never])
    with front.app.stream(query="ephemeral two", conversation_id=conversation) as events, ThreadPoolExecutor() as pool:
        eventually(lambda: model.requests)
        queued = pool.submit(front.app.post, query="ephemeral three", conversation_id=conversation)
        assert not stored or "ephemeral" in stored()
        assert front.call("DELETE", f"/conversations/{conversation}").status_code == 204
        assert Events(events).result["status"] == "stopped"
        assert queued.result().status_code in (200, 404)
    never.set()

    assert front.list("/conversations", "id") == [kept]
    assert front.list("/app/feedbacks") == []
    assert front.app.submit(paused.tokens[0]).status_code == 404
    for run_id in paused.run_id, fork:
        assert front.refusal("GET", f"/workflows/run/{run_id}") == (404, "not_found")
    assert [Front(one).ok("GET", "/workflows/logs")["total"] for one in (front.app, child)] == [1, 1]
    assert not stored or ("ephemeral" not in stored() and "keepsake" in stored())


def test_deleting_and_naming_are_no_way_round_a_quota(serve, model):
    server = serve("[quota]\ntokens_per_app = 30")
    front = Front(server.add(TALKER))
    conversation, _ = front.say("hi")
    front.ok("POST", f"/conversations/{conversation}/name", auto_generate=True)
    front.ok("DELETE", f"/conversations/{conversation}")
    assert front.app.post(query="hi").status_code == 429
    server.kill("graph-engine")
    assert front.app.post(query="hi").status_code == 429


def test_an_app_with_secrets_is_stored_sealed_and_shown_masked(server, model, stored):
    def source(secret):
        return chat(
            start(note="paragraph"),
            assigner(("conversation.key", "over-write", ("env", "KEY"))),
            llm("{{#env.KEY#}} confidential"),
            answer("{{#llm.text#}}"),
            conversation_variables=[variable("key", "string", "")],
            environment_variables=[variable("KEY", "secret", secret)],
            features={"opening_statement": "{{note}}"},
        )

    front, text = Front(server.add(source("sk-first"))), "confidential sk-first"
    conversation, message = front.say(text, inputs={"note": text})
    front.ok("POST", f"/messages/{message}/feedbacks", rating="like", content=text)
    model.script(refuse(400, text))
    front.app.post(query=text, conversation_id=conversation)
    server.admin("POST", f"/apps/{front.app.id}/versions", source("sk-second")).raise_for_status()
    shown = [
        front.list("/conversations"),
        front.ok("POST", f"/conversations/{conversation}/name", name=text),
        front.list("/messages", conversation_id=conversation),
        front.list(f"/conversations/{conversation}/variables"),
        front.list("/app/feedbacks"),
        front.list("/workflows/logs", keyword="CONFIDENTIAL"),
    ]
    assert all("******" in str(one) and "sk-first" not in str(one) for one in shown), shown
    assert front.list("/workflows/logs", keyword="sk-first") == []
    assert not stored or "confidential" not in stored()


def test_moderation_holds_in_the_stream_its_replay_the_history_and_the_memory(server, model):
    front = Front(server.add(chat(start(), llm("Hi", memory={}), answer("{{#llm.text#}}"), features=keywords("gold"))))
    model.script(["Some GO", "LD here"], ["Fine."])
    events = front.app.run(query="Tell me", auto_generate_name=False)
    conversation = events[0]["conversation_id"]
    assert [event["reason"] for event in events if event["event"] == "message_replace"] == ["output_moderation"]
    assert events.text == "Withheld."
    assert "GO" not in str(events)
    assert front.app.follow(events.run_id) == events

    assert front.app.post(query="Gold?", conversation_id=conversation).json()["answer"] == "Ask nicely."
    front.say("Next", conversation)
    assert front.list("/messages", "answer", conversation_id=conversation) == ["Withheld.", "Ask nicely.", "Fine."]
    transcript = [("user", "Gold?"), ("assistant", "Ask nicely."), ("user", "Next")]
    front.ok("POST", "/chat/completions", model="test", messages=[{"role": r, "content": c} for r, c in transcript])
    assert len(model.requests) == 3
    assert "gold" not in str(model.prompts).lower()
    assert front.ok("GET", "/parameters")["sensitive_word_avoidance"] == {"enabled": True}


def test_a_pause_sends_what_was_held_and_a_keyword_across_it_is_still_caught(server):
    nodes = start(), answer("go", id="first"), form("{{#sys.query#}}"), answer("ld")
    edges = "start>first first>form form:yes>answer"
    talker = server.add(chat(*nodes, edges=edges, features=keywords("gold", inputs=False)))
    paused = talker.run(query="gold")
    assert paused.text == "go"
    assert talker.get(f"/v1/form/human_input/{paused.tokens[0]}").json()["form_content"] == "Withheld."
    talker.submit(paused.tokens[0]).raise_for_status()
    assert talker.ending(paused.run_id).text == "Withheld."
