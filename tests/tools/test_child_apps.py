import json
import threading
import time
import uuid

import pytest

from tests.support.agents import agent, calls, offered, tool
from tests.support.apps import (
    answer,
    app,
    chat,
    end,
    form,
    inside,
    iteration,
    llm,
    node,
    start,
    template,
    tool_node,
    variable,
)
from tests.support.model import refuse
from tests.support.server import USER, eventually, until

GREETER = app(
    start(name={"type": "text-input", "required": True}, times="number"),
    template("Hello, {{ name }} x{{ times }}", name="start.name", times="start.times"),
    end(greeting="template.output"),
)
ASKER = app(
    start(name="text-input"),
    llm("Who? {{#start.name#}}"),
    form("Greet {{#llm.text#}}? {{#$output.note#}}"),
    end(note="form.note"),
    end("refused", action="form.__action_id"),
    edges="start>llm llm>form form:yes>end form:no>refused form:__timeout>refused",
)


@pytest.fixture
def name():
    return f"子 {uuid.uuid4().hex[:8]}"


def calling(source, /, **parameters):
    call = tool_node(source, "any", provider_type="workflow", **parameters)
    return app(start(), call, end(text="tool.text", json="tool.json"))


def children_of(server, run_id):
    return [run for run in server.admin("GET", "/runs").json()["runs"] if run["parent_id"] == run_id]


def test_an_app_needs_its_child_until_that_is_added(server, name):
    call = tool_node(name, "greet", provider_type="workflow", name="Ada", times="2")
    parent = server.add(app(start(), call, end(text="tool.text", greeting="tool.greeting")))
    assert f"tailrace tools add app '{name}' FILE" in parent.needs[0]["fix"]
    assert parent.post().status_code == 400
    (described,) = server.put_source(name, "app", GREETER).json()["tools"]
    assert [(one["name"], one["schema"]["type"]) for one in described["parameters"]] == [
        ("name", "string"),
        ("times", "number"),
    ]
    events = parent.run()
    assert events.outputs == {"text": '{"greeting": "Hello, Ada x2"}', "greeting": "Hello, Ada x2"}
    assert [child["status"] for child in children_of(server, events.run_id)] == ["succeeded"]
    tried = server.admin("POST", f"/tools/{name}/try", json={"tool": "x", "arguments": {"name": "Bo", "times": 1}})
    assert tried.json()["outputs"]["greeting"] == "Hello, Bo x1"
    assert server.admin("DELETE", f"/tools/{name}").status_code == 200
    assert parent.post().status_code == 400


def test_a_tool_follows_the_versions_of_its_app(server, name):
    child = server.add(GREETER)
    assert server.put_source(name, "app", app=child.id).status_code == 200
    server.admin("POST", f"/apps/{child.id}/versions", app(start(city="text-input"), end(city="start.city")))
    assert server.add(calling(name, city="Oslo")).run().outputs["json"] == [{"city": "Oslo"}]


def test_the_needs_of_a_child_are_found_before_its_parent_runs(server, name):
    secret = [variable("KEY", "secret", "")]
    server.put_source(name, "app", app(start(), end(key="env.KEY"), environment_variables=secret))
    assert "Its app needs the secret KEY" in server.add(calling(name)).needs[0]["fix"]


def test_a_child_pauses_its_parent_and_outlasts_a_crash(serve, model, name):
    server = serve()
    server.put_source(name, "app", ASKER)
    parent = server.add(calling(name))
    model.script(["Ada"])
    paused = parent.run()
    assert paused.data("human_input_required")[0]["form_content"] == "Greet Ada? {{#$output.note#}}"
    server.kill("graph-engine")
    assert parent.submit(paused.tokens[0], note="gladly").status_code == 200
    events = parent.ending(paused.run_id)
    assert events.outputs["json"] == [{"note": "gladly"}]
    assert (len(model.requests), events.result["total_tokens"]) == (1, 15)

    held = threading.Event()
    model.script([held], ["Bo"])
    with parent.stream() as events:
        run_id = until(events, "node_started").run_id
        eventually(lambda: model.requests)
        server.kill("graph-engine")
        held.set()
        until(events, "workflow_paused")
    assert len(children_of(server, run_id)) == 1


