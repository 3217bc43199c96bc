"""The commands and their options."""

from __future__ import annotations

import importlib.metadata
import sys
from pathlib import Path
from typing import Annotated

import typer

from tailrace_cli import apply, apps, bind, console, knowledge, packages, plugins, remote, runs, scaffold, tools
from tailrace_cli.errors import CommandError
from tailrace_settings import SettingsError, load_settings

app = typer.Typer(
    help="Runs Dify apps unchanged, as durable, streaming gRPC services.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
FILES, SERVING, SERVER, INSTALLED = "With a file", "Serving", "With a running server", "What apps can use"


@app.command(rich_help_panel=FILES)
def run(
    file: Annotated[Path, typer.Argument(help="A Dify DSL file.")],
    inputs: Annotated[
        list[str] | None,
        typer.Option("--input", "-i", metavar="NAME=VALUE", help="An input of the app. NAME=@PATH gives a file."),
    ] = None,
    query: Annotated[str, typer.Option("--query", "-q", help="The message, for a chat app.")] = "",
    user: Annotated[str, typer.Option(help="The end user that the app sees.")] = "cli",
    as_json: Annotated[bool, typer.Option("--json", help="Print each event of the Service API as a line.")] = False,
    batch: Annotated[Path | None, typer.Option(help="Run once for each row of this CSV or JSON Lines file.")] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="The file for a batch's results.")] = None,
    concurrency: Annotated[int, typer.Option(min=1, max=1000, help="How many rows of a batch run at once.")] = 8,
    encoding: Annotated[str | None, typer.Option(help="Of a batch's file, such as cp1252.")] = None,
    retry_failed: Annotated[bool, typer.Option("--retry-failed", help="Run a batch's failed rows again.")] = False,
) -> None:
    """Run a file once. The answer or outputs go to stdout, and progress to stderr. Exits with 3 if it pauses."""
    if batch:
        from tailrace_cli.batch.command import Options, run_batch

        options = Options(file, batch, inputs or [], query, user, as_json, output, concurrency, encoding, retry_failed)
        raise typer.Exit(run_batch(options))
    if output or encoding or retry_failed:
        raise typer.BadParameter("--output, --encoding and --retry-failed go with --batch.")
    from tailrace_cli.run import run_file

    raise typer.Exit(run_file(file, inputs or [], query, user, as_json))


@app.command(rich_help_panel=FILES)
def resume(
    run: Annotated[str, typer.Argument(help="The id that `tailrace run` printed.")],
    action: Annotated[str, typer.Option(help="Answer a form with this action.")] = "",
    inputs: Annotated[
        list[str] | None, typer.Option("--input", "-i", metavar="NAME=VALUE", help="A field of the form.")
    ] = None,
    form: Annotated[str, typer.Option(help="Which form, if several are open.")] = "",
    approve: Annotated[bool, typer.Option("--approve", help="Go on past a quota.")] = False,
    as_json: remote.AsJson = False,
) -> None:
    """Go on with a run that `tailrace run` left paused or interrupted."""
    from tailrace_cli.questions import Answer
    from tailrace_cli.run import resume_run

    raise typer.Exit(resume_run(run, Answer(approve, form, action, tuple(inputs or ())), as_json))


@app.command(rich_help_panel=FILES)
def check(
    files: Annotated[list[Path], typer.Argument(help="Dify DSL files.")],
    as_json: remote.AsJson = False,
) -> None:
    """Show each file's problems and needs. Exits with 1 if a file could never run."""
    from tailrace_cli.check import check_files

    raise typer.Exit(0 if check_files(files, as_json) else 1)


