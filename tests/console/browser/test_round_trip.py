"""What is opened and saved again is the same, to the type of each number and the order of each key."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tailrace_dsl.loading import read_document
from tests.support.documents import TRAPS

ROOT = Path(__file__).parents[3]
# More apps to try, such as a folder of your own exports.
MORE = os.environ.get("TAILRACE_TEST_APPS")
FILES = [path for folder in filter(None, [ROOT / "examples", MORE]) for path in sorted(Path(folder).rglob("*.y*ml"))]

# Selects each node, and unfolds all of its form. React answers both events before the browser draws, which is slow.
TOUR = """async () => {
  const seen = [];
  for (const node of document.querySelectorAll(".react-flow__node")) {
    await node.dispatchEvent(new KeyboardEvent("keydown", {key: "Enter", bubbles: true}));
    for (let more; (more = document.querySelector(".panel details:not([open])")); ) {
      more.open = true;
      await more.dispatchEvent(new Event("toggle"));
    }
    const isShown = document.querySelector(".panel input.title")?.placeholder === node.dataset.id;
    if (isShown && document.querySelector(".panel textarea.code")) seen.push(node.dataset.id);
  }
  return seen;
}"""


def without_places(document):
    """A graph that has no positions is given some."""
    nodes = document.get("workflow", {}).get("graph", {}).get("nodes", [])
    for node in nodes:
        for holder in node, node["data"]:
            for key in "position", "width", "height":
                holder.pop(key, None)
    return document


def imported(server, source):
    """The app's id and the document that a save should keep, or None for a file that is no app."""
    created = server.admin("POST", "/apps", source).json()
    if created.get("code") == "invalid_app":
        return None
    hidden = server.admin("GET", f"/apps/{created['id']}/document").json()["document"]
    # test_documents.py follows secrets through a save.
    return created["id"], hidden if "secret" in json.dumps(hidden) else read_document(source).value


def check_round_trip(console, app_id, before):
    page = console.page
    console.go(f"/apps/{app_id}")
    page.locator(f"main:has([href$='{app_id}']) .editor").get_by_label("Description").first.fill("Saved again")
    nodes = before.get("workflow", {}).get("graph", {}).get("nodes", [])
    assert sorted(page.evaluate(TOUR)) == sorted(str(node["id"]) for node in nodes)
    with page.expect_response(f"**/{app_id}/document") as saved:
        page.keyboard.press("Control+s")
    assert saved.value.ok

    after = console.document(app_id)
    before["app"]["description"] = "Saved again"
    if not all("position" in node for node in nodes):
        before, after = without_places(before), without_places(after)
    assert json.dumps(after).split(", ") == json.dumps(before).split(", ")


def test_the_traps_between_yaml_and_javascript(console):
    check_round_trip(console, *imported(console.server, TRAPS))


@pytest.mark.timeout(1800)
def test_every_app_opens_and_saves_unchanged(console, subtests):
    files = [path for path in FILES if not path.name.endswith(".test.yml")]
    with ThreadPoolExecutor(1) as pool:  # The server imports while the browser works.
        apps = pool.map(lambda path: imported(console.server, path.read_bytes()), files)
        for path, app in zip(files, apps, strict=True):
            if app:
                with subtests.test(path.name):
                    check_round_trip(console, *app)
