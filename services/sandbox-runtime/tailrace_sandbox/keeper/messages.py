"""What the service and a keeper say to each other."""

from __future__ import annotations

from msgspec import Struct

from tailrace_sandbox.messages import Tagged

# After the order, this byte interrupts the job. The end of the stream kills it.
INTERRUPT = b"i"


class Order(Struct):
    script: str
    environment: dict[str, str]
    files: str
    temporary: str
    readable: list[str]
    confined: bool
    workspace_bytes: int
    seconds: float
    memory_bytes: int
    processes: int
    output_bytes: int

    @property
    def writable(self) -> list[str]:
        return [self.files, self.temporary]


class Started(Tagged):
    session: int


class Output(Tagged):
    data: bytes


class Ended(Tagged):
    exit_code: int
    stopped: str
    last: bool


Report = Started | Output | Ended
