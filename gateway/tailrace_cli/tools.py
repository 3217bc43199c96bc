"""`tailrace tools`: the sources of tools."""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from tailrace_cli.arguments import read_file, split_assignment, text_of
from tailrace_cli.errors import CommandError
from tailrace_cli.findings import printable
from tailrace_cli.installation import installation
from tailrace_cli.remote import AsJson, DataDir, Remote, Url, print_json, print_table

Name = Annotated[str, typer.Argument(help="The source's name. An app's file finds it by that, or by a binding.")]

commands = typer.Typer(help="Manage the sources of tools.", no_args_is_help=True)
add = typer.Typer(help="Add a source, or replace the one of the same name.", no_args_is_help=True)
commands.add_typer(add, name="add")

_APP_ID = re.compile(r"[0-9a-f-]{36}")


@add.command("app")
def add_app(
    name: Name,
    app: Annotated[str, typer.Argument(help="A Dify DSL file, or the id of an app of the server's.")],
    description: Annotated[str, typer.Option(help="What a model is told of it.", show_default="the app's")] = "",
    url: Url = None,
    data_dir: DataDir = None,
) -> None:
    """An app as a tool."""
    if _APP_ID.fullmatch(app):
        put_source(Remote(url, data_dir), name, "app", {"app": app, "description": description})
        return
    with installation(url, data_dir) as remote:
        put_source(remote, name, "app", {"description": description}, read_file(Path(app)))


@commands.command("list")
def list_tools(
    name: Annotated[str, typer.Argument(help="List this source's tools.")] = "",
    url: Url = None,
    data_dir: DataDir = None,
    as_json: AsJson = False,
) -> None:
    """List the sources, or the tools of one."""
    with installation(url, data_dir) as remote:
        listed = remote.call("GET", "tools", *filter(None, [name]))
    if as_json:
        print_json(listed)
    else:
        print_table(_rows(listed["tools"]) if name else listed["sources"])


@commands.command("try")
def try_tool(
    name: Name,
    tool: Annotated[str, typer.Argument(help="One of its tools.")],
    arguments: Annotated[
        list[str] | None,
        typer.Option("--input", "-i", metavar="NAME=VALUE", help="An argument. @PATH is a file's text."),
    ] = None,
    url: Url = None,
    data_dir: DataDir = None,
) -> None:
    """Call a tool once, and print what a tool node would get."""
    body = json.dumps({"tool": tool, "arguments": assigned(arguments)}).encode()
    with installation(url, data_dir) as remote:
        tried = remote.call("POST", "tools", name, "try", body=body)
    if "failure" in tried:
        raise CommandError(printable(f"{tried['failure']['type']}: {tried['failure']['message']}"))
    print_json(tried["outputs"])


@commands.command("remove")
def remove_source(name: Name, url: Url = None, data_dir: DataDir = None) -> None:
    """Remove a source, with its credentials."""
    with installation(url, data_dir) as remote:
        remote.call("DELETE", "tools", name)


def assigned(assignments: list[str] | None) -> dict[str, str]:
    return {name: text_of(text) for name, text in map(split_assignment, assignments or ())}


def put_source(remote: Remote, name: str, kind: str, config: Mapping[str, Any], content: bytes = b"") -> None:
    body = json.dumps({"kind": kind, "config": config, "content": base64.b64encode(content).decode()}).encode()
    print_table(_rows(remote.call("PUT", "tools", name, body=body)["tools"]))


def _rows(tools: Iterable[Mapping[str, Any]]) -> Iterable[Mapping[str, str]]:
    for tool in tools:
        yield {
            "tool": tool["name"]["name"],
            "parameters": " ".join(one["name"] + "?" * (not one["required"]) for one in tool["parameters"]),
            "description": tool["description"].partition("\n")[0][:80],
        }
