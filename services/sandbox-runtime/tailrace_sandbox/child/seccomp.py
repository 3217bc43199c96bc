"""seccomp: an allow-list of system calls. Any other fails with "Operation not permitted"."""

from __future__ import annotations

import ctypes
import errno
import os
import platform
import struct

from tailrace_sandbox.child.libc import call

# Each machine's column in the table below, and its audit architecture.
_MACHINES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}

Calls = dict[str, tuple[int, int | None]]

ALLOWED: Calls = {
    # Files, within what Landlock allows.
    "read": (0, 63), "write": (1, 64), "readv": (19, 65), "writev": (20, 66), "pread64": (17, 67), "close": (3, 57),
    "lseek": (8, 62), "open": (2, None), "openat": (257, 56), "stat": (4, None), "lstat": (6, None), "fstat": (5, 80),
    "newfstatat": (262, 79), "statx": (332, 291), "access": (21, None), "faccessat": (269, 48),
    "faccessat2": (439, 439), "readlink": (89, None), "readlinkat": (267, 78), "getdents64": (217, 61),
    "getcwd": (79, 17), "dup": (32, 23), "dup2": (33, None), "dup3": (292, 24), "fcntl": (72, 25), "ioctl": (16, 29),
    "pwrite64": (18, 68), "ftruncate": (77, 46), "fsync": (74, 82), "fdatasync": (75, 83), "mkdir": (83, None),
    "mkdirat": (258, 34), "rmdir": (84, None), "unlink": (87, None), "unlinkat": (263, 35), "rename": (82, None),
    "renameat": (264, 38), "renameat2": (316, 276), "chdir": (80, 49), "fchdir": (81, 50), "umask": (95, 166),
    # Landlock is entered last, and can only take rights away.
    "landlock_create_ruleset": (444, 444), "landlock_add_rule": (445, 445), "landlock_restrict_self": (446, 446),
    # Memory and threads.
    "mmap": (9, 222), "munmap": (11, 215), "mremap": (25, 216), "mprotect": (10, 226), "madvise": (28, 233),
    "brk": (12, 214), "clone": (56, 220), "futex": (202, 98), "set_robust_list": (273, 99), "rseq": (334, 293),
    "sched_yield": (24, 124), "exit": (60, 93), "exit_group": (231, 94),
    # Facts about itself.
    "gettid": (186, 178), "getpid": (39, 172), "getuid": (102, 174), "geteuid": (107, 175), "getgid": (104, 176),
    "getegid": (108, 177), "uname": (63, 160), "getrusage": (98, 165), "times": (100, 153), "prlimit64": (302, 261),
    "sched_getaffinity": (204, 123), "getrandom": (318, 278), "getppid": (110, 173), "sysinfo": (99, 179),
    # Clocks, and its own signal handlers.
    "clock_gettime": (228, 113), "clock_getres": (229, 114), "clock_nanosleep": (230, 115), "nanosleep": (35, 101),
    "gettimeofday": (96, 169), "time": (201, None), "rt_sigaction": (13, 134), "rt_sigprocmask": (14, 135),
    "rt_sigreturn": (15, 139), "sigaltstack": (131, 132), "restart_syscall": (219, 128), "alarm": (37, None),
    "setitimer": (38, 103), "getitimer": (36, 102), "pause": (34, None),
    # Waiting on its own pipes and socket pairs.
    "pipe": (22, None), "pipe2": (293, 59), "socketpair": (53, 199), "getsockname": (51, 204), "recvfrom": (45, 207),
    "sendto": (44, 206), "poll": (7, None), "ppoll": (271, 73), "select": (23, None), "pselect6": (270, 72),
    "epoll_create1": (291, 20), "epoll_ctl": (233, 21), "epoll_wait": (232, None), "epoll_pwait": (281, 22),
    "eventfd2": (290, 19),
    # Using a socket that the service connected. Nothing here gives one an address or a route.
    "socket": (41, 198), "getpeername": (52, 205), "getsockopt": (55, 209), "shutdown": (48, 210),
    "recvmsg": (47, 212), "sendmsg": (46, 211),
}  # fmt: skip

ALL_BITS = 0xFFFFFFFF
_CLONE_THREAD = 0x10000
_FAST_OPEN = 0x20000000

Condition = tuple[int, int, tuple[int, ...]]  # An argument, a mask, and the values that it may have under the mask.

