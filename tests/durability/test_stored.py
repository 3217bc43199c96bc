"""Every version must open and finish what every earlier one has stored."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support.server import App, Server


@pytest.mark.parametrize(
    "stored", sorted(Path(__file__).with_name("stored").glob("format-*")), ids=lambda path: path.name
)
def test_a_stored_data_directory_opens_and_its_runs_finish(stored, tmp_path, model, request):
    runs = json.loads((stored / "runs.json").read_text())
    server = Server(tmp_path, {"TAILRACE_MODEL_BASE_URL": model.base_url})
    shutil.copytree(stored, server.data_dir)
    model.script(["Second."], ["Now."], ["Again."])
    request.addfinalizer(server.start().stop)
    apps = {name: App(server, run) for name, run in runs.items()}

    def ending(name):
        return apps[name].ending(runs[name]["run"])

    assert ending("interrupted").text == "First. Second."
    assert model.prompts == [[("user", "Two")]]

    apps["agent"].submit(runs["agent"]["tokens"][0], "submit", answer="Yes.").raise_for_status()
    assert ending("agent").text == "Now."

    apps["paused"].submit(runs["paused"]["tokens"][0], note="Well done.").raise_for_status()
    assert ending("paused").text == "Carried. Well done. - Carry"

    finished = ending("finished")
    assert [[event["event_id"], event["event"]] for event in finished] == runs["finished"]["events"]
    assert finished.text == "Fetched. Thanks. - Fetch"
    apps["finished"].run(query="More", conversation_id=finished[0]["conversation_id"])
    assert ("assistant", finished.text) in model.prompts[-1]
    assert "not-a-real-secret More" in str(model.prompts[-1])

    if "parent" in runs:  # From format 2 on, with a source of tools, a knowledge base and a binding.
        apps["parent"].submit(runs["parent"]["tokens"][0], note="teapot").raise_for_status()
        assert "A teapot holds a litre." in ending("parent").text
