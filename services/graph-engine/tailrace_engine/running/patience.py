"""For steps that a run takes in the store. If that is away, the run has not failed."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from grpc import StatusCode

from tailrace_rpc.refusals import Refusal

P = ParamSpec("P")
T = TypeVar("T")

_RETRY_SECONDS = 1


def patient(step: Callable[P, Awaitable[T]]) -> Callable[P, Coroutine[Any, Any, T]]:
    """The step is taken again for as long as it is refused as unavailable, so it must be safe to repeat."""

    @wraps(step)
    async def persist(*arguments: P.args, **options: P.kwargs) -> T:
        while True:
            try:
                return await step(*arguments, **options)
            except Refusal as refusal:
                if refusal.code is not StatusCode.UNAVAILABLE:
                    raise
            await asyncio.sleep(_RETRY_SECONDS)

    return persist
