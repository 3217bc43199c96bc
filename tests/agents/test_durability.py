"""An agent repeats no finished call, whatever interrupts it."""

import json
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.agents import WEEKDAY, agent, agent_app, calls, tool
from tests.support.apps import answer, chat, start
from tests.support.model import frames, refuse
from tests.support.server import Events, eventually, until

SAID = answer("{{#agent.text#}}")


def test_an_agent_runs_a_script_asks_a_person_survives_kill_9_and_finishes(serve, model):
    server, stalled = serve(), threading.Event()
    script = "echo 'print(6 * 7)' > sum.py; python3 sum.py >> results; cat results"
    model.script(
        ["Working.", calls("shell_run", {"script": script})],
        [calls("ask_human", {"question": "Is 42 right?"})],
        ["Lost words", stalled],
        [calls("shell_run", {"script": "wc -l < results"})],
        ["Done."],
    )
    app = server.add(chat(start(), agent(tool("shell"), tool("human"), maximum_iterations=9), SAID))

    paused = app.run(query="Work it out")
    server.stop(signal.SIGKILL)
    server.start()
    assert app.submit(paused.tokens[0], "submit", answer="It is.").status_code == 200
    eventually(lambda: len(model.requests) == 3)
    server.stop(signal.SIGKILL)
    stalled.set()
    server.start()
    events = app.ending(paused.run_id)

    assert "Is 42 right?" in paused.data("human_input_required")[0]["form_content"]
    assert events.text == events.outputs["answer"] == "Working.\nDone."
    assert len(model.requests) == 5
    ran, heard, counted = [text for role, text in model.prompts[-1] if role == "tool"]
    assert "\n42\n" in ran
    assert "It is." in heard
    assert "\n1\n" in counted
    assert events.result["total_tokens"] == 4 * 15
    states = [(log["id"], log["status"]) for log in events.data("agent_log")]
    assert len(states) == len(set(states)) == 2 * 11
    assert app.submit(paused.tokens[0], "submit").json()["code"] == "human_input_form_submitted"


def test_the_death_of_agent_strategy_repeats_only_the_call_in_flight(serve, model):
    server, stalled = serve(), threading.Event()
    model.script([calls("weekday", WEEKDAY)], ["Lost words", stalled], ["Midweek."])
    app = server.add(chat(start(), agent(tool("time/weekday")), SAID))

    with app.stream(query="?") as stream:
        seen = until(stream, "message")
        server.kill("agent-strategy")
        stalled.set()
        events = Events([*seen, *stream])

    assert events.text == events.outputs["answer"] == "Midweek."
    assert len(model.requests) == 3


@pytest.mark.parametrize(("action", "observation"), [("approve", "Wednesday"), ("reject", "did not approve")])
def test_each_call_of_a_guarded_tool_waits_for_approval(server, model, action, observation):
    model.script(["Asking.", calls("weekday", WEEKDAY), calls("weekday", WEEKDAY, 1)], ["Done."])
    app = server.add(agent_app(tool("time/weekday", requires_approval=True)))

    first = app.run(query="?")
    app.submit(first.tokens[0], action)
    second = eventually(lambda: app.follow(first.run_id).tokens[1:])
    app.submit(second[0], action)

    assert app.ending(first.run_id).text == "Asking.\nDone."
    assert [observation in text for role, text in model.prompts[1] if role == "tool"] == [True, True]


def test_a_question_that_times_out_is_an_observation(serve, model):
    model.script([calls("ask_human", {"question": "Anyone?"})])
    app = serve("[agents]\nask_seconds = 0.2").add(agent_app(tool("human")))

    assert app.ending(app.run(query="?").run_id).text == "Nobody answered in time."