@pytest.mark.parametrize("by_agent", [False, True])
def test_an_answer_to_the_form_of_a_grandchild_sets_all_its_callers_going(server, model, name, by_agent):
    asker = server.add(ASKER)
    server.put_source(name, "app", app=asker.id)
    server.put_source(f"{name}2", "app", calling(name))
    asking = chat(start(), agent(tool(f"{name}2/ask", type="workflow")), answer("{{#agent.text#}}"))
    parent = server.add(asking if by_agent else calling(f"{name}2"))
    model.script(*([[calls("ask", {})], ["Ada"], ["Done"]] if by_agent else [["Ada"]]))
    paused = parent.run(query="go") if by_agent else parent.run()
    (child,) = children_of(server, paused.run_id)
    (token,) = asker.follow(children_of(server, child["id"])[0]["id"]).tokens
    asker.submit(token, note="gladly").raise_for_status()
    assert parent.submit(paused.tokens[0], "no").json()["code"] == "human_input_form_submitted"
    ending = parent.ending(paused.run_id)
    assert "gladly" in str(model.prompts[-1] if by_agent else ending.outputs)


def test_stopping_a_parent_stops_its_child_at_work_or_paused(server, model, name):
    server.put_source(name, "app", ASKER)
    parent, held = server.add(calling(name)), threading.Event()
    model.script(["Ada"], [held])
    paused = parent.run().run_id
    with parent.stream() as events:
        working = until(events, "node_started").run_id
        eventually(lambda: len(model.requests) == 2)
    for run_id in paused, working:
        parent.stop(run_id)
        eventually(lambda: [child["status"] for child in children_of(server, run_id)] == ["stopped"])  # noqa: B023
    held.set()


def test_an_app_that_calls_itself_meets_the_limit(server, name):
    server.put_source(name, "app", calling(name))
    assert "more than 5 deep (tools.depth)" in server.add(calling(name)).run().error


def test_files_go_to_a_child_and_back_and_secrets_stay_masked(server, name):
    reader = node("read", "document-extractor", variable_selector=["start", "file"])
    child = server.add(
        app(start(file="file", key="text-input"), reader, end(text="read.text", file="start.file", key="start.key"))
    )
    server.put_source(name, "app", app=child.id)
    call = tool_node(name, "x", provider_type="workflow", file=("start", "file"), key="{{#env.KEY#}}")
    secret = [variable("KEY", "secret", "hunter2-hunter2")]
    parent = server.add(app(start(file="file"), call, end(json="tool.json"), environment_variables=secret))
    files = {"file": ("a.txt", b"plain words")}
    upload = server.http.post("/v1/files/upload", files=files, data={"user": USER}, headers=parent.headers).json()
    events = parent.run(inputs={"file": {"upload_file_id": upload["id"]}})
    (given,) = events.outputs["json"]
    assert given["text"] == "plain words"
    assert parent.get(f"/v1/files/{given['file']['id']}/preview").content == b"plain words"
    assert "hunter2" not in json.dumps(child.follow(children_of(server, events.run_id)[0]["id"]))
    assert not any(b"hunter2" in path.read_bytes() for path in server.data_dir.glob("tailrace.db*"))


def test_an_agent_calls_apps_and_waits_with_them(server, model, name):
    server.put_source(name, "app", ASKER, description="Asks first.")
    server.put_source(f"{name}2", "app", GREETER)
    tools = tool(f"{name}/ask", type="workflow"), tool(f"{name}2/greet", type="workflow")
    parent = server.add(chat(start(), agent(*tools), answer("{{#agent.text#}}")))
    model.script([calls("ask", {"name": "Ada"}), calls("greet", {"name": "Bo", "times": 1}, 1)], ["Ada"], ["Done"])
    paused = parent.run(query="go")
    assert offered(model.requests[0])["greet"]["required"] == ["name"]
    parent.submit(paused.tokens[0], "no")
    events = parent.ending(paused.run_id)
    assert [content for role, content in model.prompts[-1] if role == "tool"] == [
        '{"action": "no"}',
        '{"greeting": "Hello, Bo x1"}',
    ]
    assert (events.text, events.result["total_tokens"], len(children_of(server, paused.run_id))) == ("Done", 45, 2)


