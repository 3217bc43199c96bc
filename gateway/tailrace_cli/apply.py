"""`tailrace apply`: a folder of files as the apps of a server."""

from __future__ import annotations

import base64
import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from tailrace_cli.arguments import read_file
from tailrace_cli.errors import CommandError
from tailrace_cli.findings import describe, printable
from tailrace_cli.remote import AsJson, DataDir, Remote, Url, print_json

NewName = Literal["rename", "create"]


def apply(
    folder: Annotated[Path, typer.Argument(help="A folder of Dify DSL files, at any depth.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would change.")] = False,
    on_new_name: Annotated[
        NewName | None, typer.Option(help="For a file whose app has a new name: rename that app, or create another.")
    ] = None,
    url: Url = None,
    data_dir: DataDir = None,
    as_json: AsJson = False,
) -> None:
    """Make a folder's files the current versions of their apps: all of them, or if one is invalid, none."""
    response = send(Remote(url, data_dir), folder, dry_run, on_new_name)
    if as_json:
        print_json(response)
    else:
        for change in response["changes"]:
            print(*report(folder, change), sep="\n")
            print(printable(change["diff"]), end="")
    actions = {change["action"] for change in response["changes"]}
    if "invalid" in actions:
        raise CommandError("Nothing was changed.")
    if actions <= {"skipped", "missing"}:
        raise CommandError(f"{folder} holds no Dify app.")
    if dry_run and not as_json:
        print("This was a dry run. Nothing was changed.")


def send(remote: Remote, folder: Path, dry_run: bool, on_new_name: NewName | None) -> Any:
    files = [
        {"path": path.relative_to(folder).as_posix(), "source": base64.b64encode(read_file(path)).decode()}
        for path in files_in(folder)
    ]
    body = {"files": files, "dry_run": dry_run, "on_new_name": on_new_name}
    return remote.call("POST", "apply", body=json.dumps(body).encode())


def files_in(folder: Path) -> list[Path]:
    def refuse(error: OSError) -> None:
        raise CommandError(f"{error.filename}: {error.strerror}")

    found: list[Path] = []
    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = [name for name in folders if not name.startswith(".") and name != "node_modules"]
        found += (Path(parent, name) for name in names if not name.startswith("."))
    return sorted(path for path in found if path.suffix.lower() in (".yml", ".yaml", ".json"))


def report(folder: Path, change: Mapping[str, Any]) -> Iterator[str]:
    """All but the diff."""
    action, app_id = change["action"], change["app_id"]
    facts = [
        change["name"],
        f"version {change['version']}" if change["version"] else "",
        app_id,
        f"moved from {change['moved_from']}" if change["moved_from"] else "",
        {"skipped": "not a Dify app", "missing": "still served"}.get(action, ""),
    ]
    yield printable(f"{action:9}  {change['path']}  {', '.join(filter(None, facts))}".rstrip())
    if action == "created" and app_id:
        yield f"  To call it: tailrace keys create {app_id}"
    yield from (printable(f"  The secret {name} has a new value.") for name in change["secrets"])
    yield from describe(folder / change["path"], change)
