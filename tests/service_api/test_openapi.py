import re
from unittest.mock import MagicMock

import jsonschema
import openapi_spec_validator
import pytest

from tailrace_gateway.service import routes_of
from tailrace_settings import Settings
from tests.support.apps import answer, chat, start
from tests.support.front import Front


@pytest.fixture(scope="module")
def document(server):
    return server.http.get("/openapi.json").json()


def test_the_document_is_valid(document):
    openapi_spec_validator.validate(document)


def test_every_route_is_in_it(document, tmp_path):
    routes = routes_of(MagicMock(), Settings(data_dir=tmp_path))  # No call is made.
    served = [route for route in routes if re.match(r"/(v1|admin|files|triggers)/", route.path)]
    for route in [route for route in served if route.endpoint.__module__ != "tailrace_gateway.unserved"]:
        methods = {method.lower() for method in route.methods or {"POST"}} - {"head"}
        assert methods <= document["paths"][route.path_format].keys(), route


def test_it_describes_real_requests_and_responses(server, document):
    def check(value, schema):
        jsonschema.validate(value, schema | {"components": document["components"]})

    def gives(path):
        return document["paths"][path]["get"]["responses"]["200"]["content"]["application/json"]["schema"]

    front = Front(server.add(chat(start(), answer("."))))
    conversation, _ = front.say("hi")
    for path in "/messages", "/conversations", "/parameters", "/site", "/workflows/logs":
        check(front.ok("GET", path, conversation_id=conversation), gives(f"/v1{path}"))
    app = server.admin("GET", f"/apps/{front.app.id}").json()
    check(app, gives("/admin/v1/apps/{app_id}"))
    assert app.keys() == document["components"]["schemas"]["tailrace.admin.v1.GetAppResponse"]["properties"].keys()

    takes = document["paths"]["/v1/chat-messages"]["post"]["requestBody"]["content"]["application/json"]["schema"]
    check({"inputs": {}, "query": "hi", "user": "ada"}, takes)
    with pytest.raises(jsonschema.ValidationError):
        check({"inputs": {}, "response_mode": "fast"}, takes)
    asked = {one["name"]: one["required"] for one in document["paths"]["/v1/messages"]["get"]["parameters"]}
    assert asked == {"conversation_id": True, "first_id": False, "limit": False, "user": False}


def test_it_describes_knowledge_bases_openai_and_mcp(server, document):
    def takes(path):
        return document["paths"][path]["post"]["requestBody"]["content"]["application/json"]["schema"]

    required = {"/v1/datasets/{dataset_id}/retrieve": "query", "/v1/chat/completions": "messages", "/v1/mcp": "method"}
    assert all(name in takes(path)["required"] for path, name in required.items())
    with pytest.raises(jsonschema.ValidationError, match="not of type 'integer'"):
        jsonschema.validate({"name": "a", "retrieval_model": {"top_k": "many"}}, takes("/v1/datasets"))
    deleting = document["paths"]["/v1/datasets/{dataset_id}"]["delete"]
    assert (deleting["security"], list(deleting["responses"])) == ([{"knowledge_key": []}], ["204", "default"])
    assert all(one["summary"] for operations in document["paths"].values() for one in operations.values())


def test_what_is_left_out_answers_501(server):
    front = Front(server.add(chat(start(), answer("."))))
    for method, path in ("GET", "/apps/annotations"), ("POST", "/datasets/a/pipeline/run"), ("GET", "/workspaces/a"):
        assert front.refusal(method, path) == (501, "not_implemented")
    assert front.refusal("GET", "/nothing") == (404, "not_found")
