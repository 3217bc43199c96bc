"""What an engine needs of the other engines. On one machine there are none, and `cluster/` has the rest."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext

from tailrace_engine.running.orders import Order
from tailrace_engine.running.turns import Turns
from tailrace_engine.store.runs import Header


class Others:
    exist = False

    def __init__(self) -> None:
        self.turns = Turns()
        self.listeners: dict[str, Callable[[bytes | None], None]] = {}
        """By topic. None says that some news may have been missed."""

    def tell(self, topic: str, news: bytes) -> None:
        """To the listener of every other engine."""

    async def told(self) -> None:
        """Returns when all that was told is on its way."""

    async def claim(self, run_id: str) -> bool:
        """Of a run with work to do. False if another engine has it."""
        return True

    async def send(self, header: Header, order: Order) -> bool | None:
        """To the engine that has the run. Whether it applied, or None if by now no engine has the run."""
        return None

    async def hand_over(self, run_ids: Sequence[str]) -> None:
        """These have work to do, and have left this engine through no fault of theirs."""

    def announce(self, run_id: str) -> None:
        """The journal of a run has grown that may have followers elsewhere."""

    def rested(self, run_id: str) -> None:
        """A run has paused or ended."""

    def watching(self, run_id: str, wake: Callable[[], None]) -> AbstractAsyncContextManager[None]:
        """Inside, `wake` is called when another engine may have added to the run's journal."""
        return nullcontext()
