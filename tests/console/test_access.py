import os
import pty
import re
import subprocess
import time

import pytest
from starlette.applications import Starlette
from starlette.testclient import TestClient

from tailrace_gateway.console_pages import console_pages
from tailrace_rpc import passes
from tests.support import apps
from tests.support.server import ADMIN_TOKEN, COMMAND, clean_environment, free_port

GUARDED = [
    "GET /apps", "GET /palette", "GET /apps/{app}/document", "POST /apps/{app}/document", "POST /apps/{app}/runs",
    "POST /apps/{app}/files", "POST /documents/read", "POST /documents/write", "POST /documents/check",
    "POST /forms/{form}/share", "GET /runs", "GET /tools",
]  # fmt: skip


def call(server, token, route, **options):
    method, path = route.split()
    return server.http.request(method, f"/admin/v1{path}", headers={"Authorization": f"Bearer {token}"}, **options)


def paused(server, **form):
    """An app, its run, and the pass of the run's form."""
    app = server.add(
        apps.app(apps.start(), apps.form(**form), apps.end(note="form.note"), edges="start>form form:yes>end")
    )
    events = app.run()
    return app, events, server.admin("POST", f"/forms/{events.tokens[0]}/share").json()["form_pass"]


def test_a_link_gives_a_session_and_a_session_gives_no_other(server):
    sign_in = passes.issue(ADMIN_TOKEN, "sign-in", time.time() + 60)
    session = call(server, sign_in, "POST /sessions").json()["session"]
    assert call(server, session, "GET /apps").status_code == 200
    assert call(server, session, "POST /sessions").status_code == 401
    late = passes.issue(ADMIN_TOKEN, "sign-in", time.time() - 1)
    assert call(server, late, "POST /sessions").status_code == 401


def test_nothing_but_a_session_stands_for_the_admin_token(server):
    app, events, form_pass = paused(server)
    soon = time.time() + 60
    others = [
        app.key,
        form_pass,
        form_pass.replace("form.", "session.", 1),
        passes.issue(ADMIN_TOKEN, "sign-in", soon),
        passes.issue(ADMIN_TOKEN, "session", time.time() - 1),
        passes.issue("another token", "session", soon),
    ]
    for token in others:
        for route in [*GUARDED, *([] if token == app.key else [f"GET /runs/{events.run_id}/events"])]:
            assert call(server, token, route.format(app=app.id, form=events.tokens[0])).status_code == 401, route


def test_a_reviewers_pass_opens_its_form_once_and_the_forms_token_does_not(server):
    (app, events, form_pass), (_, other, _) = paused(server), paused(server)
    for wrong in events.tokens[0], form_pass.replace(events.tokens[0], other.tokens[0]):
        assert call(server, wrong, "GET /review").status_code == 401
    assert call(server, form_pass, "GET /review").json()["form"]["content"] == "Go on?"
    assert call(server, form_pass, "POST /review/files?name=a.txt", content=b"a").json()["message"] == (
        "The form takes no files."
    )
    answer = {"action": "yes", "inputs": {"note": "fine"}}
    assert call(server, form_pass, "POST /review", json=answer).status_code == 200
    assert app.ending(events.run_id).outputs == {"note": "fine"}
    assert call(server, form_pass, "GET /review").status_code == 412


def test_a_reviewer_can_send_their_own_file_and_no_other(server):
    app, events, form_pass = paused(server, inputs=[{"type": "file", "output_variable_name": "note"}])

    def submit(file):
        answer = {"action": "yes", "inputs": {"note": {"upload_file_id": file.json()["file"]["id"]}}}
        return call(server, form_pass, "POST /review", json=answer)

    assert submit(server.admin("POST", f"/apps/{app.id}/files?name=private.txt", b"a")).status_code == 400
    assert submit(call(server, form_pass, "POST /review/files?name=mine.txt", content=b"a" * 3_000_000)).is_success
    note = app.ending(events.run_id).outputs["note"]
    assert (note["filename"], note["size"]) == ("mine.txt", 3_000_000)


def test_serve_shows_the_link_to_a_terminal_and_not_to_a_log(server, tmp_path):
    assert "/console" in server.log.read_text()
    assert "sign-in." not in server.log.read_text()
    ours, theirs = pty.openpty()
    port, environment = free_port(), clean_environment(TAILRACE_ADMIN_TOKEN=ADMIN_TOKEN)
    command = [*COMMAND, "serve", "--port", str(port)]
    with subprocess.Popen(command, env=environment, cwd=tmp_path, stdout=theirs, stderr=subprocess.DEVNULL) as process:
        os.close(theirs)
        with os.fdopen(ours) as terminal:
            link = next(line.strip() for line in terminal if "http" in line)
        process.kill()
    assert re.fullmatch(rf"http://127\.0\.0\.1:{port}/console/#sign-in\..*", link)
    # Any server that has the same admin token takes it.
    assert call(server, link.partition("#")[2], "POST /sessions").status_code == 201


@pytest.fixture
def pages(tmp_path):
    return TestClient(Starlette(routes=console_pages(tmp_path)))


def test_the_page_says_how_to_get_the_console_until_it_is_built(pages, tmp_path):
    assert "make console" in pages.get("/").text
    (tmp_path / "assets").mkdir()
    (tmp_path / "assets/a.js").write_text("script")
    (tmp_path / "index.html").write_text("page")
    page = pages.get("/console/apps/1")
    assert page.text == "page"
    assert page.headers["content-security-policy"].startswith("default-src 'none'; script-src 'self';")
    assert pages.get("/console/assets/a.js").text == "script"
    assert [pages.get(f"/console/assets/{name}").status_code for name in ("b.js", "%2e%2e", "%00")] == [404] * 3