@app.command("test", rich_help_panel=FILES)
def run_tests(
    paths: Annotated[list[Path] | None, typer.Argument(help="Files of cases, or folders with *.test.yml.")] = None,
    file: Annotated[Path | None, typer.Option("--app", help="Test this file instead, and show each node.")] = None,
    only: Annotated[str, typer.Option("--only", "-k", help="Only the cases with this in their names.")] = "",
    junit: Annotated[Path | None, typer.Option(help="Also write the results here, as JUnit XML.")] = None,
) -> None:
    """Run test cases offline, with scripted or recorded replies. Exits with 1 unless all pass."""
    from tailrace_cli.cases import run_cases

    raise typer.Exit(0 if run_cases(paths or [Path()], file, only, junit) else 1)


@app.command(rich_help_panel=FILES)
def graph(file: remote.File) -> None:
    """Print a file's graph as a Mermaid flowchart."""
    from tailrace_cli.graph import print_graph

    print_graph(file)


@app.command(rich_help_panel=SERVING)
def serve(
    service: Annotated[str | None, typer.Argument(help="Run only this service, such as graph-engine.")] = None,
    host: Annotated[str | None, typer.Option(help="The address to listen on.", show_default="127.0.0.1")] = None,
    port: Annotated[int | None, typer.Option(help="The HTTP port.", show_default="8080")] = None,
    grpc_port: Annotated[int | None, typer.Option(help="Also take gRPC calls, on this port.")] = None,
    data_dir: remote.DataDir = None,
    watch: Annotated[
        Path | None,
        typer.Option(
            exists=True,
            file_okay=False,
            envvar="TAILRACE_WATCH",
            help="Apply this folder of apps, and each change to it.",
        ),
    ] = None,
) -> None:
    """Start the services."""
    settings = load_settings(host=host, port=port, grpc_port=grpc_port, data_dir=data_dir)
    if service is None:
        from tailrace_cli.supervisor import supervise

        raise typer.Exit(supervise(settings, watch))
    if watch:
        raise typer.BadParameter("--watch needs all the services. For one alone, use tailrace apply.")
    from tailrace_cli.hosting import serve_one

    raise typer.Exit(serve_one(service, settings, supervised=False))


@app.command(rich_help_panel=SERVING)
def backup(target: Annotated[Path, typer.Argument(help="A new folder.")], data_dir: remote.DataDir = None) -> None:
    """Copy the data directory, keys included. Safe while serving. To restore, serve with the copy as --data-dir."""
    from tailrace_cli.backup import back_up

    back_up(load_settings(data_dir=data_dir).data_dir, target)


@app.command(rich_help_panel=SERVING)
def migrate(data_dir: remote.DataDir = None) -> None:
    """Bring the database to this version's format. Every service does that too when it starts."""
    from tailrace_cli import database

    database.migrate(load_settings(data_dir=data_dir))


@app.command(rich_help_panel=SERVING)
def move(
    data_dir: remote.DataDir = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="First delete all that the database holds.")] = False,
) -> None:
    """Copy a data directory, whole, to TAILRACE_DATABASE_URL and TAILRACE_BUCKET."""
    from tailrace_cli import database

    database.move(load_settings(data_dir=data_dir), overwrite)


@app.command()
def version() -> None:
    """Print the version."""
    print(importlib.metadata.version("tailrace"))


app.command(rich_help_panel=SERVER)(apply.apply)
app.command(rich_help_panel=SERVER)(bind.bind)
app.command(rich_help_panel=SERVER)(console.console)
app.add_typer(apps.apps, name="apps", rich_help_panel=SERVER)
app.add_typer(apps.keys, name="keys", rich_help_panel=SERVER)
app.add_typer(runs.runs, name="runs", rich_help_panel=SERVER)
app.add_typer(tools.commands, name="tools", rich_help_panel=INSTALLED)
app.add_typer(plugins.commands, name="plugins", rich_help_panel=INSTALLED)
app.add_typer(knowledge.commands, name="knowledge", rich_help_panel=INSTALLED)
app.add_typer(packages.commands, name="packages", rich_help_panel=INSTALLED)
app.add_typer(scaffold.commands, name="new", rich_help_panel=INSTALLED)


def main() -> None:
    try:
        app(prog_name="tailrace")
    except (CommandError, SettingsError) as error:
        sys.exit(str(error))
