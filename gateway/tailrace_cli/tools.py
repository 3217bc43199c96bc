"""`tailrace tools`: the sources of tools."""

from __future__ import annotations

import base64
import json
import re
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from tailrace_cli.arguments import read_file, split_assignment, text_of
from tailrace_cli.errors import CommandError
from tailrace_cli.findings import printable
from tailrace_cli.installation import installation
from tailrace_cli.remote import ID, AsJson, DataDir, Remote, Url, print_json, print_table

Name = Annotated[str, typer.Argument(help="The source's name. An app's file finds it by that, or by a binding.")]
Headers = Annotated[list[str] | None, typer.Option("--header", metavar="NAME=VALUE", help="Sent with each request.")]
Query = Annotated[list[str] | None, typer.Option("--query", metavar="NAME=VALUE", help="Added to each URL.")]
Bearer = Annotated[str, typer.Option(metavar="TOKEN", help="A bearer token. In any value, @PATH is a file's text.")]
Basic = Annotated[str, typer.Option(metavar="USER:PASSWORD", help="For basic authentication.")]

commands = typer.Typer(help="Manage the sources of tools.", no_args_is_help=True)
add = typer.Typer(help="Add a source, or replace the one of the same name.", no_args_is_help=True)
commands.add_typer(add, name="add")


@add.command("app")
def add_app(
    name: Name,
    app: Annotated[str, typer.Argument(help="A Dify DSL file, or the id of an app of the server's.")],
    description: Annotated[str, typer.Option(help="What a model is told of it.", show_default="the app's")] = "",
    url: Url = None,
    data_dir: DataDir = None,
) -> None:
    """An app as a tool."""
    if ID.fullmatch(app):
        put_source(Remote(url, data_dir), name, "app", {"app": app, "description": description})
        return
    with installation(url, data_dir) as remote:
        put_source(remote, name, "app", {"description": description}, read_file(Path(app)))


@add.command("mcp")
def add_mcp(
    name: Name,
    server: Annotated[list[str], typer.Argument(metavar="URL | -- COMMAND...", help="Where it is, or what starts it.")],
    header: Headers = None,
    query: Query = None,
    bearer: Bearer = "",
    basic: Basic = "",
    env: Annotated[list[str] | None, typer.Option(metavar="NAME=VALUE", help="A variable for the command.")] = None,
    cwd: Annotated[Path | None, typer.Option(help="The command's directory.", show_default="the server's")] = None,
    url: Url = None,
    data_dir: DataDir = None,
) -> None:
    """An MCP server, over HTTP or as a program."""
    config = _access(header, query, bearer, basic) | {"env": assigned(env), "cwd": cwd and str(cwd.absolute())}
    if len(server) == 1 and "://" in server[0]:
        config["url"] = server[0]
    else:
        config["command"] = server
        print(
            f"{server[0]} is trusted as your own program: it runs as Tailrace's user, in no sandbox.", file=sys.stderr
        )
    with installation(url, data_dir) as remote:
        put_source(remote, name, "mcp", config)


@add.command("openapi")
def add_openapi(
    name: Name,
    document: Annotated[Path, typer.Argument(help="An OpenAPI 3 document, in YAML or JSON.")],
    base_url: Annotated[str, typer.Option(help="Where the API is.", show_default="the document's first server")] = "",
    header: Headers = None,
    query: Query = None,
    bearer: Bearer = "",
    basic: Basic = "",
    url: Url = None,
    data_dir: DataDir = None,
) -> None:
    """An HTTP API, with a tool for each operation."""
    config, content = _access(header, query, bearer, basic) | {"base_url": base_url}, read_file(document)
    with installation(url, data_dir) as remote:
        put_source(remote, name, "openapi", config, content)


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
    elif name:
        print_table(_rows(listed["tools"]))
    else:
        print_table(listed["sources"], "name", "kind", "configured", "app_id")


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


def _access(headers: list[str] | None, query: list[str] | None, bearer: str, basic: str) -> dict[str, Any]:
    # People who know curl write `Name: value`.
    headers = [re.sub(r"^([\w-]+):\s*", r"\1=", header) for header in headers or ()]
    return {"headers": assigned(headers), "query": assigned(query), "bearer": text_of(bearer), "basic": text_of(basic)}


def _rows(tools: Iterable[Mapping[str, Any]]) -> Iterable[Mapping[str, str]]:
    for tool in tools:
        yield {
            "tool": tool["name"]["name"],
            "parameters": " ".join(one["name"] + "?" * (not one["required"]) for one in tool["parameters"]),
            "description": tool["description"].partition("\n")[0][:80],
        }
