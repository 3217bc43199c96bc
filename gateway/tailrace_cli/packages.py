"""`tailrace packages`: what code nodes can import. A running sandbox sees each change at its next call."""

from __future__ import annotations

import subprocess
import sys
from typing import Annotated

import typer

from tailrace_cli.errors import CommandError
from tailrace_settings import load_settings

commands = typer.Typer(help="Manage the Python packages that code nodes can import.", no_args_is_help=True)


@commands.command()
def add(packages: Annotated[list[str], typer.Argument(help="Such as numpy, or 'pandas>=2'.")]) -> None:
    """Install packages, and those that they depend on. Installing one may run its code, with your rights."""
    # Code cannot write to the folder, so what is not compiled now would be compiled in every call.
    _uv("install", ["--compile-bytecode"], packages)


@commands.command()
def remove(packages: Annotated[list[str], typer.Argument(help="As `list` names them.")]) -> None:
    """Uninstall packages. Those that they depend on stay."""
    _uv("uninstall", [], packages)


@commands.command("list")
def list_packages() -> None:
    """List the installed packages."""
    from importlib.metadata import distributions

    installed = distributions(path=[str(load_settings().sandbox.packages_dir)])
    for line in sorted((f"{package.name}=={package.version}" for package in installed), key=str.lower):
        print(line)


def _uv(action: str, options: list[str], packages: list[str]) -> None:
    from uv import find_uv_bin

    folder = load_settings().sandbox.packages_dir
    command = [find_uv_bin(), "pip", action, "--python", sys.executable, "--target", str(folder), *options]
    if subprocess.run([*command, "--", *packages], check=False).returncode:
        raise CommandError(f"Could not {action} {' '.join(packages)} in {folder}.")
