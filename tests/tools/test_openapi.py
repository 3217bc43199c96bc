import json
import subprocess
from copy import copy
from email import message_from_bytes
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from tailrace_files import Owner
from tailrace_tools.catalog.credentials import Credentials
from tailrace_tools.catalog.schemas import standalone
from tailrace_tools.catalog.tool import Call
from tailrace_tools.http.hops import parse_url
from tailrace_tools.openapi.document import Api
from tailrace_tools.openapi.requests import request_for
from tests.support.apps import app, end, start, tool_node
from tests.support.server import COMMAND
from tests.support.tools import OWNER, Failed, hosted
from tests.support.web import Web

DOCUMENT = b"""\
openapi: 3.0.3
info: {title: Shop, version: 1.0}
servers:
  - url: https://{region}.shop.invalid/v1
    variables: {region: {default: north}}
paths:
  /orders/{id}:
    parameters:
      - {name: id, in: path, required: true, schema: {type: string}}
    get:
      summary: Finds an order.
      parameters:
        - $ref: '#/components/parameters/Tags'
        - {name: note, in: query, schema: {type: string}}
        - {name: limit, in: query, schema: {type: integer, default: '10.0'}}
        - {name: filter, in: query, schema: {type: object}}
        - {name: key, in: query, required: false}
        - {name: X-Trace, in: header}
        - {name: lang, in: cookie, schema: {type: string, enum: [en, no]}}
    put:
      operationId: saveOrder
      requestBody:
        content:
          application/xml: {}
          application/json: {schema: {$ref: '#/components/schemas/Order'}}
  /login:
    post:
      requestBody:
        content:
          application/x-www-form-urlencoded:
            schema: {properties: {name: {type: string}, remember: {type: boolean}}}
  /scans:
    post:
      operationId: upload
      requestBody:
        content:
          multipart/form-data:
            schema:
              properties:
                title: {type: string}
                pages: {type: array, items: {type: string, format: binary}}
  /batch:
    post:
      operationId: batch
      requestBody:
        required: true
        content: {application/json: {schema: {type: array, items: {type: integer}}}}
components:
  parameters:
    Tags: {name: tags, in: query, schema: {type: array, items: {type: string}}}
  schemas:
    Order:
      allOf:
        - {type: object, required: [count], properties: {count: {type: integer, required: true}}}
        - properties:
            parent: {$ref: '#/components/schemas/Order'}
            extra: {$ref: 'other.yml#/Extra'}
"""


@pytest.fixture
def api():
    def respond(exchange):
        web.seen.append(copy(exchange))  # It is used again for the next request.
        web.answer(exchange)

    with Web(respond) as web:
        web.seen, web.answer = [], lambda exchange: exchange.reply(200, {"ok": True})
        yield web


@pytest.fixture
async def shop(tmp_path, api):
    async with hosted(tmp_path) as tools:
        access = {"query": {"key": "query-secret"}, "basic": "ada:pass"}
        tools.listed = await tools.put("shop", "openapi", DOCUMENT, base_url=f"{api.url}/v1/", **access)
        yield tools


async def test_names_are_difys_and_each_parameter_lands_in_its_place(shop, api):
    assert {name: list(parameters) for name, parameters in shop.listed.items()} == {
        "ordersid_get": ["id", "tags", "note", "limit", "filter", "X-Trace", "lang"],
        "saveOrder": ["id", "count", "parent", "extra"],
        "login_post": ["name", "remember"],
        "upload": ["title", "pages"],
        "batch": ["body"],
    }
    given = {"id": "../a?b#c", "tags": ["x&y", "z"], "note": "", "key": "theirs", "X-Trace": 5, "lang": "no; admin=1"}
    assert (await shop.call("api:shop", "ordersid_get", **given))["json"] == [{"ok": True}]
    (seen,) = api.seen
    assert seen.path == "/v1/orders/..%2Fa%3Fb%23c?tags=x%26y&tags=z&limit=10&key=query-secret"
    headers = [seen.headers[name] for name in ("X-Trace", "Cookie", "Authorization", "Idempotency-Key")]
    assert headers == ["5", "lang=no%3B%20admin=1", "Basic YWRhOnBhc3M=", "the-key"]


