"""Starts Tailrace with its defaults, its peers and the model, and reads what their processes use."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from bench.load import Target

HERE = Path(__file__).parent
THEIR_PYTHON = HERE / ".peers/theirs/bin/python"
TOKEN = "bench"


class Server(NamedTuple):
    port: int
    pid: int

    def add(self, source, check, path="/v1/workflows/run"):
        url, headers = f"http://127.0.0.1:{self.port}/admin/v1/apps", {"Authorization": f"Bearer {TOKEN}"}
        key = json.load(urllib.request.urlopen(urllib.request.Request(url, source, headers)))["api_key"]
        return Target(self.port, path, key, check)


def scratch():
    """Beside the checkout, since /tmp may be memory, where a sync costs nothing."""
    return tempfile.TemporaryDirectory(dir=HERE / ".peers")


@contextmanager
def model():
    port = free_port()
    with _server([sys.executable, "-m", "bench.model", str(port)], port):
        yield port


@contextmanager
def tailrace(model_port=1, **more):
    port = free_port()
    with scratch() as folder:
        command = [sys.executable, "-m", "tailrace_cli", "serve", "--port", str(port)]
        with _server(command, port, **environment(model_port, **{"DATA_DIR": folder} | more)) as server:
            yield server


def environment(model_port, **more):
    settings = {"ADMIN_TOKEN": TOKEN, "LOG_LEVEL": "warning", "MODEL_BASE_URL": f"http://127.0.0.1:{model_port}"} | more
    return {f"TAILRACE_{name}": value for name, value in settings.items()}


@contextmanager
def langgraph(model_port=1):
    port = free_port()
    with scratch() as folder:
        command = [THEIR_PYTHON, HERE / "peers/langgraph_server.py", str(port), f"{folder}/db", str(model_port)]
        with _server(command, port, LANGSMITH_TRACING="false") as server:
            yield server


def cpu_seconds(*pids):
    """Of these processes and all below them so far, in user and kernel mode, with what their ended children used."""
    stats = [(process / "stat").read_text().rpartition(")")[2].split() for pid in pids for process in _tree(pid)]
    return sum(int(ticks) for stat in stats for ticks in stat[11:15]) / os.sysconf("SC_CLK_TCK")


def resident_bytes(pid):
    """Of a process and all below it. A page that several share counts for each."""
    return sum(int((process / "statm").read_text().split()[1]) for process in _tree(pid)) * os.sysconf("SC_PAGESIZE")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def _tree(pid):
    yield (process := Path(f"/proc/{pid}"))
    for children in process.glob("task/*/children"):
        for child in children.read_text().split():
            yield from _tree(child)


@contextmanager
def _server(command, port, **variables):
    with subprocess.Popen(command, env=os.environ | variables) as process:
        try:
            _await_ready(process, port)
            yield Server(port, process.pid)
        finally:
            process.terminate()


def _await_ready(process, port):
    for _ in range(1200):
        with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/readyz"):
            return
        if process.poll() is not None:
            break
        time.sleep(0.05)
    raise SystemExit(f"{process.args} did not become ready")
