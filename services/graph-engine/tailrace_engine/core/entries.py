"""The entries of a journal. A run's state is a fold over them, and nothing else is saved about it.

This is a stored format: a field may be added at the end of an entry, with a default, but never changed.
"""

from __future__ import annotations

from msgspec import Struct

from tailrace.executions import Outcome, Values

# An execution: its node's id, and the round of each container around it.
Key = tuple[str, tuple[int, ...]]


class _Entry(Struct, array_like=True, gc=False):
    pass


class Begun(_Entry, tag="begun"):
    at: float
    inputs: Values
    system: Values
    conversation: Values


class Opened(_Entry, tag="opened"):
    """A container reads its inputs and starts its first rounds."""

    at: float
    key: Key


class Streamed(_Entry, tag="streamed"):
    """Pieces of a node's text or reasoning. Each stays apart, as each is an event with an id."""

    key: Key
    texts: list[str]
    reasoning: bool


class Attempted(_Entry, tag="attempted"):
    at: float
    key: Key
    outcome: Outcome


class Recovered(_Entry, tag="recovered"):
    """A new epoch. What was in flight starts again."""

    at: float


class Ended(_Entry, tag="ended"):
    at: float
    error: str = ""
    """Set if the run was failed from outside its graph."""


Entry = Begun | Opened | Streamed | Attempted | Recovered | Ended
