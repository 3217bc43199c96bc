"""`tailrace check`."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import uvloop

from tailrace.admin.v1.service_pb2 import CheckAppRequest
from tailrace.admin.v1.service_pb2_grpc import AdminServiceStub
from tailrace_cli.arguments import read_file
from tailrace_cli.findings import describe
from tailrace_cli.hosting import Local, local_engine
from tailrace_rpc.messages import as_json


def check_files(files: list[Path], print_json: bool) -> bool:
    """True if each could run."""
    reports = uvloop.run(_check_all({path: read_file(path) for path in files}))
    if print_json:
        print(
            json.dumps(
                [{"file": str(path), **report} for path, report in reports.items()], ensure_ascii=False, indent=2
            )
        )
    else:
        for path, report in reports.items():
            print("\n".join(describe(path, report)) or f"{path}: ok")
    return not any(map(has_errors, reports.values()))


async def check_source(local: Local, source: bytes) -> dict[str, Any]:
    return as_json(
        await AdminServiceStub(local.channel).CheckApp(CheckAppRequest(source=source), metadata=local.as_admin)
    )


def has_errors(report: dict[str, Any]) -> bool:
    return any(problem["severity"] == "error" for problem in report["problems"])


async def _check_all(sources: dict[Path, bytes]) -> dict[Path, dict[str, Any]]:
    async with local_engine() as local:
        return {path: await check_source(local, source) for path, source in sources.items()}
