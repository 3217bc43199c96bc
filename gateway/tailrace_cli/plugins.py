"""`tailrace plugins`: Dify plugins."""

from __future__ import annotations

import io
import json
import os
import sys
import zipfile
from collections.abc import Iterator, Mapping
from fnmatch import fnmatch
from pathlib import Path
from typing import Annotated, Any

import typer

from tailrace_cli.arguments import read_file
from tailrace_cli.errors import CommandError
from tailrace_cli.findings import printable
from tailrace_cli.installation import installation
from tailrace_cli.remote import AsJson, DataDir, Remote, Url, print_json, print_table
from tailrace_cli.tools import assigned

Name = Annotated[str, typer.Argument(help="Such as langgenius/tavily.")]

commands = typer.Typer(help="Manage Dify plugins.", no_args_is_help=True)

_TRUST = "A plugin is your own trusted program: it runs unconfined, with the server's rights, files and network."
_NEVER_PACKED = (".git", ".venv", "venv", "__pycache__", ".env", ".tailrace", "*.difypkg")


@commands.command()
def install(
    path: Annotated[Path, typer.Argument(help="A .difypkg file, or a plugin's folder.")],
    credentials: Annotated[
        list[str] | None,
        typer.Option("--credential", metavar="NAME=VALUE", help="One of its credentials. @PATH is a file's text."),
    ] = None,
    url: Url = None,
    data_dir: DataDir = None,
) -> None:
    """Install or upgrade a plugin. It is your own trusted program, and runs unconfined."""
    package, changes = _packed(path) if path.is_dir() else read_file(path), assigned(credentials)
    print(_TRUST, file=sys.stderr)
    with installation(url, data_dir) as remote:
        plugin = remote.call("POST", "plugins", body=package)["plugin"]
        print(printable(f"Installed {plugin['name']} {plugin['version']}: {_offers(plugin)}."))
        if changes:
            plugin = _set_credentials(remote, plugin["name"], changes)
    if missing := " ".join(f"{name}=VALUE" for name in _missing(plugin)):
        print(printable(f"It needs credentials: tailrace plugins credentials {plugin['name']} {missing}"))


@commands.command("list")
def list_plugins(url: Url = None, data_dir: DataDir = None, as_json: AsJson = False) -> None:
    """List the plugins."""
    with installation(url, data_dir) as remote:
        listed = remote.call("GET", "plugins")
    if as_json:
        print_json(listed)
    else:
        print_table(
            {"name": one["name"], "version": one["version"], "needs": " ".join(_missing(one)), "offers": _offers(one)}
            for one in listed["plugins"]
        )


@commands.command("credentials")
def set_credentials(
    name: Name,
    credentials: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME=VALUE]...", help="@PATH is a file's text. NAME= unsets one.")
    ] = None,
    url: Url = None,
    data_dir: DataDir = None,
) -> None:
    """Set some of a plugin's credentials, and show which it has."""
    changes = assigned(credentials)
    with installation(url, data_dir) as remote:
        plugin = _find(remote, name)
        if changes:
            plugin = _set_credentials(remote, name, changes)
    print_table(
        {
            "credential": field["name"],
            "type": "|".join(field["options"]) or field["type"],
            "state": "set" if field["is_set"] else "needed" if field["required"] else "optional",
            "about": f"{field['label']} {field['url']}",
        }
        for field in plugin["credentials"]
    )


@commands.command()
def remove(name: Name, url: Url = None, data_dir: DataDir = None) -> None:
    """Remove a plugin, with its credentials and all that it has stored."""
    with installation(url, data_dir) as remote:
        remote.call("DELETE", "tools", _find(remote, name)["name"])


def _find(remote: Remote, name: str) -> Any:
    plugins = {plugin["name"]: plugin for plugin in remote.call("GET", "plugins")["plugins"]}
    if name not in plugins:
        raise CommandError(f"There is no plugin {name}. There are: {', '.join(plugins) or 'none'}.")
    return plugins[name]


def _set_credentials(remote: Remote, name: str, changes: Mapping[str, str]) -> Any:
    remote.call("PUT", "tools", name, body=json.dumps({"kind": "plugin", "config": {"credentials": changes}}).encode())
    return _find(remote, name)


def _missing(plugin: Mapping[str, Any]) -> list[str]:
    return [field["name"] for field in plugin["credentials"] if field["required"] and not field["is_set"]]


def _offers(plugin: Mapping[str, Any]) -> str:
    strategies = (f"the strategy {strategy['name']}" for strategy in plugin["strategies"])
    return ", ".join([*(tool["name"]["name"] for tool in plugin["tools"]), *strategies])


def _packed(folder: Path) -> bytes:
    """The same files give the same bytes, and so need no new build."""
    if not (folder / "manifest.yaml").exists():
        raise CommandError(f"{folder} has no manifest.yaml, so it is no plugin's folder.")
    package = io.BytesIO()
    with zipfile.ZipFile(package, "w") as archive:
        for path in sorted(_files_in(folder)):
            entry = zipfile.ZipInfo(path.relative_to(folder).as_posix())
            entry.external_attr = path.stat().st_mode << 16
            archive.writestr(entry, read_file(path), zipfile.ZIP_DEFLATED)
    return package.getvalue()


def _files_in(folder: Path) -> Iterator[Path]:
    for root, folders, files in os.walk(folder):
        folders[:] = filter(_is_packed, folders)
        yield from (path for name in filter(_is_packed, files) if (path := Path(root, name)).is_file())


def _is_packed(name: str) -> bool:
    return not any(fnmatch(name, pattern) for pattern in _NEVER_PACKED)
