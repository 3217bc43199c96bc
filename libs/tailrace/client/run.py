"""A run, as its caller holds it."""

from __future__ import annotations

from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import aclosing

from tailrace.client.decoding import event_of, result_of
from tailrace.client.errors import RunFailed
from tailrace.client.portal import Method, Operation
from tailrace.client.transport import Transport
from tailrace.client.values import Event, Result
from tailrace.runs.v1 import events_pb2
from tailrace.runs.v1 import service_pb2 as pb

RUNS = "/tailrace.runs.v1.RunService"

Pages = AsyncGenerator[list[events_pb2.Event]]


class Run:
    """Iterate over it, with `for` or `async for`, to get its events up to its end or its next pause.

    Each event comes once: a second loop goes on where the first one left off.
    """

    def __init__(self, transport: Transport, run: events_pb2.Run, after: str = "0") -> None:
        self.id = run.id
        self.conversation_id = run.conversation_id
        self._transport = transport
        self._run = run
        self._after = after

    def __repr__(self) -> str:
        return f"<Run {self.id}>"

    def __iter__(self) -> Iterator[Event]:
        pages = self._pages(pb.FollowRunRequest(after=self._after))  # If it is left unfinished, its loop closes it.
        while page := _next_page(pages):
            yield from self._events(page)

    async def __aiter__(self) -> AsyncIterator[Event]:
        pages = self._pages(pb.FollowRunRequest(after=self._after))
        while page := await _next_page.aio(pages):
            for event in self._events(page):
                yield event

    @Method
    async def result(self, *, through_pauses: bool = False) -> Result:
        """Waits until the run has ended or is paused. Raises RunFailed."""
        request = pb.FollowRunRequest(after="0", result_only=True, through_pauses=through_pauses)
        async for page in self._pages(request):
            last = page[-1]
        if (result := result_of(self._run, last)).status == "failed":
            raise RunFailed(result)
        return result

    @Method
    async def stop(self) -> None:
        """Ends the run, and keeps its text so far."""
        request = pb.StopRunRequest(run_id=self.id, user=self._run.user)
        await self._transport.call(f"{RUNS}/StopRun", request, pb.StopRunResponse)

    def _events(self, page: list[events_pb2.Event]) -> Iterator[Event]:
        for message in page:
            self._after = message.id
            if event := event_of(self._run, message):
                yield event

    async def _pages(self, request: pb.FollowRunRequest) -> Pages:
        request.run_id, request.user = self.id, self._run.user
        pause_id = ""
        responses = self._transport.stream(f"{RUNS}/FollowRun", request.SerializeToString, pb.FollowRunResponse)
        async with aclosing(responses):
            async for response in responses:
                # A stream that is opened again after a pause would wait for the run to go on. So that it ends as the
                # first one would have, it starts before that pause, which is then dropped.
                page = [event for event in response.events if event.id != pause_id]
                for event in page:
                    if event.HasField("run_paused"):
                        pause_id = event.id
                    else:
                        request.after = event.id
                if page:
                    yield page


@Operation
async def _next_page(pages: Pages) -> list[events_pb2.Event] | None:
    return await anext(pages, None)
