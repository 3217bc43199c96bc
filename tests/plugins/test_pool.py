import asyncio
from contextlib import AsyncExitStack

from tailrace_settings import Settings
from tailrace_settings.schema import Plugins
from tailrace_tools.plugins import pool
from tailrace_tools.plugins.builds import Build
from tailrace_tools.plugins.process import Process
from tailrace_tools.program import Program


def pool_of(folder, **settings):
    async def start():
        program = await Program.start(["/bin/cat"], folder, {})
        programs.append(program)
        return Process("a", program, Build(folder, (folder / "lock").open("ab")), Settings().limits.value_bytes)

    programs = []
    return pool.Pool(start, Plugins(**settings)), programs


async def test_a_process_is_used_again_and_killed_when_idle(tmp_path):
    processes, programs = pool_of(tmp_path, idle_seconds=0.05)
    for _ in range(2):
        async with processes.process():
            pass

    (program,) = programs
    while program.is_running:  # noqa: ASYNC110
        await asyncio.sleep(0.01)
    async with processes.process() as process:
        assert (process.is_running, len(programs)) == (True, 2)
    await processes.aclose()


async def test_calls_that_wait_for_each_other_get_past_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(pool, "_CROWDED_PATIENCE_SECONDS", 0.01)
    processes, _ = pool_of(tmp_path, processes=1)

    async with AsyncExitStack() as stack:
        assert len({await stack.enter_async_context(processes.process()) for _ in range(3)}) == 3
    await processes.aclose()
