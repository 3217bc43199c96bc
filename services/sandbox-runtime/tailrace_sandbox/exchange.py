"""One job's conversation with its child. The child runs a stranger's code, so nothing that it sends is trusted."""

from __future__ import annotations

import asyncio
import socket

import msgspec

from tailrace_egress import Policy
from tailrace_sandbox.dialling import dial
from tailrace_sandbox.messages import (
    LENGTH,
    LONGEST_MESSAGE,
    Connect,
    Dialled,
    Failed,
    Job,
    Rendered,
    Result,
    Returned,
    Run,
    framed,
)

_LONGEST_ESCAPE = len(r"\u0000")
_from_code: msgspec.json.Decoder[Returned | Failed | Connect] = msgspec.json.Decoder(Returned | Failed | Connect)
_from_template: msgspec.json.Decoder[Rendered | Failed] = msgspec.json.Decoder(Rendered | Failed)


async def exchange(child: socket.socket, job: Job, policy: Policy) -> Result:
    """Raises ConnectionError if the child dies, or says what it should not."""
    child.setblocking(False)
    await asyncio.get_running_loop().sock_sendall(child, framed(job))
    while isinstance(message := await _receive(child, job), Connect):
        if isinstance(job, Run) and job.offline:
            return Failed("Offline", "tried to use the network")
        try:
            connection = await dial(message, policy)
        except OSError as error:
            _answer(child, Dialled(error.errno, error.strerror or str(error)), [])
        else:
            with connection:
                _answer(child, Dialled(), [connection.fileno()])
    return message


def _answer(child: socket.socket, answer: Dialled, descriptors: list[int]) -> None:
    try:
        socket.send_fds(child, [msgspec.json.encode(answer)], descriptors)
    except BlockingIOError:
        raise ConnectionError("the child reads no answers") from None


async def _receive(child: socket.socket, job: Job) -> Result | Connect:
    longest = job.max_bytes if isinstance(job, Run) else _LONGEST_ESCAPE * job.max_characters
    (length,) = LENGTH.unpack(await _read(child, LENGTH.size))
    if length > longest + 2 * _LONGEST_ESCAPE * LONGEST_MESSAGE:
        raise ConnectionError("the message is too long")
    try:
        return (_from_code if isinstance(job, Run) else _from_template).decode(await _read(child, length))
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        raise ConnectionError("the message is malformed") from None


async def _read(child: socket.socket, length: int) -> bytearray:
    received = bytearray()
    while len(received) < length:
        piece = await asyncio.get_running_loop().sock_recv(child, min(length - len(received), 256 * 1024))
        if not piece:
            raise ConnectionError("the child has gone")
        received += piece
    return received
