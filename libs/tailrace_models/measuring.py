"""The metrics of model calls, by the GenAI conventions."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager

from tailrace.usage import Usage
from tailrace_models.routing import Route
from tailrace_rpc.metrics import SECONDS, TOKENS, Counter, Histogram

_CALL = ("gen_ai.operation.name", "gen_ai.provider.name", "gen_ai.request.model")

_DURATION = Histogram(
    "gen_ai.client.operation.duration", "s", "Model calls, with their retries.", (*_CALL, "error.type"), SECONDS
)
_FIRST_TOKEN = Histogram(
    "gen_ai.client.operation.time_to_first_chunk", "s", "The wait for a model's first token.", _CALL, SECONDS
)
_TOKENS = Histogram(
    "gen_ai.client.token.usage", "{token}", "The tokens of each call.", (*_CALL, "gen_ai.token.type"), TOKENS
)
_COST = Counter("tailrace.model.cost", "{USD}", "What models have cost, in US dollars.", _CALL)


@contextmanager
def timed(operation: str, route: Route) -> Iterator[None]:
    """A call that is cancelled says nothing about its model, and is left out."""
    call, began = (operation, route.provider, route.model), time.monotonic()
    try:
        yield
    except Exception as error:
        _DURATION.record((*call, type(error).__name__), time.monotonic() - began)
        raise
    _DURATION.record((*call, ""), time.monotonic() - began)


def count_chat(route: Route, usage: Usage) -> None:
    call = "chat", route.provider, route.model
    _FIRST_TOKEN.record(call, usage.time_to_first_token)
    _TOKENS.record((*call, "input"), usage.prompt_tokens)
    _TOKENS.record((*call, "output"), usage.completion_tokens)
    _COST.add(call, float(usage.price))