async def test_a_key_that_the_api_gives_back_is_masked_and_other_settings_are_not(shop, api):
    query = {"api_key": "0123456789/abcdef", "format": "application/json"}
    await shop.put("shop", "openapi", DOCUMENT, base_url=api.url, query=query)
    api.answer = lambda exchange: exchange.reply(200, {"next": exchange.path, "format": query["format"]})
    outputs = await shop.call("shop", "batch", body=[1])
    shown = {"next": "/batch?api_key=******&format=application%2Fjson", "format": "application/json"}
    assert outputs["json"] == [json.loads(outputs["text"])] == [shown]


async def test_bodies(shop, api):
    await shop.call("shop", "saveOrder", id=1, count="2", parent='{"count": 1}')
    await shop.call("shop", "login_post", name="a&b=é", remember="yes")
    await shop.call("shop", "batch", body="[1, 2]")
    await shop.call("shop", "upload", title="Scan", pages=[await shop.file(f"{n}.png", n.encode()) for n in "ab"])
    saved, login, batch, upload = api.seen
    assert (saved.command, json.loads(saved.body)) == ("PUT", {"count": 2, "parent": {"count": 1}})
    assert (login.body, batch.body) == (b"name=a%26b%3D%C3%A9&remember=true", b"[1,2]")
    parts = message_from_bytes(
        f"Content-Type: {upload.headers['Content-Type']}\n\n".encode() + upload.body
    ).get_payload()
    assert [(part.get_filename(), part.get_payload()) for part in parts] == [
        (None, "Scan"),
        ("a.png", "a"),
        ("b.png", "b"),
    ]


async def test_bad_arguments_are_not_sent(shop, api):
    for name, arguments, problem in [
        ("ordersid_get", {"id": ".."}, "id is part of the path"),
        ("ordersid_get", {"id": 1, "filter": {"key": "theirs"}}, "name of another parameter"),
        ("ordersid_get", {"id": 1, "X-Trace": "a\r\nX-Admin: 1"}, "cannot be sent"),
        ("saveOrder", {"id": 1}, "count is required"),
        ("upload", {"pages": await shop.file("a.png", b"a", Owner("app", "eve"))}, "no such file"),
    ]:
        with pytest.raises(Failed, match=problem):
            await shop.call("shop", name, **arguments)
    assert not api.seen


async def test_replies(shop, api):
    api.answer = lambda exchange: exchange.reply(200, b"%PDF", content_type="application/pdf")
    (file,) = (await shop.call("shop", "ordersid_get", id=1))["files"]
    assert (file["extension"], await shop.storage.read(file, OWNER)) == (".pdf", b"%PDF")
    api.answer = lambda exchange: exchange.reply(204)
    assert "succeeded" in (await shop.call("shop", "login_post"))["text"]
    api.answer = lambda exchange: exchange.reply(403, {"refused": exchange.path})
    with pytest.raises(Failed, match=r'status 403\. {"refused": "/v1/login\?key=\*{6}"}'):
        await shop.call("shop", "login_post")


async def test_trust_and_credentials_end_at_the_operators_origin(tmp_path, api):
    def respond(exchange):
        exchange.reply(307, location="/again" if exchange.path == "/login" else target)

    with Web(respond) as first:
        async with hosted(tmp_path, egress_allow="localhost") as tools:
            await tools.put(
                "shop", "openapi", DOCUMENT, base_url=first.url, bearer="a-token", headers={"X-Key": "a-key"}
            )
            target = api.url
            with pytest.raises(Failed, match="EgressDenied"):
                await tools.call("shop", "login_post")
            target = api.url.replace("127.0.0.1", "localhost")
            await tools.call("shop", "login_post")
    (seen,) = api.seen
    assert (seen.headers["Authorization"], seen.headers["X-Key"]) == (None, None)


