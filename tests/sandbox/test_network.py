import select
import socket

import pytest

from tests.sandbox.building import jinja, python
from tests.support.web import Web

CLIENTS = {
    "requests": "requests.get(url, timeout=5).text",
    "urllib.request": "urllib.request.urlopen(url).read().decode()",
    "httpx": "httpx.get(url).text",
    "asyncio, httpx": "asyncio.run(httpx.AsyncClient().get(url)).text",
}


def fetch(box, client, url):
    return python(box, f"import {client}\nurl = '{url}'\nreturn {{'r': {CLIENTS[client]}}}")


def hello(exchange):
    exchange.reply(200, b"hello")


@pytest.fixture
def denied():
    """The port of a listener that nothing must reach."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener.getsockname()[1]
        assert not select.select([listener], [], [], 0)[0]


@pytest.mark.parametrize("client", CLIENTS)
def test_https_works(box, certificate, client):
    web = Web(hello)
    web.socket = certificate[1].wrap_socket(web.socket, server_side=True)
    with web:
        assert fetch(box, client, f"https://localhost:{web.server_port}").outputs == {"r": "hello"}


@pytest.mark.parametrize("client", CLIENTS)
def test_a_denied_connection_gives_the_policys_message(box, denied, client):
    assert "127.0.0.1 is not a public address" in fetch(box, client, f"http://127.0.0.1:{denied}").error


def test_a_redirect_is_checked(box, denied):
    with Web(lambda exchange: exchange.reply(302, location=f"http://127.0.0.1:{denied}")) as web:
        assert "TAILRACE_EGRESS_ALLOW" in fetch(box, "requests", f"http://localhost:{web.server_port}").error


def test_a_name_is_judged_by_its_address(tight_box, denied):
    error = python(tight_box, f"import socket\nsocket.create_connection(('localhost', {denied}))").error
    assert "localhost (" in error


def test_a_template_cannot_connect(box, denied):
    module = "cycler.__init__.__globals__.__builtins__.__import__('socket')"
    assert "unsafe" in jinja(box, f"{{{{ {module}.create_connection(('localhost', {denied})) }}}}").error


def test_a_refused_connection_is_an_ordinary_error(box):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        body = f"import socket\nsocket.create_connection(('localhost', {deaf.getsockname()[1]}))"
        assert "ConnectionRefusedError" in python(box, body).error


def test_threads_connect_together(box):
    with Web(lambda exchange: exchange.reply(200, exchange.path.encode())) as web:
        body = f"""
            import concurrent.futures, requests
            get = lambda n: requests.get(f'http://localhost:{web.server_port}/{{n}}').text
            return {{'r': list(concurrent.futures.ThreadPoolExecutor(8).map(get, range(30)))}}
        """
        assert python(box, body).outputs == {"r": [f"/{n}" for n in range(30)]}


@pytest.mark.parametrize(
    "attempt",
    [
        "_socket.socket().connect(target)",
        "_socket.socket().sendto(b'a', socket.MSG_FASTOPEN, target)",
        "_socket.socket.connect(passed, target)",
        "passed.sendto(b'a', socket.MSG_FASTOPEN, target)",
        "passed.sendmsg([b'a'], [], socket.MSG_FASTOPEN, target)",
        "_socket.socket.setsockopt(passed, socket.IPPROTO_IP, socket.IP_OPTIONS, b'')",
        "socket.socket(type=socket.SOCK_DGRAM)",
        "socket.socket(socket.AF_UNIX)",
        "socket.socket().listen()",
    ],
)
def test_there_is_no_way_round_the_service(box, denied, attempt):
    with Web(hello) as web:
        body = f"""
            import _socket, socket
            passed, target = socket.create_connection(('localhost', {web.server_port})), ('127.0.0.1', {denied})
            {attempt}
        """
        assert "line 4: PermissionError" in python(box, body).error
