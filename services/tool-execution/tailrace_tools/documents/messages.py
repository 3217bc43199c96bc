"""What the service and a worker say to each other: a length, and then MessagePack."""

from __future__ import annotations

import struct

import msgspec
from msgspec import Struct

LENGTH = struct.Struct("!Q")


class Job(Struct):
    extension: str
    mime_type: str
    content: bytes
    charset: str = ""
    from_web: bool = False


class Result(Struct):
    text: str = ""
    problem: str = ""


def framed(message: Job | Result) -> tuple[bytes, bytes]:
    encoded = msgspec.msgpack.encode(message)
    return LENGTH.pack(len(encoded)), encoded
