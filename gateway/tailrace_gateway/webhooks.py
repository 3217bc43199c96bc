"""/triggers/webhook: hands the whole request to the engine."""

from __future__ import annotations

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from tailrace.triggers.v1.service_pb2 import FireWebhookRequest
from tailrace_gateway.bodies import read_body
from tailrace_gateway.engine import Engine
from tailrace_rpc import tracing
from tailrace_rpc.auth import bearer


def webhook_route(engine: Engine, request_bytes: int) -> Route:
    async def fire(request: Request) -> Response:
        """Starts a run at a webhook trigger."""
        received = FireWebhookRequest(
            token=request.path_params["token"],
            method=request.method,
            headers=dict(request.headers),
            query=dict(request.query_params),
            body=await read_body(request, request_bytes),
        )
        fired = await engine.triggers.FireWebhook(
            received, metadata=(*bearer(engine.service_token), *tracing.headers().items())
        )
        body = "" if fired.status in (204, 304) else fired.body
        return Response(body, fired.status, {"X-Run-Id": fired.run_id}, fired.content_type)

    return Route("/triggers/webhook/{token}", fire, methods=["GET", "POST", "PUT", "PATCH", "DELETE"])
