"""Workspaces on disk. A lease holds a shared lock on its folder, whose time of change is when it was last used."""

from __future__ import annotations

import fcntl
import hashlib
import os
import subprocess
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePosixPath

from tailrace_rpc.refusals import invalid, not_found
from tailrace_sandbox.keeper.usage import room_left
from tailrace_settings.schema import Shell

_DISCARDED = ".discarded"


class Workspace:
    def __init__(self, root: Path, limit: int) -> None:
        self.files, self.temporary = root / "files", root / "tmp"
        self._limit = limit

    def create(self) -> None:
        for folder in self.temporary, self.files:
            folder.mkdir(mode=0o700, exist_ok=True)

    def write(self, path: str, content: bytes) -> None:
        """Goes down one open folder at a time, as a job may swap any of them for a link meanwhile."""
        given = PurePosixPath(path)
        if given.is_relative_to(self.files):
            given = given.relative_to(self.files)
        if given.is_absolute() or not given.parts or ".." in given.parts or "\0" in path:
            raise invalid("The path must name a file inside the workspace.")
        if len(content) > room_left([str(self.files), str(self.temporary)], self._limit):
            raise invalid(f"The file does not fit in the workspace's limit of {self._limit:,} bytes.")
        with ExitStack() as stack:
            folder = stack.enter_context(_opened(self.files))
            for name in given.parts[:-1]:
                with suppress(FileExistsError):
                    os.mkdir(name, dir_fd=folder)
                folder = stack.enter_context(_opened(name, folder))
            with suppress(FileNotFoundError):
                os.unlink(given.name, dir_fd=folder)
            with open(given.name, "xb", opener=lambda name, flags: os.open(name, flags, 0o666, dir_fd=folder)) as file:
                file.write(content)


class Folders:
    def __init__(self, root: Path, settings: Shell) -> None:
        self._root = root
        self._limit = settings.workspace_bytes
        self.keep_seconds = settings.keep_days * 24 * 3600

    def has(self, workspace_id: str) -> bool:
        root = self._root_of(workspace_id)
        self._discard_if_expired(root)
        return Workspace(root, self._limit).files.is_dir()

    @contextmanager
    def held(self, workspace_id: str, must_exist: bool) -> Iterator[Workspace]:
        root = self._root_of(workspace_id)
        workspace = Workspace(root, self._limit)
        if not self.has(workspace_id) and must_exist:
            raise not_found("The workspace and its files are gone: it expired, or was removed.")
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        with _opened(root) as folder:
            fcntl.flock(folder, fcntl.LOCK_SH)
            os.utime(folder)
            workspace.create()
            try:
                yield workspace
            finally:
                os.utime(folder)

    def expire(self) -> Iterator[None]:
        """Yields after each workspace, so that the caller can do other work."""
        for root in list(self._root.glob("?" * 32)):
            self._discard_if_expired(root)
            yield

    def remove_discarded(self) -> None:
        """Slow. Unlike shutil, these programs cope with any depth and any modes."""
        for root in self._root.glob(f"*{_DISCARDED}"):
            for command in ["chmod", "-R", "u+rwX"], ["rm", "-rf"]:
                subprocess.run([*command, root], env={"PATH": os.defpath}, check=False)

    def _root_of(self, workspace_id: str) -> Path:
        return self._root / hashlib.sha256(workspace_id.encode()).hexdigest()[:32]

    def _discard_if_expired(self, root: Path) -> None:
        with suppress(FileNotFoundError), _opened(root) as folder:
            try:
                fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                os.utime(folder)  # In case the service is killed before the lease ends.
                return
            if time.time() - os.fstat(folder).st_mtime > self.keep_seconds:
                root.rename(self._root / f"{uuid.uuid4()}{_DISCARDED}")


@contextmanager
def _opened(folder: Path | str, parent: int | None = None) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