CONDITIONS: dict[str, list[Condition]] = {
    "clone": [(0, _CLONE_THREAD, (_CLONE_THREAD,))],  # Threads, but no processes.
    "fcntl": [(1, ALL_BITS, (0, 1, 2, 3, 4, 5, 6, 7, 1030))],  # Flags, copies and locks, but no leases or signals.
    "ioctl": [(1, ALL_BITS, (0x541B, 0x5421, 0x5450, 0x5451))],  # FIONREAD, FIONBIO, FIONCLEX and FIOCLEX.
    "prlimit64": [(0, ALL_BITS, (0,))],  # Its own limits.
    "socketpair": [(0, ALL_BITS, (1,)), (1, 0xF, (1,))],  # Unix streams: a datagram socket could send to any address.
    "socket": [(0, ALL_BITS, (2, 10)), (1, 0xF, (1,)), (2, ALL_BITS, (0, 6))],  # TCP.
    "sendto": [(3, _FAST_OPEN, (0,))],  # With this flag, sending connects.
    "sendmsg": [(2, _FAST_OPEN, (0,))],
}
_NO_TRUNCATION: dict[str, list[Condition]] = {"open": [(1, os.O_TRUNC, (0,))], "openat": [(2, os.O_TRUNC, (0,))]}
# Its flags are out of a filter's reach. Told that it does not exist, the C library calls clone.
_CLONE3 = 435

_LOAD, _AND, _IF_EQUAL, _RETURN = 0x20, 0x54, 0x15, 0x06
_NUMBER, _ARCHITECTURE, _ARGUMENTS = 0, 4, 16
_KILL, FAIL, REFER, ALLOW = 0x80000000, 0x00050000, 0x7FC00000, 0x7FFF0000
_SECCOMP: Calls = {"seccomp": (317, 277)}
_SET_FILTER = 1
LISTEN = 1 << 3 | 1 << 5  # Once a referred call has been read, only a fatal signal interrupts it.

Instruction = tuple[int, int, int, int]  # Operation, jump if true, jump if false, operand.


def code_filter(may_truncate: bool) -> bytes:
    return compile_filter({ALLOW: ALLOWED}, CONDITIONS if may_truncate else CONDITIONS | _NO_TRUNCATION)


def compile_filter(verdicts: dict[int, Calls], conditions: dict[str, list[Condition]]) -> bytes:
    _, architecture = _machine()
    program = [(_LOAD, 0, 0, _ARCHITECTURE), (_IF_EQUAL, 1, 0, architecture), _verdict(_KILL), (_LOAD, 0, 0, _NUMBER)]
    for action, calls in verdicts.items():
        for number, name in by_number(calls).items():
            rule = [step for condition in conditions.get(name, []) for step in _require(*condition)]
            rule.append(_verdict(action))
            program += [(_IF_EQUAL, 0, len(rule), number), *rule]
    program += [(_IF_EQUAL, 0, 1, _CLONE3), _verdict(FAIL | errno.ENOSYS), _verdict(FAIL | errno.EPERM)]
    return b"".join(struct.pack("HBBI", *instruction) for instruction in program)


def by_number(calls: Calls) -> dict[int, str]:
    """The calls that this machine has."""
    column, _ = _machine()
    return {number: name for name, numbers in calls.items() if (number := numbers[column]) is not None}


def enter(program: bytes, flags: int = 0) -> int:
    """With LISTEN, gives the descriptor from which referred calls are read."""
    buffer = ctypes.create_string_buffer(program)
    (number,) = by_number(_SECCOMP)
    return call("syscall", number, _SET_FILTER, flags, struct.pack("HP", len(program) // 8, ctypes.addressof(buffer)))


def _machine() -> tuple[int, int]:
    if platform.machine() not in _MACHINES:
        raise OSError(f"there is no system call table for {platform.machine()}")
    return _MACHINES[platform.machine()]


def _require(argument: int, mask: int, values: tuple[int, ...]) -> list[Instruction]:
    tests = [(_IF_EQUAL, len(values) - index, 0, value) for index, value in enumerate(values)]
    load = [(_LOAD, 0, 0, _ARGUMENTS + 8 * argument), (_AND, 0, 0, mask)]
    return [*load, *tests, _verdict(FAIL | errno.EPERM)]


def _verdict(action: int) -> Instruction:
    return _RETURN, 0, 0, action
