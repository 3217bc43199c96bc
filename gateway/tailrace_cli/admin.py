"""`tailrace apps` and `tailrace keys`: clients of a running server's admin API."""

from __future__ import annotations

import json
import sys
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from tailrace_cli.errors import CommandError
from tailrace_cli.findings import describe, printable, read_file
from tailrace_settings import load_settings

DataDir = Annotated[Path | None, typer.Option(help="Where the data is kept.", show_default=".tailrace")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Url = Annotated[
    str | None, typer.Option(envvar="TAILRACE_URL", help="The server.", show_default="http://127.0.0.1:8080")
]
AppId = Annotated[str, typer.Argument(metavar="APP", help="The app's id.")]
File = Annotated[Path, typer.Argument(help="A Dify DSL file.")]

apps = typer.Typer(help="Manage the apps of a running server.", no_args_is_help=True)
keys = typer.Typer(help="Manage an app's API keys.", no_args_is_help=True)


@apps.command("import")
def import_app(file: File, url: Url = None, data_dir: DataDir = None, as_json: AsJson = False) -> None:
    """Make a new app of a file, and print its id and its first API key."""
    created = _call(url, data_dir, "POST", ["apps"], file)
    _print(created, as_json, [{"id": created["id"], "api_key": created["api_key"]}], file)


@apps.command("update")
def update_app(app: AppId, file: File, url: Url = None, data_dir: DataDir = None, as_json: AsJson = False) -> None:
    """Make a file the app's next version. Runs in flight keep theirs."""
    created = _call(url, data_dir, "POST", ["apps", app, "versions"], file)
    _print(created, as_json, [created["version"]], file)


@apps.command("list")
def list_apps(url: Url = None, data_dir: DataDir = None, as_json: AsJson = False) -> None:
    """List the apps."""
    listed = _call(url, data_dir, "GET", ["apps"])
    _print(listed, as_json, listed["apps"])


@apps.command("show")
def show_app(app: AppId, url: Url = None, data_dir: DataDir = None, as_json: AsJson = False) -> None:
    """Show an app's versions, and what it still needs."""
    shown = _call(url, data_dir, "GET", ["apps", app])
    _print(shown, as_json, shown["versions"], shown["app"]["name"])


@keys.command("create")
def create_key(app: AppId, url: Url = None, data_dir: DataDir = None, as_json: AsJson = False) -> None:
    """Make another API key. It is shown this once."""
    created = _call(url, data_dir, "POST", ["apps", app, "keys"])
    _print(created, as_json, [{"id": created["key"]["id"], "api_key": created["api_key"]}])


@keys.command("list")
def list_keys(app: AppId, url: Url = None, data_dir: DataDir = None, as_json: AsJson = False) -> None:
    """List an app's keys."""
    listed = _call(url, data_dir, "GET", ["apps", app, "keys"])
    _print(listed, as_json, listed["keys"])


@keys.command("revoke")
def revoke_key(
    app: AppId, key: Annotated[str, typer.Argument(help="The key's id.")], url: Url = None, data_dir: DataDir = None
) -> None:
    """Make a key useless from now on."""
    _call(url, data_dir, "DELETE", ["apps", app, "keys", key])


def _call(url: str | None, data_dir: Path | None, method: str, path: list[str], file: Path | None = None) -> Any:
    settings = load_settings(data_dir=data_dir)
    if not settings.admin_token and not (settings.data_dir / "admin_token").exists():
        raise CommandError("Set TAILRACE_ADMIN_TOKEN, or give the server's --data-dir.")
    base = (url or settings.url).rstrip("/")
    headers = {"Authorization": f"Bearer {settings.secret('admin_token')}", "Content-Type": "application/yaml"}
    target = "/".join([base, "admin/v1", *(urllib.parse.quote(part, safe="") for part in path)])
    # The admin token goes to the server and to no proxy.
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        request = urllib.request.Request(target, read_file(file) if file else None, headers, method=method)
        try:
            return json.load(opener.open(request, timeout=120))
        except urllib.error.HTTPError as error:
            refusal = json.load(error)
            raise CommandError("\n".join(describe(file, refusal)) or refusal.get("message")) from None
    except (OSError, ValueError) as error:
        raise CommandError(
            f"No Tailrace answers at {base} ({getattr(error, 'reason', error)}). Start one: tailrace serve"
        ) from None


def _print(response: Mapping[str, Any], as_json: bool, rows: Iterable[Mapping[str, Any]], subject: object = "") -> None:
    if as_json:
        print(json.dumps(response, ensure_ascii=False, indent=2))
        return
    rows = list(rows)
    lines = [[printable(str(value)) for value in row.values()] for row in rows]
    lines = [[name.upper() for name in rows[0]], *lines] if rows else []
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())
    for finding in describe(subject, response):
        print(finding, file=sys.stderr)
