import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from tailrace_dsl.document import Document
from tailrace_dsl.writing import write_document
from tailrace_engine.editing import documents, palette
from tailrace_engine.nodes import answer, table
from tests.support import apps
from tests.support.agents import agent, packaged_app
from tests.support.documents import TRAPS

TEXT = st.text("# \n\r\t:-'\"|e+.01a\x85\u2028😀", max_size=8) | st.sampled_from(
    ["on", "<<", "=", "1e+5", "2024-01-01"]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=8,
)


@settings(max_examples=300)
@given(st.lists(VALUES, min_size=3, max_size=3))
def test_any_value_is_read_as_it_was_written_between_comments(values):
    document = {"a": values[0], "b": [values[1], {"c": values[2]}]}
    text = write_document(document, "# 1\na: x # 2\nb:\n  # 3\n  - x\n  # 4\n  - c: x\n# 5")
    for read in Document(text.encode()).value, yaml.safe_load(text):
        assert json.dumps(read) == json.dumps(document)
    assert write_document(document, text) == text


def test_an_edit_keeps_all_else_and_comments_follow_their_nodes():
    assert documents.saved(documents.opened(TRAPS), TRAPS) == TRAPS
    document = documents.opened(TRAPS)
    document["workflow"]["graph"]["nodes"].reverse()
    text = documents.saved(document, TRAPS).decode()
    assert json.dumps(Document(text.encode()).value) == json.dumps(document)
    lines = [line.strip() for line in text.splitlines()]
    assert (lines[0], lines[-1]) == ("# About the app.", "# The end.")
    assert lines[lines.index("# The way in.") + 1] == "- id: 17"
    assert lines[lines.index("# The way out.") + 1] == "- id: '1711528914102'"


def test_secrets_follow_their_rows_unseen():
    variables = [apps.variable(name, "secret", f"hunter-{name}") for name in "ABC"]
    source = apps.app(apps.start(), environment_variables=variables)
    document = documents.opened(source)
    assert "hunter" not in str(document)
    a, b, c = document["workflow"]["environment_variables"]
    document["workflow"]["environment_variables"] = [
        c | {"name": "D"},
        b | {"value": "new"},
        a | {"value_type": "string"},
    ]
    saved = yaml.safe_load(documents.saved(document, source))["workflow"]["environment_variables"]
    assert [row["value"] for row in saved] == ["hunter-C", "new", a["value"]]


def test_a_credential_that_is_written_out_is_hidden_and_kept():
    source = apps.app(
        apps.start(), apps.http("http://127.0.0.1/?api_key=hunter2-url", headers="X-Token: hunter2-header")
    )
    document = documents.opened(source)
    assert "hunter2" not in str(document)
    assert yaml.safe_load(documents.saved(document | {"edited": True}, source)) == yaml.safe_load(source) | {
        "edited": True
    }


@pytest.mark.parametrize("field", ["value", "default"])
def test_the_secrets_of_an_agents_package_are_hidden_and_kept(field):
    source = packaged_app(env={"secret_refs": [{"name": "KEY", field: "hunter2"}]})
    document = documents.opened(source)
    assert "hunter2" not in str(document)
    assert b"hunter2" in documents.saved(document | {"edited": True}, source)


def test_a_new_type_of_node_gets_a_form_by_itself(monkeypatch):
    monkeypatch.setitem(table.NODE_TYPES, "say-it", table.NodeType(answer.Config, answer.Answer))
    offers = {offer.type: offer for offer in palette.offers()}
    assert offers.keys() == table.NODE_TYPES.keys()
    assert (offers["say-it"].label, offers["say-it"].group) == ("Say it", "Other")
    assert offers["say-it"].schema["properties"]["answer"]["type"] == "string"


def test_every_hint_is_for_a_shape_that_forms_use(monkeypatch):
    used = set()

    class Watched(dict):
        def get(self, name, default):
            used.add(name)
            return super().get(name, default)

    monkeypatch.setitem(palette._palette(), "shapes", Watched(palette._palette()["shapes"]))
    list(palette.offers()), palette.sections()
    assert palette._palette()["shapes"].keys() <= used


