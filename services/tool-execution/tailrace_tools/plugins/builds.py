"""Plugins, unpacked and with their environments. The folder is a cache, which several processes may share.

A build is made and removed under an exclusive lock, and used under a shared one.
"""

from __future__ import annotations

import asyncio
import fcntl
import shutil
from collections.abc import Collection
from pathlib import Path
from typing import IO, NamedTuple

from tailrace_tools.errors import ToolError
from tailrace_tools.plugins.environment import make_environment
from tailrace_tools.plugins.package import Package


class Build(NamedTuple):
    folder: Path
    lock: IO[bytes]
    """Close it when done."""

    @property
    def code(self) -> Path:
        return self.folder / "code"

    @property
    def venv(self) -> Path:
        return self.folder / "venv"

    @property
    def python(self) -> Path:
        return self.venv / "bin" / "python"

    @property
    def mark(self) -> Path:
        return self.folder / "ready"

    @property
    def is_ready(self) -> bool:
        """Not if the Python that it links to has gone."""
        return self.mark.exists() and self.python.exists()

    def take(self, how: int) -> bool:
        try:
            fcntl.flock(self.lock, how | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True


class Builds:
    def __init__(self, folder: Path) -> None:
        self._folder = folder.absolute()

    async def use(self, package: Package, python: str) -> Build:
        """Raises ToolError."""
        try:
            build = self._build(package.digest)
            try:
                await _await_ready(build, package, python)
            except BaseException:
                build.lock.close()
                raise
        except OSError as error:
            raise ToolError("PluginBuildError", f"The plugin cannot be unpacked: {error}") from None
        return build

    def digests(self) -> set[str]:
        return {path.name for path in self._folder.glob("*") if path.is_dir()}

    def remove(self, digests: Collection[str]) -> None:
        """Those that are not in use."""
        for build in map(self._build, digests):
            with build.lock:
                if build.take(fcntl.LOCK_EX):
                    _clear(build)

    def _build(self, digest: str) -> Build:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return Build(self._folder / digest, (self._folder / f"{digest}.lock").open("ab"))


async def _await_ready(build: Build, package: Package, python: str) -> None:
    while not (build.take(fcntl.LOCK_SH) and build.is_ready):
        build.take(fcntl.LOCK_UN)
        if not build.take(fcntl.LOCK_EX):
            await asyncio.sleep(0.1)
        elif not build.is_ready:
            await _unpack(build, package)
            await make_environment(build.code, build.venv, python)
            build.mark.touch()


async def _unpack(build: Build, package: Package) -> None:
    def unpack() -> None:
        _clear(build)
        package.unpack(build.code)

    unpacking = asyncio.create_task(asyncio.to_thread(unpack))
    try:
        await asyncio.shield(unpacking)
    finally:
        await asyncio.wait([unpacking])  # A thread cannot be cancelled, and must not outlast the lock.


def _clear(build: Build) -> None:
    build.mark.unlink(missing_ok=True)
    shutil.rmtree(build.folder, ignore_errors=True)
