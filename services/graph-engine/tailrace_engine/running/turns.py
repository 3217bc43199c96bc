"""The turns of a conversation go one at a time, in the order in which they came."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tailrace_engine.running.locks import Locks
from tailrace_engine.store.commits import Rows
from tailrace_rpc.refusals import Refusal, not_found


class Place:
    """At the head of a line."""

    def __init__(self, release: Callable[[], None] = lambda: None) -> None:
        self.release = release

    def rows(self) -> Rows:
        """What goes with the next commit of the run that has it."""
        return {}


class Turns:
    """On one machine."""

    def __init__(self) -> None:
        self._locks = Locks()
        self._kept: dict[str, Place] = {}

    async def acquire(self, line: str, new: bool = False) -> Place:
        """`new` says that nobody else knows of the line yet."""
        lock = self._locks[line]
        await lock.acquire()
        return Place(lock.release)

    def keep(self, run_id: str, place: Place) -> None:
        """For a run that was interrupted in its turn, until it is loaded again."""
        self._kept[run_id] = place

    def reclaim(self, run_id: str) -> Place | None:
        """For a run that is found running."""
        return self._kept.pop(run_id, None)

    def forfeit(self, run_id: str) -> None:
        if place := self._kept.pop(run_id, None):
            place.release()


def no_conversation() -> Refusal:
    return not_found("Conversation Not Exists.")  # Dify's clients look for these words.


@contextmanager
def released_on_error(place: Place | None) -> Iterator[None]:
    """For a place that is being handed to a run."""
    try:
        yield
    except BaseException:
        if place:
            place.release()
        raise
