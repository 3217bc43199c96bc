import json
import signal
import time
from datetime import datetime

import pytest

from tailrace_dsl import InvalidApp
from tailrace_engine.nodes.schedule import Config
from tests.support.apps import app, end, node, start
from tests.support.core import compiled
from tests.support.server import eventually


def hook(**settings):
    return node("hook", "trigger-webhook", **settings)


@pytest.mark.parametrize(
    ("settings", "after", "due"),
    [
        (
            {"mode": "cron", "cron_expression": "0 9 * * *", "timezone": "Asia/Shanghai"},
            "2027-01-01T01:00Z",
            "2027-01-02T01:00Z",
        ),
        (
            {"mode": "cron", "cron_expression": "30 2 * * *", "timezone": "Europe/Berlin"},
            "2027-03-28T00:00Z",
            "2027-03-28T01:00Z",
        ),
        (
            {"mode": "cron", "cron_expression": "30 2 * * *", "timezone": "Europe/Berlin"},
            "2027-10-31T00:30Z",
            "2027-11-01T01:30Z",
        ),
        ({"mode": "cron", "cron_expression": "@weekly"}, "2027-01-01T00:00Z", "2027-01-03T00:00Z"),
        ({"frequency": "hourly", "visual_config": {"on_minute": 5}}, "2027-01-01T00:05Z", "2027-01-01T01:05Z"),
        (
            {"frequency": "weekly", "visual_config": {"time": "2:30 PM", "weekdays": ["mon"]}},
            "2027-01-01T00:00Z",
            "2027-01-04T14:30Z",
        ),
        (
            {"frequency": "monthly", "visual_config": {"monthly_days": [1, "last"]}},
            "2027-02-02T00:00Z",
            "2027-02-28T00:00Z",
        ),
    ],
)
def test_when_a_schedule_is_next_due(settings, after, due):
    assert (
        Config(**settings).next_after(datetime.fromisoformat(after).timestamp())
        == datetime.fromisoformat(due).timestamp()
    )


@pytest.mark.parametrize(
    "settings", [{"mode": "cron", "cron_expression": "often"}, {"timezone": "Mars/Olympus"}, {"timezone": "../x"}]
)
def test_a_schedule_that_cannot_be_followed_is_refused(settings):
    with pytest.raises(InvalidApp):
        compiled(app(node("cron", "trigger-schedule", **settings)))


def test_a_schedule_fires_once_for_each_time_across_a_crash_and_until_it_is_removed(serve):
    server = serve()
    every_second = server.add(app(node("cron", "trigger-schedule", mode="cron", cron_expression="* * * * * *"), end()))

    def seconds():
        return [run["create_time"][:19] for run in server.admin("GET", "/runs").json()["runs"]]

    eventually(seconds)
    server.stop(signal.SIGKILL)
    time.sleep(2)
    server.start()
    eventually(lambda: len(seconds()) >= 3)
    server.admin("POST", f"/apps/{every_second.id}/versions", app(start()))
    time.sleep(0.1)
    fired = seconds()
    time.sleep(1.2)
    assert seconds() == fired == sorted(set(fired), reverse=True)


def outputs_of(workflow, response):
    run_id = response.headers["x-run-id"]
    return workflow.follow(run_id, user="webhook").outputs


def test_a_webhook_starts_a_run_at_its_own_node(server):
    declared = hook(
        headers=[{"name": "X-Shop", "required": True}],
        params=[{"name": "n", "type": "number"}],
        body=[{"name": "order", "type": "object", "required": True}],
        status_code=202,
        response_body='{"ok": true}',
    )
    outputs = end(shop="hook.X_Shop", n="hook.n", order="hook.order", raw="hook._webhook_raw")
    workflow = server.add(
        app(start(), declared, outputs, end(id="manual", by="sys.user_id"), edges="hook>end start>manual")
    )
    url, headers = workflow.webhooks["hook"], {"x-shop": "tea", "authorization": "private", "idempotency-key": "1"}
    first, again = (server.http.post(f"{url}?n=2", json={"order": {"id": 7}}, headers=headers) for _ in range(2))
    assert (first.status_code, first.json(), first.headers["x-run-id"]) == (
        202,
        {"ok": True},
        again.headers["x-run-id"],
    )
    result = outputs_of(workflow, first)
    assert "private" not in json.dumps(result.pop("raw"))
    assert result == {"shop": "tea", "n": 2, "order": {"id": 7}}
    assert workflow.run().outputs == {"by": "tester"}

    assert "X-Shop is required" in server.http.post(url, json={"order": {}}).json()["message"]
    assert "type object" in server.http.post(url, json={"order": 1}, headers={"x-shop": "a"}).json()["message"]
    assert (server.http.get(url).status_code, server.http.post(url[:-1]).status_code) == (405, 404)


def test_a_webhook_takes_forms_and_files(server):
    declared = hook(content_type="multipart/form-data", body=[{"name": "name"}, {"name": "doc", "type": "file"}])
    workflow, content = (
        server.add(app(declared, end(name="hook.name", url="hook.doc.url"))),
        bytes(range(256)) + b"\r\n\r",
    )
    result = outputs_of(
        workflow, server.http.post(workflow.webhooks["hook"], data={"name": "茶"}, files={"doc": ("a.bin", content)})
    )
    assert (result["name"], server.http.get(result["url"]).content) == ("茶", content)
