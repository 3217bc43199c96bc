"""What Dify's Service API has and Tailrace lacks. These routes come last, so any other that matches wins."""

from __future__ import annotations

from grpc import StatusCode
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from tailrace_rpc.refusals import Refusal

_PREFIXES = ("/v1/apps/annotations", "/v1/apps/annotation-reply", "/v1/workspaces", "/v1/datasets")


async def _refuse(request: Request) -> Response:
    message = "Tailrace does not serve this operation. Its page on compatibility with Dify lists what it lacks."
    raise Refusal(StatusCode.UNIMPLEMENTED, "not_implemented", message)


UNSERVED = [
    Route(prefix + rest, _refuse, methods=["GET", "POST", "PUT", "PATCH", "DELETE"], include_in_schema=False)
    for prefix in _PREFIXES
    for rest in ("", "/{rest:path}")
]
