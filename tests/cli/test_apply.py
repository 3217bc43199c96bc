import base64
import json
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from tests.support.apps import answer, app, chat, end, http, llm, start, variable
from tests.support.server import ADMIN_TOKEN, App, Server, eventually, until
from tests.support.web import Web


@pytest.fixture
def name():
    """The server is shared, so each test has names and paths of its own."""
    return uuid.uuid4().hex


def saying(text, name):
    return chat(start(), answer(text), name=name)


def apply(server, files, **options):
    files = [{"path": path, "source": base64.b64encode(source).decode()} for path, source in files.items()]
    response = server.admin("POST", "/apply", json={"files": files, **options})
    assert response.status_code == 200, response.text
    return [change for change in response.json()["changes"] if change["action"] != "missing"]


def actions(changes):
    return [change["action"] for change in changes]


def caller(server, app_id):
    return App(server, {"id": app_id, "needs": [], **server.admin("POST", f"/apps/{app_id}/keys").json()})


def test_the_commands(server, tailrace, tmp_path, name):
    def run(*arguments):
        return tailrace(*arguments, TAILRACE_URL=server.url, TAILRACE_ADMIN_TOKEN=ADMIN_TOKEN)

    (folder := tmp_path / "apps/team").mkdir(parents=True)
    (file := folder / f"{name}.yml").write_bytes(saying("one", name))
    (folder / "cases.yml").write_text("app: bot.yml\ncases: []")
    changes = {change["action"]: change for change in json.loads(run("apply", "apps", "--json").stdout)["changes"]}
    assert (changes["created"]["path"], changes["skipped"]["path"]) == (f"team/{name}.yml", "team/cases.yml")
    bot = caller(server, changes["created"]["app_id"])

    file.write_bytes(saying("two", name))
    assert "-        answer: one\n+        answer: two\n" in run("apply", "apps", "--dry-run").stdout
    (folder / "broken.yml").write_text("app: [")
    refused = run("apply", "apps")
    assert (refused.returncode, refused.stderr) == (1, "Nothing was changed.\n")
    assert "apps/team/broken.yml:2: error" in refused.stdout
    assert bot.run(query="?").text == "one"

    (folder / "broken.yml").unlink()
    assert f"updated    team/{name}.yml  {name}, version 2" in run("apply", "apps").stdout
    assert bot.run(query="?").text == "two"
    assert run("apps", "rollback", bot.id, "1").returncode == 0
    assert bot.run(query="?").text == "one"
    assert run("apps", "export", bot.id, "--version", "2").stdout == file.read_text()
    assert server.admin("POST", f"/apps/{bot.id}/rollback", json={"version": 9}).status_code == 404
    assert server.admin("POST", f"/apps/{bot.id}/rollback", json={}).status_code == 404


def test_only_meaning_makes_a_version_and_a_run_keeps_its_own(server, model, name):
    source, go_on = chat(start(), llm("?"), answer("old\n{{#llm.text#}}\nold"), name=name), threading.Event()
    (created,) = apply(server, {name: source})
    as_json = json.dumps(yaml.safe_load(source)).encode()
    for same in source, b"\xef\xbb\xbf# A comment\r\n" + source.replace(b"\n", b"\r\n"), as_json:
        assert actions(apply(server, {name: same})) == ["unchanged"]
    model.script([go_on, "text"])
    with caller(server, created["app_id"]).stream(query="?") as events:
        until(events, "message")
        assert apply(server, {name: source.replace(b"old", b"new")})[0]["version"] == 2
        go_on.set()
        assert until(events, "workflow_finished").outputs["answer"] == "old\ntext\nold"


