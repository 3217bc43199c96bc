"""PostgreSQL and NATS on loopback."""

import itertools
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from tests.support.programs import program
from tests.support.server import clean_environment, eventually, free_port


class Postgres:
    def __init__(self):
        self.port, self._numbers = free_port(), itertools.count()
        self._as = {"user": "postgres"} if os.geteuid() == 0 else {}  # It refuses to run as root.

    def __enter__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="tailrace-postgres-"))
        if self._as:
            shutil.chown(self._folder, "postgres")
        self._call("initdb", "--no-sync", "-A", "trust", "-U", "test", "-E", "UTF8", self._folder).check_returncode()
        self.start()
        return self

    def __exit__(self, *error):
        self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        options = ["-D", self._folder, "-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-N", "200"]
        self.process = subprocess.Popen([program("postgres"), *options], **self._options(stderr=subprocess.DEVNULL))
        eventually(lambda: not self._call("pg_isready", "-h", "127.0.0.1", "-p", str(self.port)).returncode, 60)

    def stop(self):
        """As in a crash: with no checkpoint, and no word to its clients."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def new_database(self):
        name = f"test{next(self._numbers)}"
        self._call("createdb", "-h", "127.0.0.1", "-p", str(self.port), "-U", "test", name).check_returncode()
        return f"postgresql://test@127.0.0.1:{self.port}/{name}"

    def sql(self, url, statements):
        done = self._call("psql", "-XAtq", "-v", "ON_ERROR_STOP=1", "-c", statements, url)
        assert not done.returncode, done.stderr
        return done.stdout.decode().strip()

    def _call(self, name, *arguments):
        beside = program("postgres").resolve().with_name(name)
        return subprocess.run([beside, *arguments], **self._options(capture_output=True))

    def _options(self, **more):
        return {"env": clean_environment(), "cwd": "/", **self._as, **more}


class Nats:
    def __init__(self):
        self.port = free_port()
        self.url = f"nats://127.0.0.1:{self.port}"

    def __enter__(self):
        self._folder = tempfile.mkdtemp(prefix="tailrace-nats-")
        self.start()
        return self

    def __exit__(self, *error):
        self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        options = ["-a", "127.0.0.1", "-p", str(self.port), "-js", "-sd", self._folder]
        self.process = subprocess.Popen([program("nats-server"), *options], stderr=subprocess.DEVNULL)

    def stop(self):
        self.process.kill()
        self.process.wait()
