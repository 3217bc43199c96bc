import asyncio
import os
import signal
import socket
import subprocess
import sys

import pytest

from tailrace_agents.shell import ShellError, WorkspaceLost
from tests.sandbox.building import children
from tests.sandbox.shells import TOKEN, Runtime, read, run, started, working_in
from tests.support.server import alive, eventually

MIB = 2**20
LINGERING = (
    "nohup sleep 300 >/dev/null 2>&1 & (set -m; sleep 300 &); setsid -f sleep 300 2>/dev/null; echo $PPID; sleep 300"
)
# Starts the service where the named system calls fail, as they do in containers and on old kernels.
WITHOUT = """
import os, struct, sys
from tailrace_sandbox.child import jail, seccomp
refused = seccomp.compile_filter({seccomp.FAIL | 38: eval(sys.argv[1])}, {})
jail.renounce({})
seccomp.enter(refused[:-8] + struct.pack("HBBI", 6, 0, 0, seccomp.ALLOW))
os.execv(sys.argv[2], sys.argv[2:])
"""


def without(**calls):
    return [sys.executable, "-c", WITHOUT, repr(calls)]


@pytest.fixture(scope="module")
def runtime(tmp_path_factory):
    """As in a container: no capabilities, and no namespaces."""
    with Runtime(tmp_path_factory.mktemp("shells"), without(unshare=(272, 97)), CANARY="tweet") as runtime:
        yield runtime


@pytest.fixture(scope="module")
def tight(tmp_path_factory):
    limits = {"WORKSPACE_BYTES": 4 * MIB, "MEMORY_BYTES": 200 * MIB, "PROCESSES": 20, "OUTPUT_BYTES": MIB, "JOBS": 2}
    with Runtime(tmp_path_factory.mktemp("tight"), **{f"TAILRACE_SHELL__{k}": v for k, v in limits.items()}) as runtime:
        yield runtime


@pytest.fixture
async def lease(runtime):
    async with runtime.lease(environment={"GIVEN": "a b"}) as lease:
        yield lease


@pytest.mark.parametrize(
    ("script", "output"),
    [
        ("seq 3 | sort -r | tr -d '\\n' | tee /dev/null; yes | head -1", "321y\n"),
        ("echo 'import os; print(os.environ[\"GIVEN\"])' > s.py; python3 s.py", "a b\n"),
        ("printf '#!/bin/sh\\necho hi | cat' > s; chmod +x s && ./s", "hi\n"),
        ("f=$(mktemp); cat > $f <<EOF\nx\nEOF\nmv $f g; diff <(cat g) g; echo e > /dev/stderr", "e\n"),
        ("touch -d @86400 a; chmod 640 a; cp -p a b; sed -i s/x/y/ a; stat -c '%a %Y' b", "640 86400\n"),
        (
            "mkdir -p d/e; ln -s e d/l; echo x > d/f; tar czf t d; rm -r d; tar xzf t; ls d; ls -l >/dev/null",
            "e\nf\nl\n",
        ),
        ("timeout 0.05 sleep 9; echo $?; sleep 9 & kill $!; wait $!; echo $?", "124\n143\n"),
        ("touch a; python3 -c \"import shutil, os; shutil.copy2('a', 'b'); os.system('ls')\"", "a\nb\n"),
        pytest.param(f": {'x' * 300_000}\necho long", "long\n", id="long"),
    ],
)
async def test_ordinary_work(lease, script, output):
    job = await run(lease, script)
    assert (job.output, job.exit_code) == (output, 0)


async def test_files_outside_cannot_be_read_or_changed(runtime, lease, tmp_path):
    (canary := tmp_path / "canary").write_text("tweet")
    async with runtime.lease() as other:
        neighbour = (await run(other, "echo tweet > f; realpath f")).output.strip()
    before = canary.stat()
    attempts = [f"cat {path}" for path in (canary, neighbour, f"/proc/{runtime.process.pid}/environ")]
    attempts += [f"{verb} {canary}" for verb in ("echo >>", "rm", "chmod 0", "touch -c", "truncate -s0", "ln")]
    attempts += [f"ln -s {canary} l; chmod 0 l", "touch l", "chmod 777 ..", "ls ..", f"touch {tmp_path}/new"]
    for attempt in attempts:
        job = await run(lease, attempt)
        assert job.exit_code, attempt
        assert "tweet" not in job.output
    assert canary.stat() == before


async def test_no_other_process_network_or_environment(runtime, lease):
    assert "not permitted" in (await run(lease, f"kill -0 {runtime.process.pid}")).output
    assert "not permitted" in (await run(lease, "kill -0 $PPID")).output
    with socket.create_server(("127.0.0.1", 0)) as listener:
        for kind in "tcp", "udp":
            job = await run(lease, f"echo > /dev/{kind}/127.0.0.1/{listener.getsockname()[1]}")
            assert "not permitted" in job.output
    seen = (await run(lease, "env")).output
    assert "tweet" not in seen
    assert "TAILRACE" not in seen


async def test_jobs_die_with_the_lease_and_files_stay(runtime):
    async with runtime.lease("../kept") as lease:
        await started(lease, f"echo x > f; {LINGERING}")
        assert (await run(lease, "sleep 300 &")).done
        assert len(working_in(runtime.workspaces_dir)) >= 4
    assert not working_in(runtime.workspaces_dir)
    async with runtime.lease("../kept", must_exist=True) as lease:
        assert (await run(lease, "cat f")).output == "x\n"


