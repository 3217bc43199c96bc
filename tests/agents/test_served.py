"""The three kinds of agent, through the real services."""

import json
import re

import yaml

from tests.support.agents import WEEKDAY, agent, agent_app, calls, offered, package, packaged_app, tool
from tests.support.apps import answer, app, chat, end, inside, iteration, node, start, variable
from tests.support.model import frames, refuse

SAID = answer("{{#agent.text#}}")


def test_a_node_logs_a_tree_of_rounds_thoughts_and_calls(server, model):
    model.script(["Let me look.", calls("weekday", WEEKDAY), calls("nonesuch", {}, 1)], ["A ", "Wednesday."])

    events = server.add(chat(start(), agent(tool("time/weekday")), SAID)).run(query="Which day?")

    assert events.chunks == ["Let me look.", "\n", "A ", "Wednesday."]
    last = {log["id"]: log for log in events.data("agent_log")}
    tree = [
        (last[log["parent_id"]]["label"] if log["parent_id"] else None, log["label"], log["status"])
        for log in last.values()
    ]
    assert tree == [
        (None, "ROUND 1", "success"),
        ("ROUND 1", "test-model Thought", "success"),
        ("ROUND 1", "CALL weekday", "success"),
        ("ROUND 1", "CALL nonesuch", "error"),
        (None, "ROUND 2", "success"),
        ("ROUND 2", "test-model Thought", "success"),
    ]
    assert len(events.data("agent_log")) == 12
    assert [log["metadata"].get("total_tokens") for log in last.values()] == [15, 15, None, None, 15, 15]
    assert events.result["total_tokens"] == events.node("agent")["outputs"]["usage"]["total_tokens"] == 30
    assert "Wednesday" in model.prompts[1][-2][1]
    assert "no tool named 'nonesuch'" in model.prompts[1][-1][1]


def test_a_fixed_parameter_is_hidden_and_beats_the_models(server, model):
    fixed = {"year": {"auto": 0, "value": {"type": "variable", "value": ["start", "year"]}}, "day": {"auto": 1}}
    model.script([calls("weekday", WEEKDAY)])

    source = chat(start(year="number"), agent(tool("time/weekday", parameters=fixed)), SAID)
    events = server.add(source).run(query="?", inputs={"year": 2000})

    assert list(offered(model.requests[0])["weekday"]["properties"]) == ["month", "day"]
    assert "2000 is Sunday" in events.text


def test_a_secret_is_masked_in_the_log_tree(server, model):
    secrets = [variable("KEY", "secret", "hunter2-hunter2")]
    source = chat(start(), agent(query="{{#env.KEY#}}"), SAID, environment_variables=secrets)

    events = server.add(source).run(query="?")

    assert model.prompts == [[("user", "hunter2-hunter2")]]
    assert "hunter2" not in json.dumps(events)


def test_parameters_are_checked_against_the_manifest_at_import(server):
    response = server.admin("POST", "/apps", chat(start(), agent(maximum_iterations=501), SAID))

    assert response.status_code == 422
    assert "maximum_iterations must be from 1 to 500" in response.text


def test_what_is_absent_is_a_need(server):
    added = server.add(chat(start(), agent(tool("acme/search"), strategy="acme/plugin/loop"), SAID))

    assert [(need["kind"], need["name"]) for need in added.needs] == [
        ("strategy", "acme/plugin/loop"),
        ("tool", "acme/search"),
    ]


def test_a_model_that_refuses_tools_gets_react(server, model):
    action = json.dumps({"action": "weekday", "action_input": WEEKDAY})
    model.script(refuse(400, "test-model does not support tools"), [f"Action: {action}"], ["Final Answer: Midweek."])

    events = server.add(chat(start(), agent(tool("time/weekday")), SAID)).run(query="?")

    assert events.text == "Midweek."
    assert "Wednesday" in model.prompts[2][-1][1]


def test_an_app_sends_thoughts_and_keeps_its_tool_calls_in_the_history(server, model):
    model.script([calls("weekday", WEEKDAY), calls("weekday", WEEKDAY | {"day": 3}, 1)], ["Midweek."], ["Yes."])
    form = [{"text-input": {"variable": "name"}}]
    added = server.add(agent_app(tool("time/weekday"), pre_prompt="Help {{name}}.", user_input_form=form))

    events = added.run(query="Which days?", inputs={"name": "the office"})
    added.run(query="Sure?", conversation_id=events[0]["conversation_id"])

    assert events.names == [*["agent_thought"] * 4, "agent_message", "agent_thought", "message_end"]
    opened, asked, observed = events[:3]
    assert (opened["position"], opened["tool"], asked["tool"], asked["observation"]) == (1, "", "weekday;weekday", "")
    assert [text.split()[-1] for text in json.loads(observed["observation"]).values()] == ["Wednesday.", "Thursday."]
    assert model.prompts[0][0] == ("system", "Help the office.")
    assert [role for role, _ in model.prompts[2]] == [
        "system",
        "user",
        "assistant",
        "tool",
        "tool",
        "assistant",
        "user",
    ]


