"""Each service in a process of its own, on loopback, with several gateways and engines.

As a command, it takes the options of `tailrace serve`, and spreads connections to its port over two gateways.
"""

import argparse
import asyncio
import itertools
import os
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import grpc
import httpx
from grpc_health.v1.health_pb2 import HealthCheckRequest
from grpc_health.v1.health_pb2_grpc import HealthStub

from tests.support.backends import Nats, Postgres
from tests.support.s3 import s3
from tests.support.server import ADMIN_TOKEN, App, Server, clean_environment, eventually, free_port

SECRETS = {
    "TAILRACE_ADMIN_TOKEN": ADMIN_TOKEN,
    "TAILRACE_SERVICE_TOKEN": "test-service-token",
}


class Replica:
    def __init__(self, service, folder, environment, port):
        self.service, self.folder, self.environment, self.port = service, folder, environment, port
        self.log = folder / "log"
        self.command = [sys.executable, "-m", "tailrace_cli.supervised"]
        folder.mkdir(parents=True)

    def start(self):
        with self.log.open("ab") as log:
            command = [*self.command, self.service]
            self.process = subprocess.Popen(
                command, env=self.environment, cwd=self.folder, stderr=log, stdin=subprocess.PIPE
            )
        return self

    def await_ready(self):
        def ready():
            assert self.process.poll() is None, self.log.read_text()
            with suppress(grpc.RpcError), grpc.insecure_channel(f"127.0.0.1:{self.port}") as channel:
                return HealthStub(channel).Check(HealthCheckRequest(), timeout=5).status == 1

        eventually(ready, 120)

    def send(self, number):
        self.process.send_signal(number)

    def kill(self):
        self.process.kill()
        self.process.communicate()

    @property
    def is_up(self):
        return self.process.poll() is None


class Gateway(Replica):
    admin, add, put_source, await_ready = Server.admin, Server.add, Server.put_source, Server.await_ready

    def __init__(self, *arguments):
        super().__init__("gateway", *arguments)
        self.url = f"http://127.0.0.1:{self.port}"
        limits = httpx.Limits(max_connections=None)
        self.http = httpx.Client(base_url=self.url, timeout=90, trust_env=False, limits=limits)

    def reach(self, app):
        """The same app, through this gateway."""
        return App(self, {"id": app.id, "api_key": app.key, "needs": app.needs})


class Cluster:
    """`gateways` reach every engine. Each of `doors` reaches only the engine of the same number."""

    def __init__(self, folder, environment, engines=3, gateways=2, doors=0):
        ports = {name: free_port() for name in ("sandbox", "tools", "agents")}
        addresses = {f"TAILRACE_{name.upper()}_ADDRESS": f"127.0.0.1:{port}" for name, port in ports.items()}
        key = {"TAILRACE_ENCRYPTION_KEY": f"key of {folder}"}
        self.environment = shared = clean_environment(**SECRETS | key | addresses | environment)
        services = zip(("sandbox-runtime", "tool-execution", "agent-strategy"), ports.values(), strict=True)
        self.below = [Replica(name, folder / name, shared, port) for name, port in services]
        engine_ports = [free_port() for _ in range(engines)]
        self.engines = [
            Replica("graph-engine", folder / f"engine{port}", shared | _engines_at([port]), port)
            for port in engine_ports
        ]

        def gateway(engine_ports):
            port = free_port()
            environment = shared | _engines_at(engine_ports) | {"TAILRACE_PORT": str(port)}
            return Gateway(folder / f"gateway{port}", environment, port)

        self.gateways = [gateway(engine_ports) for _ in range(gateways)]
        self.doors = [gateway([port]) for port in engine_ports[:doors]]
        self.replicas = [*self.below, *self.engines, *self.gateways, *self.doors]

    def __enter__(self):
        for replica in self.replicas:
            replica.start()
        try:
            for replica in self.replicas:
                replica.await_ready()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error):
        for replica in self.replicas:
            replica.kill()

    def heal(self):
        for replica in self.replicas:
            replica.send(signal.SIGCONT) if replica.is_up else replica.start()
        for replica in self.replicas:
            replica.await_ready()

    def through_both(self, source):
        """An app, as the first engine serves it and as the second does."""
        here = self.doors[0].add(source)
        return here, self.doors[1].reach(here)

    @property
    def logs(self):
        return "\n".join(replica.log.read_text() for replica in self.replicas)


def _engines_at(ports):
    listed = ",".join(f"127.0.0.1:{port}" for port in ports)
    return {"TAILRACE_ENGINE_ADDRESS": f"ipv4:{listed}" if len(ports) > 1 else listed}


async def _balance(port, gateways):
    async def pipe(reader, writer):
        with suppress(OSError):
            while data := await reader.read(65536):
                writer.write(data)
                await writer.drain()
        writer.close()

    async def connect(reader, writer):
        their_reader, their_writer = await asyncio.open_connection("127.0.0.1", next(turns).port)
        await asyncio.gather(pipe(reader, their_writer), pipe(their_reader, writer))

    turns, stop = itertools.cycle(gateways), asyncio.Event()
    for number in signal.SIGTERM, signal.SIGINT:
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    await asyncio.start_server(connect, "127.0.0.1", port)
    await stop.wait()


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--port", type=int)
    parser.add_argument("--data-dir", type=Path)
    options = parser.parse_args()
    options.data_dir.mkdir(exist_ok=True)
    with ExitStack() as stack:
        given = {name: value for name, value in os.environ.items() if name.startswith("TAILRACE_")}
        given |= stack.enter_context(s3(options.data_dir)) | {
            "TAILRACE_DATABASE_URL": stack.enter_context(Postgres()).new_database(),
            "TAILRACE_NATS_URL": stack.enter_context(Nats()).url,
        }
        asyncio.run(_balance(options.port, stack.enter_context(Cluster(options.data_dir, given)).gateways))
