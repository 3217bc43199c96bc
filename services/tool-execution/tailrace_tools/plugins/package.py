"""A .difypkg: a zip of a plugin's folder."""

from __future__ import annotations

import hashlib
import io
import posixpath
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from tailrace_tools.errors import ToolError

MANIFEST = "manifest.yaml"
_MOST_FILES = 50_000
_MOST_BYTES = 1024**3
_LARGEST_DECLARATION = 4 * 1024**2


def invalid(problem: str) -> ToolError:
    return ToolError("InvalidPlugin", f"The package is not a plugin that can be installed: {problem}.")


class Package:
    """Its methods raise ToolError."""

    def __init__(self, content: bytes) -> None:
        self.digest = hashlib.sha256(content).hexdigest()[:32]
        with _reading():
            self._archive = zipfile.ZipFile(io.BytesIO(content))
        entries = self._archive.infolist()
        # zipfile reads no more of an entry than the size that it states.
        if len(entries) > _MOST_FILES or sum(entry.file_size for entry in entries) > _MOST_BYTES:
            raise invalid(f"it holds more than {_MOST_FILES:,} files or {_MOST_BYTES:,} bytes")
        paths = {PurePosixPath(one.filename.replace("\\", "/")): one for one in entries if not one.is_dir()}
        if escaping := next((path for path in paths if path.is_absolute() or ".." in path.parts), None):
            raise invalid(f"{escaping} lies outside it")
        # People zip the folder itself as often as its contents.
        roots = sorted((path.parent for path in paths if path.name == MANIFEST), key=lambda root: len(root.parts))
        if not roots or len(roots[0].parts) > 1:
            raise invalid(f"it has no {MANIFEST}")
        root = roots[0]
        self._files = {str(path.relative_to(root)): one for path, one in paths.items() if root in path.parents}

    def read(self, name: str) -> bytes:
        if (entry := self._files.get(posixpath.normpath(name))) is None:
            raise invalid(f"it has no {name}")
        if entry.file_size > _LARGEST_DECLARATION:
            raise invalid(f"{name} is larger than {_LARGEST_DECLARATION:,} bytes")
        with _reading(), self._archive.open(entry) as stream:
            return stream.read(entry.file_size)

    def unpack(self, folder: Path) -> None:
        """As plain files only, so that no link leads out of the folder."""
        for name, entry in self._files.items():
            (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
            with _reading(), self._archive.open(entry) as stream, path.open("wb") as file:
                file.writelines(iter(lambda: stream.read(1024**2), b""))
            if entry.external_attr >> 16 & 0o100:
                path.chmod(0o700)


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError):
        raise invalid("it is no zip file, or is damaged") from None
