"""One session with an MCP server. A task of its own holds it open, so that calls can come and go."""

from __future__ import annotations

import asyncio
import contextvars
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NamedTuple, TypeVar

import anyio
import mcp_types as types
from mcp import Client
from mcp.client import Transport
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from pydantic import ValidationError

from tailrace_tools.errors import ToolError

T = TypeVar("T")

Fail = Callable[[ToolError], None]
_CHANGES = (
    types.ToolListChangedNotification | types.ResourceListChangedNotification | types.PromptListChangedNotification
)

# The SDK logs URLs and whole messages, once for each that it cannot read. What matters becomes a call's failure.
for _name in "mcp.client", "client":
    logging.getLogger(_name).setLevel(logging.CRITICAL)


class Dial(NamedTuple):
    transport: Callable[[Fail], Transport]
    """It calls its argument when the session cannot go on."""
    mode: str


class Refused(ToolError):
    """The server answered, and not as this transport or version of the protocol would."""


class Forgotten(ToolError):
    """The server no longer knows the session, and so has done nothing."""


class Link:
    def __init__(self, label: str, dial: Dial, on_change: Callable[[], None]) -> None:
        self.usable = True
        self._label = label
        self._on_change = on_change
        self._users = 0
        self._cause: ToolError | None = None
        self._scope = anyio.CancelScope()
        self._client: Client | None = None
        self._settled = asyncio.Event()
        self.task = asyncio.create_task(self._hold(dial), context=contextvars.Context())

    async def ask(self, question: Callable[[Client], Awaitable[T]]) -> T:
        """Raises ToolError."""
        self._users += 1
        try:
            await self._settled.wait()
            if self._client is None:
                raise self._cause or self._closed()
            return await question(self._client)
        except Exception as error:
            raise self._explained(error) from None
        finally:
            self._users -= 1
            if not self.usable:
                self.retire()

    def retire(self) -> None:
        """It closes after the calls that it has."""
        self.usable = False
        if not self._users:
            self._scope.cancel()

    def fail(self, cause: ToolError) -> None:
        self.usable, self._cause = False, self._cause or cause
        self._scope.cancel()

    async def _hold(self, dial: Dial) -> None:
        try:
            with self._scope:
                async with Client(
                    dial.transport(self.fail),
                    mode=dial.mode,
                    client_info=types.Implementation(name="tailrace", version="1"),
                    message_handler=self._hear,
                    validate_tool_results=False,
                    cache=None,
                ) as self._client:
                    self._settled.set()
                    await self._listen(self._client)
                    await anyio.sleep_forever()
        except Exception as error:
            self._cause = self._cause or self._explained(error)
        finally:
            self.usable, self._client = False, None
            self._settled.set()

    async def _hear(self, message: object) -> None:
        if isinstance(message, _CHANGES):
            self._on_change()

    async def _listen(self, client: Client) -> None:
        """Older servers tell of changes unasked, and this ends at once."""
        if (tools := client.server_capabilities.tools) and tools.list_changed:
            with suppress(MCPError, RuntimeError):
                async with client.listen(tools_list_changed=True) as changes:
                    async for _ in changes:
                        self._on_change()

    def _explained(self, error: BaseException) -> ToolError:
        """The texts of the SDK's own errors may hold the URL, and are never passed on."""
        match error:
            case BaseExceptionGroup():
                return self._explained(error.exceptions[0])
            case ToolError():
                return error
            case SessionNotFoundError():
                self.usable = False
                return Forgotten("ConnectionError", f"{self._label} has ended the session: {error}")
            case Exception(__cause__=Exception() as cause):  # It wraps what our transport has raised.
                return self._explained(cause)
            case ConnectionClosedError():
                return self._cause or self._closed()
            case MCPError() if error.code != types.PARSE_ERROR:
                return Refused("ToolInvokeError", f"{self._label} refused: {error}")
            case ValidationError() | MCPError():
                return Refused("ProtocolError", f"{self._label} gave a reply that is not valid MCP.")
        return self._cause or Refused("ProtocolError", f"{self._label} cannot be understood ({type(error).__name__}).")

    def _closed(self) -> ToolError:
        return ToolError("ConnectionError", f"{self._label} closed the connection before it had answered.")
