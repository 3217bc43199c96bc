import threading
from datetime import UTC, datetime, timedelta, timezone

from tests.support.apps import app, end, form, llm, start
from tests.support.front import Front
from tests.support.model import refuse
from tests.support.server import Events, events_of, eventually, until

WRITER = app(start(topic="paragraph"), llm("{{#start.topic#}}"), end(text="llm.text"))


def test_the_log_is_filtered_and_paged(server, model):
    front = Front(server.add(WRITER))
    model.script(["Sencha"], refuse(400, "no credit"), ["100% Arabica"])
    tea = front.app.run(inputs={"topic": "Tea"}).run_id
    between = datetime.now(UTC) + timedelta(milliseconds=1)
    eventually(lambda: datetime.now(UTC) > between)
    failed = front.app.run(inputs={"topic": "Süßes"}).run_id
    coffee = front.app.run(inputs={"topic": "Coffee"}, user="Grace").run_id

    def found(**filters):
        page = front.ok("GET", "/workflows/logs", **filters)
        assert page["total"] == len(page["data"])
        return [log["workflow_run"]["id"] for log in page["data"]]

    assert found() == [coffee, failed, tea]
    assert found(status="succeeded") == [coffee, tea]
    assert found(created_by_end_user_session_id="Grace") == [coffee]
    assert found(created_at__before=between.isoformat()) == [tea]
    assert found(created_at__after=between.replace(tzinfo=None).isoformat()) == [coffee, failed]
    zoned = between.astimezone(timezone(timedelta(hours=8))).isoformat()
    assert found(created_at__before=zoned) == found(created_at__before=zoned.replace("+", " ")) == [tea]
    for keyword, ids in {
        "TEA": [tea],
        "sencha": [tea],
        "SÜSS": [failed],
        "%": [coffee],
        "grace": [coffee],
        tea: [tea],
    }.items():
        assert found(keyword=keyword) == ids
    assert found(keyword="tea", status="failed") == []
    for filters in {}, {"keyword": "e"}:
        page = front.ok("GET", "/workflows/logs", page=2, limit=1, **filters)
        assert (page["total"], page["has_more"], [log["id"] for log in page["data"]]) == (3, True, [failed])

    (log,) = front.list("/workflows/logs", "workflow_run", status="failed")
    assert (log["exceptions_count"], log["total_steps"]) == (1, 2)
    assert "no credit" in log["error"]
    for bad in {"status": "x"}, {"page": 0}, {"created_at__after": "yesterday"}, {"created_by_account": "a@b.example"}:
        assert front.refusal("GET", "/workflows/logs", **bad) == (400, "invalid_param")
    assert Front(server.add(WRITER)).list("/workflows/logs", created_by_end_user_session_id="Grace") == []


def test_an_end_user_has_one_id_in_an_app(server):
    front, other = (Front(server.add(app(start(), end()))) for _ in range(2))
    id = front.app.run().result["created_by"]["id"]
    assert front.ok("GET", f"/end-users/{id}")["external_user_id"] == front.user
    assert front.upload("/files/upload", "a.txt", b"a", "text/plain").json()["created_by"] == id
    assert other.refusal("GET", f"/end-users/{id}") == (404, "end_user_not_found")
    unnamed = Front(front.app, "").upload("/files/upload", "a.txt", b"a", "text/plain").json()["created_by"]
    assert front.ok("GET", f"/end-users/{unnamed}")["session_id"] == "DEFAULT-USER"


def test_a_version_is_run_by_its_id(server):
    front = Front(server.add(app(start(a="paragraph"), end(old="start.a"))))
    version = front.app.run().result["workflow_id"]
    server.admin("POST", f"/apps/{front.app.id}/versions", app(start(a="paragraph"), end(new="start.a")))
    assert front.ok("POST", f"/workflows/{version}/run", inputs={"a": "x"})["data"]["outputs"] == {"old": "x"}
    assert front.refusal("POST", "/workflows/draft/run", inputs={}) == (400, "bad_request")
    assert Front(server.add(WRITER)).refusal("POST", f"/workflows/{version}/run", inputs={}) == (404, "not_found")


def test_a_running_run_shows_how_far_it_is(server, model):
    front, release = (
        Front(server.add(app(start(), llm("a", id="first"), llm("b"), end(text="llm.text")))),
        threading.Event(),
    )
    model.script(["one"], ["two", release])
    with front.app.stream() as events:
        run = front.ok("GET", f"/workflows/run/{until(events, 'text_chunk').run_id}")
        assert front.list("/workflows/logs", "id", status="running") == [run["id"]]
        release.set()
    assert (run["status"], run["total_steps"], run["total_tokens"], run["finished_at"]) == ("running", 3, 15, None)
    assert run["elapsed_time"] > 0


def test_a_snapshot_has_the_nodes_so_far_and_only_the_form_that_is_open(server):
    asker = server.add(app(start(), form(id="one"), form(id="two"), end(), edges="start>one one:yes>two two:yes>end"))
    first = asker.run()
    asker.submit(first.tokens[0])
    second = asker.follow(first.run_id, after=first[-1]["event_id"])

    def snapshot():
        asked = {"user": "tester", "include_state_snapshot": "true"}
        with server.http.stream(
            "GET", f"/v1/workflow/{first.run_id}/events", params=asked, headers=asker.headers
        ) as sse:
            return Events(events_of(sse))

    seen = snapshot()
    assert [data["node_id"] for data in seen.data("node_finished")] == ["start", "one"]
    assert seen.tokens == second.tokens
    assert [name for name in seen.names if name.startswith("workflow")] == ["workflow_started", "workflow_paused"]
    asker.submit(second.tokens[0])
    asker.ending(first.run_id)
    assert snapshot().names == ["workflow_finished"]
