import base64
import threading

import pytest
import yaml

from tests.support.agents import WEEKDAY, agent_app, calls, tool
from tests.support.apps import (
    MODEL,
    answer,
    app,
    assigner,
    bindings,
    chat,
    code,
    condition,
    end,
    form,
    http,
    if_else,
    inside,
    iteration,
    llm,
    node,
    start,
    template,
    tool_node,
    variable,
)
from tests.support.cases import changes, run_case, told
from tests.support.knowledge import Datasets
from tests.support.mcp_web import McpWeb
from tests.support.model import refuse
from tests.support.server import ADMIN_TOKEN, USER, eventually, until
from tests.support.web import Web


def record(server, run_id):
    response = server.admin("GET", f"/runs/{run_id}/case")
    assert response.status_code == 200, response.text
    return response.json()["case"]


def replayed(server, source, run_id):
    """The recording, once it has passed."""
    case = record(server, run_id)
    assert told(run_case(server, source, case)) == "", case
    assert "went another way" not in case
    return case


def writer(prompt="Polish {{#shout.output#}}", shout="{{ t | upper }}", ending="{{#polish.text#}}"):
    return chat(
        start(),
        llm("Draft {{#sys.query#}}", id="draft"),
        template(shout, id="shout", t="draft.text"),
        llm(prompt, id="polish"),
        answer(ending),
    )


@pytest.fixture(scope="module")
def written(server, model_server):
    model_server.script(["rough"], ["Smooth,\nand long."])
    return replayed(server, writer(), server.add(writer()).run(query="tea").run_id)


def test_a_recording_reads_as_a_case_that_a_person_wrote(written):
    case = yaml.safe_load(written)
    assert case["replies"] == {"draft": "rough", "shout": {"output": "ROUGH"}, "polish": "Smooth,\nand long."}
    assert case["expect"]["answer"] == "Smooth,\nand long."
    assert USER not in written


def test_a_changed_prompt_makes_its_reply_stale_until_that_is_accepted(server, written, model):
    edited = writer(prompt="Shorten {{#shout.output#}}")
    result = run_case(server, edited, written)
    assert list(changes(result).values()) == ["same", "same", "same", "stale", "unreached"]
    assert "polish is stale: its setting prompt_template changed" in told(result)
    lines = written.splitlines(keepends=True)
    del lines[result.findings[0].line - 1]
    assert told(run_case(server, edited, "".join(lines))) == ""
    assert model.requests == []


def test_what_runs_offline_runs_again_and_is_compared(server, written):
    assert told(run_case(server, writer(shout="{{ t.upper() }}"), written)) == ""
    result = run_case(server, writer(shout="{{ t | title }}"), written)
    assert list(changes(result).values()) == ["same", "same", "changed", "stale", "unreached"]
    assert "its input shout.output changed" in told(result)
    result = run_case(server, writer(ending="{{#polish.text#}}\nBye."), written)
    assert changes(result)["answer"] == "changed"
    assert "  and long.\n+ Bye." in told(result)


def test_nodes_that_come_and_go_are_shown(server, written):
    edited = chat(start(), llm("Draft {{#sys.query#}}", id="draft"), answer("{{#draft.text#}}", id="short"))
    found = changes(run_case(server, edited, written))
    assert found == {
        "start": "same",
        "draft": "same",
        "short": "new",
        "shout": "gone",
        "polish": "gone",
        "answer": "gone",
    }


