"""What the Python API raises.

TailraceError
├─ SetupError            the settings are wrong, or the data directory is in use
├─ InvalidApp            the file could never run
├─ RunFailed             a run began, and failed
└─ Refused               a request was not served
   ├─ InvalidRequest
   ├─ Unauthorized
   ├─ NotFound
   ├─ NotReady           the app has an unmet need
   ├─ Conflict           a form is closed, or an idempotency key was used for another request
   ├─ LimitReached
   └─ Unavailable        the server stayed away for longer than the client's patience
"""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tailrace.client.values import Result


class TailraceError(Exception): ...


class SetupError(TailraceError): ...


class InvalidApp(TailraceError): ...


class RunFailed(TailraceError):
    def __init__(self, result: Result) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        return self.result.error


class Refused(TailraceError):
    def __init__(self, message: str, code: str = "", retry_after: float | None = None) -> None:
        super().__init__(message)
        self.code = code
        """Stable, and the same as over HTTP, such as "invalid_param"."""
        self.retry_after = retry_after
        """In seconds, if the server has said."""


class InvalidRequest(Refused): ...


class Unauthorized(Refused): ...


class NotFound(Refused): ...


class NotReady(Refused): ...


class Conflict(Refused): ...


class LimitReached(Refused): ...


class Unavailable(Refused): ...
