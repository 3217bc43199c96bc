"""Sees a batch through. It has a data directory of its own, which the same command finds again."""

from __future__ import annotations

import asyncio
import io
import shutil
import sys
from collections.abc import Iterator
from contextlib import closing, nullcontext
from pathlib import Path
from typing import Any, NamedTuple

import uvloop

from tailrace.admin.v1.service_pb2 import AppFile
from tailrace_cli.arguments import path_of, read_file, split_assignment, text_of
from tailrace_cli.batch.bar import progress_bar
from tailrace_cli.batch.ledger import Ledger
from tailrace_cli.batch.results import write_csv, write_json_lines
from tailrace_cli.batch.rows import QUERY, Asker, RowRunner, digest_of
from tailrace_cli.batch.tables import Row, Table, is_json_lines
from tailrace_cli.check import check_source, has_errors
from tailrace_cli.errors import CommandError
from tailrace_cli.findings import describe, printable
from tailrace_cli.hosting import Local, local_engine
from tailrace_cli.inputs import ATTACHMENTS, is_url, type_of
from tailrace_cli.output import INTERRUPTED
from tailrace_cli.run import require_text
from tailrace_hosting.embedded import install
from tailrace_rpc import tracing
from tailrace_settings import load_settings

_SUCCEEDED = ("succeeded", "partial-succeeded")


class Options(NamedTuple):
    file: Path
    table: Path
    assignments: list[str]
    query: str
    user: str
    as_json: bool
    output: Path | None
    concurrency: int
    encoding: str | None
    retry_failed: bool


def run_batch(options: Options) -> int:
    """Gives the exit status."""
    require_text(options.query, options.user, *options.assignments)
    if output := options.output:
        if output.resolve() in (options.table.resolve(), options.file.resolve()):
            raise CommandError(f"The results would overwrite {output}. Choose another --output.")
        if output.is_dir() or not output.parent.is_dir():
            raise CommandError(f"{output} is not a file in a folder that exists.")
    batch = _Batch(options)
    try:
        with tracing.exporting("tailrace"):
            total, failed = uvloop.run(batch.run())
    except KeyboardInterrupt:
        print("\nTo go on, run the same command again.", file=sys.stderr)
        return INTERRUPTED
    except OSError as error:
        raise CommandError(f"{error.filename or 'The results cannot be written'}: {error.strerror}") from None
    finally:
        if batch.has_nothing_to_keep:
            shutil.rmtree(batch.folder)
    if failed:
        raise CommandError(f"{failed} of {total} rows failed. To run only those again, add --retry-failed.")
    shutil.rmtree(batch.folder)
    print(f"{total}/{total} rows, 0 failed", file=sys.stderr)
    return 0


class _Batch:
    def __init__(self, options: Options) -> None:
        self._options = options
        self._source = read_file(options.file)
        self._data_dir = load_settings().data_dir
        identity = digest_of([self._source.hex(), str(options.table.resolve()), options.user])
        self.folder = self._data_dir / "batches" / identity
        self.has_nothing_to_keep = False

    async def run(self) -> tuple[int, int]:
        """How many rows there are, and how many failed."""
        options, is_new = self._options, not self.folder.exists()
        self._data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        async with local_engine(self.folder) as local:  # It locks the folder.
            self.has_nothing_to_keep = is_new
            report = await check_source(local, self._source)
            if has_errors(report) or report["needs"]:
                raise CommandError("\n".join(describe(options.file, report)))
            declared = {field["name"]: field["type"] for field in report["inputs"]}
            types = {QUERY: "paragraph", ATTACHMENTS: "file-list"} | declared
            table = Table(options.table, types, options.encoding)
            asker = Asker(types, self._shared(types), table, options.table.resolve().parent)
            with closing(Ledger(self.folder / "batch.db")) as ledger:
                ledger.load(self._digested(table, asker, report["inputs"]))
                self.has_nothing_to_keep = False
                if options.retry_failed:
                    ledger.forget_failures()
                await self._run_rows(local, asker, ledger)
                self._write(ledger, table)
                total, _, failed = ledger.counts()
        return total, failed

    def _shared(self, types: dict[str, str]) -> Row:
        """What the command line gives to each row that has no value of its own."""
        shared: Row = {QUERY: self._options.query} if self._options.query else {}
        for name, text in map(split_assignment, self._options.assignments):
            if type_of(name, types).startswith("file"):
                shared.setdefault(name, []).append(text if is_url(text) else str(path_of(text).absolute()))
            else:
                shared[name] = text_of(text)
        return shared

    def _digested(self, table: Table, asker: Asker, inputs: list[Any]) -> Iterator[tuple[str, Row]]:
        columns: Row = {}
        for row in table.rows():
            columns |= row
            yield digest_of(asker.asked(row)), row
        path, present = self._options.table, columns | asker.asked({})
        if not columns:
            raise CommandError(f"{path} has no rows.")
        if lacking := [field["name"] for field in inputs if field["required"] and field["name"] not in present]:
            raise CommandError(f"{path} has no column {lacking[0]}, which the app requires. Add it, or give it by -i.")
        if others := [name for name in columns if name not in asker.types]:
            print(printable(f"These columns are no inputs, and are only copied: {', '.join(others)}"), file=sys.stderr)

    async def _run_rows(self, local: Local, asker: Asker, ledger: Ledger) -> None:
        api_key = await install(local, AppFile(path="app.yml", source=self._source))
        files = (self._options.output or Path(self._options.table.name)).with_suffix(".files")
        runner, tasks = RowRunner(asker, ledger, local.channel, api_key, self._options.user, files), ledger.unfinished()

        async def work() -> None:
            for task in tasks:
                result = await runner.run(task)
                ledger.finish(task, succeeded := result["status"] in _SUCCEEDED, result)
                count(succeeded)

        with progress_bar(*ledger.counts()) as count:
            try:
                async with asyncio.TaskGroup() as workers:
                    for _ in range(self._options.concurrency):
                        workers.create_task(work())
            except ExceptionGroup as errors:
                raise errors.exceptions[0] from None

    def _write(self, ledger: Ledger, table: Table) -> None:
        output = self._options.output
        as_json = self._options.as_json or is_json_lines(output or self._options.table)
        # Without the mark, Excel takes the file for one in its own code page.
        encoding = "utf-8" if as_json else "utf-8-sig"
        with output.open("w", encoding=encoding, newline="") if output else nullcontext(_Stdout()) as file:
            if as_json:
                write_json_lines(ledger.results, file)
            else:
                write_csv(ledger.results, file, table.delimiter)
            file.flush()


class _Stdout(io.StringIO):
    def write(self, text: str) -> int:
        return sys.stdout.buffer.write((printable(text) if sys.stdout.isatty() else text).encode())

    def flush(self) -> None:
        sys.stdout.flush()
