"""What a strategy is."""

from __future__ import annotations

from collections.abc import AsyncIterator, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

from tailrace.executions import Values
from tailrace.strategies.context import Context
from tailrace.strategies.manifest import Parameter

ENTRY_POINT_GROUP = "tailrace.strategies"


class Json(NamedTuple):
    """Added to the node's `json` output."""

    value: Any


class Variable(NamedTuple):
    """Another output of the node."""

    name: str
    value: Any


class StrategyError(Exception):
    """Fails the node with this message."""


@runtime_checkable
class Strategy(Protocol):
    """Its class is called without arguments, once for each invocation."""

    def get_parameters(self) -> Sequence[Parameter]:
        """What an app may set. Usually those of the manifest."""

    def invoke(self, parameters: Values, context: Context) -> AsyncIterator[str | Json | Variable]:
        """Yields the answer, piece by piece.

        After a pause or a crash it is invoked afresh, and the context answers from the journal what it has answered
        before. So it must reach the outside only through the context, and make the same calls given the same answers.
        """
