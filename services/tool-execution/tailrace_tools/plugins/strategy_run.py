"""Runs a plugin's strategy, on the stream of a caller that serves its callbacks."""

from __future__ import annotations

import asyncio
from typing import Any

import msgspec

from tailrace.strategies.manifest import Identity
from tailrace.tools.v1 import strategies_pb2 as pb
from tailrace_files import Owner
from tailrace_rpc.auth import Context
from tailrace_tools.catalog.tool import Result
from tailrace_tools.errors import ToolError
from tailrace_tools.plugins.invocation import Invocation
from tailrace_tools.plugins.process import Callback


class StrategyRun:
    def __init__(self, invocation: Invocation, seconds: float) -> None:
        self._invocation = invocation
        self._seconds = seconds
        self._timeout = asyncio.timeout(None)
        self._unanswered: set[str] = set()

    async def run(self, identity: Identity, start: pb.StrategyStart, stream: Context) -> Result:
        """Raises ToolError. The text is sent as it comes, and is not in the result."""
        invocation = self._invocation
        request = {
            "type": "agent_strategy",
            "action": "invoke_agent_strategy",
            "agent_strategy_provider": identity.provider.rpartition("/")[2],
            "agent_strategy": identity.name,
            "agent_strategy_params": await invocation.lend(msgspec.json.decode(start.parameters_json)),
        }
        invocation.process.begin(request, Owner(start.owner.app_id, start.owner.user), start.conversation_id)
        try:
            async with self._timeout:
                self._set_clock()
                async for event in invocation.events():
                    await stream.write(self._response(event))
        except TimeoutError:
            message = f"{identity.name} took more than {self._seconds:g} s between calls (tools.seconds)."
            raise ToolError("TimeoutError", message) from None
        finally:
            self._unanswered.clear()
        result = invocation.output.result()
        return result._replace(text="", json=list(filter(None, map(_without_totals, result.json))))

    def hear(self, reply: pb.CallbackReply) -> None:
        if reply.id not in self._unanswered:
            return
        if reply.HasField("item_json"):
            self._invocation.process.give(reply.id, msgspec.Raw(reply.item_json))
        else:
            self._invocation.process.finish(reply.id, reply.end)
            self._unanswered.remove(reply.id)
            self._set_clock()

    def _response(self, event: str | dict[str, Any] | Callback) -> pb.RunStrategyResponse:
        if isinstance(event, str):
            return pb.RunStrategyResponse(text=event)
        if isinstance(event, dict):
            return pb.RunStrategyResponse(log_json=msgspec.json.encode(event))
        self._unanswered.add(event.id)
        self._set_clock()
        callback = pb.Callback(id=event.id, type=event.type, request_json=msgspec.json.encode(event.request))
        return pb.RunStrategyResponse(callback=callback)

    def _set_clock(self) -> None:
        """Models and tools have time limits of their own, so it runs only while the plugin waits for none."""
        self._timeout.reschedule(None if self._unanswered else asyncio.get_running_loop().time() + self._seconds)


def _without_totals(value: Any) -> Any:
    """What a strategy says that it has spent is no output. The caller has counted for itself."""
    return {key: one for key, one in value.items() if key != "execution_metadata"} if isinstance(value, dict) else value