def test_a_later_turn_brings_its_history_variables_and_files(server, model):
    source = chat(
        start(doc="file"),
        assigner(("conversation.asked", "append", ("sys", "query"))),
        node("read", "document-extractor", variable_selector=["start", "doc"]),
        llm("{{#read.text#}} {{#sys.user_id#}}", memory={}, vision={"enabled": True}),
        answer("{{#llm.text#}} {{#conversation.asked#}} {{#sys.files#}} {{#sys.conversation_id#}}"),
        conversation_variables=[variable("asked", "array[string]", [])],
        features={"file_upload": {"enabled": True, "allowed_file_types": ["image"]}},
    )
    bot = server.add(source)

    def uploaded(name, content):
        sent = bot.http.post(
            "/v1/files/upload", files={"file": (name, content)}, data={"user": USER}, headers=bot.headers
        )
        return {"transfer_method": "local_file", "upload_file_id": sent.json()["id"]}

    inputs, picture = {"doc": uploaded("notes.txt", "茶\r\n".encode())}, uploaded("cup.png", b"\x89PNG")
    first = bot.run(query="one", inputs=inputs, files=[picture])
    conversation_id = first[0]["conversation_id"]
    second = bot.run(query="two", inputs=inputs, files=[picture], conversation_id=conversation_id)
    text = replayed(server, source, second.run_id)
    case = yaml.safe_load(text)
    assert ([turn["query"] for turn in case["history"]], case["variables"]) == (["one"], {"asked": ["one"]})
    assert case["contents"]["notes.txt"]["text"] == "茶\r\n"
    assert base64.b64decode(case["contents"]["cup.png"]["base64"]) == b"\x89PNG"
    assert picture["upload_file_id"] not in text.partition("variables:")[2]
    assert "sign=******" in text
    assert "conversation.history changed" in told(run_case(server, source, text.replace("query: one", "query: uno")))
    assert bot.run(query="three", inputs=inputs, conversation_id=conversation_id).text.count("- ") == 3


def test_no_secret_is_recorded_and_none_is_needed(server, model):
    secret, token, cookie = "s3cret-of-the-app", "granted-by-the-shop", "session=abcdef123"

    def source(value):
        sign = "import base64\ndef main(key): return {'signed': base64.b64encode(key.encode()).decode()}"
        outputs = {"signed": {"type": "string"}}
        return app(
            start(key="text-input"),
            if_else(condition("start.key", "is", "{{#env.KEY#}}")),
            node("sign", "code", code=sign, variables=bindings({"key": "env.KEY"}), outputs=outputs),
            http(web.url + "/?q={{#env.KEY#}}"),
            llm("{{#env.KEY#}} {{#http.body#}} {{#sign.signed#}}"),
            end(text="llm.text", headers="http.headers"),
            edges="start>if if:true>sign sign>http http>llm llm>end",
            environment_variables=[variable("KEY", "secret", value)],
        )

    with Web(lambda exchange: exchange.reply(200, {"access_token": token}, set_cookie=cookie)) as web:
        case = replayed(server, source(secret), server.add(source(secret)).run(inputs={"key": secret}).run_id)
    for hidden in secret, token, cookie, base64.b64encode(secret.encode()).decode():
        assert hidden not in case
    assert told(run_case(server, source(""), case)) == ""


def test_rounds_retries_chance_and_forms_replay(server, model):
    classes = [{"id": "1", "name": "Other"}, {"id": "2", "name": "Tea"}]
    source = app(
        start(),
        code("import random\nreturn {'items': [random.random(), random.random()]}", items="array[number]"),
        iteration("each", "code.items", "llm.text"),
        *inside("each", llm("{{#each.item#}}", retry_config={"retry_enabled": True, "max_retries": 1})),
        tool_node("time", "current_time"),
        node("sort", "question-classifier", model=MODEL, query_variable_selector=["tool", "text"], classes=classes),
        node("extract", "parameter-extractor", model=MODEL, query=["tool", "text"], parameters=[{"name": "day"}]),
        form("{{#each.output#}}"),
        end(note="form.note", kind="sort.class_name", ok="extract.__is_success", at="sys.timestamp"),
        edges="start>code code>each each>tool tool>sort sort:2>extract extract>form form:yes>end",
    )
    model.script(["first"], refuse(400), ["second"], ['{"category_id": "2"}'], ["no JSON"])
    workflow = server.add(source)
    paused = workflow.run()
    assert yaml.safe_load(replayed(server, source, paused.run_id))["expect"]["status"] == "paused"
    workflow.submit(paused.tokens[0], note="1e5")
    outputs = workflow.ending(paused.run_id).outputs
    case = yaml.safe_load(replayed(server, source, paused.run_id))
    assert case["expect"]["outputs"] == outputs
    assert (case["replies"]["llm[1]"][1], case["replies"]["sort"]) == ("second", "Tea")


