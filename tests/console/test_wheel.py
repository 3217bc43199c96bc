"""The build hook, with a stand-in for npm."""

import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BUILDS = '[ "$1" = ci ] || { /bin/mkdir built && echo page > built/index.html; }'


@pytest.mark.parametrize(
    ("npm", "kind", "has_console"),
    [(BUILDS, "wheel", True), ("exit 1", "wheel", False), (None, "wheel", False), (BUILDS, "editable", False)],
    ids=["builds", "fails", "absent", "editable"],
)
def test_the_wheel_has_the_console_if_npm_can_build_it(tmp_path, npm, kind, has_console):
    if npm:
        (tmp_path / "npm").write_text(f"#!/bin/sh\n: > {tmp_path}/called\n{npm}\n")
        (tmp_path / "npm").chmod(0o755)
    script = f"import hatchling.build; hatchling.build.build_{kind}({str(tmp_path)!r})"
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, env={"PATH": str(tmp_path)}, check=True)
    names = zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist()
    assert [name for name in names if "/static/" in name] == ["tailrace_gateway/static/index.html"] * has_console
    assert (tmp_path / "called").exists() == (npm is not None and kind == "wheel")