async def test_jobs_die_with_their_keeper(runtime, lease):
    job = await started(lease, LINGERING)
    assert int(job.output) in children(runtime.process.pid)
    os.kill(int(job.output), signal.SIGKILL)
    assert read(await lease.wait(job.job_id)).status == "stopped"
    assert not working_in(runtime.workspaces_dir)


def test_jobs_die_with_a_killed_caller(runtime):
    program = f"""
import asyncio
from tests.sandbox.shells import Peer, Settings, Workspaces
async def main():
    workspaces = Workspaces(Peer({runtime.address!r}, {TOKEN!r}), Settings(data_dir={str(runtime.folder)!r}))
    async with workspaces.lease("a", must_exist=False, environment={{}}, secrets=[]) as lease:
        await lease.run({LINGERING!r}, 300)
asyncio.run(main())
"""
    with subprocess.Popen([sys.executable, "-c", program]) as caller:
        try:
            eventually(lambda: len(working_in(runtime.workspaces_dir)) >= 3)
        finally:
            caller.kill()
    eventually(lambda: not working_in(runtime.workspaces_dir))


async def test_a_killed_service_loses_jobs_and_keeps_files(tmp_path):
    with Runtime(tmp_path) as runtime:
        async with runtime.lease() as lease:
            job = await started(lease, f"echo x > f; {LINGERING}")
            runtime.stop(signal.SIGKILL)
            eventually(lambda: not working_in(runtime.workspaces_dir) and not alive(int(job.output)))
            assert read(await lease.wait(job.job_id)).status == "lost"
            runtime.start()
            job = await started(lease, "cat f; sleep 300")
            assert job.output == "x\n"

            runtime.stop()
            assert read(await lease.wait(job.job_id)).status == "lost"
            runtime.workspaces_dir.rename(tmp_path / "elsewhere")
            runtime.start()
            with pytest.raises(WorkspaceLost):
                await lease.run("true")


async def test_time_limit_and_expiry_which_spares_a_held_workspace(tmp_path):
    with Runtime(tmp_path, TAILRACE_SHELL__KEEP_DAYS=0.3 / 86400, TAILRACE_SHELL__SECONDS=1) as runtime:
        async with runtime.lease("a") as lease:
            assert "time limit of 1 s" in (await run(lease, "mkdir d; echo x > d/f; sleep 300")).reason
            assert (await run(lease, "cat d/f")).output == "x\n"
        eventually(lambda: not list(runtime.workspaces_dir.iterdir()))
        async with runtime.lease("a", must_exist=True) as lease:
            with pytest.raises(WorkspaceLost):
                await lease.run("true")


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("yes", "output limit"),
        ("for n in $(seq 40); do sleep 300 & done; wait", "20 processes"),
        (
            "for n in 1 2 3; do python3 -c 'import time; a = b\"a\" * 90_000_000; time.sleep(300)' & done; wait",
            "memory",
        ),
        ("for n in $(seq 9); do head -c 1M /dev/zero > $TMPDIR/$n; done; sleep 300", "workspace is over"),
        ("for n in $(seq 9); do exec {f}>f; rm f; head -c 1M /dev/zero >&$f; done; sleep 300", "workspace is over"),
        ("seq 2000 | xargs touch", "workspace is over"),
    ],
)
async def test_limits(tight, script, reason):
    async with tight.lease() as lease:
        assert reason in (await run(lease, script)).reason
        assert not working_in(tight.workspaces_dir)


async def test_a_full_workspace_can_only_be_cleared(tight):
    async with tight.lease() as lease:
        await run(lease, "echo > small; head -c 9M /dev/zero > big")
        assert (await run(lease, "echo >> small; mkdir d; touch e; ls; stat -c %s *")).output.endswith(
            f"big\nsmall\n{4 * MIB}\n1\n"
        )
        assert (await run(lease, "rm big")).status == "exited"
        assert (await run(lease, "echo x > f; cat f")).output == "x\n"


async def test_running_jobs_are_limited(tight):
    async with tight.lease() as lease:
        await asyncio.gather(lease.run("sleep 300", 0), lease.run("sleep 300", 0))
        with pytest.raises(ShellError, match="2 jobs are running"):
            await lease.run("true")


async def test_a_host_that_cannot_confine_says_so_unless_told_not_to(tmp_path):
    no_landlock = without(landlock_create_ruleset=(444, 444))
    with Runtime(tmp_path, no_landlock) as runtime:
        async with runtime.client() as workspaces, runtime.lease() as lease:
            assert "TAILRACE_SANDBOX__UNCONFINED" in await workspaces.why_unavailable()
            with pytest.raises(ShellError, match="Shells cannot run"):
                await lease.run("true")
        assert "Shells cannot run" in runtime.log.read_text()
    with Runtime(tmp_path, no_landlock, TAILRACE_SANDBOX__UNCONFINED="true") as runtime:
        async with runtime.lease() as lease:
            assert (await started(lease, "sleep 300 & echo hi; wait")).output == "hi\n"
        assert not working_in(runtime.workspaces_dir)
        assert "Shells run UNCONFINED" in runtime.log.read_text()
