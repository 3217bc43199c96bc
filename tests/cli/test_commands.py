import json
import os
import pty
import signal
import subprocess
import threading
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.apps import answer, app, chat, end, llm, start
from tests.support.model import HANG_UP, refuse
from tests.support.server import ADMIN_TOKEN, COMMAND, Server, clean_environment, eventually, free_port

ORDER_DESK = Path("examples/order-desk.yml").resolve()
ASSISTANT = Path("examples/assistant.yml").resolve()


def test_the_example_runs_with_no_model_and_leaves_nothing(tailrace, tmp_path):
    done = tailrace("run", ORDER_DESK, "--query", "my order", "-i", "customer=Ada", TAILRACE_MODEL_BASE_URL="")
    assert (done.returncode, done.stdout.splitlines()[:2]) == (
        0,
        ["Hello Ada. Your orders:", "- 2 x Green tea, 13.00 EUR: shipped"],
    )
    assert "List the orders (template-transform)" in done.stderr
    assert "\x1b" not in done.stderr
    assert not list(tmp_path.iterdir())


def test_a_workflow_prints_its_outputs_and_takes_files(tailrace, tmp_path):
    (tmp_path / "note.txt").write_bytes("\ufeff茶\r\n".encode())
    source = app(
        start(n="number", doc="file", text="paragraph"), end(n="start.n", name="start.doc.name", text="start.text")
    )
    done = tailrace("run", "app.yml", "-i", "n=2", "-i", "doc=@note.txt", "-i", "text=@note.txt", source=source)
    assert json.loads(done.stdout) == {"n": 2, "name": "note.txt", "text": "茶\n"}


def test_json_prints_the_service_apis_events(tailrace):
    events = list(map(json.loads, tailrace("run", ASSISTANT, "--query", "hi", "--json").stdout.splitlines()))
    assert [events[0]["event"], events[-1]["event"]] == ["workflow_started", "workflow_finished"]
    assert [event["answer"] for event in events if event["event"] == "message"] == ["hi"]


def test_the_answer_streams_and_a_terminal_shows_the_running_node(model):
    shown, (screen, terminal) = threading.Event(), pty.openpty()
    model.script(["first", shown, " last\x1b]0;title\x07"])
    environment = clean_environment(TAILRACE_MODEL_BASE_URL=model.base_url, TERM="xterm")
    with subprocess.Popen([*COMMAND, "run", ASSISTANT, "-q", "hi"], env=environment, stdout=terminal, stderr=terminal):
        os.close(terminal)
        seen = b""
        while not (b"first" in seen and b"running Think (llm)" in seen):
            seen += os.read(screen, 4096)
        shown.set()
        with suppress(OSError):
            while True:
                seen += os.read(screen, 4096)
    os.close(screen)
    assert b"first last" in seen
    assert b"\x1b]" not in seen


@pytest.mark.parametrize(
    ("arguments", "environment", "words"),
    [
        (
            ["run", ASSISTANT, "-q", "hi"],
            {"TAILRACE_MODEL_BASE_URL": ""},
            "Set OPENAI_API_KEY, or set TAILRACE_MODEL_BASE_URL",
        ),
        (["run", ASSISTANT, "-q", "hi"], {}, "no such model"),
        (["run", ASSISTANT], {}, "query is required"),
        (["run", ORDER_DESK, "-q", "hi", "-i", "costumer=Ada"], {}, "There is no input costumer"),
        (["run", "absent.yml"], {}, "absent.yml: No such file"),
        (["check", ASSISTANT], {"TAILRACE_LIMITS__STEPS": "many"}, "limits.steps (TAILRACE_LIMITS__STEPS)"),
        (["apps", "list", "--url", "http://127.0.0.1:{port}"], {"TAILRACE_ADMIN_TOKEN": "t"}, "No Tailrace answers"),
    ],
)
def test_a_failure_names_its_cause(tailrace, model, arguments, environment, words):
    model.script(refuse(404, "no such model"))
    done = tailrace(*(str(argument).format(port=free_port()) for argument in arguments), **environment)
    assert (done.returncode, done.stdout) == (1, "")
    assert words in done.stderr


