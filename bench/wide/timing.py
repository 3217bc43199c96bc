"""Times a piece of work at two sizes, and prints a row."""

import os
import time
from typing import NamedTuple

from bench import servers

_REPEATS, _ENOUGH_SECONDS = 5, 0.2


class Cost(NamedTuple):
    ms: float
    cpu_ms: float
    """Of every process but this one."""


def heading(text):
    print(f"\n{text:56}{'Usual, ms':>11}{'Tenfold':>10}{'Ratio':>8}{'CPU, usual':>13}{'Tenfold':>10}")


def row(label, usual, tenfold):
    times = f"{usual.ms:11,.1f}{tenfold.ms:10,.1f}{tenfold.ms / usual.ms:8.1f}"
    print(f"  {label:54}{times}{usual.cpu_ms:13,.0f}{tenfold.cpu_ms:10,.0f}", flush=True)


def rows(usual, tenfold):
    for label in usual:
        row(label, usual[label], tenfold[label])


def cost(work, expected, repeats=_REPEATS):
    """The best time of a few, and their mean CPU. Slow work is done once."""
    samples, before = [], _cpu_seconds()
    while len(samples) < repeats and sum(samples) < _ENOUGH_SECONDS:
        began = time.perf_counter()
        result = work()
        samples.append(time.perf_counter() - began)
        assert result == expected, f"A wrong result: {str(result)[:300]}"
    return Cost(1000 * min(samples), 1000 * max(0, _cpu_seconds() - before) / len(samples))


def _cpu_seconds():
    while True:
        try:
            return servers.cpu_seconds(os.getpid()) - sum(os.times()[:2])
        except OSError:  # A process ended while it was read.
            continue
