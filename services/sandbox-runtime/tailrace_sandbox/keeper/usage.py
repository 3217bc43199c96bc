"""How much of the disk a workspace takes."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

# What an empty file counts for, so that the number of files is bounded too.
_LEAST_BYTES = 4096


def room_left(folders: list[str], limit: int, pids: Iterable[int] = ()) -> int:
    """Negative if the limit is passed, or if the files cannot be counted."""
    seen = set()
    try:
        for file in chain(_named(folders), _deleted(pids)):
            limit -= _LEAST_BYTES if file.st_ino in seen else max(512 * file.st_blocks, _LEAST_BYTES)
            seen.add(file.st_ino)
            if limit < 0:
                break
    except OSError:
        return -1
    return limit


def _named(folders: list[str]) -> Iterator[os.stat_result]:
    ahead = list(folders)
    while ahead:
        with suppress(FileNotFoundError, NotADirectoryError), os.scandir(ahead.pop()) as entries:
            for entry in entries:
                with suppress(FileNotFoundError):
                    yield (file := entry.stat(follow_symlinks=False))
                    if stat.S_ISDIR(file.st_mode):
                        ahead.append(entry.path)


def _deleted(pids: Iterable[int]) -> Iterator[os.stat_result]:
    """A file that has lost its name takes room for as long as it is open."""
    for pid in pids:
        with suppress(OSError):
            for link in Path(f"/proc/{pid}/fd").iterdir():
                with suppress(OSError):
                    if stat.S_ISREG((file := link.stat()).st_mode) and not file.st_nlink:
                        yield file
