"""Forks, confines the child, and makes it the job's bash."""

from __future__ import annotations

import os
import resource
import shutil
import signal
import socket
import tempfile
from pathlib import Path
from typing import NamedTuple, NoReturn

from tailrace_sandbox.child import landlock, seccomp
from tailrace_sandbox.child.jail import renounce
from tailrace_sandbox.child.libc import prctl
from tailrace_sandbox.keeper.calls import shell_filter
from tailrace_sandbox.keeper.messages import Order

_ADOPT_ORPHANS = 36
_LOWEST_PRIORITY = 19
_CANNOT_RUN = 126
# As an argument, the script would be limited in length, and shown to the host's other users.
_READ_AND_RUN = 'IFS= read -r -d "" -u {0} BASH_EXECUTION_STRING; exec {0}<&-; eval "$BASH_EXECUTION_STRING"'


class Launched(NamedTuple):
    pid: int
    output: int
    listener: int | None


def launch(order: Order, full: bool) -> Launched:
    """In a full workspace, a job can remove files, but neither make nor grow any."""
    output, job_output = os.pipe()
    ours, theirs = socket.socketpair()
    with ours, tempfile.TemporaryFile(dir=Path(order.files).parent) as script:
        script.write(order.script.encode())
        script.seek(0)
        if order.confined and Path("/proc/self").exists():
            prctl(_ADOPT_ORPHANS, 1)
        if (pid := os.fork()) == 0:
            _become_bash(order, full, script.fileno(), job_output, theirs)
        theirs.close()
        os.close(job_output)
        os.close(0)  # It is the job's input.
        _, listeners, *_ = socket.recv_fds(ours, 1, 1)
    return Launched(pid, output, listeners[0] if listeners else None)


def _become_bash(order: Order, full: bool, script: int, output: int, keeper: socket.socket) -> NoReturn:
    try:
        os.setsid()
        os.dup2(output, 1)
        os.dup2(output, 2)
        os.set_inheritable(script, True)
        os.chdir(order.files)
        # SIGXFSZ stays ignored, so that a write past the limit fails with a message.
        for number in signal.SIGINT, signal.SIGPIPE:
            signal.signal(number, signal.SIG_DFL)
        if not (bash := shutil.which("bash", path=os.defpath)):
            raise OSError("bash is not installed")
        if order.confined:
            socket.send_fds(keeper, [b"."], [_confine(order, full)])
        os.execve(bash, ["bash", "--norc", "-c", _READ_AND_RUN.format(script)], order.environment)
    except OSError as error:
        os.write(output, str(error).encode())
    finally:
        os._exit(_CANNOT_RUN)


def _confine(order: Order, full: bool) -> int:
    """Gives the descriptor of the calls that are referred to the keeper."""
    rules = landlock.Landlock()
    if not rules.guards_truncation:
        raise OSError("this kernel's Landlock is too old")
    program = shell_filter(rules.guards_signals)
    os.nice(_LOWEST_PRIORITY)  # No crowd of processes may starve the keeper that counts them.
    renounce(
        {
            resource.RLIMIT_AS: order.memory_bytes,
            resource.RLIMIT_FSIZE: 0 if full else order.workspace_bytes,
            resource.RLIMIT_NOFILE: 1024,
            resource.RLIMIT_CORE: 0,
        }
    )
    in_workspace = landlock.CLEAR if full else landlock.WORK
    rules.enter({landlock.RUN: order.readable, landlock.WRITE: [os.devnull], in_workspace: order.writable})
    return seccomp.enter(program, seccomp.LISTEN)
