"""What is known of one job, and how the model is told."""

from __future__ import annotations

import asyncio
import codecs
import json
import secrets
from collections.abc import Sequence

from tailrace.sandbox.v1 import workspaces_pb2 as pb
from tailrace_agents.shell.redaction import Redactor, Rule

_EDGE_BYTES = 8 * 1024


class Job:
    def __init__(self, rules: Sequence[Rule]) -> None:
        # Random, so that an id from an earlier lease is never taken for a new job's.
        self.id = secrets.token_hex(4)
        self.done = asyncio.Event()
        self.gone = asyncio.Event()  # Its background processes have ended too.
        self._status = "running"
        self._exit_code: int | None = None
        self._reason = ""
        self._unread = bytearray()
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._redactor: Redactor | None = Redactor(rules)
        self._turn = asyncio.Lock()

    def add(self, data: bytes) -> None:
        self._unread += data

    def end(self, ended: pb.JobEnded) -> None:
        self._status = "stopped" if ended.stopped else "exited"
        self._exit_code, self._reason = ended.exit_code, ended.stopped
        self.done.set()
        if ended.last:
            self.gone.set()

    def lose(self) -> None:
        if not self.gone.is_set():
            self._status, self._reason = "lost", "The sandbox was cut off, which ended the job. Its files stay."
            self.done.set()
            self.gone.set()

    async def observe(self) -> str:
        """The state, and the output since the last observation."""
        async with self._turn:
            metadata = {
                "job_id": self.id,
                "status": self._status,
                "done": self.done.is_set(),
                "exit_code": self._exit_code,
                **({"reason": self._reason} if self._reason else {}),
            }
            # A job that was cut short may have been in the middle of a secret, so what is held back stays so.
            complete = self.gone.is_set() and not self._reason
            text = self._decoder.decode(self._unread, complete)
            self._unread.clear()
            output = await asyncio.to_thread(self._present, text, complete)
        return f"<metadata>\n{json.dumps(metadata)}\n</metadata>\n\n<output>\n{output}\n</output>"

    def _present(self, text: str, complete: bool) -> str:
        if self._redactor:
            try:
                return _shortened(self._redactor.push(text, complete))
            except TimeoutError:
                self._redactor = None
        return "[The output is withheld: a redaction pattern took too long.]"


def _shortened(text: str) -> str:
    data = text.encode()
    if len(data) <= 2 * _EDGE_BYTES:
        return text
    head, tail = data[:_EDGE_BYTES].decode(errors="ignore"), data[-_EDGE_BYTES:].decode(errors="ignore")
    return f"{head}\n[... {len(data) - len((head + tail).encode()):,} bytes left out ...]\n{tail}"
