"""The client is written once, as coroutines on a loop of its own. Plain and async callers both wait for that loop.

So it works where a loop is running already, as in a notebook, and a caller that blocks holds up no run.
"""

from __future__ import annotations

import asyncio
import functools
import os
import threading
from collections.abc import Callable, Coroutine
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")
Owner = TypeVar("Owner")

_starting = threading.Lock()


def loop() -> asyncio.AbstractEventLoop:
    with _starting:
        return _loop_of(os.getpid())


@functools.cache
def _loop_of(process: int) -> asyncio.AbstractEventLoop:
    """A thread does not survive a fork."""
    import uvloop

    own = uvloop.new_event_loop()
    threading.Thread(target=own.run_forever, name="tailrace", daemon=True).start()
    return own


class Operation(Generic[P, T]):
    """Call it to wait for its result, or await its `aio`."""

    def __init__(self, function: Callable[P, Coroutine[Any, Any, T]]) -> None:
        functools.update_wrapper(self, function)
        self._function = function

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> T:
        future = asyncio.run_coroutine_threadsafe(self._function(*args, **kwargs), loop())
        try:
            return future.result()
        finally:
            future.cancel()  # After Ctrl-C.

    async def aio(self, *args: P.args, **kwargs: P.kwargs) -> T:
        work, own = self._function(*args, **kwargs), loop()
        if asyncio.get_running_loop() is own:
            return await work
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, own))


class Method(Generic[Owner, P, T]):
    """Makes an `Operation` of a method."""

    def __init__(self, function: Callable[Concatenate[Owner, P], Coroutine[Any, Any, T]]) -> None:
        self._function = function
        self.__doc__ = function.__doc__

    def __get__(self, instance: Owner, owner: type[Owner]) -> Operation[P, T]:
        return Operation(self._function.__get__(instance, owner))
