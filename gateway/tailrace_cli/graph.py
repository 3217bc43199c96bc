"""`tailrace graph`."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path

from tailrace_cli.arguments import read_file
from tailrace_cli.errors import CommandError
from tailrace_cli.findings import describe
from tailrace_dsl import InvalidApp, load_app
from tailrace_dsl.mermaid import to_mermaid


def print_graph(path: Path) -> None:
    try:
        print(to_mermaid(load_app(read_file(path))))
    except InvalidApp as error:
        raise CommandError("\n".join(describe(path, {"problems": map(asdict, error.problems)}))) from None
