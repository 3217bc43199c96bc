"""A child's end of its socket to the service."""

from __future__ import annotations

import errno
import os
import socket
from _thread import allocate_lock

import msgspec

from tailrace_egress import EgressDenied
from tailrace_sandbox.messages import LENGTH, Connect, Dialled, Job, framed

_jobs: msgspec.json.Decoder[Job] = msgspec.json.Decoder(Job)
_answers = msgspec.json.Decoder(Dialled)


class Link:
    def __init__(self, descriptor: int) -> None:
        self._socket = socket.socket(fileno=descriptor)
        self._turn = allocate_lock()  # The code may have threads.

    def wait(self) -> None:
        self._socket.recv(1, socket.MSG_PEEK)

    def job(self) -> Job:
        with self._socket.makefile("rb") as stream:
            (length,) = LENGTH.unpack(stream.read(LENGTH.size))
            return _jobs.decode(stream.read(length))

    def dial(self, request: Connect) -> int:
        """The descriptor of a connected socket. Raises OSError."""
        with self._turn:
            self._socket.sendall(framed(request))
            message, descriptors, *_ = socket.recv_fds(self._socket, 65536, 1)
        if descriptors:
            return descriptors[0]
        answer = _answers.decode(message)
        if not answer.error:  # The socket was sent, and there was no room for it.
            raise OSError(errno.EMFILE, os.strerror(errno.EMFILE))
        if answer.errno is None:
            raise EgressDenied(answer.error)
        raise (socket.gaierror if answer.errno < 0 else OSError)(answer.errno, answer.error)

    def finish(self, reply: bytes) -> None:
        with self._turn:
            self._socket.sendall(reply)
            while self._socket.recv(65536):  # Closing with a job unread would reset the socket, reply and all.
                pass
