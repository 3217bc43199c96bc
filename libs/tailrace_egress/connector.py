"""An aiohttp connector that connects only where a policy allows."""

from __future__ import annotations

from collections.abc import Sequence

from aiohttp import TCPConnector
from aiohttp.abc import ResolveResult
from aiohttp.tracing import Trace

from tailrace_egress.policy import Policy

# Many servers close a connection that is idle for 5 s, and a request sent just then is lost.
_IDLE_SECONDS = 4


class Connector(TCPConnector):
    """A denial is raised as a ClientConnectorError, whose `os_error` is the EgressDenied."""

    def __init__(self, policy: Policy) -> None:
        super().__init__(limit=0, keepalive_timeout=_IDLE_SECONDS)
        self._policy = policy

    async def _resolve_host(self, host: str, port: int, traces: Sequence[Trace] | None = None) -> list[ResolveResult]:
        """Every connection is made to one of these results. A resolver would not be asked about literal addresses."""
        found = await super()._resolve_host(host, port, traces)
        allowed = [result for result in found if self._policy.allows(host, result["host"])]
        if not allowed:
            self._policy.check(host, found[0]["host"])
        return allowed