def test_a_pipe_fails_rather_than_keep_text_that_was_taken_back(tailrace, model):
    model.script(["wrong", HANG_UP])
    retrying = llm("?", retry_config={"retry_enabled": True, "max_retries": 1})
    done = tailrace("run", "app.yml", "-q", "hi", source=chat(start(), retrying, answer("{{#llm.text#}}")))
    assert done.returncode == 1
    assert "cannot take that back" in done.stderr


def test_check_names_file_line_node_and_fix(tailrace):
    broken = ORDER_DESK.read_bytes().replace(b"type: if-else", b"type: ifelse")
    line = broken.splitlines().index(b"          type: ifelse") + 1
    done = tailrace("check", "app.yml", ORDER_DESK, source=broken)
    assert done.returncode == 1
    assert done.stdout.splitlines() == [
        f"app.yml:{line}: error: Unknown node type 'ifelse' (node route)",
        "  Did you mean if-else?",
        f"{ORDER_DESK}: ok",
    ]
    (report,) = json.loads(tailrace("check", "--json", ASSISTANT, TAILRACE_MODEL_BASE_URL="").stdout)
    assert report["needs"][0]["name"] == "openai/gpt-4o-mini"
    assert tailrace("graph", ORDER_DESK).stdout.startswith("flowchart LR")


def test_a_misspelt_setting_is_an_error(tailrace, tmp_path):
    (tmp_path / "tailrace.toml").write_text("[qouta]\ntokens_per_run = 5")
    assert "qouta (TAILRACE_QOUTA): there is no such setting" in tailrace("check", ORDER_DESK).stderr


def test_apps_and_keys(tailrace, server):
    def admin(*arguments):
        done = tailrace(*arguments, TAILRACE_URL=server.url, TAILRACE_ADMIN_TOKEN=ADMIN_TOKEN)
        assert done.returncode == 0, done.stderr
        return done.stdout

    app_id = json.loads(admin("apps", "import", ORDER_DESK, "--json"))["id"]
    admin("apps", "update", app_id, ASSISTANT)
    assert [app_id, "Assistant", "advanced-chat", "2"] in [
        line.split()[:4] for line in admin("apps", "list").splitlines()
    ]
    assert len(json.loads(admin("apps", "show", app_id, "--json"))["versions"]) == 2
    key_id = admin("keys", "create", app_id).split()[2]
    assert key_id in admin("keys", "list", app_id)
    admin("keys", "revoke", app_id, key_id)
    assert key_id not in admin("keys", "list", app_id)


def test_serve_makes_private_secrets_restarts_a_service_and_leaves_no_orphan(tmp_path, tailrace):
    server = Server(tmp_path, {})
    del server.environment["TAILRACE_ADMIN_TOKEN"]
    try:
        server.start()
        assert {path.stat().st_mode & 0o777 for path in server.data_dir.glob("*_*")} == {0o600}
        assert tailrace("apps", "list", "--url", server.url, "--data-dir", server.data_dir).returncode == 0

        second = tailrace("serve", "--port", str(free_port()), "--data-dir", server.data_dir)
        assert (second.returncode, "Another engine" in second.stderr) == (1, True)

        server.kill("graph-engine")

        children = [Path(f"/proc/{server.pid_of(name)}/cmdline") for name in ("graph-engine", "gateway", "sandbox")]
        server.process.kill()
        eventually(lambda: not any(path.exists() and path.read_bytes() for path in children))
    finally:
        server.stop(signal.SIGKILL)


def test_a_wrong_token_is_an_error_and_no_reason_to_work_in_a_folder(tailrace, server, tmp_path):
    done = tailrace("tools", "list", TAILRACE_PORT=server.port, TAILRACE_ADMIN_TOKEN="wrong")
    assert (done.returncode, (tmp_path / ".tailrace").exists()) == (1, False)
