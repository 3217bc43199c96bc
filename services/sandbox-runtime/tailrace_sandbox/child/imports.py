"""Where Python code's imports come from: the standard library, the operator's packages, then the bundled ones."""

from __future__ import annotations

import importlib
import importlib.util
import sys
import sysconfig
from importlib.machinery import ModuleSpec

from tailrace_sandbox.modules import BUNDLED

# Each module here makes every fork a little slower, and the calls that import it faster.
_WARM = (
    "base64", "collections", "copy", "csv", "datetime", "decimal", "hashlib", "hmac", "html", "json", "math", "random",
    "re", "string", "textwrap", "time", "typing", "unicodedata", "urllib.parse", "uuid", "zoneinfo", "_strptime",
)  # fmt: skip


class Imports:
    def __init__(self, packages_dir: str) -> None:
        for name in _WARM:
            importlib.import_module(name)
        standard = [sysconfig.get_path("stdlib"), *(path for path in sys.path if path.endswith("lib-dynload"))]
        self._path = [*dict.fromkeys(standard), packages_dir]
        self._bundled = {name: spec for name in BUNDLED if (spec := importlib.util.find_spec(name))}

    @property
    def paths(self) -> list[str]:
        bundled = [spec.submodule_search_locations or [str(spec.origin)] for spec in self._bundled.values()]
        return [*self._path, *(path for paths in bundled for path in paths)]

    def install(self) -> None:
        """Only in a child: the zygote must run nothing of the operator's packages."""
        sys.path[:] = self._path
        sys.modules.pop("typing_extensions", None)  # A package may have brought a newer one.
        sys.meta_path.append(self)

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return self._bundled.get(name)
