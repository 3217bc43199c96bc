"""Starts Tailrace with its defaults, and its peers."""

import json
import os
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

from bench.apps import chain
from bench.load import Target

HERE = Path(__file__).parent
TOKEN = "bench"


@contextmanager
def tailrace(folder, sizes):
    port = _free_port()
    command = [sys.executable, "-m", "tailrace_cli", "serve", "--port", str(port), "--data-dir", f"{folder}/tailrace"]
    with _server(command, port, TAILRACE_ADMIN_TOKEN=TOKEN, TAILRACE_LOG_LEVEL="warning"):
        yield {nodes: Target(port, "/v1/workflows/run", _import(port, chain(nodes)), 2 * nodes) for nodes in sizes}


@contextmanager
def langgraph(folder, sizes):
    port, script = _free_port(), HERE / "peers/langgraph_server.py"
    command = [HERE / ".peers/bin/python", script, str(port), f"{folder}/langgraph.db", *map(str, sizes)]
    with _server(command, port, LANGSMITH_TRACING="false"):
        yield {nodes: Target(port, f"/chain/{nodes}", "none", 2 * nodes) for nodes in sizes}


def _import(port, source):
    url, headers = f"http://127.0.0.1:{port}/admin/v1/apps", {"Authorization": f"Bearer {TOKEN}"}
    return json.load(urllib.request.urlopen(urllib.request.Request(url, source, headers)))["api_key"]


@contextmanager
def _server(command, port, **environment):
    with subprocess.Popen(command, env=os.environ | environment) as process:
        try:
            _await_ready(process, port)
            yield
        finally:
            process.terminate()


def _await_ready(process, port):
    for _ in range(600):
        with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/readyz"):
            return
        if process.poll() is not None:
            break
        time.sleep(0.05)
    raise SystemExit(f"{process.args} did not become ready")


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]
