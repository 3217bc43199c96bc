"""The system calls that a shell job has, beyond those of a code node."""

from __future__ import annotations

import errno

from tailrace_sandbox.child.seccomp import (
    ALL_BITS,
    ALLOW,
    ALLOWED,
    CONDITIONS,
    FAIL,
    REFER,
    Calls,
    Condition,
    compile_filter,
)

# There is no setsid: a job's processes are found by their session.
_ALLOWED: Calls = {
    "fork": (57, None), "vfork": (58, None), "execve": (59, 221), "execveat": (322, 281), "wait4": (61, 260),
    "waitid": (247, 95), "setpgid": (109, 154), "getpgid": (121, 155), "getpgrp": (111, None), "getsid": (124, 156),
    "arch_prctl": (158, None), "set_tid_address": (218, 96), "prctl": (157, 167), "getrlimit": (97, 163),
    "setrlimit": (160, 164), "getgroups": (115, 158), "getresuid": (118, 148), "getresgid": (120, 150),
    "setuid": (105, 146), "setgid": (106, 144), "setresuid": (117, 147), "setresgid": (119, 149),
    "getpriority": (140, 141), "setpriority": (141, 140), "getcpu": (309, 168), "membarrier": (324, 283),
    "rt_sigsuspend": (130, 133), "rt_sigpending": (127, 136), "rt_sigtimedwait": (128, 137), "signalfd4": (289, 74),
    "timer_create": (222, 107), "timer_settime": (223, 110), "timer_gettime": (224, 108), "timer_delete": (226, 111),
    "timerfd_create": (283, 85), "timerfd_settime": (286, 86), "epoll_create": (213, None),
    "creat": (85, None), "truncate": (76, 45), "link": (86, None), "linkat": (265, 37), "symlink": (88, None),
    "symlinkat": (266, 36), "mknod": (133, None), "mknodat": (259, 33), "statfs": (137, 43), "fstatfs": (138, 44),
    "flock": (73, 32), "fadvise64": (221, 223), "msync": (26, 227), "preadv": (295, 69), "pwritev": (296, 70),
    "sendfile": (40, 71), "splice": (275, 76), "close_range": (436, 436),
}  # fmt: skip
# Landlock does not guard these, so the keeper looks at each.
ATTRIBUTES: Calls = {"chmod": (90, None), "fchmod": (91, 52), "fchmodat": (268, 53), "utimensat": (280, 88)}
SIGNALS: Calls = {"kill": (62, 129), "tkill": (200, 130), "tgkill": (234, 131)}
# These succeed and do nothing. As root, tar and cp fail if they cannot give a file away.
_IGNORED: Calls = {"chown": (92, None), "fchown": (93, 55), "lchown": (94, None), "fchownat": (260, 54)}
# Programs have another way to do each of these. fallocate would fill a disk faster than it can be watched.
_ABSENT: Calls = {"openat2": (437, 437), "fchmodat2": (452, 452), "copy_file_range": (326, 285)}
_UNSUPPORTED: Calls = {
    "fallocate": (285, 47), "setxattr": (188, 5), "lsetxattr": (189, 6), "fsetxattr": (190, 7), "getxattr": (191, 8),
    "lgetxattr": (192, 9), "fgetxattr": (193, 10), "listxattr": (194, 11), "llistxattr": (195, 12),
    "flistxattr": (196, 13), "removexattr": (197, 14), "lremovexattr": (198, 15), "fremovexattr": (199, 16),
}  # fmt: skip

_NEW_NAMESPACES_OR_SIBLING = 0x7E028000
_CONDITIONS: dict[str, list[Condition]] = CONDITIONS | {
    "clone": [(0, _NEW_NAMESPACES_OR_SIBLING, (0,))],
    "prctl": [(0, ALL_BITS, (15, 16))],  # Its own name.
    "setpriority": [(0, ALL_BITS, (0,)), (1, ALL_BITS, (0,))],  # Its own.
    "socket": [(0, 0, ())],  # Of no kind.
}


def shell_filter(landlock_guards_signals: bool) -> bytes:
    allowed, referred = ALLOWED | _ALLOWED, dict(ATTRIBUTES)
    (allowed if landlock_guards_signals else referred).update(SIGNALS)
    verdicts = {
        ALLOW: allowed,
        REFER: referred,
        FAIL | 0: _IGNORED,
        FAIL | errno.ENOSYS: _ABSENT,
        FAIL | errno.EOPNOTSUPP: _UNSUPPORTED,
    }
    return compile_filter(verdicts, _CONDITIONS)
