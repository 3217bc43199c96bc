"""A child's life: enter the jail, do one job, and reply."""

from __future__ import annotations

import os
import sys
from typing import NoReturn

from msgspec import Raw

from tailrace_sandbox.child import javascript, network, python, templates
from tailrace_sandbox.child.imports import Imports
from tailrace_sandbox.child.jail import Jail
from tailrace_sandbox.child.link import Link
from tailrace_sandbox.messages import LONGEST_MESSAGE, Confinement, Failed, Render, Result, Run, framed

_OUT_OF_MEMORY = framed(Failed("MemoryError", "The sandbox's memory limit was reached."))


class Worker:
    """Made in the zygote, so that each child finds it warm."""

    def __init__(self, confinement: Confinement) -> None:
        self._imports = Imports(confinement.packages_dir)
        templates.render(Render("{% for x in xs %}{{ x.y | default(1) + 1 }}{% endfor %}", Raw(b'{"xs": [{}]}'), 9))
        compile("def main(): pass", "", "exec")
        self._jail: Jail | None = None
        self._obstacle: OSError | None = None
        try:
            self._jail = Jail(confinement, self._imports.paths) if confinement.enabled else None
        except OSError as error:
            self._obstacle = error

    def serve(self, descriptor: int) -> NoReturn:
        try:
            os.dup2(sys.stdout.fileno(), sys.stderr.fileno())  # Standard output is the null device.
            link = Link(descriptor)
            try:
                reply = framed(_shortened(self._work(link)))
            except MemoryError:
                reply = _OUT_OF_MEMORY
            except UnicodeError as error:
                reply = framed(Failed("UnicodeError", f"The result is not valid text: {error}"))
            link.finish(reply)
        finally:
            os._exit(0)

    def _work(self, link: Link) -> Result:
        self._imports.install()
        network.connect_through(link)
        try:
            self._confine(link)
        except OSError as error:
            return Failed("NotConfined", str(error))
        match job := link.job():
            case Render():
                return templates.render(job)
            case Run():
                return python.run(job) if job.language == "python" else javascript.run(job)

    def _confine(self, link: Link) -> None:
        if self._obstacle:
            raise self._obstacle
        if self._jail:
            self._jail.enter()
            link.wait()
            self._jail.lock()


def _shortened(result: Result) -> Result:
    """An error is cut between words, as half of a secret would not be masked."""
    if isinstance(result, Failed) and len(result.message) > LONGEST_MESSAGE:
        return Failed(result.type, f"{result.message[:LONGEST_MESSAGE].rpartition(' ')[0]} …")
    return result