async def test_a_wrong_document_is_refused_with_its_line(tmp_path):
    async with hosted(tmp_path) as tools:
        for old, new, problem in [
            (b"#/components/parameters/Tags", b"more.yml#/Tags", "Line 13 .* no other is fetched"),
            (b"Tags: {name: tags,", b"Tags: {$ref: '#/components/parameters/Tags',", "Line 13 .* leads to nothing"),
            (b"in: header", b"in: body", "Line 18 .*'body'"),
            (b"version: 1.0}", b"version: 1.0", "Line 3 .* not valid YAML"),
            (b"openapi: 3.0.3", b"swagger: '2.0'", "Swagger 2"),
            (b"https://{region}.shop.invalid", b"", "Give a base URL"),
        ]:
            with pytest.raises(Failed, match=problem):
                await tools.put("shop", "openapi", DOCUMENT.replace(old, new))


def test_a_document_is_the_same_however_it_is_saved():
    clean, as_json = Api(DOCUMENT), json.dumps(yaml.safe_load(DOCUMENT), indent="\t").encode()
    assert clean.base_url == "https://north.shop.invalid/v1"
    for saved in as_json, b"\xef\xbb\xbf" + DOCUMENT.replace(b"\n", b"\r\n"):
        assert Api(saved).operations == clean.operations


FIND = Api(DOCUMENT).operations["ordersid_get"]


@given(st.text(min_size=1).filter(lambda text: text.strip(".")), st.text(min_size=1))
def test_text_stays_in_its_part_of_the_url(order, note):
    request = request_for(
        FIND, "http://shop.invalid", Credentials({}, {}), Call({"id": order, "note": note}, OWNER, "")
    )
    url = urlsplit(str(parse_url(request.url)))
    assert (url.netloc, [unquote(part) for part in url.path.split("/")]) == ("shop.invalid", ["", "orders", order])
    assert parse_qsl(url.query) == [("note", note)]


KEYWORDS = "type items properties required allOf oneOf $ref enum const nullable minimum pattern default a"
JUNK = st.recursive(
    st.sampled_from([None, True, 1, "string", "array", "object", "a", "(", "#", "#/properties/a", "#/allOf/0"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYWORDS.split()), inner),
)


@given(JUNK, JUNK)
def test_any_schema_becomes_one_that_can_be_checked(schema, value):
    assert isinstance(Draft202012Validator(standalone(schema, schema)).is_valid(value), bool)


def test_references_that_multiply_are_cut_short():
    levels = {str(n): {"properties": {name: {"$ref": f"#/{n + 1}"} for name in "abcdefgh"}} for n in range(40)}
    assert len(json.dumps(standalone(levels["0"], levels))) < 100_000


def test_an_api_is_added_by_the_command_and_serves_a_node(server, api, tmp_path):
    (tmp_path / "shop.yml").write_bytes(DOCUMENT)
    (tmp_path / "token").write_text("a-token\n")
    options = ["--url", server.url, "--base-url", api.url, "--bearer", "@token", "--header", "X-Shop: a=b"]
    command = [*COMMAND, "tools", "add", "openapi", "注文 API", "shop.yml", *options]
    added = subprocess.run(command, env=server.environment, cwd=tmp_path, capture_output=True, text=True)
    assert "saveOrder" in added.stdout, added.stderr
    node = tool_node("注文 API", "saveOrder", provider_type="api", id="save", count="{{#start.count#}}")
    node["data"]["tool_parameters"]["id"] = {"type": "constant", "value": 7}
    events = server.add(app(start(count="number"), node, end(text="save.text"))).run(inputs={"count": 3})
    assert json.loads(events.outputs["text"]) == {"ok": True}
    (seen,) = api.seen
    assert (seen.path, seen.body) == ("/orders/7", b'{"count":3}')
    assert (seen.headers["Authorization"], seen.headers["X-Shop"]) == ("Bearer a-token", "a=b")
