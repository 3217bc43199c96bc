"""`tailrace serve` in real processes, and a client of it."""

import base64
import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

COMMAND = [sys.executable, "-m", "tailrace_cli"]
ADMIN_TOKEN = "test-admin-token"
USER = "tester"


def clean_environment(**extra):
    """Nothing that could lead to a provider, a proxy or a collector."""
    kept = {name: os.environ[name] for name in ("PATH", "HOME", "LD_LIBRARY_PATH", "TMPDIR") if name in os.environ}
    return kept | {name: str(value) for name, value in extra.items()}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def alive(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] not in "ZX"
    return False


def run_command(folder, *arguments, **environment):
    command = [*COMMAND, *arguments]
    return subprocess.run(command, cwd=folder, env=clean_environment(**environment), capture_output=True, text=True)


def eventually(check, seconds=20):
    """The check's first true result."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.01)
    return result


class Server:
    def __init__(self, folder, environment):
        self.folder, self.data_dir, self.log = folder, folder / "data", folder / "server.log"
        self.port, self.grpc_port = free_port(), free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.environment = clean_environment(TAILRACE_ADMIN_TOKEN=ADMIN_TOKEN, **environment)
        self.http = httpx.Client(
            base_url=self.url, timeout=60, trust_env=False, limits=httpx.Limits(max_connections=None)
        )

    def start(self):
        options = ["--port", str(self.port), "--grpc-port", str(self.grpc_port), "--data-dir", self.data_dir]
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                [*COMMAND, "serve", *options], env=self.environment, cwd=self.folder, stderr=log, start_new_session=True
            )
        self.await_ready()
        return self

    def await_ready(self):
        def ready():
            assert self.process.poll() is None, self.log.read_text()
            with suppress(httpx.TransportError):
                return self.http.get("/readyz").status_code == 200

        eventually(ready, 60)

    @contextmanager
    def running(self):
        """Its log must show no fault afterwards."""
        try:
            yield self.start()
        finally:
            self.stop()
        assert "Traceback" not in self.log.read_text()

    def stop(self, number=signal.SIGTERM):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)
        self.process.wait(30)

    def pid_of(self, service):
        children = " ".join(path.read_text() for path in Path(f"/proc/{self.process.pid}/task").glob("*/children"))
        return next(int(pid) for pid in children.split() if service in Path(f"/proc/{pid}/cmdline").read_text())

    def kill(self, service):
        """And wait until it is back."""
        endings = self.log.read_text().count(f"{service} ended")
        os.kill(self.pid_of(service), signal.SIGKILL)
        eventually(lambda: self.log.read_text().count(f"{service} ended") > endings)
        self.await_ready()

    def admin(self, method, path, content=None, **options):
        headers = {"Authorization": f"Bearer {ADMIN_TOKEN}"}
        return self.http.request(method, f"/admin/v1{path}", content=content, headers=headers, **options)

    def put_source(self, name, kind, content=b"", **config):
        body = {"kind": kind, "config": config, "content": base64.b64encode(content).decode()}
        return self.admin("PUT", f"/tools/{name}", json=body)

    def add(self, source):
        response = self.admin("POST", "/apps", source)
        assert response.status_code == 201, response.text
        return App(self, response.json())


class App:
    """With a `query`, a call is a chat message. Without, it runs a workflow."""

    def __init__(self, server, created):
        self.http, self.id, self.key, self.needs = server.http, created["id"], created["api_key"], created["needs"]
        self.webhooks = created.get("webhooks")
        self.headers = {"Authorization": f"Bearer {self.key}"}

    def post(self, **body):
        """Blocking."""
        return self.http.post(**self._request(body))

    @contextmanager
    def stream(self, **body):
        """The events, as they come."""
        with self.http.stream("POST", **self._request({"response_mode": "streaming", **body})) as response:
            yield events_of(response)

    def run(self, **body):
        with self.stream(**body) as events:
            return Events(events)

    def follow(self, run_id, **parameters):
        url, parameters = f"/v1/workflow/{run_id}/events", {"user": USER, "after": "0", **parameters}
        with self.http.stream("GET", url, params=parameters, headers=self.headers) as response:
            return Events(events_of(response))

    def get(self, path, **parameters):
        return self.http.get(path, params=parameters, headers=self.headers)

    def status(self, run_id):
        return self.get(f"/v1/workflows/run/{run_id}").json()["status"]

    def ending(self, run_id):
        """Every event of a run, once it has ended."""
        return self.follow(run_id, continue_on_pause="true")

    def submit(self, token, action="yes", user=USER, **inputs):
        body = {"action": action, "inputs": inputs, "user": user}
        return self.http.post(f"/v1/form/human_input/{token}", json=body, headers=self.headers)

    def stop(self, run_id, user=USER):
        return self.http.post(f"/v1/workflows/tasks/{run_id}/stop", json={"user": user}, headers=self.headers)

    def _request(self, body):
        url = body.pop("url", "/v1/chat-messages" if "query" in body else "/v1/workflows/run")
        return {
            "url": url,
            "json": {"inputs": {}, "user": USER, **body},
            "headers": self.headers | body.get("headers", {}),
        }


def events_of(response):
    assert response.status_code == 200, response.read()
    rest = b""
    for received in response.iter_bytes():
        *lines, rest = (rest + received).split(b"\n")
        yield from (json.loads(line[6:]) for line in lines if line.startswith(b"data: "))


def until(events, name):
    """Reads events up to and including the next of this name."""
    seen = Events()
    for event in events:
        seen.append(event)
        if event["event"] == name:
            return seen
    raise AssertionError(f"no {name} in {seen}")


class Events(list):
    @property
    def names(self):
        return [event["event"] for event in self]

    @property
    def run_id(self):
        return self[0]["task_id"]

    @property
    def tokens(self):
        """Of the forms."""
        return [data["form_token"] for data in self.data("human_input_required")]

    def data(self, name):
        return [event["data"] for event in self if event["event"] == name]

    def node(self, node_id):
        """The data of the node's last node_finished."""
        return [data for data in self.data("node_finished") if data["node_id"] == node_id][-1]

    @property
    def result(self):
        return self.data("workflow_finished")[-1]

    @property
    def outputs(self):
        assert self.result["status"] != "failed", self.result["error"]
        return self.result["outputs"]

    @property
    def error(self):
        assert self.result["status"] == "failed", self.result
        return self.result["error"]

    @property
    def chunks(self):
        chunks = []
        for event in self:
            if event["event"] in ("message_replace", "text_replace"):
                chunks.clear()
            if event["event"] in ("message", "agent_message", "message_replace"):
                chunks.append(event["answer"])
            elif event["event"] in ("text_chunk", "text_replace"):
                chunks.append(event["data"]["text"])
        return chunks

    @property
    def text(self):
        return "".join(self.chunks)