def test_each_round_of_a_parallel_iteration_waits_for_both_forms_of_its_own_child(server, name):
    forms = form("A {{#start.name#}} {{#$output.note#}}", "a"), form("B {{#start.name#}} {{#$output.note#}}", "b")
    edges = "start>a start>b a:yes>end b:yes>end"
    server.put_source(name, "app", app(start(name="text-input"), *forms, end(a="a.note", b="b.note"), edges=edges))
    call = tool_node(name, "x", provider_type="workflow", name="{{#each.item#}}")
    each = iteration("each", "conversation.names", "tool.text", is_parallel=True, parallel_nums=2)
    names = [variable("names", "array[string]", ["Ada", "Bo"])]
    nodes = start(), each, *inside("each", call), answer("done")
    parent = server.add(chat(*nodes, edges="start>each each>answer", conversation_variables=names))
    run_id = parent.run(query="go").run_id
    for number in range(4):
        asked, *_ = eventually(lambda: parent.follow(run_id).data("human_input_required")[number:])  # noqa: B023
        parent.submit(asked["form_token"], note=asked["form_content"].partition(" {")[0]).raise_for_status()
    assert list(map(json.loads, parent.ending(run_id).data("iteration_completed")[0]["outputs"]["output"])) == [
        {"a": "A Ada", "b": "B Ada"},
        {"a": "A Bo", "b": "B Bo"},
    ]
    assert len(children_of(server, run_id)) == 2


def test_a_retry_of_the_node_or_of_the_run_starts_another_child(server, model, name):
    server.put_source(name, "app", app(start(), llm("?"), end(said="llm.text")))
    call = tool_node(name, "x", provider_type="workflow")
    call["data"]["retry_config"] = {"retry_enabled": True, "max_retries": 1, "retry_interval": 0}
    parent = server.add(app(start(), call, end(said="tool.said")))
    model.script(refuse(400), refuse(400), ["At last"])
    failed = parent.run()
    assert [child["status"] for child in children_of(server, failed.run_id)] == ["failed", "failed"]
    retried = server.admin("POST", f"/runs/{failed.run_id}/retry").json()["run_id"]
    assert parent.ending(retried).outputs == {"said": "At last"}


def test_an_answer_reaches_the_child_that_asked_though_its_source_has_been_replaced(server, model, name):
    server.put_source(name, "app", ASKER)
    parent = server.add(calling(name))
    paused = parent.run()
    server.put_source(name, "app", GREETER)
    parent.submit(paused.tokens[0], note="gladly")
    assert parent.ending(paused.run_id).outputs["json"] == [{"note": "gladly"}]


def test_a_paused_agent_goes_on_though_its_tool_has_been_replaced(server, model, name):
    server.put_source(name, "app", ASKER, description="Asks first.")
    asking = agent(tool(f"{name}/ask", type="workflow"))
    parent = server.add(chat(start(), asking, answer("{{#agent.text#}}")))
    model.script([calls("ask", {"name": "Ada"})], ["Ada"], ["Done"])
    paused = parent.run(query="go")
    server.put_source(name, "app", app(start(city={"type": "text-input", "required": True}), end()))
    time.sleep(2)  # Descriptions are kept so long.
    parent.submit(paused.tokens[0], note="gladly")
    assert parent.ending(paused.run_id).outputs["answer"] == "Done"
    assert "gladly" in model.prompts[-1][-1][1]


def test_a_child_that_takes_too_long_is_stopped_and_what_it_spent_counts(serve, model, name):
    server, held = serve("[tools]\nseconds = 1.5"), threading.Event()
    server.put_source(name, "app", app(start(), llm("?"), llm("?", "slow"), end()))
    model.script(["Quick"], [held])
    events = server.add(calling(name)).run()
    held.set()
    assert "more than 1.5 s (tools.seconds)" in events.error
    assert [child["status"] for child in children_of(server, events.run_id)] == ["stopped"]
    assert events.result["total_tokens"] == 15
