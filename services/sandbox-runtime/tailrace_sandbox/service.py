"""The gRPC face of the sandbox."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing

from msgspec import Raw
from opentelemetry.trace import SpanKind

from tailrace.sandbox.v1 import service_pb2 as pb
from tailrace_rpc import tracing
from tailrace_rpc.auth import Context, metadata_of
from tailrace_rpc.serving import Endpoint, serving
from tailrace_sandbox.messages import Done, Render
from tailrace_sandbox.pool import Pool
from tailrace_settings import Settings

log = logging.getLogger(__name__)


@asynccontextmanager
async def host(settings: Settings) -> AsyncIterator[None]:
    with closing(Pool(settings.sandbox)) as pool:
        probe = asyncio.create_task(_probe(pool, settings))
        servicer = SandboxServicer(pool, probe, settings.limits.template_characters)
        endpoint = Endpoint(pb.DESCRIPTOR, servicer, settings.secret("service_token"))
        try:
            async with serving([settings.sandbox_address], [endpoint], settings.limits.request_bytes):
                yield
        finally:
            probe.cancel()


async def _probe(pool: Pool, settings: Settings) -> str:
    """Why calls cannot be served, if they cannot. Running one is the only proof."""
    result = await pool.run(Render("", Raw(b"{}"), 0))
    if not isinstance(result, Done):
        reason = (
            f"The sandbox cannot run code on this host ({result.message}). It needs Linux 5.13 or later with Landlock "
            "and seccomp. Run sandbox-runtime on such a host, or, if you trust every app, set "
            "TAILRACE_SANDBOX__UNCONFINED=true."
        )
        log.warning(reason)
        return reason
    if settings.sandbox.unconfined:
        log.warning("Templates run UNCONFINED, with this user's rights, because sandbox.unconfined is set.")
    else:
        log.info("Templates run under Landlock, seccomp and resource limits.")
    return ""


class SandboxServicer:
    def __init__(self, pool: Pool, probe: asyncio.Task[str], max_characters: int) -> None:
        self._pool = pool
        self._probe = probe
        self._max_characters = max_characters

    async def Describe(self, request: pb.DescribeRequest, context: Context) -> pb.DescribeResponse:
        return pb.DescribeResponse(unavailable=await asyncio.shield(self._probe))

    async def RenderTemplate(self, request: pb.RenderTemplateRequest, context: Context) -> pb.RenderTemplateResponse:
        with tracing.span("render template", SpanKind.SERVER, parent=metadata_of(context)) as span:
            result = await self._pool.run(Render(request.template, Raw(request.variables_json), self._max_characters))
            if isinstance(result, Done):
                return pb.RenderTemplateResponse(text=result.text)
            tracing.mark_failed(span, result.type)
            return pb.RenderTemplateResponse(failure=pb.Failure(type=result.type, message=result.message))
