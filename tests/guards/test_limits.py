"""Each limit refuses by name, in services whose memory and CPU time are capped, and they go on serving."""

import gzip
import io
import itertools
import os
import re
import resource
import zipfile
from pathlib import Path

import pytest

from tests.conftest import local_only
from tests.support.apps import answer, app, chat, end, http, inside, llm, loop, node, start, template
from tests.support.server import USER, Server
from tests.support.web import Web

MIB = 2**20
MORE_MEMORY, MORE_CPU_SECONDS = 768 * MIB, 20
SERVICES = "gateway", "graph-engine", "agent-strategy", "tool-execution", "sandbox-runtime"
ECHO = app(start(value="json_object"), end(value="start.value"))
READER = app(start(file="file"), node("read", "document-extractor", variable_selector=["start", "file"]), end())
ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


@pytest.fixture(scope="module")
def capped(tmp_path_factory, model_server, new_database):
    folder = tmp_path_factory.mktemp("capped")
    (folder / "tailrace.toml").write_text("limits.steps = 20_000\napps.rationed.quota.runs_per_minute = 2")
    server = Server(folder, local_only(model_server) | {"TAILRACE_DATABASE_URL": new_database()})
    with server.running():
        yield server


def cap(pid):
    """From now on. Past the first an allocation fails, and past the second the process is killed."""
    memory = int(re.search(r"VmData:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024
    ticks = sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]))
    seconds = ticks // os.sysconf("SC_CLK_TCK")
    for kind, most in (resource.RLIMIT_DATA, memory + MORE_MEMORY), (resource.RLIMIT_CPU, seconds + MORE_CPU_SECONDS):
        resource.prlimit(pid, kind, (most, resource.RLIM_INFINITY))


def gigabytes(piece=b" "):
    return itertools.repeat(piece * (MIB // len(piece)), 2048)


def swollen(name, mebibytes):
    """A zip that is a thousandth of what it holds."""
    with (
        zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open(name, "w") as member,
    ):
        member.writelines(itertools.repeat(bytes(MIB), mebibytes))
    return packed.getvalue()


def posted(server, body):
    return server.http.post("/v1/workflows/run", content=body, headers=server.add(ECHO).headers).text


def read(server, name, content):
    reader = server.add(READER)
    form = {"files": {"file": (name, content)}, "data": {"user": USER}}
    upload = server.http.post("/v1/files/upload", headers=reader.headers, **form)
    return (
        reader.run(inputs={"file": {"upload_file_id": upload.json()["id"]}}).error if upload.is_success else upload.text
    )


def fetched(server, respond):
    with Web(respond) as site:
        return server.add(app(start(), http(site.url), end())).run().error


def endless_model(server, model):
    model.script(lambda exchange: exchange.stream(gigabytes(b": nothing".ljust(65535) + b"\n")))
    return server.add(chat(start(), llm("Go on"), answer("{{#llm.text#}}"))).run(query="Hi").error


def loops_in_loops(depth):
    nodes = [loop("l0", 0, loop_count=1)]
    for level in range(1, depth):
        nodes += inside(f"l{level - 1}", loop(f"l{level}", 0, loop_count=1))
    return app(start(), *nodes, end(), edges="start>l0 l0>end")


def many_steps(server):
    rounds = loop("a", 0, loop_count=1000), *inside("a", loop("b", 0, loop_count=1000)), *inside("b", template("x"))
    return server.add(app(start(), *rounds, end(), edges="start>a a>end")).run().error


def many_runs(server):
    rationed = server.add(app(start(), end(), name="rationed"))
    return [rationed.post().text for _ in range(3)][-1]


def many_files(server):
    files = [{"transfer_method": "local_file", "upload_file_id": "none"}] * 100_000
    return server.add(app(start(files="file-list"), end())).post(inputs={"files": files}).text


def imported(source):
    return lambda server: server.admin("POST", "/apps", source()).text


CASES = {
    "a body": (lambda server: posted(server, gigabytes()), "limits.request_bytes"),
    "a nested body": (lambda server: posted(server, b'{"inputs":' * MIB), "nested"),
    "a nested input": (
        lambda server: posted(server, b'{"user":"a","inputs":{"value":%s1%s}}' % (b'{"a":' * 101, b"}" * 101)),
        "100 levels",
    ),
    "a user's name": (lambda server: server.add(ECHO).post(user="a" * MIB).text, "255"),
    "files in an input": (many_files, "100"),
    "an upload": (lambda server: read(server, "a.txt", bytes(101 * MIB)), "limits.file_bytes"),
    "an app's file": (imported(lambda: b"#" * 33 * MIB), "33,554,432 bytes"),
    "an app's values": (imported(lambda: b"[" + b"1," * 3_000_000), "2,000,000 values"),
    "an app's aliases": (imported(lambda: ALIASES), "aliases"),
    "an app's nesting": (imported(lambda: b"[" * MIB), "nest"),
    "an app's loops": (imported(lambda: loops_in_loops(33)), "32"),
    "an API's aliases": (lambda server: server.put_source("api", "openapi", ALIASES.encode()).text, "aliases"),
    "a plugin": (lambda server: server.admin("POST", "/plugins", swollen("a", 1025)).text, "1,073,741,824 bytes"),
    "a document": (lambda server: read(server, "a.docx", swollen("word/document.xml", 513)), "536,870,912 bytes"),
    "a response": (
        lambda server: fetched(server, lambda exchange: exchange.stream(gigabytes(b"a"), "text/plain")),
        "limits.value_bytes",
    ),
    "a compressed response": (
        lambda server: fetched(
            server,
            lambda exchange: exchange.reply(
                200, gzip.compress(b"a" * MIB) * 2048, content_encoding="gzip", content_type="text/plain"
            ),
        ),
        "limits.value_bytes",
    ),
    "a template": (
        lambda server: server.add(app(start(), template("{{ 'a' * 65 * 2**20 }}"), end())).run().error,
        "67,108,864",
    ),
    "steps": (many_steps, "limits.steps"),
    "runs a minute": (many_runs, "runs_per_minute"),
}


@pytest.fixture
def under_caps(capped):
    pids = list(map(capped.pid_of, SERVICES))
    for pid in pids:
        cap(pid)
    yield capped
    assert capped.add(ECHO).run(inputs={"value": {"a": 1}}).outputs == {"value": {"a": 1}}
    assert list(map(capped.pid_of, SERVICES)) == pids


@pytest.mark.parametrize("name", CASES)
def test_what_passes_a_limit_is_refused(under_caps, name):
    attempt, cause = CASES[name]
    assert cause in attempt(under_caps)


def test_a_model_that_never_ends_is_cut_off(under_caps, model):
    assert "268,435,456 bytes" in endless_model(under_caps, model)
