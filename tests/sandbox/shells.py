"""sandbox-runtime alone, as a real process, and what its shells say."""

import json
import os
import re
import signal
import subprocess
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from types import SimpleNamespace
from uuid import uuid4

from tailrace_agents.shell import Workspaces
from tailrace_rpc.channels import Peer
from tailrace_settings import Settings
from tests.support.server import COMMAND, alive, clean_environment, free_port

TOKEN = "test-service-token"


class Runtime:
    def __init__(self, folder, prefix=(), **environment):
        self.folder, self.prefix, self.log = folder, prefix, folder / "runtime.log"
        self.workspaces_dir, self.address = folder / "data" / "workspaces", f"127.0.0.1:{free_port()}"
        self.environment = clean_environment(
            TAILRACE_DATA_DIR=folder / "data",
            TAILRACE_SERVICE_TOKEN=TOKEN,
            TAILRACE_DRAIN_SECONDS=0,
            TAILRACE_SANDBOX_ADDRESS=self.address,
            TAILRACE_SANDBOX__PACKAGES_DIR=folder / "packages",
            **environment,
        )

    def start(self):
        with self.log.open("ab") as log:
            command = [*self.prefix, *COMMAND, "serve", "sandbox-runtime"]
            self.process = subprocess.Popen(command, env=self.environment, cwd=self.folder, stderr=log)
        return self

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        self.process.wait(30)

    __enter__ = start

    def __exit__(self, *_):
        self.stop()
        assert "Traceback" not in self.log.read_text()

    @asynccontextmanager
    async def client(self, token=TOKEN, patterns=()):
        peer = Peer(self.address, token)
        async with peer.channel:
            yield Workspaces(peer, Settings(data_dir=self.folder / "agents", shell={"redact": patterns}))

    @asynccontextmanager
    async def lease(self, name=None, patterns=(), **options):
        options = {"must_exist": False, "environment": {}, "secrets": [], **options}
        async with (
            self.client(patterns=patterns) as workspaces,
            workspaces.lease(name or uuid4().hex, **options) as lease,
        ):
            yield lease


def read(observation):
    metadata, output = re.fullmatch(
        r"(?s)<metadata>\n(.*?)\n</metadata>\n\n<output>\n(.*)\n</output>", observation
    ).groups()
    return SimpleNamespace(**json.loads(metadata), output=output)


async def run(lease, script, seconds=30):
    return read(await lease.run(script, seconds))


async def started(lease, script):
    """The job, once it has printed a line."""
    job = await run(lease, script, 0)
    while "\n" not in job.output:
        assert not job.done, job
        job.output += (news := read(await lease.wait(job.job_id, 0.02))).output
        job.done = news.done
    return job


def working_in(folder):
    """The live processes whose working directory is inside it."""
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208
        with suppress(OSError):
            if Path(f"/proc/{pid}/cwd").readlink().is_relative_to(folder) and alive(pid):
                found.append(int(pid))
    return found
