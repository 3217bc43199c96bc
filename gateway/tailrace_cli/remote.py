"""A running server's admin API, and the options of the commands that call it."""

from __future__ import annotations

import json
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Iterable, Mapping
from http.client import HTTPResponse
from pathlib import Path
from typing import Annotated, Any

import typer

from tailrace_cli.errors import CommandError
from tailrace_cli.findings import describe, printable
from tailrace_settings import load_settings

DataDir = Annotated[Path | None, typer.Option(help="Where the data is kept.", show_default=".tailrace")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Url = Annotated[
    str | None, typer.Option(envvar="TAILRACE_URL", help="The server.", show_default="http://127.0.0.1:8080")
]
File = Annotated[Path, typer.Argument(help="A Dify DSL file.")]


_PATIENCE_SECONDS = 900


class Remote:
    def __init__(self, url: str | None, data_dir: Path | None, token: str = "") -> None:
        settings = load_settings(data_dir=data_dir)
        if not (token or settings.admin_token or (settings.data_dir / "admin_token").exists()):
            raise CommandError("Set TAILRACE_ADMIN_TOKEN, or give the server's --data-dir.")
        self.base = (url or settings.url).rstrip("/")
        self.headers = {"Authorization": f"Bearer {token or settings.secret('admin_token')}"}

    def call(self, method: str, *path: str, body: bytes | None = None, file: Path | None = None, **query: Any) -> Any:
        """`file` is the name under which to report the problems of an app."""
        with self.open(method, "admin", "v1", *path, body=body, file=file, **query) as response:
            return json.load(response)

    def open(
        self, method: str, *path: str, body: bytes | None = None, file: Path | None = None, **query: Any
    ) -> HTTPResponse:
        target = "/".join([self.base, *(urllib.parse.quote(part, safe="") for part in path)])
        # The admin token goes to the server and to no proxy.
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            request = urllib.request.Request(
                f"{target}?{urllib.parse.urlencode(query)}", body, self.headers, method=method
            )
            try:
                response: HTTPResponse = opener.open(request, timeout=_PATIENCE_SECONDS)
            except urllib.error.HTTPError as error:
                refusal = json.load(error)
                raise CommandError("\n".join(describe(file, refusal)) or refusal.get("message")) from None
        except (OSError, ValueError) as error:
            cause = getattr(error, "reason", error)
            raise CommandError(f"No Tailrace answers at {self.base} ({cause}). Start one: tailrace serve") from None
        return response


def print_json(response: Any) -> None:
    print(json.dumps(response, ensure_ascii=False, indent=2))


def print_table(rows: Iterable[Mapping[str, Any]]) -> None:
    rows = list(rows)
    lines = [[printable(str(row[name])) for name in rows[0]] for row in rows]
    lines = [[name.upper() for name in rows[0]], *lines] if rows else []
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())
