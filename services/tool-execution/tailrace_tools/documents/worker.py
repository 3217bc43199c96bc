"""A warm process that forks a child for each job, so that no document meets what another left in memory."""

from __future__ import annotations

import gc
import os
import resource
import sys
from typing import BinaryIO, NoReturn

import msgspec

from tailrace_tools.documents.formats import extract
from tailrace_tools.documents.messages import LENGTH, Job, Result, framed
from tailrace_tools.documents.pages import read_page
from tailrace_tools.documents.unreadable import Unreadable


def main(memory_bytes: int, cpu_seconds: int, text_bytes: int) -> None:
    results = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # What a library prints is no result.
    limits = {
        resource.RLIMIT_AS: memory_bytes,
        resource.RLIMIT_CPU: cpu_seconds,
        resource.RLIMIT_FSIZE: 0,
        resource.RLIMIT_CORE: 0,
    }
    gc.freeze()  # A collection in a child would copy every page that it walks.
    while True:
        if (pid := os.fork()) == 0:
            _serve(results, limits, text_bytes)
        if os.waitpid(pid, 0)[1] != 0:
            return  # The service learns of it from the closed pipe.


def _serve(results: BinaryIO, limits: dict[int, int], text_bytes: int) -> NoReturn:
    try:
        for limit, value in limits.items():
            resource.setrlimit(limit, (value, value))
        (length,) = LENGTH.unpack(sys.stdin.buffer.read(LENGTH.size))
        job = msgspec.msgpack.decode(sys.stdin.buffer.read(length), type=Job)
        results.writelines(framed(_work(job, text_bytes)))
        results.flush()
        os._exit(0)
    finally:
        os._exit(1)


def _work(job: Job, text_bytes: int) -> Result:
    try:
        encoded = (read_page if job.from_web else extract)(job).encode(errors="replace")
    except Unreadable as error:
        return Result(problem=str(error))
    except MemoryError:
        return Result(problem="it needs more memory than documents.memory_bytes.")
    except Exception:  # Parsers raise anything, and their messages may quote the file.
        return Result(problem=f"it is damaged, or is not a {job.extension or job.mime_type} file.")
    if len(encoded) > text_bytes:
        return Result(problem=f"its text is larger than {text_bytes:,} bytes (limits.value_bytes).")
    return Result(encoded.decode())


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
