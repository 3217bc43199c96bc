"""Makes a plugin's virtual environment with uv."""

from __future__ import annotations

import os
import sys
import tomllib
from contextlib import suppress
from pathlib import Path

from tailrace_tools.errors import ToolError
from tailrace_tools.program import Program

# What uv needs to find Pythons and reach an index. Building a package runs its code, so it gets nothing else.
_FOR_UV = ("UV_", "XDG_", "SSL_CERT_", "PYENV_")
_ALSO_FOR_UV = {"PATH", "HOME", "TMPDIR", "NETRC", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"}


async def make_environment(code: Path, venv: Path, python: str) -> None:
    """Raises ToolError."""
    await _make_venv(code, venv, python)
    requirements = code / "requirements.txt"
    if _lists_dependencies(code / "pyproject.toml"):
        requirements = code / "pyproject.toml"
        if (code / "uv.lock").exists():
            # Syncing would fetch from the author's index, and not from the operator's.
            requirements = venv / "locked.txt"
            options = "--frozen", "--no-default-groups", "--no-emit-project"
            await _uv(code, "export", *options, "--python", venv, "--output-file", requirements)
    if not requirements.exists():
        raise ToolError("InvalidPlugin", "The plugin has no requirements.txt, and no dependencies in pyproject.toml.")
    await _uv(code, "pip", "install", "--python", venv, "--requirements", requirements)


async def _make_venv(code: Path, venv: Path, python: str) -> None:
    """Of that version, which uv may download; or else of a later one; or else of ours, which older SDKs run on."""
    for wanted in python, f">={python}":
        with suppress(ToolError):
            return await _uv(code, "venv", "--no-project", "--clear", "--python", wanted, venv)
    return await _uv(code, "venv", "--no-project", "--clear", "--python", sys.executable, venv)


def _lists_dependencies(path: Path) -> bool:
    try:
        return path.exists() and bool(tomllib.loads(path.read_text("utf-8-sig")).get("project", {}).get("dependencies"))
    except ValueError as error:
        raise ToolError("InvalidPlugin", f"The plugin's pyproject.toml cannot be read: {error}") from None


async def _uv(code: Path, *arguments: str | Path) -> None:
    from uv import find_uv_bin

    uv = await Program.start([find_uv_bin(), "--quiet", *arguments], code, _variables())
    try:
        if await uv.status():
            raise ToolError("PluginBuildError", f"The plugin's environment cannot be built. uv says: {uv.complaint}")
    finally:
        uv.kill()


def _variables() -> dict[str, str]:
    kept = {name: one for name, one in os.environ.items() if name.startswith(_FOR_UV) or name.upper() in _ALSO_FOR_UV}
    # The shims of pyenv hide every version but the active one.
    hidden = Path(kept.get("PYENV_ROOT", "~/.pyenv")).expanduser().glob("versions/3.*/bin")
    return kept | {"PATH": os.pathsep.join([kept.get("PATH", os.defpath), *sorted(map(str, hidden))])}
