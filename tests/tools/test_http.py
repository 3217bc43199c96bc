import gzip
import json
import socket
import ssl
from datetime import UTC, datetime, timedelta
from email import message_from_bytes, policy

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tailrace.tools.v1 import http_pb2 as pb
from tailrace_engine.core.behaviour import NodeError
from tailrace_engine.tools import Tools
from tailrace_files import Owner, Storage
from tailrace_rpc.channels import Peer
from tailrace_settings import Settings
from tailrace_tools.service import host
from tests.support.apps import app, node, start, variable
from tests.support.web import Web

OWNER = Owner("app", "ada")
PNG = b"\x89PNG\r\n\x1a\n\x00\xff"


class Site(Web):
    """Answers a path from `routes`, or else with "ok", and keeps what it was asked."""

    def __init__(self):
        super().__init__(self.answer)
        self.routes, self.seen = {}, []

    def answer(self, exchange):
        self.seen.append((exchange.command, exchange.path, exchange.headers, exchange.body, exchange.client_address))
        status, body, headers = self.routes.get(exchange.path, (200, b"ok", {}))
        exchange.reply(status, body, **headers)

    def last(self):
        return self.seen[-1][:4]


@pytest.fixture
def site():
    with Site() as site:
        yield site


@pytest.fixture
def settings(tmp_path):
    limits = {"value_bytes": 100_000, "file_bytes": 200_000}
    return Settings(data_dir=tmp_path, tools_address=f"unix:{tmp_path}/s", egress_allow="127.0.0.1", limits=limits)


@pytest.fixture
async def tools(settings):
    peer = Peer(settings.tools_address, settings.secret("service_token"))
    async with host(settings), peer.channel:
        yield Tools(peer)


def send(tools, url, method="GET", **fields):
    return tools.send(OWNER, pb.SendRequest(method=method, url=url, **fields))


def http(url, id="http", **data):
    return node(id, "http-request", url=url, **data)


def run(server, *nodes, x="", **workflow):
    return server.add(app(start(x="paragraph"), *nodes, **workflow)).run(inputs={"x": x})


def test_a_request_is_filled_in_and_its_reply_is_the_output(server, site):
    text = 'a&b="c" {{#sys.user_id#}}'
    request = http(
        site.url + "/p?own=%3A",
        method="post",
        params="q:{{#start.x#}}",
        headers="X-Text: {{#start.x#}}\nContent-Length: 1",
        body={"type": "json", "data": '{"x": "{{#start.x#}}",}'},
    )
    outputs = run(server, request, x=text).node("http")["outputs"]
    method, path, headers, body = site.last()
    assert (method, path) == ("POST", "/p?own=%3A&q=a%26b%3D%22c%22%20%7B%7B%23sys.user_id%23%7D%7D")
    assert (headers["X-Text"], headers["Content-Type"], json.loads(body)) == (text, "application/json", {"x": text})
    assert outputs.pop("headers")["content-length"] == "2"
    assert outputs == {"status_code": 200, "body": "ok", "files": []}


@pytest.mark.parametrize(
    ("body", "content_type", "sent"),
    [
        ({"type": "none", "data": "left over"}, None, b""),
        ({"type": "raw-text", "data": [{"value": " {{#start.x#}}"}]}, "text/plain", b" 1&2"),
        ({"type": "x-www-form-urlencoded", "data": "a:{{#start.x#}}"}, "application/x-www-form-urlencoded", b"a=1%262"),
    ],
)
def test_body_types(server, site, body, content_type, sent):
    run(server, http(site.url, method="post", body=body), x="1&2")
    _, _, headers, body = site.last()
    assert (headers["Content-Type"], body) == (content_type, sent)


@pytest.mark.parametrize(
    ("config", "name", "value"),
    [
        ({"type": "bearer", "api_key": "hunter2"}, "Authorization", "Bearer hunter2"),
        ({"type": "basic", "api_key": "a:hunter2"}, "Authorization", "Basic YTpodW50ZXIy"),
        ({"type": "custom", "api_key": "hunter2", "header": "X-Pass"}, "X-Pass", "hunter2"),
    ],
)
def test_credentials_are_sent_and_not_shown(server, site, config, name, value):
    secret = variable("s", "secret", "hunter 2/é")
    request = http(
        site.url + "/{{#env.s#}}?api_key=hunter2",
        params="p:{{#env.s#}}",
        authorization={"type": "api-key", "config": config},
    )
    events = run(server, request, environment_variables=[secret])
    assert site.last()[2][name] == value
    assert f"{name}: ******" in events.node("http")["process_data"]["request"]
    assert "hunter" not in str(events)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ({"headers": "A:{{#start.x#}}"}, "line break"),
        ({"params": "a:{{#start.y#}}"}, "start.y does not exist"),
        ({"authorization": {"type": "api-key", "config": {"type": "bearer"}}}, "key is empty"),
        ({"body": {"type": "binary", "data": [{"type": "file", "file": ["start", "x"]}]}}, "not a file"),
    ],
)
def test_a_request_that_cannot_be_made_is_not_sent(server, site, data, cause):
    assert cause in run(server, http(site.url, **data), x="a\r\nB: c").error
    assert not site.seen


def test_retries_share_an_idempotency_key_and_the_authors_wins(server, site):
    site.routes["/busy"] = 409, b"busy", {}
    retry = {"retry_enabled": True, "max_retries": 1, "retry_interval": 1}
    lenient = http(site.url + "/busy", "lenient", headers="idempotency-key: mine")
    assert "409" in run(server, lenient, http(site.url + "/busy", retry_config=retry)).error
    mine, first, second = (seen[2].get_all("Idempotency-Key") for seen in site.seen)
    assert mine == ["mine"] != first == second
    assert len(first) == 1


