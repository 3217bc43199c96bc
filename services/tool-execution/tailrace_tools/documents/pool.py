"""The service's end of the workers. One starts when it is first needed, and stays until a job goes wrong."""

from __future__ import annotations

import asyncio
import math
import os
import signal
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from contextlib import suppress

import msgspec

from tailrace_settings import Settings
from tailrace_tools.documents.messages import LENGTH, Job, Result, framed


class Pool:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings.documents
        self._text_bytes = settings.limits.value_bytes
        self._workers: set[Process] = set()
        self._idle: list[Process] = []
        self.room = asyncio.Semaphore(settings.documents.processes)
        """Held around `run`."""

    async def run(self, job: Job) -> Result:
        worker = await self._take()
        try:
            async with asyncio.timeout(self._settings.seconds):
                result = await _exchange(worker, job)
            self._idle.append(worker)
            return result
        except TimeoutError:
            return Result(problem=f"it takes more than {self._settings.seconds:g} s (documents.seconds).")
        except (ConnectionError, asyncio.IncompleteReadError, msgspec.DecodeError):
            return Result(problem="it is damaged, or needs more memory than documents.memory_bytes.")
        finally:
            if worker not in self._idle:
                await self._kill(worker)

    async def aclose(self) -> None:
        await asyncio.gather(*map(self._kill, list(self._workers)))

    async def _take(self) -> Process:
        while self._idle:
            if (worker := self._idle.pop()).returncode is None:
                return worker
            await self._kill(worker)
        # The clock ends a job first. The CPU limit is for one that outlives the service.
        limits = self._settings.memory_bytes, 2 * math.ceil(self._settings.seconds), self._text_bytes
        worker = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "tailrace_tools.documents.worker", *map(str, limits)),
            env=_environment(),
            cwd="/",
            stdin=PIPE,
            stdout=PIPE,
            stderr=DEVNULL,
            start_new_session=True,
        )
        self._workers.add(worker)
        return worker

    async def _kill(self, worker: Process) -> None:
        self._workers.discard(worker)
        if worker.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(worker.pid, signal.SIGKILL)
        await worker.communicate(b"")  # Closes its pipes.


async def _exchange(worker: Process, job: Job) -> Result:
    assert worker.stdin
    assert worker.stdout
    worker.stdin.writelines(framed(job))
    (length,) = LENGTH.unpack(await worker.stdout.readexactly(LENGTH.size))
    return msgspec.msgpack.decode(await worker.stdout.readexactly(length), type=Result)


def _environment() -> dict[str, str]:
    """Enough to start this same Python, and nothing of the service's own."""
    libraries = {name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"}
    return {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "PYTHONUTF8": "1", **libraries}