def test_a_packaged_app_gets_its_skills_and_no_marker(server, model):
    skills = [{"name": "tides", "content": "High at noon."}, {"name": "knots", "content": "Use a bowline."}]
    prompt = {"system_prompt": "Use [§skill:tides§] and [§tool:time/weekday:Day§]."}
    model.script([calls("read_asset", {"name": "knots"})])

    tools = {"dify_tools": [{"provider_id": "time", "provider_type": "builtin"}]}
    events = server.add(packaged_app(prompt=prompt, config_skills=skills, tools=tools)).run(query="?")

    assert model.prompts[0][0] == ("system", "Use tides and weekday.\n\nThe skill tides:\nHigh at noon.")
    assert {"weekday", "current_time", "shell_run"} <= set(offered(model.requests[0]))
    assert [(event["event"], event.get("answer")) for event in events[-2:]] == [
        ("message", "Use a bowline."),
        ("message_end", None),
    ]


def test_what_the_export_stripped_is_a_need(server):
    added = server.add(packaged_app(config_skills=[{"name": "tides"}], env={"secret_refs": [{"name": "TOKEN"}]}))

    assert [(need["kind"], need["name"]) for need in added.needs] == [("asset", "tides"), ("secret", "TOKEN")]


def rater(*declared):
    job = {"workflow_prompt": "Rate [§node_output:start.essay§].", "declared_outputs": list(declared)}
    binding = {"binding_type": "inline_agent", "package_ref": "agent_1"}
    rating = node("agent", "agent", version="2", agent_node_kind="dify_agent", agent_binding=binding, agent_job=job)
    outputs = end(**{output["name"]: f"agent.{output['name']}" for output in declared})
    return yaml.safe_dump(yaml.safe_load(app(start(essay="paragraph"), rating, outputs)) | package()).encode()


def test_a_packaged_node_is_sent_back_until_it_hands_in_its_declared_outputs(server, model):
    model.script(["Good."], [calls("final_output", {"scores": ["high"]})], [calls("final_output", {"scores": [9]})])

    source = rater({"name": "scores", "type": "array", "array_item": {"type": "number"}})
    events = server.add(source).run(inputs={"essay": "my essay"})

    assert events.outputs == {"scores": [9]}
    assert model.prompts[0][-1] == ("user", "Rate my essay.")
    assert "does not match the schema at $.scores[0]" in model.prompts[2][-1][1]


def test_an_output_takes_its_default_after_its_retries(server, model):
    recourse = {"on_failure": "default_value", "default_value": 7, "retry": {"enabled": True, "max_retries": 1}}
    added = server.add(
        rater({"name": "a", "type": "number"}, {"name": "b", "type": "number", "failure_strategy": recourse})
    )

    model.script(*[[calls("final_output", {"a": 1})]] * 5)
    assert (added.run().outputs, len(model.requests)) == ({"a": 1, "b": 7}, 2)
    model.script(*[[calls("final_output", {"b": 1})]] * 5)
    assert "'a' is a required property" in added.run().error


def test_a_long_observation_is_cut(server, model):
    model.script([calls("simple_code", {"language": "python3", "code": "print('x' * 100_000, 'end')"})], ["Done."])

    server.add(agent_app(tool("code/simple_code"))).run(query="?")

    observation = model.prompts[1][-1][1]
    assert len(observation) < 65_000
    assert "characters are left out" in observation
    assert observation.split()[-1] == "end"


def test_parallel_rounds_have_workspaces_of_their_own(server, model):
    def write_and_read(exchange):
        item = json.loads(exchange.body)["messages"][-1]["content"]
        exchange.stream(frames([calls("shell_run", {"script": f"echo {item} > f; sleep 0.3; cat f"})]))

    model.script(write_and_read, write_and_read)
    each = iteration("each", "conversation.items", "agent.text", is_parallel=True)
    body = inside("each", agent(tool("shell"), query="{{#each.item#}}", maximum_iterations=1))
    items = [variable("items", "array[string]", ["left", "right"])]
    source = chat(
        start(), each, *body, answer("{{#each.output#}}"), edges="start>each each>answer", conversation_variables=items
    )

    assert re.findall("left|right", server.add(source).run(query="?").text) == ["left", "right"]


def test_a_workspace_lasts_for_its_conversation_and_hides_secrets(server, model):
    added = server.add(packaged_app(env={"secret_refs": [{"name": "TOKEN", "value": "hunter2-hunter2"}]}))
    reading = [calls("shell_run", {"script": "cat note"})]

    model.script([calls("shell_run", {"script": 'echo "kept $TOKEN" > note'})])
    conversation_id = added.run(query="Write")[0]["conversation_id"]
    model.script(reading)
    added.run(query="Read", conversation_id=conversation_id)
    assert "kept ***" in model.prompts[1][-1][1]
    model.script(reading)
    assert "No such file" in added.run(query="Read").text


def test_where_no_shell_can_run_the_runtime_is_absent_from_the_start(serve, model):
    server = serve("[shell]\nmemory_bytes = 1024")  # Too little for bash.

    (need,) = server.add(agent_app(tool("shell"))).needs
    server.add(packaged_app()).run(query="?")

    assert (need["kind"], need["name"]) == ("layer", "runtime")
    assert f"agent-strategy: {need['fix']}" in server.log.read_text()
    assert offered(model.requests[0]) == {}
