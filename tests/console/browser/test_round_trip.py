"""What is opened and saved again is the same, to the type of each number and the order of each key."""

import json
import os
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tailrace_dsl.loading import read_document
from tests.support.documents import TRAPS

ROOT = Path(__file__).parents[3]
# More apps to try, such as a folder of your own exports.
MORE = os.environ.get("TAILRACE_TEST_APPS")
FILES = [path for folder in filter(None, [ROOT / "examples", MORE]) for path in sorted(Path(folder).rglob("*.y*ml"))]

# Selects each node, and unfolds all of its form.
TOUR = """async () => {
  const settle = () => new Promise((resolve) => setTimeout(resolve));
  const seen = [];
  for (const node of document.querySelectorAll(".react-flow__node")) {
    node.dispatchEvent(new KeyboardEvent("keydown", {key: "Enter", bubbles: true}));
    await settle();
    for (const more of document.querySelectorAll(".panel details:not([open])")) more.open = true;
    await settle();
    if (document.querySelector(".panel input.title")?.placeholder === node.dataset.id) seen.push(node.dataset.id);
  }
  return seen;
}"""
GO = "path => history.pushState(null, '', path)"


def without_places(document):
    """A graph that has no positions is given some."""
    nodes = document.get("workflow", {}).get("graph", {}).get("nodes", [])
    for node in nodes:
        for holder in node, node["data"]:
            for key in "position", "width", "height":
                holder.pop(key, None)
    return document


def check_round_trip(console, source):
    page, before = console.page, read_document(source).value
    app = console.server.add(source)
    hidden = console.document(app.id)
    page.evaluate(GO, f"/console/apps/{app.id}")
    expect(page.get_by_role("link", name="Editor")).to_have_attribute("href", f"/console/apps/{app.id}")
    description = console.field("Description").first
    description.fill("Saved again")
    nodes = before.get("workflow", {}).get("graph", {}).get("nodes", [])
    assert sorted(page.evaluate(TOUR)) == sorted(str(node["id"]) for node in nodes)
    console.publish()

    after = console.document(app.id)
    if "secret" in json.dumps(hidden):  # test_documents.py follows secrets through a save.
        before = hidden
    before["app"]["description"] = "Saved again"
    if not all("position" in node for node in nodes):
        before, after = without_places(before), without_places(after)
    assert json.dumps(after, indent=1) == json.dumps(before, indent=1)


def test_the_traps_between_yaml_and_javascript(console):
    console.go("/apps")
    check_round_trip(console, TRAPS)


@pytest.mark.timeout(1800)
def test_every_app_opens_and_saves_unchanged(console, subtests):
    console.go("/apps")
    files = [path for path in FILES if not path.name.endswith(".test.yml")]
    for path in files:
        problems = console.server.admin("POST", "/check", path.read_bytes()).json()["problems"]
        if all(problem["severity"] != "error" for problem in problems):  # Any other is no app, and is never stored.
            with subtests.test(path.name):
                check_round_trip(console, path.read_bytes())
