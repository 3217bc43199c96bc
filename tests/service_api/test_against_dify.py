"""Real responses, against Dify's OpenAPI document and captures of what it sends. They are not part of this project."""

import json
import re
from pathlib import Path

import jsonschema
import pytest

from tests.support.agents import WEEKDAY, agent_app, calls, tool
from tests.support.apps import answer, app, chat, end, form, llm, start, variable
from tests.support.front import Front, simple_app

ROOT = Path(__file__).parents[2]
SPEC = ROOT.parent / "shared" / "spec"
NOWHERE = "00000000-0000-4000-8000-000000000000"
ON = {"enabled": True}

pytestmark = pytest.mark.skipif(not SPEC.exists(), reason="Dify's OpenAPI document is not beside the repository")


def as_json_schema(value):
    """The document is OpenAPI 3.0, and the branches of its oneOf overlap."""
    if isinstance(value, list):
        return list(map(as_json_schema, value))
    if not isinstance(value, dict):
        return value
    schema = {"anyOf" if name == "oneOf" else name: as_json_schema(item) for name, item in value.items()}
    return {"anyOf": [schema, {"type": "null"}]} if schema.pop("nullable", False) else schema


def lacking(theirs, ours, where=""):
    """The fields of theirs that ours lacks, or has in another type."""
    if theirs is None or ours is None or where.endswith(("inputs", "outputs", "tool_labels")):
        return []
    if isinstance(theirs, dict) and isinstance(ours, dict):
        missing = [f"{where}.{name}" for name in theirs if name not in ours]
        return missing + [one for name in theirs for one in lacking(theirs[name], ours.get(name), f"{where}.{name}")]
    if isinstance(theirs, list) and isinstance(ours, list):
        return lacking(theirs[0], ours[0], where) if theirs and ours else [where] if theirs else []
    return [] if type(theirs) is type(ours) or {type(theirs), type(ours)} == {int, float} else [where]


