"""A run as a question and an answer, for callers that know nothing of Dify's events."""

from __future__ import annotations

import asyncio
import json
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from typing import Any

import anyio
import msgspec
from grpc import StatusCode

from tailrace.apps.v1.description_pb2 import DescribeAppRequest, DescribeAppResponse
from tailrace.runs.v1 import events_pb2 as pb
from tailrace_gateway.engine import Engine, Responses
from tailrace_gateway.sse import PING_SECONDS
from tailrace_rpc.auth import bearer
from tailrace_rpc.refusals import Refusal


async def describe(engine: Engine, api_key: str) -> DescribeAppResponse:
    described: DescribeAppResponse = await engine.descriptions.DescribeApp(
        DescribeAppRequest(), metadata=bearer(api_key)
    )
    return described


async def paced(first: Sequence[pb.Event], rest: Responses) -> AsyncGenerator[Sequence[pb.Event]]:
    """Batches of events, and an empty one for each stretch of silence."""
    async with aclosing(rest):
        yield first
        while True:
            coming = asyncio.ensure_future(anext(rest, None))
            try:
                while not (await asyncio.wait([coming], timeout=PING_SECONDS))[0]:
                    yield ()
            except BaseException:
                coming.cancel()
                with anyio.CancelScope(shield=True):  # A generator cannot be closed while it runs.
                    await asyncio.wait([coming])
                raise
            if (response := coming.result()) is None:
                return
            yield response.events


async def last_event(first: Sequence[pb.Event], rest: Responses) -> pb.Event:
    events = first
    async with aclosing(rest):
        async for response in rest:
            events = response.events or events
    return events[-1]


def is_last(event: pb.Event) -> bool:
    return event.HasField("run_finished") or event.HasField("run_paused")


def outputs_of(run: pb.Run, last: pb.Event) -> dict[str, Any]:
    """Raises Refusal if the run has no answer."""
    if last.HasField("run_paused"):
        raise no_answer("run_paused", _how_to_go_on(run, last.run_paused))
    if last.run_finished.status == pb.STATUS_FAILED:
        raise no_answer("run_failed", f"The run {run.id} failed: {last.run_finished.error}")
    if last.run_finished.status == pb.STATUS_STOPPED:
        raise no_answer("run_stopped", f"The run {run.id} was stopped.")
    return msgspec.json.decode(last.run_finished.outputs_json or "{}", type=dict[str, Any])


def text_of(run: pb.Run, outputs: dict[str, Any]) -> str:
    """A workflow's one output of text stands for itself, and any others are JSON."""
    if run.kind != pb.APP_KIND_WORKFLOW:
        return str(outputs.get("answer", ""))
    match list(outputs.values()):
        case [str(text)]:
            return text
    return json.dumps(outputs, ensure_ascii=False)


def no_answer(reason: str, message: str) -> Refusal:
    """Its status is one that clients do not try again, as the run may have had effects."""
    return Refusal(StatusCode.FAILED_PRECONDITION, reason, message)


def _how_to_go_on(run: pb.Run, paused: pb.RunPaused) -> str:
    waits = [
        f"It waits for the form {one.execution.node.title!r}: get and post /v1/form/human_input/{one.form.token}."
        for one in paused.forms
    ]
    waits += [f"It waits for the operator's approval: {paused.hold}"] if paused.hold else []
    where = f"Its user is {run.user!r}, and the rest will be at /v1/workflow/{run.id}/events."
    return " ".join([f"The run {run.id} has paused.", *waits, where])
