"""Runs JavaScript, on QuickJS."""

from __future__ import annotations

import hashlib
import hmac
import json
import os
import re
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlencode, urljoin, urlsplit

import _quickjs  # type: ignore[import-not-found]

from tailrace_sandbox.child.results import failed, returned
from tailrace_sandbox.messages import Failed, Result, Run

_RUNNER = Path(__file__).with_name("runner.js").read_text()
_HELPERS = Path(__file__).with_name("helpers.js").read_text()
# Compiling the helpers takes longer than most calls do.
_USES_HELPERS = re.compile("Buffer|Text(?:En|De)coder|URL|crypto|require|structuredClone|Timeout|Immediate")
_FRAME = re.compile(r"<input>:(\d+)")
_STACK_BYTES = 4 * 1024 * 1024


def run(job: Run) -> Result:
    context = _quickjs.Context()  # Made before the fork, it would give every call the same Math.random().
    context.set_max_stack_size(_STACK_BYTES)
    context.add_callable("__host", _host)
    # Every script has the same file name, so ours are told from the author's by starting below its last line.
    last_line = job.code.count("\n") + 1
    below = "\n" * last_line
    try:
        start = context.eval(below + _RUNNER)
        run_next_timer = context.eval(below + _HELPERS) if _USES_HELPERS.search(job.code) else lambda: False
        context.eval(f"{job.code}\n;undefined")
        if context.eval("typeof main") != "function":
            return Failed("ReferenceError", "The code defines no function main.")
        outcome = start(str(job.arguments, "utf-8"))
        while (text := outcome()) is None:
            if not (context.execute_pending_job() or run_next_timer()):
                return Failed("Error", "main returned a promise that never settles.")
    except _quickjs.JSException as error:
        return _failure(str(error), last_line)
    return returned(json.loads(text), job.max_bytes)


def _failure(report: str, last_line: int) -> Failed:
    heading, _, stack = report.partition("\n    at ")
    # With no room even for an error, QuickJS throws null.
    if heading.partition("\n")[0] in ("InternalError: out of memory", "null"):
        raise MemoryError
    named = re.fullmatch(r"(\w*(?:Error|Exception)|InvalidOutput)(?:: (.*))?", heading.strip(), re.DOTALL)
    kind, message = named.groups("") if named else ("Error", heading.strip().removesuffix("\nundefined"))
    if kind == "InvalidOutput":
        return Failed(kind, message)
    lines = [line for line in map(int, _FRAME.findall(stack)) if line <= last_line or kind == "SyntaxError"]
    return failed(kind, message, min(lines[0], last_line) if lines else None)


def _hash(name: str, data: str) -> str:
    return hashlib.new(name, bytes.fromhex(data)).hexdigest()


def _split_url(url: str, base: str) -> list[Any]:
    parts = urlsplit(urljoin(base, url.strip()))
    if not parts.scheme:
        raise ValueError("Invalid URL")
    return [parts.scheme, parts.username, parts.password, parts.hostname, parts.port, *parts[2:]]


# What helpers.js asks of Python. Bytes travel as hexadecimal text.
_HOST: dict[str, Callable[..., Any]] = {
    "encode": lambda text, codec: text.encode(codec, "replace").hex(),
    "decode": lambda data, codec: bytes.fromhex(data).decode(codec, "replace"),
    "hash": _hash,
    "hmac": lambda name, key, data: hmac.digest(bytes.fromhex(key), bytes.fromhex(data), name).hex(),
    "random": lambda count: os.urandom(count).hex(),
    "uuid": lambda: str(uuid.uuid4()),
    "sleep": time.sleep,
    "splitUrl": _split_url,
    "parseQuery": lambda query: parse_qsl(query, keep_blank_values=True),
    "formatQuery": lambda pairs: urlencode(list(map(tuple, pairs)), safe="*").replace("~", "%7E"),
}


def _host(request: str) -> str:
    name, *arguments = json.loads(request)
    try:
        return json.dumps({"value": _HOST[name](*arguments)})
    except (ValueError, TypeError, LookupError) as error:
        return json.dumps({"error": str(error)})
