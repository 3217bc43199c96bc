"""The engine's metrics. `docs/telemetry.md` lists them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from tailrace.events import RunFinished
from tailrace_rpc.metrics import SECONDS, Counter, Gauge, Histogram

_APP = ("tailrace.app.id", "tailrace.app.name")

DURATION = Histogram("tailrace.run.duration", "s", "Work on a run, up to its pause or end.", _APP, SECONDS)
TOKENS = Counter("tailrace.run.tokens", "{token}", "The tokens of an app's runs.", (*_APP, "gen_ai.token.type"))
COST = Counter("tailrace.run.cost", "{USD}", "What an app's runs have cost, in US dollars.", _APP)
ACTIVE = Gauge("tailrace.runs.active", "{run}", "The runs in memory.")
# A queue is one call of `QUEUED.follow((name,), length)`, or is kept up to date by `waiting_for`.
QUEUED = Gauge("tailrace.runs.queued", "{run}", "Runs that are admitted, and wait to work.", ("tailrace.queue",))
QUEUED.add(("turn",), 0)
QUEUED.add(("room",), 0)

_ENDED = Counter("tailrace.runs", "{run}", "Runs that have ended.", (*_APP, "tailrace.run.status"))
_FAILURES = Counter("tailrace.node.failures", "{node}", "Nodes that have failed, handled or not.", _APP)


def count_ending(app_id: str, app_name: str, result: RunFinished) -> None:
    """Not for a layer to do, as a run that is stopped while it is paused meets none."""
    _ENDED.add((app_id, app_name, result.status))
    if result.failures:
        _FAILURES.add((app_id, app_name), result.failures)


@contextmanager
def waiting_for(queue: str) -> Iterator[None]:
    QUEUED.add((queue,))
    try:
        yield
    finally:
        QUEUED.add((queue,), -1)
