"""One process of a plugin, and the protocol on its standard input and output: a JSON object a line."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable
from typing import NamedTuple

import msgspec
from msgspec import Struct

from tailrace.executions import Values
from tailrace_files import Owner
from tailrace_rpc.ids import new_id
from tailrace_settings import Settings
from tailrace_tools.errors import ToolError
from tailrace_tools.plugins.builds import Build
from tailrace_tools.program import Program


class Callback(Struct):
    """What a plugin asks of its host."""

    id: str = msgspec.field(name="backwards_request_id")
    type: str
    request: Values


class Said(NamedTuple):
    message: Values
    size: int


class _Data(Struct):
    type: str = ""
    data: Values = {}


class _Line(Struct):
    event: str
    session_id: str | None = None
    data: _Data | None = None


_lines = msgspec.json.Decoder(_Line)


class Process:
    """It serves one call at a time. The protocol cannot cancel a call, so that is done by killing the process."""

    def __init__(self, name: str, program: Program, build: Build, most_bytes: int) -> None:
        self.is_between_calls = True
        self._name = name
        self._program = program
        self._build = build
        self._most_bytes = most_bytes
        self._session = ""
        self._noise_bytes = 0

    @classmethod
    async def start(cls, name: str, build: Build, entrypoint: str, settings: Settings) -> Process:
        """It takes over the build's lock."""
        environment = {
            "PATH": os.pathsep.join([str(build.python.parent), "/usr/local/bin", os.defpath]),
            "HOME": str(build.folder),
            "LANG": "C.UTF-8",
            "PYTHONUTF8": "1",
            **settings.plugins.environment,
            # These win over a .env in the package, which may point at its author's debugging host.
            "INSTALL_METHOD": "local",
            "MAX_INVOCATION_TIMEOUT": str(int(settings.limits.run_seconds) + 1),
        }
        most_bytes = settings.limits.value_bytes
        try:
            # A line may hold a whole file, as hex.
            line_bytes = max(most_bytes, 2 * settings.limits.file_bytes)
            program = await Program.start([build.python, "-m", entrypoint], build.code, environment, line_bytes)
        except BaseException:
            build.lock.close()
            raise
        return cls(name, program, build, most_bytes)

    @property
    def is_running(self) -> bool:
        return self._program.is_running

    def begin(self, request: Values, owner: Owner, conversation_id: str = "") -> None:
        self._session, self._noise_bytes, self.is_between_calls = new_id(), 0, False
        ids = {"app_id": owner.app_id or None, "conversation_id": conversation_id or None}
        self._send("request", request | {"user_id": owner.user}, **ids)

    async def read(self, rewrite: Callable[[bytes], bytes] = bytes) -> Said | Callback | None:
        """Raises ToolError. None ends the call."""
        failure = None
        while True:
            data, size = await self._next(rewrite)
            match data.type:
                case "stream":
                    return Said(data.data, size)
                case "invoke":
                    return msgspec.convert(data.data, Callback)
                case "error":
                    kind = str(data.data.get("error_type") or "PluginError")
                    failure = ToolError(kind, str(data.data.get("message") or kind))
                case "end":
                    self.is_between_calls = True
                    if failure:
                        raise failure
                    return None

    def give(self, callback_id: str, item: object) -> None:
        self._answer(callback_id, "response", "", item)

    def finish(self, callback_id: str, error: str = "") -> None:
        self._answer(callback_id, "error" if error else "end", error, None)

    def kill(self) -> asyncio.Task[None]:
        self._build.lock.close()
        return self._program.kill()

    async def _next(self, rewrite: Callable[[bytes], bytes]) -> tuple[_Data, int]:
        while self._noise_bytes <= self._most_bytes:
            try:
                line = await self._program.output.readline()
            except ValueError:
                break
            if not line:
                status = await self._program.status()
                how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
                raise ToolError("PluginCrashed", f"The plugin {self._name} {how}. {self._program.complaint}".strip())
            if (decoded := _decoded(rewrite(line))) and decoded.session_id == self._session and decoded.data:
                return decoded.data, len(line)
            # Heartbeats, logs, and what the plugin prints. Short lines cost more than their length.
            self._noise_bytes += len(line) + 64 * (line != b"\n")
        raise flooded(self._name, self._most_bytes)

    def _answer(self, callback_id: str, event: str, message: str, item: object) -> None:
        data = {"backwards_request_id": callback_id, "event": event, "message": message, "data": item}
        self._send("backwards_response", data)

    def _send(self, event: str, data: Values, **fields: object) -> None:
        self._program.send(msgspec.json.encode({"session_id": self._session, "event": event, "data": data, **fields}))


def flooded(plugin: str, most_bytes: int) -> ToolError:
    message = f"The output of the plugin {plugin} is larger than {most_bytes:,} bytes (limits.value_bytes)."
    return ToolError("OutputTooLarge", message)


def _decoded(line: bytes) -> _Line | None:
    """What the plugin has printed without a newline stands before the message."""
    if (start := line.find(b'{"event"')) < 0:
        return None
    try:
        return _lines.decode(line[start:])
    except (ValueError, RecursionError):
        return None
