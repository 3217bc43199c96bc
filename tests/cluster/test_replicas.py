"""A run begins on the first engine, and is reached through the second."""

import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

from tests.support.apps import answer, app, assigner, chat, end, form, llm, node, start, variable
from tests.support.cluster import Cluster
from tests.support.server import COMMAND, USER, Events, eventually, until

TALKER = chat(start(), llm("{{#sys.query#}}"), answer("{{#llm.text#}}"))
APPROVAL = app(start(), form(), end(note="form.note"), end("late"), edges="start>form form:yes>end form:__timeout>late")


def test_another_engine_follows_a_run_token_by_token_and_stops_it(cluster, model):
    (here, there), second, never = cluster.through_both(TALKER), threading.Event(), threading.Event()
    model.script(["one ", second, "two ", never])
    with here.stream(query="go") as events:
        run_id = until(events, "message").run_id
        url, parameters = f"/v1/workflow/{run_id}/events", {"user": USER, "after": "0"}
        with there.http.stream("GET", url, params=parameters, headers=there.headers) as response:
            lines = response.iter_lines()
            assert any('"answer":"one "' in line for line in lines)
            second.set()
            assert any('"answer":"two "' in line for line in lines)
        assert there.stop(run_id).status_code == 200
        assert there.status(run_id) == "stopped"
        assert Events(events).result["outputs"]["answer"] == "one two "
    assert len(model.requests) == 1
    never.set()


def test_a_form_takes_one_of_two_answers_while_its_run_is_paused_or_at_work(cluster, model):
    busy = app(start(), form(), llm("wait"), end(note="form.note"), edges="start>form start>llm form:yes>end llm>end")
    for source in APPROVAL, busy:
        apps, held = cluster.through_both(source), threading.Event()
        model.script([held, "done"])
        with apps[0].stream() as events:
            asked = until(events, "human_input_required")
        with ThreadPoolExecutor() as threads:
            replies = [threads.submit(one.submit, asked.tokens[0], note=str(n)) for n, one in enumerate(apps)]
            statuses = [reply.result().status_code for reply in replies]
        held.set()
        assert sorted(statuses) == [200, 412]
        assert apps[1].ending(asked.run_id).outputs == {"note": str(statuses.index(200))}


def test_turns_of_a_conversation_queue_across_engines(cluster, model):
    counter = chat(
        start(),
        llm("x"),
        assigner(("conversation.n", "+=", 1)),
        answer("{{#conversation.n#}}"),
        conversation_variables=[variable("n", "number", 0)],
    )
    apps = cluster.through_both(counter)
    conversation_id = apps[0].post(query="first").json()["conversation_id"]
    with ThreadPoolExecutor(8) as threads:
        replies = threads.map(lambda n: apps[n % 2].post(query="next", conversation_id=conversation_id), range(8))
        assert sorted(int(reply.json()["answer"]) for reply in replies) == list(range(2, 10))


def test_a_key_starts_one_run_and_changes_reach_every_engine(cluster, model):
    here, there = apps = cluster.through_both(TALKER)
    with ThreadPoolExecutor(6) as threads:
        replies = threads.map(lambda n: apps[n % 2].post(query="go", headers={"Idempotency-Key": "k"}), range(6))
        assert len({reply.json()["id"] for reply in replies}) == len(model.requests) == 1
    door = cluster.doors[0]
    door.admin("POST", f"/apps/{here.id}/versions", chat(start(), answer("new")))
    assert there.run(query="go").text == "new"
    (key,) = door.admin("GET", f"/apps/{here.id}/keys").json()["keys"]
    door.admin("DELETE", f"/apps/{here.id}/keys/{key['id']}")
    assert there.post(query="go").status_code == 401


