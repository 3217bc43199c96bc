"""gRPC-Web: the messages and the status of a call, as frames in the bodies of one HTTP exchange."""

from __future__ import annotations

import base64
import struct
from collections.abc import AsyncGenerator, AsyncIterable
from urllib.parse import quote

from google.rpc.status_pb2 import Status

CONTENT_TYPE = "application/grpc-web+proto"
MESSAGE, TRAILERS = 0x00, 0x80

_HEAD = struct.Struct(">BI")
_DETAILS = "grpc-status-details-bin"


class FrameError(Exception): ...


def frame(payload: bytes, kind: int = MESSAGE) -> bytes:
    return _HEAD.pack(kind, len(payload)) + payload


async def frames_in(pieces: AsyncIterable[bytes], most_bytes: int = 2**32) -> AsyncGenerator[tuple[int, bytes]]:
    """The kind and the payload of each."""
    buffer = bytearray()
    async for piece in pieces:
        buffer += piece
        while len(buffer) >= _HEAD.size:
            kind, size = _HEAD.unpack_from(buffer)
            if size > most_bytes:
                raise FrameError(f"A message is larger than {most_bytes:,} bytes")
            if len(buffer) < (end := _HEAD.size + size):
                break
            yield kind, bytes(buffer[_HEAD.size : end])
            del buffer[:end]
    if buffer:
        raise FrameError("The body ends inside a message")


def trailers(status: Status) -> bytes:
    lines = [f"grpc-status:{status.code}"]
    if status.code:
        details = base64.b64encode(status.SerializeToString()).decode()
        lines += [f"grpc-message:{quote(status.message)}", f"{_DETAILS}:{details}"]
    return frame("".join(f"{line}\r\n" for line in lines).encode(), TRAILERS)


def status_in(payload: bytes) -> Status:
    """Of what `trailers` wrote."""
    fields = dict(line.split(":", 1) for line in payload.decode().splitlines())
    status: Status = Status.FromString(base64.b64decode(fields.get(_DETAILS, "")))
    return status
