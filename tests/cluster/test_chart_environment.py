"""The five services, started as the chart's containers would be. Each has a loopback address and volumes of its own."""

import re
import signal
import subprocess
import threading
from contextlib import ExitStack

import grpc
import pytest
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub

from tests.support.agents import agent, calls, tool
from tests.support.apps import answer, chat, node, start
from tests.support.certificates import Authority
from tests.support.kubernetes import of_kind, pods, render
from tests.support.programs import listening
from tests.support.s3 import s3
from tests.support.server import ADMIN_TOKEN, COMMAND, USER, Events, Server, clean_environment, eventually, until

HOSTS = {
    name: f"127.0.8.{number}"
    for number, name in enumerate(["gateway", "graph-engine", "agent-strategy", "tool-execution", "sandbox-runtime"], 1)
}


def environment_of(container, root, secrets):
    mounts = "|".join(mount["mountPath"] for mount in container["volumeMounts"])
    found = {
        name: value
        for source in container.get("envFrom", ())
        for name, value in secrets[source["secretRef"]["name"]].items()
    }
    for variable in container["env"]:
        if reference := variable.get("valueFrom", {}).get("secretKeyRef"):
            found[variable["name"]] = secrets[reference["name"]][reference["key"]]
        else:
            value = re.sub(rf"^({mounts}|/opt/packages)", lambda path: f"{root}{path[0]}", variable["value"])
            found[variable["name"]] = re.sub(
                r"tailrace-([\w-]+)\.apps\.svc\.cluster\.local\.", lambda name: HOSTS[name[1]], value
            )
    return found


def passes(container, probe):
    asked = container[probe]["grpc"]
    with grpc.insecure_channel(
        f"{HOSTS[container['name']]}:{asked['port']}", [("grpc.enable_http_proxy", 0)]
    ) as channel:
        reply = HealthStub(channel).Check(HealthCheckRequest(service=asked["service"]), timeout=10)
    return reply.status == HealthCheckResponse.SERVING


@pytest.fixture
def running(tmp_path, model, postgres, nats):
    with ExitStack() as stack:
        bucket, authority = stack.enter_context(s3(tmp_path)), Authority()
        url, endpoint = bucket.pop("TAILRACE_BUCKET"), bucket.pop("AWS_ENDPOINT_URL")
        own = {"ADMIN_TOKEN": ADMIN_TOKEN, "SERVICE_TOKEN": "s" * 32, "ENCRYPTION_KEY": "k" * 32}
        own |= {"DATABASE_URL": postgres.new_database(), "NATS_URL": nats.url}
        secrets = {
            "tailrace": {f"TAILRACE_{name}": value for name, value in own.items()},
            "s3": bucket,
            "models": {"TAILRACE_MODEL_BASE_URL": model.base_url},
        }
        objects = render(
            bucket={"url": url, "endpoint": endpoint, "existingSecret": "s3"},
            models={"existingSecret": "models"},
            publicGrpc=True,
        )
        (job,) = pods(objects)["migrate"]["containers"]
        migrating = clean_environment(**environment_of(job, tmp_path, secrets))
        subprocess.run([*COMMAND, *job["args"]], env=migrating, cwd=tmp_path, check=True)
        containers, processes = {name: pods(objects)[name]["containers"][0] for name in HOSTS}, {}
        for name, container in containers.items():
            root = tmp_path / name
            authority.issue(root / "etc/tailrace/tls")
            (root / "etc/tailrace/config").mkdir()
            for file_name, text in of_kind(objects, "ConfigMap")["config"]["data"].items():
                (root / "etc/tailrace/config" / file_name).write_text(text)
            port, environment = container["startupProbe"]["grpc"]["port"], environment_of(container, root, secrets)
            environment["TAILRACE_HOST"] = HOSTS[name]
            processes[name] = stack.enter_context(
                listening([*COMMAND, *container["args"]], port, root / "log", HOSTS[name], **environment)
            )
        for container in containers.values():
            eventually(lambda container=container: passes(container, "readinessProbe"), 60)
        server = Server(tmp_path, {})
        server.http.base_url = f"http://{HOSTS['gateway']}:{containers['gateway']['ports'][0]['containerPort']}"
        eventually(lambda: server.http.get("/readyz").is_success)
        yield server, containers, processes


def test_a_run_crosses_every_service_and_outlasts_the_stop_of_one(running, model):
    (server, containers, processes), stalled = running, threading.Event()
    model.script([calls("shell_run", {"script": "echo $((6 * 7))"})], ["It is ", stalled, "42."])
    read = node("read", "document-extractor", variable_selector=["start", "note"])
    app = server.add(chat(start(note="file"), read, agent(tool("shell")), answer("{{#read.text#}}{{#agent.text#}}")))
    uploaded = server.http.post(
        "/v1/files/upload", files={"file": ("note.txt", b"Well? ")}, data={"user": USER}, headers=app.headers
    )
    note = {"type": "document", "transfer_method": "local_file", "upload_file_id": uploaded.json()["id"]}

    with app.stream(query="?", inputs={"note": note}) as stream:
        seen = until(stream, "message")
        eventually(lambda: len(model.prompts) == 2)
        processes["agent-strategy"].send_signal(signal.SIGTERM)
        eventually(lambda: not passes(containers["agent-strategy"], "readinessProbe"))
        eventually(lambda: server.http.get("/readyz").status_code == 503)
        assert passes(containers["agent-strategy"], "livenessProbe")
        assert passes(containers["graph-engine"], "readinessProbe")
        stalled.set()
        events = Events([*seen, *stream])

    assert events.text == "Well? It is 42."
    assert "\n42\n" in model.prompts[-1][-1][1]
    assert len(model.prompts) == 2
    for process in processes.values():
        process.terminate()
    assert [process.wait(30) for process in processes.values()] == [0] * 5
