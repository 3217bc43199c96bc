import asyncio
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import uvloop

from tailrace_sandbox.shell.jobs import _input_of


def test_closing_the_input_of_a_job_closes_no_file_of_another_thread():
    async def close_inputs():
        for _ in range(3000):
            reading, writing = os.pipe()
            transport = await _input_of(SimpleNamespace(stdin=os.fdopen(writing, "wb")))
            transport.close()
            assert await asyncio.to_thread(os.read, reading, 1) == b""
            os.close(reading)

    with ThreadPoolExecutor() as threads:
        closing = threads.submit(uvloop.run, close_inputs())
        while not closing.done():
            with Path(os.devnull).open() as file:
                assert file.read() == ""
        closing.result()
