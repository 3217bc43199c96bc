"""Strategies that are not part of this package."""

import subprocess
import sys

import pytest
from uv import find_uv_bin

from tests.support.agents import WEEKDAY, agent, calls, tool
from tests.support.apps import answer, chat, start
from tests.support.server import COMMAND

SOURCE = chat(
    start(), agent(tool("time/weekday"), strategy="local/plan-first"), answer("{{#agent.plan#}} {{#agent.text#}}")
)


@pytest.fixture
def scaffold(tmp_path):
    (folder := tmp_path / "strategies").mkdir()
    subprocess.run([*COMMAND, "new", "strategy", "plan-first"], cwd=folder, check=True)
    return folder / "plan-first"


def test_the_scaffold_passes_its_own_test(scaffold):
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", scaffold], cwd=scaffold.parent, capture_output=True, text=True
    )

    assert "1 passed" in result.stdout


def test_a_strategy_in_a_separately_installed_package_runs(scaffold, tmp_path, serve, model):
    options = ["--offline", "--no-build-isolation", "--python", sys.executable, "--target", tmp_path / "site"]
    subprocess.run([find_uv_bin(), "pip", "install", *options, scaffold], check=True)
    model.script(["Look it up."], [calls("weekday", WEEKDAY)], ["Midweek."])

    assert serve(PYTHONPATH=tmp_path / "site").add(SOURCE).run(query="?").text == "Look it up. Midweek."


def test_a_strategy_in_the_folder_runs_beside_a_broken_one(scaffold, serve, model):
    (scaffold.parent / "broken.yaml").write_text("identity: 3")
    model.script(["No tools."], ["Monday."])

    server = serve(TAILRACE_AGENTS__STRATEGIES_DIR=scaffold.parent)

    assert server.add(SOURCE).run(query="?").text == "No tools. Monday."
    assert "broken.yaml cannot be loaded" in server.log.read_text()


def test_a_strategy_that_is_not_deterministic_fails_and_says_so(scaffold, serve, model):
    source = scaffold / "plan_first_strategy.py"
    source.write_text("import time\n" + source.read_text().replace('"Now follow it."', "str(time.time())"))
    model.script(["Ask."], [calls("ask_human", {"question": "Now?"})])
    asking = chat(start(), agent(tool("human"), strategy="local/plan-first"), answer("{{#agent.text#}}"))
    app = serve(TAILRACE_AGENTS__STRATEGIES_DIR=scaffold.parent).add(asking)

    paused = app.run(query="?")
    app.submit(paused.tokens[0], "submit")

    assert "not deterministic" in app.ending(paused.run_id).error
