"""A scripted endpoint for embeddings and reranking, and a client of /v1/datasets."""

import json
import re
import threading
import uuid
from functools import cache
from pathlib import Path

import jsonschema

from tests.support.server import eventually
from tests.support.web import Web

SPECIFICATION = Path(__file__).parents[3] / "shared/spec/dify-service-api.openapi.json"
# A text's vector says how often it speaks of each of these.
TOPICS = [("cat", "kitten"), ("dog", "puppy"), ("money", "refund"), ("ship", "deliver")]


class Specialists(Web):
    def __init__(self):
        super().__init__(self._respond)
        self.embedded, self.allowance, self.go_on = [], None, threading.Event()

    def _respond(self, exchange):
        request = json.loads(exchange.body)
        if request["model"] == "broken":
            return exchange.reply(400, {"error": {"message": "no such model"}})
        if exchange.path.endswith("/rerank"):  # It likes short texts.
            scores = [{"index": n, "relevance_score": 10 / len(text)} for n, text in enumerate(request["documents"])]
            return exchange.reply(200, {"results": scores, "usage": {"total_tokens": 7}})
        if self.allowance is not None and len(self.embedded) >= self.allowance:
            self.go_on.wait(30)
            raise ConnectionError
        self.embedded += request["input"]
        padding = [0.01] * (3 if request["model"] == "wide" else 1)
        data = [
            {"index": n, "embedding": [sum(map(text.lower().count, words)) for words in TOPICS] + padding}
            for n, text in enumerate(request["input"])
        ]
        return exchange.reply(200, {"data": data, "usage": {"prompt_tokens": 3}})


class Datasets:
    """Each good answer is checked against Dify's OpenAPI document, if a copy of it lies beside the checkout."""

    def __init__(self, server, key):
        self.http, self.headers = server.http, {"Authorization": f"Bearer {key}"}

    def send(self, method, path="", json=None, **options):
        return self.http.request(method, f"/v1/datasets{path}", json=json, headers=self.headers, **options)

    def __call__(self, method, path="", json=None, **options):
        response = self.send(method, path, json, **options)
        assert response.is_success, response.text
        body = response.json() if response.content else None
        if SPECIFICATION.exists():
            _validate(method.lower(), f"/datasets{path}", response.status_code, body)
        return body

    def refusal(self, method, path="", json=None, **options):
        body = self.send(method, path, json, **options).json()
        return f"{body['status']} {body['code']}: {body['message']}"

    def base(self, texts={}, **settings):  # noqa: B006
        created = self("POST", json={"name": f"base-{uuid.uuid4().hex[:8]}", **settings})
        base = Base(self, created["id"], created["name"])
        base.ids = {name: base.add(name, text) for name, text in texts.items()}
        return base


class Base:
    def __init__(self, api, id, name):
        self.api, self.id, self.name, self.path = api, id, name, f"/{id}"

    def __call__(self, method, path="", json=None, **options):
        return self.api(method, self.path + path, json, **options)

    def refusal(self, method, path="", json=None, **options):
        return self.api.refusal(method, self.path + path, json, **options)

    def add(self, name, text, **settings):
        status = self.indexed(self("POST", "/document/create-by-text", {"name": name, "text": text, **settings}))
        assert status["indexing_status"] == "completed", status
        return status["id"]

    def status(self, created):
        return self("GET", f"/documents/{created['batch']}/indexing-status")["data"][0]

    def indexed(self, created):
        return eventually(
            lambda: (now := self.status(created))["indexing_status"] in ("completed", "error") and now, 40
        )

    def records(self, query, **method):
        return self("POST", "/retrieve", {"query": query, "retrieval_model": method})["records"]

    def find(self, query, **method):
        return [record["segment"]["content"] for record in self.records(query, **method)]

    def describe(self, name, kind, **values):
        """Makes a field, and gives it a value in each of the documents."""
        field = self("POST", "/metadata", {"name": name, "type": kind})
        changes = [
            {"document_id": self.ids[document], "metadata_list": [field | {"value": value}], "partial_update": True}
            for document, value in values.items()
        ]
        self("POST", "/documents/metadata", {"operation_data": changes})
        return field


@cache
def _specification():
    def with_nulls(schema):
        if schema.get("nullable") is True and isinstance(schema.get("type"), str):
            schema["type"] = [schema["type"], "null"]
        return schema

    return json.loads(SPECIFICATION.read_text(), object_hook=with_nulls)


def _validate(method, path, status, body):
    document = _specification()
    fitting = [
        template
        for template, operations in document["paths"].items()
        if method in operations and re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", template), path)
    ]
    response = document["paths"][min(fitting, key=lambda one: one.count("{"))][method]["responses"][str(status)]
    if body is not None:
        schema = response["content"]["application/json"]["schema"] | {"components": document["components"]}
        jsonschema.Draft4Validator(schema).validate(body)