def test_limits_and_quotas_count_the_runs_of_every_engine(cluster, model):
    narrow, held = cluster.through_both(app(start(), llm("x"), end(), name="narrow")), threading.Event()
    model.script([held], [held])
    assert [one.post(headers={"Prefer": "respond-async"}).status_code for one in narrow] == [202, 202]
    refused = narrow[0].post()
    assert (refused.status_code, refused.headers["Retry-After"]) == (429, "1")
    thrifty = cluster.through_both(app(start(), llm("x"), end(), name="thrifty"))
    eventually(lambda: len(model.requests) == 2)
    assert [thrifty[n % 2].post().status_code for n in range(3)] == [200, 200, 429]
    held.set()
    eventually(lambda: narrow[1].post().status_code == 200)


def test_a_frozen_engine_is_replaced_and_then_fenced(cluster, model):
    (here, there), held = cluster.through_both(TALKER), threading.Event()
    model.script(["old ", held, "reply"], ["new reply"])
    with here.stream(query="go") as events:
        run_id = until(events, "message").run_id
        cluster.engines[0].send(signal.SIGSTOP)
        held.set()
        assert there.ending(run_id).text == "new reply"
        cluster.engines[0].send(signal.SIGCONT)
        rest = Events(events)
    assert (rest.text, rest.names.count("workflow_finished")) == ("new reply", 1)
    assert here.ending(run_id).outputs["answer"] == "new reply"


def test_the_timer_of_a_dead_engine_fires_once(cluster, model):
    timed = app(
        start(),
        form(timeout=3, timeout_unit="second"),
        llm("late"),
        end(),
        edges="start>form form:__timeout>llm llm>end",
    )
    here, there = cluster.through_both(timed)
    run_id = here.run().run_id
    cluster.engines[0].kill()
    assert there.ending(run_id).names.count("human_input_form_timeout") == len(model.requests) == 1


def test_a_schedule_fires_once(cluster):
    every_second = node("start", "trigger-schedule", mode="cron", cron_expression="* * * * * *")
    door = cluster.doors[0]
    scheduled = door.add(app(every_second, end()))

    def times():
        runs = door.admin("GET", "/runs", params={"app_id": scheduled.id}).json()["runs"]
        return [run["create_time"][:19] for run in runs]

    eventually(lambda: len(times()) >= 6)
    door.admin("POST", f"/apps/{scheduled.id}/versions", app(start(), end()))
    assert len(times()) - len(set(times())) <= 1  # A late one may share its second with the next.


def test_an_engine_that_stops_hands_its_runs_on(cluster, model):
    (here, there), held = cluster.through_both(TALKER), threading.Event()
    model.script([held], ["elsewhere"])
    run_id = here.post(query="go", headers={"Prefer": "respond-async"}).json()["task_id"]
    cluster.engines[0].send(signal.SIGTERM)
    assert cluster.engines[0].process.wait(60) == 0
    assert there.ending(run_id).text == "elsewhere"
    held.set()


def test_a_full_engine_queues_runs_for_others_and_then_refuses(tmp_path, backends, model):
    settings = {"TAILRACE_ENGINE_RUNS": "2", "TAILRACE_QUOTA__CONCURRENT_RUNS": "100"}
    held = threading.Event()
    model.script(*[[held, "done"]] * 6)
    with Cluster(tmp_path, backends() | settings, engines=2, gateways=0, doors=1) as cluster:
        talker, run_ids = cluster.doors[0].add(TALKER), []
        for number in range(6):
            run_ids.append(talker.post(query="go", headers={"Prefer": "respond-async"}).json()["task_id"])
            eventually(lambda: len(model.requests) == min(number + 1, 4))  # noqa: B023
        eventually(lambda: talker.post(query="go", headers={"Prefer": "respond-async"}).status_code == 429)
        assert talker.stop(run_ids.pop()).status_code == 200
        held.set()
        assert [talker.ending(run_id).text for run_id in run_ids] == ["done"] * 5


def test_an_engine_does_not_start_where_others_could_not_see_its_files(cluster, tmp_path):
    environment = {name: value for name, value in cluster.engines[0].environment.items() if name != "TAILRACE_BUCKET"}
    ended = subprocess.run([*COMMAND, "serve", "graph-engine"], env=environment, cwd=tmp_path, capture_output=True)
    assert ended.returncode
    assert b"TAILRACE_SHARED_FILES" in ended.stderr
