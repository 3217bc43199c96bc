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

from bench.apps import agent, chain
from bench.load import Target

HERE = Path(__file__).parent
TOKEN = "bench"


@contextmanager
def tailrace(folder, sizes):
    with _tailrace(folder) as (port, _):
        yield {nodes: Target(port, "/v1/workflows/run", _import(port, chain(nodes)), 2 * nodes) for nodes in sizes}


@contextmanager
def agents(folder, model_port):
    with _tailrace(folder, TAILRACE_MODEL_BASE_URL=f"http://127.0.0.1:{model_port}") as (port, process):
        yield Target(port, "/v1/workflows/run", _import(port, agent()), 18, b'Wednesday.","value":"%s"}'), process


def cpu_seconds(supervisor):
    """Of each service so far, in user and kernel mode, with all its threads."""
    children = " ".join(path.read_text() for path in Path(f"/proc/{supervisor.pid}/task").glob("*/children"))
    seconds = {}
    for process in (Path(f"/proc/{pid}") for pid in children.split()):
        ticks = (process / "stat").read_text().rpartition(")")[2].split()[11:13]
        seconds[(process / "cmdline").read_text().split("\0")[-3]] = sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
    return seconds


@contextmanager
def _tailrace(folder, **environment):
    port = free_port()
    command = [sys.executable, "-m", "tailrace_cli", "serve", "--port", str(port), "--data-dir", f"{folder}/tailrace"]
    with _server(command, port, TAILRACE_ADMIN_TOKEN=TOKEN, TAILRACE_LOG_LEVEL="warning", **environment) as process:
        yield port, process


@contextmanager
def langgraph(folder, sizes):
    port, script = free_port(), HERE / "peers/langgraph_server.py"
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
            yield process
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


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]
