"""The programs that tests start."""

import os
import shutil
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.server import clean_environment, eventually

TOOLS = Path(__file__).parents[2] / ".tools" / "conda" / "bin"


def program(name):
    """Its path. Without it the test is skipped, or fails if the variable CI is set."""
    postgres = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    folders = [*os.get_exec_path(), TOOLS, "/usr/sbin", *postgres]
    if found := shutil.which(name, path=os.pathsep.join(map(str, folders))):
        return Path(found)
    give_up = pytest.fail if os.environ.get("CI") else pytest.skip
    return give_up(f"{name} is not installed. Run .ci/install")


@contextmanager
def listening(command, port, log, host="127.0.0.1", **environment):
    """The command's process, from when its port on loopback is open."""

    def is_open():
        assert process.poll() is None, log.read_text()
        with socket.socket() as probe:
            return probe.connect_ex((host, port)) == 0

    with log.open("ab") as output:
        process = subprocess.Popen(
            command, env=clean_environment(**environment), cwd=log.parent, stdout=output, stderr=output
        )
    try:
        eventually(is_open, 90)
        yield process
    finally:
        process.kill()
        process.wait()
