import asyncio

import pytest

from tailrace_agents.shell import ShellError
from tests.sandbox.shells import Runtime, read, run, started, working_in
from tests.support.server import eventually

SECRET = "hunter2-hunter3"


@pytest.fixture(scope="module")
def runtime(tmp_path_factory):
    with Runtime(tmp_path_factory.mktemp("shells")) as runtime:
        yield runtime


@pytest.fixture
async def lease(runtime):
    async with runtime.lease(environment={"KEY": SECRET}, secrets=[SECRET, ""], patterns=[r"sk-\w+"]) as lease:
        yield lease


async def test_availability(runtime):
    async with runtime.client() as workspaces:
        assert await workspaces.why_unavailable() == ""
    async with runtime.client("wrong") as workspaces:
        assert "UNAUTHENTICATED" in await workspaces.why_unavailable()
        async with workspaces.lease("a", must_exist=False, environment={}, secrets=[]) as lease:
            with pytest.raises(ShellError, match="token"):
                await lease.run("true")


async def test_an_unused_lease_opens_nothing_and_an_ended_one_refuses(runtime):
    async with runtime.lease("never made", must_exist=True) as lease:
        pass
    with pytest.raises(ShellError, match="has ended"):
        await lease.run("true")


async def test_a_time_out_ends_the_wait_and_input_goes_on(lease):
    job = await started(lease, "echo name?; read name; echo hello $name; cat; exit 3")
    assert read(await lease.wait(job.job_id, 0)).status == "running"
    job = read(await lease.input(job.job_id, "Ada\nrest\x04"))
    assert (job.status, job.done, job.exit_code, job.output) == ("exited", True, 3, "hello Ada\nrest")
    assert read(await lease.wait(job.job_id)).output == ""
    with pytest.raises(ShellError, match="has ended"):
        await lease.input(job.job_id, "more")


async def test_interrupting(lease):
    job = await started(lease, "trap 'echo bye; exit 5' INT; echo; read")
    job = read(await lease.interrupt(job.job_id))
    assert (job.exit_code, job.output) == (5, "bye\n")
    job = await started(lease, "trap '' INT; echo; sleep 300")
    job = read(await lease.interrupt(job.job_id, 0.05))
    assert (job.status, job.exit_code) == ("stopped", 137)


async def test_calls_are_concurrent_and_jobs_are_the_leases_own(runtime, lease):
    await lease.run("mkfifo p")
    reader, _ = await asyncio.gather(run(lease, "cat p"), run(lease, "echo x > p"))
    assert reader.output == "x\n"
    async with runtime.lease() as other:
        with pytest.raises(ShellError, match="no such job"):
            await other.wait(reader.job_id)


async def test_cancelling_releases(runtime):
    async def work():
        async with runtime.lease() as lease:
            await lease.run("sleep 300", 300)

    task = asyncio.create_task(work())
    await asyncio.to_thread(eventually, lambda: working_in(runtime.workspaces_dir))
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert not working_in(runtime.workspaces_dir)


async def test_secrets_are_hidden_across_calls_and_the_cut(lease):
    job = await started(lease, 'printf "a\\n${KEY:0:7}"; read; printf -- "${KEY:7} sk-12 \\xff"')
    assert job.output + read(await lease.input(job.job_id, "\n")).output == "a\n*** *** \ufffd"
    output = (await run(lease, "printf %8185s; echo $KEY; seq 99999; printf $KEY%8185s")).output
    assert output.split()[0] == output.split()[-1] == "***"
    assert "bytes left out" in output
    assert len(output) < 17_000


async def test_bad_input_is_named(runtime, lease):
    with pytest.raises(ShellError, match="NUL"):
        await lease.run("a\0")
    for options, message in ({"patterns": ["("]}, "pattern 1"), ({"environment": {"A=": ""}}, "'A='"):
        async with runtime.lease(**options) as bad:
            with pytest.raises(ShellError, match=message):
                await bad.run("true")
