"""Layers wrap the execution of every run. Register a subclass of `Layer` in the entry point group below."""

from __future__ import annotations

from typing import Protocol

from tailrace.events import Event, RunFinished
from tailrace.executions import Execution, Outcome
from tailrace.usage import Usage

ENTRY_POINT_GROUP = "tailrace.layers"


class Run(Protocol):
    """What a layer may know of its run, and do to it."""

    @property
    def id(self) -> str: ...

    @property
    def app_id(self) -> str: ...

    @property
    def app_name(self) -> str: ...

    @property
    def user(self) -> str: ...

    @property
    def usage(self) -> Usage:
        """What the run's finished model calls have consumed."""

    @property
    def approvals(self) -> int:
        """How often the operator has let the run go on after `pause`."""

    def pause(self, reason: str) -> None:
        """Start no more nodes that call a model or anything else, until the operator approves."""

    def fail(self, reason: str) -> None:
        """End the run as failed. No further node executes, and those in flight are cancelled."""


class Layer:
    """One instance serves one run, from its start or resumption to its pause or end. Override the hooks that you need.

    Layers nest: `before_` hooks run from the outermost layer in, and `after_` hooks from the innermost out.
    Hooks run on the engine's event loop, so they must not block. One that raises fails the run.
    Secrets are masked in all that a hook is given. Replaying a journal calls no hook.
    """

    def __init__(self, run: Run) -> None:
        self.run = run

    def before_run(self) -> None:
        """The run starts, resumes, or is picked up after a crash."""

    def after_run(self, result: RunFinished | None) -> None:
        """The run has ended, or with None, has paused or been interrupted."""

    def before_node(self, execution: Execution) -> None:
        """An attempt is about to be made. Context variables set here are seen by the node."""

    def after_node(self, execution: Execution, outcome: Outcome | None) -> None:
        """The attempt is over, or with None, was cancelled. It has the context of `before_node`."""

    def on_usage(self, execution: Execution, usage: Usage) -> None:
        """A model call has ended. An agent makes many in one attempt."""

    def on_event(self, event: Event) -> None:
        """An event was produced. Clients see it once the journal has it."""