def test_how_a_file_is_tied_to_its_app(server, name):
    imported, a, b = server.add(saying("one", name)), f"{name}/a.yml", f"{name}/b.yml"

    def ids(files, **options):
        return [change["app_id"] for change in apply(server, files, **options)]

    assert ids({a: saying("one", name)}) == [imported.id]
    (moved,) = apply(server, {b: saying("one", name)})
    assert (moved["action"], moved["app_id"], moved["moved_from"]) == ("unchanged", imported.id, a)

    renamed = saying("one", f"{name} renamed")
    assert "--on-new-name" in apply(server, {b: renamed})[0]["problems"][0]["fix"]
    assert actions(apply(server, {b: renamed}, on_new_name="create", dry_run=True)) == ["created"]
    assert ids({b: renamed}, on_new_name="rename") == [imported.id]

    twin, same = ids({a: renamed, b: renamed})
    assert (twin != imported.id, same) == (True, imported.id)
    assert ids({a: renamed, b: renamed}) == [twin, same]
    assert actions(apply(server, {f"{name}/c.yml": renamed})) == ["invalid"]
    assert ids({f"{name}/c.yml": renamed.replace(b"app:\n", f"app:\n  id: {twin}\n".encode())}) == [twin]
    assert actions(apply(server, {b: b""})) == ["invalid"]


def test_several_people_at_once(server, name):
    with ThreadPoolExecutor(4) as people:
        for text, action in ("one", "created"), ("two", "updated"):
            outcomes = people.map(lambda files: apply(server, files)[0], [{name: saying(text, name)}] * 4)
            assert sorted(actions(outcomes)) == sorted([action, *["unchanged"] * 3])


def test_secrets_leave_in_no_export_or_diff_and_are_not_lost(server, name):
    def source(suffix):
        key = {"type": "api-key", "config": {"type": "bearer", "api_key": f"hush-bearer-{suffix}"}}
        call = http(f"{web.url}/?token=hush-query-{suffix}", authorization=key, headers="X-Own:{{#env.OWN#}}")
        own = [variable("OWN", "secret", f"hush-own-{suffix}")]
        return f"# hush-own-{suffix}\n".encode() + app(start(), call, end(), name=name, environment_variables=own)

    def sent(workflow):
        assert workflow.run().outputs == {}
        return seen.pop()

    def respond(exchange):
        seen.append((exchange.path, exchange.headers["Authorization"], exchange.headers["X-Own"]))
        exchange.reply(200)

    def export(**query):
        return server.admin("GET", f"/apps/{workflow.id}/export", params=query).json()["source"].encode()

    seen = []
    with Web(respond) as web:
        workflow = caller(server, apply(server, {name: source(1)})[0]["app_id"])
        (rotated,) = apply(server, {name: source(2).replace(b"title: end", b"title: End")})
        assert (rotated["secrets"], "End" in rotated["diff"]) == (["OWN", "http_api_key", "http_token"], True)
        assert "hush" not in json.dumps(rotated) + (export() + export(version=1)).decode()
        assert actions(apply(server, {name: export()})) == ["unchanged"]

        for _ in range(2):
            assert server.admin("POST", f"/apps/{workflow.id}/versions", export(version=1)).json()["needs"] == []
            assert sent(workflow) == ("/?token=hush-query-2", "Bearer hush-bearer-2", "hush-own-2")
        assert actions(apply(server, {name: source(3)})) == ["updated"]
        assert sent(workflow) == ("/?token=hush-query-3", "Bearer hush-bearer-3", "hush-own-3")

        copy = server.add(export())
        assert sorted(need["name"] for need in copy.needs) == rotated["secrets"]
        for secret in rotated["secrets"]:
            server.admin("POST", f"/apps/{copy.id}/bindings", json={"kind": "secret", "name": secret, "value": "bound"})
        assert sent(copy) == ("/?token=bound", "Bearer bound", "bound")


def test_watch(tmp_path):
    (folder := tmp_path / "apps").mkdir()
    (file := folder / "bot.yml").write_bytes(saying("one", "Bot"))
    server = Server(tmp_path, {"TAILRACE_WATCH": folder}).start()
    try:
        (created,) = eventually(lambda: server.admin("GET", "/apps").json()["apps"])
        bot = caller(server, created["id"])
        file.write_text("app: [")
        eventually(lambda: "bot.yml:2: error" in server.log.read_text())
        assert bot.run(query="?").text == "one"
        file.write_bytes(saying("two", "Renamed"))
        eventually(lambda: bot.run(query="?").text == "two")
    finally:
        server.stop()
    assert "Traceback" not in server.log.read_text()
