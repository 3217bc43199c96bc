"""Runs Python."""

from __future__ import annotations

import json
import os
import sys
import traceback
from base64 import b64decode
from types import CoroutineType, ModuleType

import msgspec

from tailrace_egress import EgressDenied
from tailrace_sandbox.child.results import failed, returned
from tailrace_sandbox.messages import Failed, Result, Run

_FILE = "<code>"
_LONGEST_CHAIN = 20
# Dify runs code in a script that has imported these, and apps use them without an import of their own.
_GIVEN = {"json": json, "os": os, "sys": sys, "traceback": traceback, "b64decode": b64decode}


def run(job: Run) -> Result:
    module = sys.modules["__main__"] = ModuleType("__main__")
    vars(module).update(_GIVEN)
    sys.argv = [_FILE]
    try:
        exec(compile(job.code, _FILE, "exec", dont_inherit=True), vars(module))
        if not callable(main := vars(module).get("main")):
            return Failed("NameError", "The code defines no function main.")
        value = main(**msgspec.json.decode(job.arguments))
        if isinstance(value, CoroutineType):
            import asyncio

            value = asyncio.run(value)
    except MemoryError:
        vars(module).clear()  # Room for the reply.
        raise
    except BaseException as error:
        return _failure(error)
    return returned(value, job.max_bytes)


def _failure(error: BaseException) -> Failed:
    if isinstance(error, SyntaxError) and error.filename == _FILE:
        return failed(type(error).__name__, error.msg, error.lineno)
    lines = [line for frame, line in traceback.walk_tb(error.__traceback__) if frame.f_code.co_filename == _FILE]
    message, denial = str(error), str(_denial_behind(error) or "")
    return failed(
        type(error).__name__, message if denial in message else f"{message}: {denial}", lines[-1] if lines else None
    )


def _denial_behind(error: BaseException) -> EgressDenied | None:
    """Some clients drop the policy's message."""
    cause: BaseException | None = error
    for _ in range(_LONGEST_CHAIN):
        if cause is None or isinstance(cause, EgressDenied):
            return cause
        cause = cause.__cause__ or cause.__context__
    return None
