"""A running server's admin API, and the options of the commands that call it."""

from __future__ import annotations

import json
import re
import sys
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Iterable, Mapping
from http import HTTPStatus
from http.client import HTTPResponse
from pathlib import Path
from typing import Annotated, Any

import typer

from tailrace_cli.errors import CommandError, NoServer
from tailrace_cli.findings import describe, printable
from tailrace_settings import Settings, load_settings

DataDir = Annotated[Path | None, typer.Option(help="Where the data is kept.", show_default=".tailrace")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Url = Annotated[
    str | None, typer.Option(envvar="TAILRACE_URL", help="The server.", show_default="http://127.0.0.1:8080")
]
File = Annotated[Path, typer.Argument(help="A Dify DSL file.")]

ID = re.compile(r"[0-9a-f-]{36}")
_PATIENCE_SECONDS = 900


class Remote:
    def __init__(self, url: str | None, data_dir: Path | None, token: str = "") -> None:
        settings = load_settings(data_dir=data_dir)
        self.base = (url or settings.url).rstrip("/")
        self.token = token or admin_token(settings)
        self.headers = {"Authorization": f"Bearer {self.token}"}

    def app_id(self, app: str) -> str:
        """Of the app with this id or name."""
        if ID.fullmatch(app):
            return app
        ids: list[str] = [one["id"] for one in self.call("GET", "apps")["apps"] if one["name"] == app]
        if not ids:
            raise CommandError(f"There is no app {app}. `tailrace apps list` shows them.")
        if len(ids) > 1:
            raise CommandError(f"Several apps are named {app}. Give one of their ids: {', '.join(ids)}.")
        return ids[0]

    def call_app(self, method: str, app: str, *path: str, **options: Any) -> Any:
        return self.call(method, "apps", self.app_id(app), *path, **options)

    def call(self, method: str, *path: str, body: bytes | None = None, file: Path | None = None, **query: Any) -> Any:
        """`file` is the name under which to report the problems of an app."""
        with self.open(method, "admin", "v1", *path, body=body, file=file, **query) as response:
            return None if response.status == HTTPStatus.NO_CONTENT else json.load(response)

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
            raise NoServer(f"No Tailrace answers at {self.base} ({cause}). Start one: tailrace serve") from None
        return response


def admin_token(settings: Settings) -> str:
    """Only a server may generate one."""
    if not (settings.admin_token or (settings.data_dir / "admin_token").exists()):
        raise CommandError(
            f"No server has used {settings.data_dir}. Start one here with `tailrace serve`. "
            "For one that runs elsewhere, give its --data-dir, or set TAILRACE_ADMIN_TOKEN."
        )
    return settings.secret("admin_token")


def print_json(response: Any) -> None:
    print(json.dumps(response, ensure_ascii=False, indent=2))


def print_table(rows: Iterable[Mapping[str, Any]], *columns: str) -> None:
    """Name the columns of a message whose fields may be empty, since its JSON has those last."""
    if not (rows := list(rows)):
        print("There are none.", file=sys.stderr)
        return
    columns = columns or tuple(rows[0])
    lines = [[name.upper() for name in columns], *([_cell(name, row[name]) for name in columns] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())


def _cell(column: str, value: object) -> str:
    return re.sub(r"\.\d+Z$", "Z", str(value)) if column.endswith("_time") else printable(str(value))
