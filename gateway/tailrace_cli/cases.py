"""`tailrace test`: finds cases and their apps, and has an engine in this process run them."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import uvloop
from grpc.aio import AioRpcError

from tailrace.admin.v1 import cases_pb2 as pb
from tailrace.admin.v1.cases_pb2_grpc import CaseServiceStub
from tailrace_cli.arguments import read_file
from tailrace_cli.errors import CommandError
from tailrace_cli.hosting import Local, local_engine
from tailrace_cli.verdicts import Verdicts
from tailrace_dsl import InvalidApp
from tailrace_dsl.document import Document
from tailrace_rpc.refusals import Refusal
from tailrace_settings.schema import Tools

_YAML = (".yml", ".yaml")
_CASES = tuple(f".test{suffix}" for suffix in _YAML)


def run_cases(paths: list[Path], app: Path | None, only: str, junit: Path | None) -> bool:
    """True if all have passed."""
    files = list(dict.fromkeys(file for path in paths for file in _case_files(path)))
    if not files:
        raise CommandError(f"There are no cases in {', '.join(map(str, paths))}. Their files are named *.test.yml.")
    if isinstance(sys.stdout, io.TextIOWrapper):  # A build machine may have no locale.
        sys.stdout.reconfigure(errors="backslashreplace")
    verdicts = Verdicts(always_diff=app is not None)
    uvloop.run(_run_all(files, app, only, verdicts))
    if not verdicts.results:
        raise CommandError(f"No case has {only!r} in its name.")
    print(verdicts.summary())
    if junit:
        try:
            junit.parent.mkdir(parents=True, exist_ok=True)
            junit.write_bytes(verdicts.junit())
        except OSError as error:
            raise CommandError(f"{junit}: {error.strerror}") from None
    return verdicts.passed


async def _run_all(files: list[Path], app: Path | None, only: str, verdicts: Verdicts) -> None:
    async with local_engine(tools_dir=None, database_url=None, tools=Tools()) as local:
        for file in files:
            try:
                results = await _run(local, file, app, only)
            except InvalidApp as error:
                (problem,) = error.problems
                results = [
                    pb.CaseResult(findings=[pb.Finding(line=problem.line, message=problem.message, detail=problem.fix)])
                ]
            except CommandError as error:
                results = [pb.CaseResult(findings=[pb.Finding(line=1, message=str(error))])]
            for result in results:
                print(verdicts.add(file, result), flush=True)


async def _run(local: Local, file: Path, app: Path | None, only: str) -> list[pb.CaseResult]:
    cases = read_file(file)
    app = app or _app_of(file, Document(cases).value)
    request = pb.RunCasesRequest(cases=cases, app=read_file(app), only=only)
    while True:
        try:
            response = await CaseServiceStub(local.channel).RunCases(request, metadata=local.as_admin)
        except AioRpcError as error:
            raise CommandError(f"{app} cannot be tested. {Refusal.from_error(error).message}") from None
        if not response.wanted_files:
            return list(response.results)
        request.files.update({name: read_file(file.parent / name) for name in response.wanted_files})


def _case_files(path: Path) -> Iterator[Path]:
    if not path.exists():
        raise CommandError(f"{path}: No such file or directory")
    if not path.is_dir():
        yield path
    for folder, inner, names in os.walk(path):
        inner[:] = sorted(name for name in inner if not name.startswith(".") and name != "node_modules")
        yield from (Path(folder, name) for name in sorted(names) if name.lower().endswith(_CASES))


def _app_of(file: Path, cases: object) -> Path:
    """By its path from the case, or by its name, which is all that a recording knows."""
    named = cases.get("app") if isinstance(cases, dict) else None
    if not named or isinstance(named, dict):
        raise CommandError("The case names no app. Add `app: PATH`, or give --app.")
    if (named := str(named)).lower().endswith((*_YAML, ".json")):
        return file.parent / named
    for folder in file.parent, file.parent / "..", Path():
        files = [path for path in sorted(folder.iterdir()) if path.suffix in _YAML and not path.name.endswith(_CASES)]
        if len(found := [path for path in files if _name_in(path) == named]) == 1:
            return found[0]
        if found:
            raise CommandError(f"Several files hold the app {named}: {', '.join(map(str, found))}. Give `app` a path.")
    raise CommandError(f"No file near the case holds the app {named}. Give `app` its path, or use --app.")


@cache
def _name_in(path: Path) -> str | None:
    with suppress(InvalidApp, OSError, LookupError, TypeError):
        return str(Document(path.read_bytes()).value["app"]["name"])
    return None