def test_an_agent_and_a_webhook_replay(server, model):
    model.script([calls("weekday", WEEKDAY)], ["Wednesday."])
    source = agent_app(tool("time/weekday"))
    case = yaml.safe_load(replayed(server, source, server.add(source).run(query="?").run_id))
    assert case["replies"] == {"agent": "Wednesday."}

    hook = node("hook", "trigger-webhook", method="post", body=[{"name": "n", "type": "number"}])
    source = app(start(), hook, end(n="hook.n"), edges="hook>end")
    workflow = server.add(source)
    run_id = server.http.post(workflow.webhooks["hook"], json={"n": 7}).headers["x-run-id"]
    workflow.follow(run_id, user="webhook")
    assert yaml.safe_load(replayed(server, source, run_id))["expect"]["outputs"] == {"n": 7}


def test_a_run_that_failed_or_was_stopped_replays_so(server, model):
    source, never = app(start(), llm("?"), end()), threading.Event()
    model.script(refuse(400), ["half", never])
    workflow = server.add(source)
    assert yaml.safe_load(replayed(server, source, workflow.run().run_id))["expect"]["status"] == "failed"
    with workflow.stream() as events:
        run_id = until(events, "node_started").run_id
        eventually(lambda: len(model.requests) == 2)
        assert "still at work" in server.admin("GET", f"/runs/{run_id}/case").json()["message"]
        workflow.stop(run_id)
    never.set()
    assert yaml.safe_load(replayed(server, source, run_id))["expect"]["status"] == "stopped"


def test_an_option_is_no_credential_and_a_password_is(server):
    source = app(
        start(token={"type": "select", "options": ["ethereum"]}, password="text-input"), end(was="start.password")
    )
    run = server.add(source).run(inputs={"token": "ethereum", "password": "open sesame"})
    case = yaml.safe_load(replayed(server, source, run.run_id))
    assert (case["inputs"], case["expect"]["outputs"]) == (
        {"token": "ethereum", "password": "******"},
        {"was": "******"},
    )


def test_a_transcript_that_the_caller_kept_is_the_history(server, model):
    source = chat(start(), llm("{{#sys.query#}}", memory={"window": {"enabled": False}}), answer("{{#llm.text#}}"))
    said = [{"role": role, "content": text} for role, text in [("user", "Hi"), ("assistant", "Hello"), ("user", "Bye")]]
    done = server.http.post("/v1/chat/completions", json={"messages": said}, headers=server.add(source).headers).json()
    case = yaml.safe_load(replayed(server, source, done["id"].removeprefix("chatcmpl-")))
    assert case.get("history") == [{"query": "Hi", "answer": "Hello"}]


def test_retrieval_mcp_tools_and_child_apps_are_recorded_and_never_called(server, model):
    base = Datasets(server, ADMIN_TOKEN).base({"tea": "Tea is green."}, indexing_technique="economy")
    child, remote = f"{base.name} child", f"{base.name} mcp"
    source = app(
        start(q="text-input"),
        node("find", "knowledge-retrieval", dataset_ids=[base.name], query_variable_selector=["start", "q"]),
        tool_node(remote, "echo", id="remote", provider_type="mcp", text="{{#start.q#}}"),
        tool_node(child, "any", id="child", provider_type="workflow"),
        end(found="find.result", echoed="remote.text", word="child.word"),
    )
    with McpWeb() as web:
        server.put_source(remote, "mcp", url=f"{web.url}/mcp")
        server.put_source(child, "app", app(start(), llm("Oolong"), end(word="llm.text")))
        events = server.add(source).run(inputs={"q": "tea"})
        assert events.outputs["word"] == "Oolong"
        case = yaml.safe_load(replayed(server, source, events.run_id))
        assert case["expect"]["outputs"] == events.outputs
        del case["recorded"]
        assert told(run_case(server, source, case)) == ""
        for name in "find", "remote", "child":
            others = {one: reply for one, reply in case["replies"].items() if one != name}
            assert f"node {name} has no reply" in told(run_case(server, source, case | {"replies": others}))
        assert (len(web.script.calls("echo")), len(model.requests)) == (1, 1)
        server.admin("DELETE", f"/tools/{remote}")