@pytest.mark.parametrize(("when_passed", "status"), [("fail", "failed"), ("pause", "paused")])
def test_a_quota_halts_an_agent_between_two_calls(serve, model, when_passed, status):
    server = serve(f'[quota]\ntokens_per_run = 25\nwhen_passed = "{when_passed}"')
    model.script([calls("weekday", WEEKDAY)], [calls("weekday", WEEKDAY)], ["Done."])
    app = server.add(chat(start(), agent(tool("time/weekday")), SAID))

    run_id = app.run(query="?").run_id

    assert (app.status(run_id), len(model.requests)) == (status, 2)
    if status == "paused":
        server.admin("POST", f"/runs/{run_id}/approve").raise_for_status()
        assert (app.ending(run_id).text, len(model.requests)) == ("Done.", 3)


def test_a_stop_closes_the_open_entries_of_the_tree(server, model):
    stalled = threading.Event()
    model.script(["So far", stalled])
    app = server.add(chat(start(), agent(), SAID))

    with app.stream(query="?") as stream:
        app.stop(until(stream, "message").run_id)
        rest = Events(stream)
    stalled.set()

    assert [(log["label"], log["status"]) for log in rest.data("agent_log")] == [
        ("test-model Thought", "error"),
        ("ROUND 1", "error"),
    ]
    assert (rest.result["status"], rest.outputs["answer"]) == ("stopped", "So far")


def test_a_paused_agent_keeps_the_history_that_it_began_with(server, model):
    asking = [calls("ask_human", {"question": "Now?"})]
    model.script(asking, asking, ["One."], ["Two."])
    app = server.add(agent_app(tool("human")))
    first = app.run(query="First")
    second = app.run(query="Second", conversation_id=first[0]["conversation_id"])

    for paused, text in (first, "One."), (second, "Two."):
        app.submit(paused.tokens[0], "submit")
        assert app.ending(paused.run_id).text == text


@pytest.mark.parametrize(
    ("call", "repeated"), [(calls("weekday", WEEKDAY), 0), (calls("shell_run", {"script": "true"}), 1)]
)
def test_a_retry_goes_on_from_the_failed_call_unless_the_workspace_was_used(server, model, call, repeated):
    model.script([call], refuse(400))
    app = server.add(chat(start(), agent(tool("time/weekday"), tool("shell")), SAID))
    failed = app.run(query="?")
    model.script(*[[call]] * repeated, ["Done."])

    retried = app.ending(server.admin("POST", f"/runs/{failed.run_id}/retry").json()["run_id"])

    assert (retried.text, retried.result["total_tokens"]) == ("Done.", 15 * (1 + repeated))
    assert model.prompts[-1][-1][0] == "tool"


@pytest.mark.parametrize("service", ["agent-strategy", "tool-execution", "graph-engine"])
def test_many_agents_outlive_a_service(serve, model, service):
    def reply(exchange):
        messages = json.loads(exchange.body)["messages"]
        pieces = ["Looking.", calls("weekday", WEEKDAY)] if len(messages) < 11 else [messages[0]["content"]]
        exchange.stream(frames(pieces))

    server = serve()
    model.script(*[reply] * 1000)
    app = server.add(chat(start(), agent(tool("time/weekday"), maximum_iterations=9), SAID))

    with ThreadPoolExecutor(30) as pool:
        runs = [pool.submit(app.run, query=str(number)) for number in range(30)]
        eventually(lambda: len(model.requests) > 40)
        server.kill(service)

    assert [run.result().text for run in runs] == ["Looking.\n" * 5 + str(number) for number in range(30)]
    assert {run.result().result["total_tokens"] for run in runs} == {6 * 15}


def test_the_death_of_the_sandbox_is_an_observation_and_the_files_stay(serve, model):
    server = serve()
    scripts = "echo kept > note; sleep 60", "cat note"
    model.script(*([calls("shell_run", {"script": script})] for script in scripts))
    app = server.add(agent_app(tool("shell")))

    with app.stream(query="?") as stream:
        eventually(lambda: list(server.data_dir.glob("workspaces/**/note")))
        server.kill("sandbox-runtime")
        events = Events(stream)

    assert "\nkept\n" in events.text