def test_files_come_down_and_go_up(server, site):
    site.routes["/%E5%9B%BE"] = 200, PNG, {"content_type": "image/png"}
    file = {"key": "f", "type": "file", "file": ["http", "files"]}
    binary = http(site.url, "binary", method="put", body={"type": "binary", "data": [file]})
    form = {"type": "form-data", "data": [file, {"key": "t", "value": "é"}, {"key": ""}]}
    upload = http(site.url, "form", method="post", headers="Content-Type: multipart/form-data", body=form)
    outputs = run(server, http(site.url + "/图"), binary, upload).node("http")["outputs"]
    assert (outputs["body"], outputs["files"][0]["filename"]) == ("", "图.png")
    assert (site.seen[1][2]["Content-Type"], site.seen[1][3]) == ("image/png", PNG)
    _, _, headers, body = site.last()
    message = message_from_bytes(f"Content-Type: {headers['Content-Type']}\n\n".encode() + body, policy=policy.HTTP)
    parts = [(part.get_filename(), part.get_payload(decode=True)) for part in message.iter_parts()]
    assert parts == [("图.png", PNG), (None, "é".encode())]


async def test_connections_are_shared_and_cookies_are_not(tools, site):
    site.routes["/"] = 200, "é".encode("latin-1"), {"set_cookie": "a=é", "content_type": "text/html; charset=latin-1"}
    url = site.url.replace("127.0.0.1", "localhost")
    assert [(await send(tools, url)).text for _ in range(2)] == ["é", "é"]
    assert site.seen[0][4] == site.seen[1][4]
    assert "Cookie" not in site.last()[2]


async def test_credentials_stay_with_their_origin(tools, site):
    with Site() as other:
        site.routes = {"/a": (307, b"", {"location": "b"}), "/b": (302, b"", {"location": other.url})}
        await send(tools, site.url + "/a", "POST", content=b"x", headers=[pb.Header(name="X-Pass", value="p")])
    seen = [(method, headers["X-Pass"], body) for method, _, headers, body, _ in site.seen + other.seen]
    assert seen == [("POST", "p", b"x"), ("POST", "p", b"x"), ("GET", None, b"")]


async def test_the_policy_holds_for_each_redirect(tools, site):
    with socket.create_server(("127.0.0.2", 0)) as listener:
        site.routes["/"] = 302, b"", {"location": f"http://127.0.0.2:{listener.getsockname()[1]}"}
        with pytest.raises(NodeError, match=r"127\.0\.0\.2 is not a public address"):
            await tools.fetch_file(OWNER, site.url)
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_by_default_a_name_for_loopback_is_denied(serve, site):
    url = site.url.replace("127.0.0.1", "localhost")
    assert "TAILRACE_EGRESS_ALLOW" in run(serve(TAILRACE_EGRESS_ALLOW=""), http(url)).error
    assert not site.seen


@pytest.mark.parametrize(
    ("route", "cause"),
    [
        ((200, gzip.compress(bytes(10**6)), {"content_encoding": "gzip"}), "value_bytes"),
        ((200, gzip.compress(bytes(10**6)), {"content_encoding": "gzip", "content_type": "image/png"}), "file_bytes"),
        ((200, b"not gzip", {"content_encoding": "gzip"}), "not valid HTTP"),
        ((302, b"", {"location": "/"}), "more than 20"),
        ((302, b"", {"location": "mailto:someone"}), "redirected to must be http"),
    ],
    ids=range(5),
)
async def test_a_bad_response_names_its_fault(tools, site, route, cause):
    site.routes["/"] = route
    with pytest.raises(NodeError, match=cause):
        await send(tools, site.url)


@pytest.mark.parametrize(("content", "cause"), [(0, "Reading"), (20_000_000, "Writing")])
async def test_a_silent_server_times_out(tools, content, cause):
    timeouts = pb.Timeouts(**{"read_seconds" if cause == "Reading" else "write_seconds": 0.1})
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(NodeError, match=f"{cause} .* timed out"):
        await send(
            tools, f"http://127.0.0.1:{silent.getsockname()[1]}", "POST", content=bytes(content), timeouts=timeouts
        )


async def test_a_fetched_file_is_its_owners_alone(tools, site, settings):
    site.routes = {"/a": (200, b"tea", {"content_disposition": 'attachment; filename="n.txt"'}), "/b": (404, b"", {})}
    file = await tools.fetch_file(OWNER, site.url + "/a")
    assert (file["filename"], file["transfer_method"], file["remote_url"]) == ("n.txt", "remote_url", site.url + "/a")
    assert await Storage(settings).read(file, OWNER) == b"tea"
    with pytest.raises(NodeError, match="no such file"):
        await tools.send(("app", "bob"), pb.SendRequest(method="PUT", url=site.url, file_id=file["id"]))
    with pytest.raises(NodeError, match="404"):
        await tools.fetch_file(OWNER, site.url + "/b")


async def test_certificates_are_verified_unless_the_author_says_not(tools, tmp_path):
    key, name, now = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=t"), datetime.now(UTC)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + timedelta(1))
    pem = serialization.Encoding.PEM
    (tmp_path / "pem").write_bytes(
        builder.sign(key, hashes.SHA256()).public_bytes(pem)
        + key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    context, site = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), Site()
    context.load_cert_chain(tmp_path / "pem")
    site.socket, url = context.wrap_socket(site.socket, server_side=True), site.url.replace("http", "https")
    with site:
        assert (await send(tools, url, skip_tls_verification=True)).text == "ok"
        with pytest.raises(NodeError, match="not trusted"):
            await send(tools, url)
