"""MCP over a program's standard input and output.

The SDK's own transport reads a line of any length, passes on part of our environment, and outlives us.
"""

from __future__ import annotations

import json
import logging
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any

import anyio
from anyio.abc import ObjectReceiveStream, ObjectSendStream, Process
from anyio.streams.buffered import BufferedByteReceiveStream
from mcp.shared.message import SessionMessage
from mcp_types import JSONRPCError, JSONRPCMessage, JSONRPCResponse, jsonrpc_message_adapter

from tailrace_tools.catalog.credentials import masked
from tailrace_tools.errors import ToolError
from tailrace_tools.mcp.addresses import Program
from tailrace_tools.mcp.link import Dial, Fail

log = logging.getLogger(__name__)

# A shell waits beside the program on a pipe that only we hold open. However we end, it then kills the whole group.
_GUARDED = '( (read _ </dev/fd/{lifeline}; kill -s KILL 0) >/dev/null 2>&1 & ); exec "$@"'
# Launchers such as npx and uvx cannot work without these.
_INHERITED = ("PATH", "HOME")
_GRACE_SECONDS = 1
_TAIL_BYTES = 2000
# What a line counts as at least, so that a flood of short ones ends soon too.
_LINE_BYTES = 1024


def dials(program: Program, most_bytes: int) -> list[Dial]:
    """The older handshake comes first, as many programs hang or die on a request that they do not know."""
    return [Dial(partial(_transport, program, most_bytes), mode) for mode in ("legacy", "auto")]


@asynccontextmanager
async def _transport(program: Program, most_bytes: int, fail: Fail) -> AsyncIterator[tuple[Any, Any]]:
    deliver, received = anyio.create_memory_object_stream[SessionMessage]()
    send, unsent = anyio.create_memory_object_stream[SessionMessage]()
    async with deliver, received, send, unsent, _running(program) as process, anyio.create_task_group() as tasks:
        pipes = _Pipes(program, process, fail)
        tasks.start_soon(pipes.read, deliver, most_bytes)
        tasks.start_soon(pipes.write, unsent)
        tasks.start_soon(pipes.keep_last_words)
        yield received, send
        tasks.cancel_scope.cancel()


@asynccontextmanager
async def _running(program: Program) -> AsyncIterator[Process]:
    inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    theirs, ours = os.pipe()
    with os.fdopen(ours, "wb") as lifeline:
        try:
            with anyio.CancelScope(shield=True):
                process = await anyio.open_process(
                    ["/bin/sh", "-c", _GUARDED.format(lifeline=theirs), "sh", *program.command],
                    env={"LANG": "C.UTF-8", **inherited, **dict(program.environment)},
                    cwd=program.directory,
                    start_new_session=True,
                    pass_fds=[theirs],
                )
        except (OSError, ValueError) as error:
            raise ToolError("ConnectionError", f"{program.label} cannot be started: {error}") from None
        finally:
            os.close(theirs)
        try:
            yield process
        finally:
            with anyio.move_on_after(_GRACE_SECONDS, shield=True):
                await process.aclose()  # It closes the pipes, and kills the program if the time runs out.
            lifeline.close()


def _message(line: bytes) -> JSONRPCMessage | None:
    with suppress(ValueError):
        return jsonrpc_message_adapter.validate_json(line, by_name=False)
    with suppress(ValueError, RecursionError):  # JavaScript cuts text in the middle of a character.
        mended = json.dumps(json.loads(line.decode(errors="replace")), ensure_ascii=False).encode(errors="replace")
        return jsonrpc_message_adapter.validate_json(mended, by_name=False)
    return None


class _Pipes:
    def __init__(self, program: Program, process: Process, fail: Fail) -> None:
        assert process.stdin
        assert process.stdout
        assert process.stderr
        self._stdin, self._stdout, self._stderr = process.stdin, process.stdout, process.stderr
        self._program = program
        self._process = process
        self._fail = fail
        self._last_words = b""
        self._silent = anyio.Event()
        self._has_answered = False

    async def read(self, deliver: ObjectSendStream[SessionMessage], most_bytes: int) -> None:
        lines, room = BufferedByteReceiveStream(self._stdout), most_bytes
        try:
            while (room := room - max(len(line := await lines.receive_until(b"\n", room)), _LINE_BYTES)) > 0:
                if (message := _message(line)) is None:  # Many programs print a banner.
                    await anyio.lowlevel.checkpoint()
                    continue
                if isinstance(message, JSONRPCResponse | JSONRPCError):
                    room, self._has_answered = most_bytes, True
                await deliver.send(SessionMessage(message))
        except (anyio.IncompleteRead, anyio.BrokenResourceError):
            return await self._report_end()
        except anyio.DelimiterNotFound:
            pass
        problem = f"wrote more than {most_bytes:,} bytes for one answer (limits.value_bytes)"
        return self._fail(ToolError("OutputTooLarge", f"{self._program.label} {problem}."))

    async def write(self, unsent: ObjectReceiveStream[SessionMessage]) -> None:
        async for one in unsent:
            with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError, OSError):  # The reader tells of it.
                await self._stdin.send(one.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")

    async def keep_last_words(self) -> None:
        async for chunk in self._stderr:
            self._last_words = (self._last_words + chunk)[-_TAIL_BYTES:]
        self._silent.set()

    async def _report_end(self) -> None:
        with anyio.move_on_after(_GRACE_SECONDS):
            await self._process.wait()
            await self._silent.wait()
        said = masked(self._last_words.decode(errors="replace"), self._program.secrets).strip()
        status = self._process.returncode
        ending = f"{self._program.label} {'closed its output' if status is None else f'ended with status {status}'}."
        log.warning("%s Its last output: %r", ending, said)
        # Once it has served calls, its output may be about another user's.
        reason = "" if self._has_answered else said.rpartition("\n")[2]
        self._fail(ToolError("ConnectionError", f"{ending} {reason}".strip()))
