"""The clients in examples/grpc, unchanged, against a real server."""

import json
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from tests.support.apps import answer, chat, form, llm, start
from tests.support.proxy import Proxy
from tests.support.server import clean_environment

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples/grpc"


def require(*programs):
    if absent := [name for name in programs if not shutil.which(name)]:
        pytest.skip(f"{absent[0]} is not installed")


def node(folder):
    require("node", "npm")
    if not (EXAMPLES / "node/node_modules").exists():
        subprocess.run(["npm", "ci", "--ignore-scripts", "--no-audit"], cwd=EXAMPLES / "node", check=True)
    return ["node", EXAMPLES / "node/client.js"]


def go(folder):
    """Against Debian's packages of the libraries, so that nothing is downloaded."""
    require("go", "protoc-gen-go", "protoc-gen-go-grpc")
    if not Path("/usr/share/gocode/src/google.golang.org/grpc").exists():
        pytest.skip("golang-google-grpc-dev is not installed")
    copy = shutil.copytree(EXAMPLES / "go", folder / "src/tailrace.example/client")
    environment = os.environ | {
        "PROTOC": f"{sys.executable} -m grpc_tools.protoc",
        "PROTOS": str(ROOT / "protos"),
        "GO111MODULE": "off",
        "GOPATH": f"{folder}:/usr/share/gocode",
        "CGO_ENABLED": "0",
    }
    for command in ["./generate.sh"], ["go", "build", "-o", "client"]:
        subprocess.run(command, cwd=copy, env=environment, check=True)
    return [copy / "client"]


def grpcurl(folder):
    require("grpcurl", "jq")
    return [EXAMPLES / "grpcurl.sh"]


@pytest.fixture(scope="module", params=[node, go, grpcurl])
def client(request, tmp_path_factory):
    command = request.param(tmp_path_factory.mktemp("example"))

    def client(address, key, *arguments):
        environment = clean_environment(TAILRACE_GRPC=address, TAILRACE_API_KEY=key)
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen([*command, *arguments], env=environment, text=True, **pipes)

    return client


@pytest.mark.timeout(600)  # The first build of gRPC for Go.
def test_it_resumes_a_lost_start_and_a_dropped_stream(server, model, client):
    bot, go_on = server.add(chat(start(), llm("?"), answer("{{#llm.text#}}"))), threading.Event()
    model.script(["first ", go_on, "second ", "third"])
    with Proxy(server.grpc_port, losing=[bot.id.encode(), b"second"]) as proxy:
        process = client(proxy.address, bot.key, "hello")
        assert process.stdout.read(6) == "first "
        go_on.set()
        assert (process.stdout.read(), process.stderr.read(), process.wait()) == ("second third\n", "", 0)
    assert proxy.losing == []
    assert len(server.admin("GET", "/runs", params={"app_id": bot.id}).json()["runs"]) == len(model.requests) == 1


def test_it_takes_an_event_of_over_four_mebibytes(server, client):
    bot = server.add(chat(start(piece="paragraph"), answer("{{#start.piece#}}" * 50)))
    process = client(f"127.0.0.1:{server.grpc_port}", bot.key, "hello", json.dumps({"piece": "x" * 100_000}))
    assert (len(process.communicate()[0]), process.returncode) == (5_000_001, 0)


def test_it_ends_at_a_refusal_and_at_a_pause(server, client):
    bot, address = server.add(chat(start(), form())), f"127.0.0.1:{server.grpc_port}"
    for key, complaint in ("app-wrong", "The API key is not valid"), (bot.key, "waits for a person"):
        process = client(address, key, "hello")
        assert complaint in process.communicate()[1]
        assert process.returncode == 1
