"""Builds the console into the wheel, where Node.js is. Without it the wheel has all else."""

from __future__ import annotations

import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_SECONDS = 300


class ConsoleHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        npm = shutil.which("npm")
        if version == "editable" or npm is None:
            return
        # In a copy, so that the checkout stays as it is.
        self._folder = tempfile.TemporaryDirectory(prefix="tailrace-console-")
        copy = Path(self._folder.name, "console")
        shutil.copytree(Path(self.root, "gateway/console"), copy, ignore=shutil.ignore_patterns("node_modules"))
        try:
            for arguments in ["ci", "--fetch-retries=0"], ["run", "build", "--", "--outDir", "built"]:
                subprocess.run([npm, *arguments], cwd=copy, check=True, timeout=_SECONDS, stdin=subprocess.DEVNULL)
        except (OSError, subprocess.SubprocessError) as error:
            self.app.display_warning(f"The wheel will have no console. {error}")
        else:
            build_data["force_include"][str(copy / "built")] = "tailrace_gateway/static"
