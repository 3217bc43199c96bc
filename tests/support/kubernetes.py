"""Helm, and a real kube-apiserver on loopback. No pod ever runs on it."""

import json
import ssl
import subprocess
from contextlib import contextmanager
from pathlib import Path

import httpx
import yaml

from tests.support.certificates import Authority
from tests.support.programs import listening, program
from tests.support.server import clean_environment, eventually, free_port

DEPLOY = Path(__file__).parents[2] / "deploy"
NAMESPACE = "apps"
REQUIRED = {"publicUrl": "https://tailrace.example", "bucket": {"url": "s3://tailrace/files"}}


def render(**values):
    """The chart's objects. Raises ValueError with Helm's words."""
    options = ["--namespace", NAMESPACE, "--kube-version", "1.34.0", "--values", "-"]
    command = [program("helm"), "template", "tailrace", DEPLOY / "chart", *options]
    given = json.dumps(REQUIRED | values)
    done = subprocess.run(command, input=given, env=clean_environment(), capture_output=True, text=True)
    if done.returncode:
        raise ValueError(done.stderr)
    return [found for found in yaml.safe_load_all(done.stdout) if found]


def component(found):
    return found["metadata"]["labels"]["app.kubernetes.io/component"]


def of_kind(objects, *kinds):
    return {component(found): found for found in objects if found["kind"] in kinds}


def pods(objects):
    workloads = of_kind(objects, "Deployment", "StatefulSet", "Job")
    return {name: workload["spec"]["template"]["spec"] for name, workload in workloads.items()}


@contextmanager
def api_server(folder):
    """Its client. The namespace enforces the restricted Pod Security level."""
    port, store_port, tls = free_port(), free_port(), Authority().issue(folder, "localhost")
    store, peers = f"http://127.0.0.1:{store_port}", f"http://127.0.0.1:{free_port()}"
    (folder / "tokens.csv").write_text("test-token,tester,1,system:masters\n")
    etcd = [
        program("etcd"),
        f"--data-dir={folder / 'etcd'}",
        f"--listen-client-urls={store}",
        f"--advertise-client-urls={store}",
        f"--listen-peer-urls={peers}",
        f"--initial-advertise-peer-urls={peers}",
        f"--initial-cluster=default={peers}",
    ]
    server = [
        program("kube-apiserver"),
        f"--etcd-servers={store}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        f"--secure-port={port}",
        f"--tls-cert-file={tls.certificate}",
        f"--tls-private-key-file={tls.key}",
        f"--token-auth-file={folder / 'tokens.csv'}",
        f"--service-account-key-file={tls.key}",
        f"--service-account-signing-key-file={tls.key}",
        "--service-account-issuer=https://localhost",
        "--service-cluster-ip-range=10.0.0.0/24",
        "--disable-admission-plugins=ServiceAccount",  # A dry run leaves no accounts for its pods to name.
    ]
    client = httpx.Client(
        base_url=f"https://localhost:{port}",
        headers={"Authorization": "Bearer test-token"},
        verify=ssl.create_default_context(cafile=tls.authority),
        trust_env=False,
        timeout=60,
    )
    with listening(etcd, store_port, folder / "etcd.log"), listening(server, port, folder / "api.log"), client:
        eventually(lambda: client.get("/readyz").is_success, 90)
        labels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
        client.post("/api/v1/namespaces", json={"metadata": {"name": NAMESPACE, "labels": labels}}).raise_for_status()
        yield client


def objections(client, found):
    """What a strict server-side dry run refuses or warns of."""
    version, kind = found["apiVersion"], found["kind"].lower()
    resource = f"{kind[:-1]}ies" if kind.endswith("y") else f"{kind}s"
    path = f"/{'apis' if '/' in version else 'api'}/{version}/namespaces/{NAMESPACE}/{resource}"
    response = client.post(path, json=found, params={"dryRun": "All", "fieldValidation": "Strict"})
    return [*response.headers.get_list("warning"), *([] if response.is_success else [response.json()["message"]])]
