"""Workspaces on disk. A lease holds a shared lock on its folder, whose time of change is when it was last used."""

from __future__ import annotations

import fcntl
import hashlib
import os
import subprocess
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tailrace_rpc.refusals import not_found
from tailrace_settings.schema import Shell

_DISCARDED = ".discarded"


class Workspace:
    def __init__(self, root: Path) -> None:
        self.files, self.temporary = root / "files", root / "tmp"

    def create(self) -> None:
        for folder in self.temporary, self.files:
            folder.mkdir(mode=0o700, exist_ok=True)


class Folders:
    def __init__(self, root: Path, settings: Shell) -> None:
        self._root = root
        self.keep_seconds = settings.keep_days * 24 * 3600

    def has(self, workspace_id: str) -> bool:
        root = self._root_of(workspace_id)
        self._discard_if_expired(root)
        return Workspace(root).files.is_dir()

    @contextmanager
    def held(self, workspace_id: str, must_exist: bool) -> Iterator[Workspace]:
        root = self._root_of(workspace_id)
        workspace = Workspace(root)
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
def _opened(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
