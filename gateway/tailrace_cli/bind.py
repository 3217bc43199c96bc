"""`tailrace bind`."""

from __future__ import annotations

import json
import sys
from typing import Annotated, Literal

import typer

from tailrace_cli.apps import AppId
from tailrace_cli.arguments import text_of
from tailrace_cli.findings import describe
from tailrace_cli.remote import DataDir, Remote, Url, print_table


def bind(
    app: AppId,
    kind: Annotated[Literal["tool", "dataset", "secret", "asset"], typer.Argument(help="As its need calls it.")],
    name: Annotated[str, typer.Argument(help="As the app's file has it.")],
    value: Annotated[
        str, typer.Argument(help="A source of tools, a knowledge base, or the text. @PATH reads a file. '' unbinds.")
    ],
    url: Url = None,
    data_dir: DataDir = None,
) -> None:
    """Say what a name in an app's file means here, or supply what its export left out. It makes a new version."""
    text = text_of(value) if kind == "asset" else text_of(value).strip()
    body = json.dumps({"kind": kind, "name": name, "value": text}).encode()
    bound = Remote(url, data_dir).call_app("POST", app, "bindings", body=body)
    print_table([bound["version"]])
    sys.stderr.writelines(f"{finding}\n" for finding in describe(app, bound))
