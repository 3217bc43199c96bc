"""Mends JSON that is a little broken, for a bounded effort."""

from __future__ import annotations

import sys
from itertools import count

# On some garbage the library takes quadratic time, and nothing else runs meanwhile. Its steps are counted and not
# timed, so that a replay ends the same way.
_STEPS_A_CHARACTER = 100
_MOST_STEPS = 3_000_000


class _GivenUp(Exception): ...


def repaired(text: str) -> str:
    """Raises ValueError. Empty if there is no JSON in the text."""
    import json_repair

    most, steps, profiler = min(_STEPS_A_CHARACTER * (len(text) + 1000), _MOST_STEPS), count(), sys.getprofile()

    def step(*_: object) -> None:
        if next(steps) == most:
            raise _GivenUp

    try:
        sys.setprofile(step)
        return json_repair.repair_json(text, skip_json_loads=True)
    except (_GivenUp, RecursionError):
        raise ValueError("it is too broken to repair") from None
    finally:
        sys.setprofile(profiler)