def template_of(path, document):
    path = path.partition("?")[0].removeprefix("/v1")
    return next((one for one in document["paths"] if re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", one), path)), None)


@pytest.fixture(scope="module")
def document():
    return as_json_schema(json.loads((SPEC / "dify-service-api.openapi.json").read_text()))


@pytest.fixture(scope="module")
def exchanges(server, model_server):
    """A response of every operation for apps, under the name of the kind of app."""
    seen, switches = {}, {"speech_to_text": ON, "text_to_speech": ON, "suggested_questions_after_answer": ON}

    def kept(kind, response):
        assert response.is_success, response.text
        seen.setdefault(kind, []).append(response)
        return response.json() if "json" in response.headers.get("content-type", "") else None

    def front_of(kind, source):
        front = Front(server.add(source))
        return front, lambda *route, **fields: kept(kind, front.call(*route, **fields))

    model_server.script()
    features = switches | {"opening_statement": "Hello", "suggested_questions": ["What tea?"]}
    nodes = start(q="paragraph"), llm("Hi"), answer("{{#llm.text#}}{{#sys.files#}}")
    front, call = front_of(
        "chatflow", chat(*nodes, features=features, conversation_variables=[variable("n", "number", 1)])
    )
    file = kept("chatflow", front.upload("/files/upload", "a.txt", b"a", "text/plain"))
    said = call("POST", "/chat-messages", query="hi", inputs={}, files=[{"upload_file_id": file["id"]}])
    conversation, message = f"/conversations/{said['conversation_id']}", f"/messages/{said['message_id']}"
    call("POST", f"{message}/feedbacks", rating="like")
    call("GET", "/messages", conversation_id=said["conversation_id"])
    call("PUT", f"{conversation}/variables/{call('GET', f'{conversation}/variables')['data'][0]['id']}", value=2)
    for path in "/conversations", "/app/feedbacks", "/info", "/parameters", "/meta", "/site", f"{message}/suggested":
        call("GET", path)
    call("GET", f"/end-users/{file['created_by']}")
    call("GET", f"/files/{file['id']}/preview")
    call("POST", f"/chat-messages/{said['task_id']}/stop")
    call("POST", f"{conversation}/name", name="Tea")
    call("DELETE", conversation)
    model_server.script(lambda asked: asked.reply(200, {"text": "heard"}), lambda asked: asked.reply(200, b"ID3 sound"))
    kept("chatflow", front.upload("/audio-to-text", "a.wav", b"a", "audio/wav"))
    call("POST", "/text-to-audio", text="Hi")

    front, call = front_of("form", chat(start(), form(), answer("."), edges="start>form form:yes>answer"))
    paused = front.app.run(query="hi")
    call("GET", f"/form/human_input/{paused.tokens[0]}")
    call("POST", f"/form/human_input/{paused.tokens[0]}", action="yes", inputs={})
    call("GET", f"/workflow/{paused.run_id}/events")
    call("GET", "/messages", conversation_id=paused[0]["conversation_id"])

    front, call = front_of("workflow", app(start(), llm("Hi"), end(out="llm.text")))
    run = call("POST", "/workflows/run", inputs={})["data"]
    call("POST", f"/workflows/{run['workflow_id']}/run", inputs={})
    call("GET", f"/workflows/run/{run['id']}")
    call("GET", "/workflows/logs")
    call("POST", f"/workflows/tasks/{run['id']}/stop")

    front, call = front_of("completion", simple_app("completion", pre_prompt="Hi"))
    call("POST", f"/completion-messages/{call('POST', '/completion-messages', inputs={})['task_id']}/stop")

    front, call = front_of("agent", agent_app(tool("time/weekday")))
    model_server.script([calls("weekday", WEEKDAY)], ["A Wednesday."])
    call("GET", "/messages", conversation_id=front.say("Which day?")[0])
    return seen


def test_every_operation_for_apps_answers_as_the_document_says(document, exchanges):
    checked, errors = set(), []
    for response in [response for responses in exchanges.values() for response in responses]:
        path, method = template_of(response.request.url.path, document), response.request.method.lower()
        checked.add((path, method))
        content = document["paths"][path][method]["responses"][str(response.status_code)].get("content", {})
        if "application/json" in content:
            schema = content["application/json"]["schema"] | {"components": document["components"]}
            validator = jsonschema.Draft4Validator(schema, format_checker=jsonschema.FormatChecker(["uuid"]))
            errors += [(path, error.json_path, error.message) for error in validator.iter_errors(response.json())]
    assert errors == []
    for_apps = {
        path: item for path, item in document["paths"].items() if not re.match("/(apps|datasets|workspaces)", path)
    }
    assert checked == {(path, method) for path, item in for_apps.items() for method in item}


@pytest.mark.parametrize(
    ("capture", "kind"),
    [
        *((name, "chatflow") for name in ("conversations", "messages", "parameters", "chatflow-blocking", "file")),
        *((name, "workflow") for name in ("run-detail", "workflow-blocking")),
        ("completion-app", "completion"),
        ("agent-chat-app", "agent"),
    ],
)
def test_responses_have_the_fields_that_dify_sends(document, exchanges, capture, kind):
    ours = {(one.request.method, template_of(one.request.url.path, document)): one for one in exchanges[kind]}
    pairs = [
        (theirs["body"], ours[route].json())
        for theirs in json.loads((SPEC / "wire" / f"{capture}.json").read_text())["exchanges"]
        if (route := (theirs["request"]["method"], template_of(theirs["request"]["path"], document))) in ours
        and isinstance(theirs.get("body"), dict)
    ]
    assert pairs
    assert [one for theirs, own in pairs for one in lacking(theirs, own)] == []


def test_each_other_operation_is_served_or_answers_501_and_is_listed(server, document):
    def general(path):
        return re.sub(r"\{\w+\}", "*", path)

    paths = server.http.get("/openapi.json").json()["paths"]
    served = {(general(path), method) for path, item in paths.items() for method in item}
    front, page = Front(server.add(app(start(), end()))), general((ROOT / "docs" / "compatibility.md").read_text())
    for path, item in document["paths"].items():
        for method in [method for method in item if (general(f"/v1{path}"), method) not in served]:
            assert front.refusal(method.upper(), general(path).replace("*", NOWHERE)) == (501, "not_implemented"), path
            prefixes = re.findall(r"`(/[^`]+)/\.\.\.`", page)
            assert f"`{general(path)}`" in page or general(path).startswith(tuple(prefixes)), path
