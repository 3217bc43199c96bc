"""Follows a page as its reader would, in a checkout beside a running server."""

import json
import re
import shutil
import subprocess
import sys

from tests.docs.pages import ROOT
from tests.support.agents import calls
from tests.support.model import frames
from tests.support.server import free_port
from tests.support.web import Web

_COMMANDS = {
    "activate": "",
    # A page's own server starts on another port, and is ended once it is ready.
    "tailrace": """
        [ "$1" = serve ] || exec python -m tailrace_cli "$@"
        python -m tailrace_cli "$@" --port $SPARE_PORT &
        until curl -so /dev/null 127.0.0.1:$SPARE_PORT/readyz; do kill -0 $! || exit 1; sleep 0.1; done
        kill $! && wait $!
    """,
    # What a page fetches with it is among the tests' dependencies.
    "uvx": 'exec "$@"',
}
_FOR_THE_READER_TO_FILL_IN = re.compile(r"^export \w+=\S*\.\.\.$", re.MULTILINE)


def install_commands(folder):
    (commands := folder / ".venv/bin").mkdir(parents=True)
    for name, script in _COMMANDS.items():
        (commands / name).write_text(f"#!/bin/sh\n{script}")
        (commands / name).chmod(0o755)
    return commands


class Assistant(Web):
    """A model that looks an order up and refunds it if it can, and otherwise repeats the last message."""

    def __init__(self):
        super().__init__(self._respond)
        self.base_url, self.requests = f"{self.url}/v1", []

    def _respond(self, exchange):
        self.requests.append(request := json.loads(exchange.body))
        offered = {tool["function"]["name"] for tool in request.get("tools", [])}
        done = sum(message["role"] == "tool" for message in request["messages"])
        wanted = [calls(name, {"order": "A-17"}) for name in ("find_order", "refund")[done:] if name in offered]
        exchange.stream(frames(wanted[:1] or [str(request["messages"][-1]["content"])]))


class Reader:
    def __init__(self, folder, server, model, notes):
        self.folder, self.server, self.model = folder, server, model
        self.printed = ""
        self.preludes = {}  # Python to run first, by a word of the block.
        self.learns = {}  # Variables to copy from what is printed, by their patterns.
        self._addresses = {
            "127.0.0.1:8080": f"127.0.0.1:{server.port}",
            "127.0.0.1:50051": f"127.0.0.1:{server.grpc_port}",
            "https://notes.example.com": notes.url,
        }
        self.variables = server.environment | {
            "TAILRACE_PORT": str(server.port),
            "TAILRACE_URL": server.url,
            "SPARE_PORT": str(free_port()),
            "CURL_HOME": str(folder),
            "MAKEFLAGS": "READY=",  # All is installed.
        }
        shutil.copytree(ROOT / "examples", folder / "examples", ignore=shutil.ignore_patterns("grpc"))
        shutil.copy(ROOT / "Makefile", folder)
        (folder / ".venv").symlink_to(server.folder / ".venv")
        (folder / ".tailrace").symlink_to(server.data_dir)
        self.write(".curlrc", "fail-with-body")

    def write(self, name, content):
        (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def follow(self, block):
        if block.language == "sh":
            self.shell(_FOR_THE_READER_TO_FILL_IN.sub("", block.text))
        elif block.language == "python":
            prelude = "".join(code for word, code in self.preludes.items() if word in block.text)
            self._run([sys.executable, "-c"], prelude + block.text)
        elif block.language == "transcript":
            command, *shown = block.text.splitlines()
            printed = _without_numbers(self.shell(command.removeprefix("$ "), check=False)).splitlines()
            for line in _without_numbers("\n".join(shown)).splitlines():
                assert line in (*printed, "...", ""), f"{block} shows a line that is not in:\n{self.printed}"
        elif named := re.match(r"# (\S+\.yml)\n", block.text):
            self.write(named[1], block.text)

    def shell(self, script, check=True):
        return self._run(["bash", "-euo", "pipefail", "-c"], script, check)

    def _run(self, command, script, check=True):
        for written, real in self._addresses.items():
            script = script.replace(written, real)
        done = subprocess.run(
            [*command, script], cwd=self.folder, env=self.variables, input="", capture_output=True, text=True
        )
        printed = done.stdout + done.stderr
        assert done.returncode == 0 or not check, f"{script}\n{printed}"
        self.printed += printed
        self.variables |= {name: found[0] for name, way in self.learns.items() if (found := re.search(way, printed))}
        return printed


def _without_numbers(text):
    """Or ids, or the spaces that line columns up."""
    return re.sub(r"[ \t]+", " ", re.sub(r"[0-9a-f-]{36}|\d+", "0", text))
