"""A failure that is a call's result."""

from __future__ import annotations

from tailrace.tools.v1.message_pb2 import Failure


class ToolError(Exception):
    def __init__(self, type: str, message: str) -> None:
        super().__init__(message)
        self.failure = Failure(type=type, message=message)
