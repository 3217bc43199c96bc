"""MCP over a program's standard input and output.

The SDK's own transport reads a line of any length, passes on part of our environment, and outlives us.
"""

from __future__ import annotations

import asyncio
import json
import logging
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import anyio
from anyio.abc import ObjectReceiveStream, ObjectSendStream
from mcp.shared.message import SessionMessage
from mcp_types import JSONRPCError, JSONRPCMessage, JSONRPCResponse, jsonrpc_message_adapter

from tailrace_tools.catalog.credentials import masked
from tailrace_tools.errors import ToolError
from tailrace_tools.mcp.addresses import Launcher
from tailrace_tools.mcp.link import Dial, Fail
from tailrace_tools.program import Program

log = logging.getLogger(__name__)

# Launchers such as npx and uvx cannot work without these.
_INHERITED = ("PATH", "HOME")
_GRACE_SECONDS = 1
# What a line counts as at least, so that a flood of short ones ends soon too.
_LINE_BYTES = 1024


def dials(launcher: Launcher, most_bytes: int) -> list[Dial]:
    """The older handshake comes first, as many programs hang or die on a request that they do not know."""
    return [Dial(partial(_transport, launcher, most_bytes), mode) for mode in ("legacy", "auto")]


@asynccontextmanager
async def _transport(launcher: Launcher, most_bytes: int, fail: Fail) -> AsyncIterator[tuple[Any, Any]]:
    deliver, received = anyio.create_memory_object_stream[SessionMessage]()
    send, unsent = anyio.create_memory_object_stream[SessionMessage]()
    running = _running(launcher, most_bytes)
    async with deliver, received, send, unsent, running as program, anyio.create_task_group() as tasks:
        pipes = _Pipes(launcher, program, fail)
        tasks.start_soon(pipes.read, deliver, most_bytes)
        tasks.start_soon(pipes.write, unsent)
        yield received, send
        tasks.cancel_scope.cancel()


@asynccontextmanager
async def _running(launcher: Launcher, line_bytes: int) -> AsyncIterator[Program]:
    inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    environment = {"LANG": "C.UTF-8", **inherited, **dict(launcher.environment)}
    try:
        with anyio.CancelScope(shield=True):
            program = await Program.start(launcher.command, Path(launcher.directory or "."), environment, line_bytes)
    except (OSError, ValueError) as error:
        raise ToolError("ConnectionError", f"{launcher.label} cannot be started: {error}") from None
    try:
        yield program
    finally:
        with anyio.CancelScope(shield=True):
            program.input.close()  # That is how the protocol asks it to end.
            with anyio.move_on_after(_GRACE_SECONDS):
                await program.status()
            with anyio.move_on_after(_GRACE_SECONDS):
                await asyncio.shield(program.kill())


def _message(line: bytes) -> JSONRPCMessage | None:
    with suppress(ValueError):
        return jsonrpc_message_adapter.validate_json(line, by_name=False)
    with suppress(ValueError, RecursionError):  # JavaScript cuts text in the middle of a character.
        mended = json.dumps(json.loads(line.decode(errors="replace")), ensure_ascii=False).encode(errors="replace")
        return jsonrpc_message_adapter.validate_json(mended, by_name=False)
    return None


class _Pipes:
    def __init__(self, launcher: Launcher, program: Program, fail: Fail) -> None:
        self._launcher = launcher
        self._program = program
        self._fail = fail
        self._has_answered = False

    async def read(self, deliver: ObjectSendStream[SessionMessage], most_bytes: int) -> None:
        room = most_bytes
        with suppress(ValueError):  # One line is past the limit.
            while (room := room - max(len(line := await self._program.output.readline()), _LINE_BYTES)) > 0:
                if not line:
                    return await self._report_end()
                if (message := _message(line)) is None:  # Many programs print a banner.
                    await anyio.lowlevel.checkpoint()
                    continue
                if isinstance(message, JSONRPCResponse | JSONRPCError):
                    room, self._has_answered = most_bytes, True
                with suppress(anyio.BrokenResourceError):  # The session is closing.
                    await deliver.send(SessionMessage(message))
        problem = f"wrote more than {most_bytes:,} bytes for one answer (limits.value_bytes)"
        return self._fail(ToolError("OutputTooLarge", f"{self._launcher.label} {problem}."))

    async def write(self, unsent: ObjectReceiveStream[SessionMessage]) -> None:
        async for one in unsent:
            self._program.send(one.message.model_dump_json(by_alias=True, exclude_unset=True).encode())

    async def _report_end(self) -> None:
        ending = f"{self._launcher.label} ended with status {await self._program.status()}."
        said = masked(self._program.complaint, self._launcher.secrets)
        log.warning("%s Its last output: %r", ending, said)
        # Once it has served calls, its output may be about another user's.
        reason = "" if self._has_answered else said.rpartition("\n")[2]
        self._fail(ToolError("ConnectionError", f"{ending} {reason}".strip()))
