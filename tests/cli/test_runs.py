import json
import os
import pty
import re
import shlex
import signal
import subprocess
import threading

import yaml

from tests.support.agents import packaged_app
from tests.support.apps import answer, app, chat, end, form, llm, start
from tests.support.model import refuse
from tests.support.server import ADMIN_TOKEN, COMMAND, Server, clean_environment, eventually

REVIEW = chat(
    start(),
    answer("Wait. ", id="wait"),
    form("Ship? {{#$output.note#}}"),
    answer("Got {{#form.note#}}"),
    edges="start>wait wait>form form:yes>answer",
)


def test_a_paused_run_prints_how_to_resume(tailrace, tmp_path):
    paused = tailrace("run", "app.yml", "-q", "hi", source=REVIEW)
    assert (paused.returncode, paused.stdout, "Ship? [note]" in paused.stderr) == (3, "Wait. \n", True)
    command = shlex.split(re.search(r"tailrace (resume .* --action yes .*)", paused.stderr)[1].replace("...", "fine"))
    assert "must be one of" in tailrace(*command[:2], "--action", "maybe").stderr
    assert tailrace(*command[:2]).returncode == 3
    resumed = tailrace(*command)
    assert (resumed.returncode, resumed.stdout) == (0, "Got fine\n"), resumed.stderr
    assert not list(tmp_path.glob(".tailrace/waiting/*"))


def test_a_terminal_asks(tmp_path):
    (tmp_path / "app.yml").write_bytes(REVIEW)
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"@fine\nmaybe\nyes\n")
    command = [*COMMAND, "run", "app.yml", "-q", "hi"]
    done = subprocess.run(
        command, cwd=tmp_path, env=clean_environment(), stdin=terminal, stderr=terminal, stdout=subprocess.PIPE
    )
    assert (done.returncode, done.stdout) == (0, b"Wait. \nGot @fine\n")
    assert os.read(keyboard, 65536).count(b"Action (yes, no)") == 2
    os.close(keyboard)
    os.close(terminal)


def test_an_interrupted_run_can_be_resumed(tailrace, tmp_path, model):
    never = threading.Event()
    model.script(["paid for"], ["cut", never])
    (tmp_path / "app.yml").write_bytes(
        chat(start(), llm("?", id="a"), llm("again {{#a.text#}}"), answer("{{#llm.text#}}"))
    )
    environment = clean_environment(TAILRACE_MODEL_BASE_URL=model.base_url)
    with subprocess.Popen(
        [*COMMAND, "run", "app.yml", "-q", "hi"],
        cwd=tmp_path,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        assert process.stdout.read(3) == "cut"
        process.send_signal(signal.SIGINT)
        command = process.communicate()[1].split()[-2:]
    never.set()
    assert (tailrace(*command).stdout, len(model.requests)) == ("again paid for\n", 3)


def test_runs_commands(tailrace, server, model):
    def runs(*arguments):
        return tailrace("runs", *arguments, TAILRACE_URL=server.url, TAILRACE_ADMIN_TOKEN=ADMIN_TOKEN).stdout

    bot = server.add(chat(start(x="paragraph"), llm("{{#start.x#}}"), answer("{{#llm.text#}}")))
    model.script(refuse(400, "no such model"))
    failed = bot.run(query="hi", inputs={"x": "one"}).run_id
    assert runs("list", "--app", bot.id, "--status", "failed").splitlines()[1].startswith(failed)
    assert re.search(r"├─ llm \(llm llm\) +failed .* s  .*no such model", runs("show", failed))
    tailed = tailrace("runs", "tail", failed, TAILRACE_URL=server.url, TAILRACE_ADMIN_TOKEN=ADMIN_TOKEN)
    assert (tailed.returncode, "no such model" in tailed.stderr) == (1, True)
    assert runs("tail", runs("retry", failed).strip()) == "one\n"
    forked = runs("fork", failed, "--at", "llm", "-i", "x=two").strip()
    assert json.loads(runs("tail", forked, "--json").splitlines()[-1])["data"]["outputs"]["answer"] == "two"
    assert runs("tail", server.add(packaged_app()).run(query="once").run_id) == "once\n"
    review = server.add(REVIEW)
    paused = review.run(query="hi").run_id
    runs("stop", paused)
    assert review.status(paused) == "stopped"


def test_a_served_run_is_found_by_its_apps_name_and_prints_how_to_answer(tailrace, server):
    def runs(*arguments):
        return tailrace("runs", *arguments, TAILRACE_URL=server.url, TAILRACE_ADMIN_TOKEN=ADMIN_TOKEN)

    review = server.add(json.dumps(yaml.safe_load(REVIEW) | {"app": {"name": "Dock", "mode": "advanced-chat"}}))
    run = review.run(query="hi").run_id
    listed = dict(zip(*map(str.split, runs("list", "--app", "Dock").stdout.splitlines()), strict=False))
    assert (listed["ID"], list(listed)[5:]) == (run, ["TOKENS", "CREATE_TIME"])
    assert "There is no app Duck" in runs("list", "--app", "Duck").stderr
    paused = runs("tail", run)
    assert (paused.returncode, paused.stdout, "Ship? [note]" in paused.stderr) == (3, "Wait. \n", True)
    command = shlex.split(re.search(r"runs (answer .* --action yes .*)", paused.stderr)[1].replace("...", "fine"))
    assert "There is no input nose" in runs(*command, "-i", "nose=x").stderr
    assert runs(*command).returncode == 0
    assert review.ending(run).text == "Wait. Got fine"


def test_a_backup_taken_while_serving_can_be_served(tailrace, serve, tmp_path):
    server, enough = serve(), threading.Event()
    review, busy = server.add(REVIEW), server.add(app(start(), end()))
    paused = review.run(query="hi")
    load = threading.Thread(target=lambda: eventually(lambda: busy.post() and enough.is_set()))
    load.start()
    assert tailrace("backup", "restored/data", "--data-dir", server.data_dir).returncode == 0
    enough.set()
    load.join()
    assert "must be a new folder" in tailrace("backup", "restored/data", "--data-dir", server.data_dir).stderr

    restored = Server(tmp_path / "restored", {})
    try:
        review.http = restored.start().http
        review.submit(paused.tokens[0], note="back")
        assert review.ending(paused.run_id).text == "Wait. Got back"
    finally:
        restored.stop()
