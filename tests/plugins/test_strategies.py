import threading

from tests.support.agents import WEEKDAY, agent, calls, offered, tool
from tests.support.apps import answer, chat, start
from tests.support.plugins import PROVIDER
from tests.support.server import eventually, until

SAID = answer("{{#agent.text#}}")


def looping(*tools):
    node = agent(*tools, strategy=f"{PROVIDER}/loop")
    node["data"]["memory"] = {"window": {"size": 5}}
    return chat(start(), node, SAID)


def final_logs(events):
    return [data for data in events.data("agent_log") if data["status"] != "start"]


def test_a_strategy_streams_calls_tools_and_cannot_change_what_is_fixed(host, model):
    weekday = tool("time/weekday", parameters={"year": {"auto": 0, "value": {"type": "constant", "value": 2031}}})
    asked = [calls("weekday", WEEKDAY | {"year": 1999}), calls("weekday", {}, 1)]
    model.script(["Looking. ", *asked], ["Mid", "week."], ["Again."])
    app = host.add(looping(weekday))

    events = app.run(query="Which day?")

    assert events.text == "Looking. Midweek."
    assert list(offered(model.requests[0])["weekday"]["properties"]) == ["month", "day"]
    assert model.prompts[1][-2:] == [
        ("tool", "April 2, 2031 is Wednesday."),
        ("tool", "failed: The parameter month is required."),
    ]
    call, _, first, second = final_logs(events)
    assert (call["label"], call["parent_id"], first["data"]) == ("CALL weekday", first["id"], {"calls": 2})
    assert (second["metadata"]["total_tokens"], events.result["total_tokens"]) == (15, 30)
    assert events.node("agent")["outputs"]["json"][-1] == {"data": []}

    again = app.run(query="And then?", conversation_id=events[0]["conversation_id"])
    assert model.prompts[2][1:] == [("user", "Which day?"), ("assistant", "Looking. Midweek."), ("user", "And then?")]
    assert again.node("agent")["outputs"]["turn"] == 2


def test_a_strategy_with_a_clock_pauses_and_repeats_nothing(host, model):
    model.script(["Asking. ", calls("weekday", WEEKDAY)], ["Midweek."])
    app = host.add(looping(tool("time/weekday", requires_approval=True)))
    paused = app.run(query="Which day?")

    app.submit(paused.tokens[0], "approve")
    events = app.ending(paused.run_id)

    assert (events.text, len(model.requests)) == ("Asking. Midweek.", 2)
    assert model.prompts[1][-1] == ("tool", "April 2, 2031 is Wednesday.")
    assert events.node("agent")["outputs"]["turn"] == 1
    assert [log["label"] for log in final_logs(events)] == ["CALL weekday", "ROUND", "ROUND"]


def test_a_strategy_goes_on_when_tool_execution_is_killed(host, model):
    never = threading.Event()
    model.script([calls("weekday", WEEKDAY)], [never], ["Midweek."])
    app = host.add(looping(tool("time/weekday")))
    with app.stream(query="Which day?") as events:
        run_id = until(events, "workflow_started").run_id
        eventually(lambda: len(model.requests) == 2)
        host.kill("tool-execution")
        events = app.ending(run_id)
    never.set()

    assert (events.outputs["answer"], len(model.requests)) == ("Midweek.", 3)
    assert events.node("agent")["outputs"]["turn"] == 1


def test_a_plugin_wins_over_the_native_strategy_of_its_name(host, model):
    app = host.add(chat(start(), agent(), SAID))

    events = app.run(query="Hello")

    assert events.text == "April 2, 2031 is Wednesday."
    assert [(log["label"], log["status"]) for log in final_logs(events)] == [
        ("test-model Thought", "success"),
        ("Never finished", "success"),
    ]
    (file,) = events.node("agent")["outputs"]["files"]
    assert host.http.get(file["url"]).text == "Hello"
    assert "exited with status 3" in app.run(query="crash").error
    assert host.add(chat(start(), agent(strategy="langgenius/agent/agent/ReAct"), SAID)).run(query="Hi").text == "Hi"


def test_an_absent_strategy_says_which_plugin_to_install(host):
    (need,) = host.add(chat(start(), agent(strategy="langgenius/other/agent/loop"), SAID)).needs

    assert "the plugin langgenius/other from Dify's marketplace, and run `tailrace plugins install" in need["fix"]
