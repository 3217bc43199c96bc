"""`tailrace runs`."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from tailrace_cli.arguments import read_text, split_assignment, text_of
from tailrace_cli.errors import CommandError
from tailrace_cli.findings import printable
from tailrace_cli.remote import AsJson, DataDir, Remote, Url, print_json, print_table

RunId = Annotated[str, typer.Argument(metavar="RUN", help="The run's id.")]

_COLUMNS = ("id", "app_id", "user", "status", "steps", "tokens", "create_time", "parent_id")

runs = typer.Typer(help="Find, follow, answer, stop, repeat and record a server's runs.", no_args_is_help=True)


@runs.command("list")
def list_runs(
    app: Annotated[str, typer.Option(help="Only those of the app with this id or name.")] = "",
    status: Annotated[str, typer.Option(help="Such as running, paused or failed.")] = "",
    before: Annotated[str, typer.Option(help="Only those older than this run.")] = "",
    limit: Annotated[int, typer.Option(help="The most to list.")] = 50,
    url: Url = None,
    data_dir: DataDir = None,
    as_json: AsJson = False,
) -> None:
    """List runs, newest first."""
    remote = Remote(url, data_dir)
    listed = remote.call("GET", "runs", app_id=app and remote.app_id(app), status=status, before=before, limit=limit)
    return print_json(listed) if as_json else print_table(listed["runs"], *_COLUMNS)


@runs.command()
def show(run: RunId, url: Url = None, data_dir: DataDir = None, as_json: AsJson = False) -> None:
    """Draw a run's nodes, with times and tokens, and why each failed, was skipped or is waiting."""
    shown = Remote(url, data_dir).call("GET", "runs", run)
    return print_json(shown) if as_json else print(printable("\n".join(_tree(shown))))


@runs.command()
def tail(run: RunId, url: Url = None, data_dir: DataDir = None, as_json: AsJson = False) -> None:
    """Print a run from its beginning, and then live. Exits with 1 if it fails, and with 3 if it pauses."""
    import uvloop

    from tailrace_cli import served

    raise typer.Exit(uvloop.run(served.tail(Remote(url, data_dir), run, as_json)))


@runs.command()
def answer(
    run: RunId,
    action: Annotated[str, typer.Option(help="One of the form's actions. `runs tail` shows them.")],
    inputs: Annotated[
        list[str] | None,
        typer.Option("--input", "-i", metavar="NAME=VALUE", help="A field of the form. A file is given by its URL."),
    ] = None,
    form: Annotated[str, typer.Option(help="Which form, if several are open.")] = "",
    user: Annotated[str, typer.Option(help="Who answers.")] = "cli",
    url: Url = None,
    data_dir: DataDir = None,
) -> None:
    """Answer the form that a paused run waits for, such as an agent's request to call a tool."""
    import uvloop

    from tailrace_cli import served
    from tailrace_cli.questions import Answer

    given = Answer(form=form, action=action, assignments=tuple(inputs or ()))
    uvloop.run(served.answer(Remote(url, data_dir), run, given, user))


@runs.command()
def stop(run: RunId, url: Url = None, data_dir: DataDir = None) -> None:
    """End a running or paused run."""
    Remote(url, data_dir).call("POST", "runs", run, "stop")


@runs.command()
def approve(run: RunId, url: Url = None, data_dir: DataDir = None) -> None:
    """Let a run go on that a quota has paused. For a form, use `runs answer`."""
    Remote(url, data_dir).call("POST", "runs", run, "approve")


@runs.command()
def retry(run: RunId, url: Url = None, data_dir: DataDir = None) -> None:
    """Go on from where a failed or stopped run ended. Prints the id of the new run."""
    print(Remote(url, data_dir).call("POST", "runs", run, "retry")["run_id"])


@runs.command()
def fork(
    run: RunId,
    at: Annotated[str, typer.Option(metavar="NODE", help="Do this node again, and all that follows it.")] = "",
    inputs: Annotated[
        list[str] | None, typer.Option("--input", "-i", metavar="NAME=VALUE", help="Change an input.")
    ] = None,
    query: Annotated[str, typer.Option("--query", "-q", help="Change the message.")] = "",
    file: Annotated[Path | None, typer.Option(help="Use this edited file. The app keeps its current one.")] = None,
    url: Url = None,
    data_dir: DataDir = None,
) -> None:
    """Repeat a run with changes, and pay only for what they affect. Prints the id of the new run."""
    changed = {name: text_of(text) for name, text in map(split_assignment, inputs or [])}
    body = json.dumps({"at": at, "inputs": changed, "query": query, "file": read_text(file) if file else ""}).encode()
    print(Remote(url, data_dir).call("POST", "runs", run, "fork", body=body, file=file)["run_id"])


@runs.command()
def record(
    run: RunId,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="A new file, such as NAME.test.yml.")] = None,
    url: Url = None,
    data_dir: DataDir = None,
) -> None:
    """Print a run as a case for `tailrace test`, without its secrets."""
    case = Remote(url, data_dir).call("GET", "runs", run, "case")["case"].encode()
    if output is None:
        sys.stdout.buffer.write(case)
        return
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        with output.open("xb") as file:
            file.write(case)
    except OSError as error:
        raise CommandError(f"{output}: {error.strerror}") from None


def _tree(shown: dict[str, Any]) -> Iterator[str]:
    run = shown["run"]
    yield f"{run['id']}  {run['status']}, {run['steps']} steps, {run['tokens']} tokens  {shown['note']}".rstrip()
    labels = ["│  " * len(step["round"]) + "├─ " + _name(step) for step in shown["steps"]]
    width = max(map(len, labels), default=0)
    for label, step in zip(labels, shown["steps"], strict=True):
        seconds = f"{step['seconds']:.3f} s" if step["status"] not in ("skipped", "waiting", "running") else ""
        tokens = f"{step['tokens']} tokens" if step["tokens"] else ""
        yield "  ".join(
            filter(None, [label.ljust(width), step["status"].ljust(9), seconds, tokens, step["note"]])
        ).rstrip()
    if shown["omitted"]:
        yield f"... and {shown['omitted']} more steps, which succeeded"


def _name(step: dict[str, Any]) -> str:
    return (
        "".join(f"[{index}] " for index in step["round"][-1:]) + f"{step['title']} ({step['type']} {step['node_id']})"
    )
