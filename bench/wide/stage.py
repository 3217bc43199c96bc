"""A server, what its apps reach, and a client for each of its interfaces."""

import base64
import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import grpc
import httpx
import msgspec

import tailrace
from bench import servers
from tailrace.runs.v1.service_pb2 import StartRunRequest
from tailrace.runs.v1.service_pb2_grpc import RunServiceStub
from tailrace_rpc.auth import bearer
from tests.support.web import Web

USER = "bench"


class App(NamedTuple):
    id: str
    key: str
    path: Path


class Job(NamedTuple):
    """A workflow with the input `value` and the output `result`. A value that is a path is a file."""

    app: App
    value: str | Path
    result: str


class Stage:
    def __init__(self, folder, port, channel, web, environment):
        self.folder, self.channel, self.web, self._environment = Path(folder), channel, web, environment
        self.url = f"http://127.0.0.1:{port}"
        self.http = httpx.Client(base_url=self.url, timeout=300, trust_env=False)
        self._clients = {}

    @classmethod
    @contextmanager
    def serving(cls, folder, **more):
        """Its web server answers /N with N bytes."""
        settings = {"DATA_DIR": folder, "EGRESS_ALLOW": "127.0.0.1", "DRAIN_SECONDS": "0", **more}
        grpc_port = servers.free_port()
        with (
            Web(lambda asked: asked.reply(200, b"x" * int(asked.path[1:]), content_type="text/plain")) as web,
            servers.model() as model,
            servers.tailrace(model, GRPC_PORT=str(grpc_port), **settings) as (port, _),
            grpc.insecure_channel(f"127.0.0.1:{grpc_port}", [("grpc.max_receive_message_length", -1)]) as channel,
        ):
            stage = cls(folder, port, channel, web, os.environ | servers.environment(model, **settings))
            with stage.http:
                yield stage
                for client in stage._clients.values():
                    client.close()

    def call(self, method, path, key=servers.TOKEN, **request):
        response = self.http.request(method, path, headers={"Authorization": f"Bearer {key}"}, **request)
        assert response.is_success, response.text
        return msgspec.json.decode(response.content)

    def last_event(self, method, path, key, **request):
        response = self.http.request(method, path, headers={"Authorization": f"Bearer {key}"}, **request)
        return msgspec.json.decode(response.content.rpartition(b"\ndata: ")[2])

    def command(self, *arguments):
        command = [sys.executable, "-m", "tailrace_cli", *map(str, arguments)]
        return subprocess.run(command, env=self._environment, capture_output=True, check=True).stdout

    def add(self, source):
        made = self.call("POST", "/admin/v1/apps", content=source)
        return App(made["id"], made["api_key"], self.write(f"{made['id']}.yml", source))

    def add_knowledge(self, name, passages):
        """Gives the base's id. It is searched by keyword."""
        base = self.call("POST", "/v1/datasets", json={"name": name, "indexing_technique": "economy"})["id"]
        rule = {"mode": "custom", "rules": {"segmentation": {"separator": "\n", "max_tokens": 1000}}}
        document = {"name": name, "text": "\n".join(passages), "process_rule": rule}
        self.call("POST", f"/v1/datasets/{base}/document/create-by-text", json=document)
        while self.call("GET", f"/v1/datasets/{base}/documents?status=queuing&status=indexing")["total"]:
            time.sleep(0.05)
        return base

    def write(self, name, content):
        (path := self.folder / name).write_bytes(content)
        return path

    def by_sse(self, job):
        last = self.last_event("POST", "/v1/workflows/run", job.app.key, content=self._body(job, "streaming"))
        return _result(last["data"])

    def by_blocking(self, job):
        return _result(self.call("POST", "/v1/workflows/run", job.app.key, content=self._body(job, "blocking"))["data"])

    def by_grpc(self, job):
        request = StartRunRequest(user=USER, inputs_json=msgspec.json.encode(self._inputs(job)))
        for response in RunServiceStub(self.channel).StartRun(request, metadata=bearer(job.app.key)):
            last = response.events[-1]
        return msgspec.json.decode(last.run_finished.outputs_json)["result"]

    def by_openai(self, job):
        content = job.value
        if isinstance(content, Path):
            data = f"data:text/csv;base64,{base64.b64encode(content.read_bytes()).decode()}"
            content = [{"type": "file", "file": {"filename": content.name, "file_data": data}}]
        body = msgspec.json.encode({"model": "bench", "messages": [{"role": "user", "content": content}]})
        return self.call("POST", "/v1/chat/completions", job.app.key, content=body)["choices"][0]["message"]["content"]

    def by_python(self, job):
        if job.app not in self._clients:
            self._clients[job.app] = tailrace.connect(self.url, job.app.key)
        return self._clients[job.app].run({"value": job.value}).outputs["result"]

    def by_cli(self, job):
        path = job.value if isinstance(job.value, Path) else self.write("value.txt", job.value.encode())
        return json.loads(self.command("run", job.app.path, "-i", f"value=@{path}"))["result"]

    def _body(self, job, mode):
        return msgspec.json.encode({"inputs": self._inputs(job), "user": USER, "response_mode": mode})

    def _inputs(self, job):
        if not isinstance(job.value, Path):
            return {"value": job.value}
        form = {"data": {"user": USER}, "files": {"file": (job.value.name, job.value.read_bytes())}}
        file_id = self.call("POST", "/v1/files/upload", job.app.key, **form)["id"]
        return {"value": {"type": "document", "transfer_method": "local_file", "upload_file_id": file_id}}


INTERFACES = {
    "SSE": Stage.by_sse,
    "blocking": Stage.by_blocking,
    "gRPC": Stage.by_grpc,
    "OpenAI": Stage.by_openai,
    "Python": Stage.by_python,
    "CLI": Stage.by_cli,
}


def _result(ending):
    assert ending["status"] == "succeeded", ending["error"]
    return ending["outputs"]["result"]
