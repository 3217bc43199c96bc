"""`tailrace apps` and `tailrace keys`."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Mapping
from typing import Annotated, Any

import typer

from tailrace_cli.arguments import read_file
from tailrace_cli.findings import describe, printable
from tailrace_cli.remote import AsJson, DataDir, File, Remote, Url, print_json, print_table

AppId = Annotated[str, typer.Argument(metavar="APP", help="The app's id or name.")]

apps = typer.Typer(help="Manage the apps of a running server.", no_args_is_help=True)
keys = typer.Typer(help="Manage an app's API keys.", no_args_is_help=True)


@apps.command("import")
def import_app(file: File, url: Url = None, data_dir: DataDir = None, as_json: AsJson = False) -> None:
    """Make a new app of a file, and print its id and its first API key."""
    created = Remote(url, data_dir).call("POST", "apps", body=read_file(file), file=file)
    _print(created, as_json, [{"id": created["id"], "api_key": created["api_key"]}], file)


@apps.command("update")
def update_app(app: AppId, file: File, url: Url = None, data_dir: DataDir = None, as_json: AsJson = False) -> None:
    """Make a file the app's next version. Runs in flight keep theirs."""
    created = Remote(url, data_dir).call_app("POST", app, "versions", body=read_file(file), file=file)
    _print(created, as_json, [created["version"]], file)


@apps.command("rollback")
def roll_back(
    app: AppId,
    version: Annotated[int, typer.Argument(help="Its number, as `apps show` lists it.")],
    url: Url = None,
    data_dir: DataDir = None,
    as_json: AsJson = False,
) -> None:
    """Make an earlier version's file the app's next version."""
    created = Remote(url, data_dir).call_app("POST", app, "rollback", version=version)
    _print(created, as_json, [created["version"]], app)


@apps.command("export")
def export_app(
    app: AppId,
    version: Annotated[int, typer.Option(help="Its number.", show_default="the current one")] = 0,
    url: Url = None,
    data_dir: DataDir = None,
) -> None:
    """Print an app's file, without its secrets."""
    source = Remote(url, data_dir).call_app("GET", app, "export", version=version)["source"]
    sys.stdout.buffer.write((printable(source) if sys.stdout.isatty() else source).encode())


@apps.command("list")
def list_apps(url: Url = None, data_dir: DataDir = None, as_json: AsJson = False) -> None:
    """List the apps."""
    listed = Remote(url, data_dir).call("GET", "apps")
    _print(listed, as_json, listed["apps"])


@apps.command("show")
def show_app(app: AppId, url: Url = None, data_dir: DataDir = None, as_json: AsJson = False) -> None:
    """Show an app's versions and webhooks, and what it still needs."""
    shown = Remote(url, data_dir).call_app("GET", app)
    _print(shown, as_json, shown["versions"], shown["app"]["name"])


@keys.command("create")
def create_key(app: AppId, url: Url = None, data_dir: DataDir = None, as_json: AsJson = False) -> None:
    """Make another API key. It is shown this once."""
    created = Remote(url, data_dir).call_app("POST", app, "keys")
    _print(created, as_json, [{"id": created["key"]["id"], "api_key": created["api_key"]}])


@keys.command("list")
def list_keys(app: AppId, url: Url = None, data_dir: DataDir = None, as_json: AsJson = False) -> None:
    """List an app's keys."""
    listed = Remote(url, data_dir).call_app("GET", app, "keys")
    _print(listed, as_json, listed["keys"])


@keys.command("revoke")
def revoke_key(
    app: AppId, key: Annotated[str, typer.Argument(help="The key's id.")], url: Url = None, data_dir: DataDir = None
) -> None:
    """Make a key useless from now on."""
    Remote(url, data_dir).call_app("DELETE", app, "keys", key)


def _print(response: Mapping[str, Any], as_json: bool, rows: Iterable[Mapping[str, Any]], subject: object = "") -> None:
    if as_json:
        print_json(response)
        return
    print_table(rows)
    if webhooks := response.get("webhooks"):
        print_table({"node": node, "webhook": url} for node, url in webhooks.items())
    sys.stderr.writelines(f"{finding}\n" for finding in describe(subject, response))