def test_a_draft_is_checked_and_run_without_being_published(server):
    app = server.add(apps.chat(apps.start(), apps.answer("Old")))
    opened = server.admin("GET", f"/apps/{app.id}/document").json()
    edited = yaml.safe_load(apps.chat(apps.start(name="text-input"), apps.answer("New {{#start.name#}}")))
    body = {"base_id": opened["version_id"], "document": edited}
    checked = server.admin("POST", "/documents/check", json=body | {"app_id": app.id}).json()
    assert checked["signatures"][0]["outputs"] == [{"name": "name", "type": "string"}]
    assert [one["variable"] for one in checked["inputs"]] == ["name"]

    draft = server.admin("POST", f"/apps/{app.id}/document", json=body).json()["version"]
    wanted = {"version_id": draft["id"], "query": "?", "inputs": {"name": "Ada"}}
    run_id = server.admin("POST", f"/apps/{app.id}/runs", json=wanted).json()["run_id"]
    assert app.follow(run_id, user="console").text == "New Ada"
    assert app.run(query="?").text == "Old"

    publishing = body | {"publish": True, "replaces_id": opened["version_id"]}
    assert server.admin("POST", f"/apps/{app.id}/document", json=publishing).status_code == 201
    assert app.run(query="?", inputs={"name": "Ada"}).text == "New Ada"
    assert server.admin("POST", f"/apps/{app.id}/document", json=publishing).json()["code"] == "app_changed"


def test_of_those_who_publish_at_once_only_one_is_not_asked(server):
    app = server.add(apps.app(apps.start()))
    opened = server.admin("GET", f"/apps/{app.id}/document").json()

    def publish(number):
        body = {"document": opened["document"] | {"by": number}, "publish": True, "replaces_id": opened["version_id"]}
        return server.admin("POST", f"/apps/{app.id}/document", json=body).json().get("code", "")

    with ThreadPoolExecutor() as pool:
        assert sorted(pool.map(publish, range(4))) == ["", *["app_changed"] * 3]


def test_a_check_shows_no_secret_and_tells_of_one_that_a_binding_overrules(server):
    defaults = {"api_key": "hunter2-default", "copy": "hunter2-declared"}
    start = apps.start(**{name: {"type": "text-input", "default": value} for name, value in defaults.items()})
    variables = [apps.variable("KEY", "secret", "hunter2-declared"), apps.variable("BOUND", "secret", "typed")]
    app = server.add(apps.app(start, environment_variables=variables))
    server.admin("POST", f"/apps/{app.id}/bindings", json={"kind": "secret", "name": "BOUND", "value": "bound"})
    document = server.admin("GET", f"/apps/{app.id}/document").json()["document"]
    checked = server.admin("POST", "/documents/check", json={"app_id": app.id, "document": document})
    assert "hunter2" not in checked.text
    assert [one["variable"] for one in checked.json()["inputs"]] == list(defaults)
    assert checked.json()["problems"][-1]["message"] == "The secret BOUND is bound, so its value here is not used"


def test_no_version_of_another_app_can_be_a_base(server):
    one, other = (server.add(apps.app(apps.start())) for _ in range(2))
    opened = server.admin("GET", f"/apps/{other.id}/document").json()
    body = {"base_id": opened["version_id"], "document": opened["document"]}
    assert server.admin("POST", f"/apps/{one.id}/document", json=body).status_code == 404


@pytest.mark.parametrize(
    "data", [{"type": "if-else", "conditions": 1}, {"type": "code", "outputs": 1}, {"type": []}, 1]
)
def test_a_broken_document_has_problems_and_still_has_signatures(server, data):
    document = yaml.safe_load(apps.chat(apps.start(), agent()))
    document["workflow"]["graph"]["nodes"] += [{"id": "odd", "data": data}, None]
    checked = server.admin("POST", "/documents/check", json={"document": document}).json()
    assert checked["problems"][0]["severity"] == "error"
    assert checked["inputs"] is None
    assert {"name": "text", "type": "string"} in checked["signatures"][1]["outputs"]


def test_native_events_tell_of_skips_and_resume_after_any_message(server):
    route = apps.if_else(apps.condition("sys.query", "is", "yes"))
    app = server.add(apps.chat(apps.start(), route, apps.answer("Yes"), edges="start>if if:true>answer"))
    run_id = app.run(query="no").run_id

    def events(**after):
        lines = server.admin("GET", f"/runs/{run_id}/events", params=after).text.splitlines()
        return [event for line in lines if line.startswith("data: ") for event in json.loads(line[6:])["events"]]

    whole = events()
    (skip,) = (event["node_skipped"] for event in whole if "node_skipped" in event)
    assert (skip["node"]["id"], skip["cause_node_id"], skip["cause_handle"]) == ("answer", "if", "false")
    assert whole[0]["run_started"]["inputs"]["sys.query"] == "no"
    assert events(after=whole[2]["id"]) == whole[3:]
