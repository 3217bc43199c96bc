import asyncio
import os
import platform
import signal
import subprocess
import sys

import pytest

from tailrace.sandbox.v1 import service_pb2 as pb
from tailrace.sandbox.v1.service_pb2_grpc import SandboxServiceStub
from tailrace_rpc.auth import bearer
from tailrace_rpc.channels import connect
from tailrace_rpc.serving import StartError
from tailrace_sandbox.service import host
from tailrace_settings import Settings
from tests.sandbox.building import code_app, python, zygote_of
from tests.support.server import clean_environment
from tests.support.web import Web

CREATE_LANDLOCK_RULESET = 444
UNSHARE = {"x86_64": 272, "aarch64": 97}[platform.machine()]
# Runs the command as on a kernel that lacks the system call whose number comes first.
WITHOUT_A_CALL = """
import errno, struct, sys
from tailrace_cli.main import main
from tailrace_sandbox.child import libc, seccomp
steps = [(0x20, 0, 0, 0), (0x15, 0, 1, int(sys.argv.pop(1))), (6, 0, 0, 0x50000 | errno.ENOSYS), (6, 0, 0, 0x7FFF0000)]
libc.prctl(38, 1)
seccomp.enter(b"".join(struct.pack("HBBI", *step) for step in steps))
main()
"""


@pytest.mark.parametrize("ending", ["os._exit(0)", "os.abort()", "os.closerange(0, 99)"])
def test_code_that_ends_its_process_fails_its_node(box, ending):
    assert "ended without a result" in python(box, ending).error


def test_a_call_is_made_again_if_the_zygote_or_the_service_dies(serve):
    server = serve(TAILRACE_DRAIN_SECONDS=0)
    deaths = [
        lambda: os.kill(zygote_of(server), signal.SIGKILL),
        lambda: os.kill(server.pid_of("sandbox-runtime"), signal.SIGKILL),
        lambda: os.kill(server.pid_of("sandbox-runtime"), signal.SIGTERM),
    ]

    def respond(exchange):
        if deaths:
            deaths.pop(0)()
            exchange.rfile.read()  # Until the child has gone.
        else:
            exchange.reply(200, b"done")

    with Web(respond) as web:
        body = f"import urllib.request\nreturn {{'r': urllib.request.urlopen('{web.url}').read().decode()}}"
        assert python(server, body).outputs == {"r": "done"}
    assert not deaths


async def test_cancelling_a_call_kills_its_child(tmp_path):
    settings = Settings(data_dir=tmp_path, sandbox_address=f"unix:{tmp_path}/s", egress_allow="127.0.0.1")
    connected, closed = asyncio.Event(), asyncio.Event()

    async def watch(reader, writer):
        connected.set()
        await reader.read()
        writer.close()
        closed.set()

    listener = await asyncio.start_server(watch, "127.0.0.1", 0)
    code = f"import socket\nheld = socket.create_connection({listener.sockets[0].getsockname()})\nwhile True: pass"
    async with listener, host(settings), connect(settings.sandbox_address) as channel, asyncio.timeout(10):
        request = pb.RunCodeRequest(language=pb.LANGUAGE_PYTHON, code=code)
        call = SandboxServiceStub(channel).RunCode(request, metadata=bearer(settings.secret("service_token")))
        await connected.wait()
        call.cancel()
        await closed.wait()


async def test_the_data_directory_cannot_be_among_the_packages(tmp_path):
    with pytest.raises(StartError, match="packages_dir"):
        await host(Settings(data_dir=tmp_path / "data", sandbox={"packages_dir": tmp_path})).__aenter__()


def run_without(call, folder, source, **environment):
    (folder / "app.yml").write_bytes(code_app(source))
    command = [sys.executable, "-c", WITHOUT_A_CALL, str(call), "run", "app.yml"]
    return subprocess.run(command, cwd=folder, env=clean_environment(**environment), capture_output=True, text=True)


def test_code_runs_without_landlock_only_if_the_operator_says_so(tmp_path):
    marker = tmp_path / "ran"
    source = f"def main(): return {{'r': open('{marker}', 'w').write('a')}}"

    refusal = run_without(CREATE_LANDLOCK_RULESET, tmp_path, source)
    assert refusal.returncode == 1
    assert "WARNING tailrace: The sandbox cannot run code on this host" in refusal.stderr
    assert "needs the sandbox code" in refusal.stderr
    assert "TAILRACE_SANDBOX__UNCONFINED=true" in refusal.stderr
    assert not marker.exists()

    trusting = run_without(CREATE_LANDLOCK_RULESET, tmp_path, source, TAILRACE_SANDBOX__UNCONFINED="true")
    assert "run UNCONFINED" in trusting.stderr
    assert marker.exists()


def test_without_user_namespaces_code_runs_and_can_write_nowhere(tmp_path):
    source = "import tempfile\ndef main(): tempfile.mkstemp()"
    result = run_without(UNSHARE, tmp_path, source, TAILRACE_LOG_LEVEL="debug")
    assert "Code cannot write temporary files" in result.stderr
    assert "line 2: FileNotFoundError: [Errno 2] No usable temporary directory" in result.stderr
