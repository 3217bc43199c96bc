import re
import subprocess
from pathlib import Path

from tests.support.agents import calls
from tests.support.server import COMMAND, clean_environment

EXAMPLE = Path(__file__).parents[2] / "examples/analyst.yml"


def test_the_example_runs_on_one_key_and_the_command_draws_its_tree(model, tmp_path):
    model.script([calls("current_time", {}), calls("shell_run", {"script": "python3 -c 'print(5)'"}, 1)], ["Five."])
    environment = clean_environment(OPENAI_API_KEY="key", OPENAI_BASE_URL=model.base_url)

    done = subprocess.run(
        [*COMMAND, "run", EXAMPLE, "-q", "How many?"], cwd=tmp_path, env=environment, capture_output=True, text=True
    )

    assert done.stdout == "Five.\n"
    assert re.findall(r"[│├][^,\n]*", done.stderr) == [
        "├ ROUND 1",
        "│ ├ gpt-4o-mini Thought",
        "│ ├ CALL current_time",
        "│ ├ CALL shell_run",
        "├ ROUND 2",
        "│ ├ gpt-4o-mini Thought",
    ]
