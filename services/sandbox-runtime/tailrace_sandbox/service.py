"""The gRPC face of the sandbox."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from typing import Literal

import grpc
from msgspec import Raw
from opentelemetry.trace import SpanKind

from tailrace.sandbox.v1 import service_pb2 as pb
from tailrace.sandbox.v1 import workspaces_pb2
from tailrace_egress import Policy
from tailrace_rpc import tracing
from tailrace_rpc.auth import Context, metadata_of
from tailrace_rpc.refusals import Refusal
from tailrace_rpc.serving import Endpoint, StartError, serving
from tailrace_sandbox.messages import Failed, Job, Render, Rendered, Result, Returned, Run
from tailrace_sandbox.modules import importable
from tailrace_sandbox.pool import Pool, ZygoteDied
from tailrace_sandbox.shell.servicer import workspace_servicer
from tailrace_settings import Settings

log = logging.getLogger(__name__)

_LANGUAGES: dict[int, Literal["python", "javascript"]] = {
    pb.LANGUAGE_PYTHON: "python",
    pb.LANGUAGE_JAVASCRIPT: "javascript",
}
_PROBE = Run("python", "def main(): return {'scratch': True} if 'TMPDIR' in os.environ else {}", Raw(b"{}"), 100)


@asynccontextmanager
async def host(settings: Settings) -> AsyncIterator[None]:
    if settings.data_dir.resolve().is_relative_to(settings.sandbox.packages_dir.resolve()):
        raise StartError("Code can read all of sandbox.packages_dir, so the data directory cannot be inside it.")
    with closing(Pool(settings.sandbox, Policy(settings.egress_allow))) as pool:
        probe = asyncio.create_task(_probe(pool, settings))
        token = settings.secret("service_token")
        try:
            async with workspace_servicer(settings) as workspaces:
                endpoints = [
                    Endpoint(pb.DESCRIPTOR, SandboxServicer(pool, probe, settings), token),
                    Endpoint(workspaces_pb2.DESCRIPTOR, workspaces, token),
                ]
                async with serving(settings.sandbox_address, endpoints, settings) as server:
                    yield
                    await server.drain()
        finally:
            probe.cancel()


async def _probe(pool: Pool, settings: Settings) -> str:
    """Why calls cannot be served, if they cannot. Running one is the only proof."""
    result: Result = Failed("ZygoteDied", "Its first process keeps dying.")
    for _ in range(3):
        with suppress(ZygoteDied):
            result = await pool.run(_PROBE)
            break
    if isinstance(result, Failed):
        reason = _explain(result)
        log.warning(reason)
        return reason
    if settings.sandbox.unconfined:
        log.warning("Code and templates run UNCONFINED, with this user's rights, because sandbox.unconfined is set.")
        return ""
    log.info("Code and templates run under Landlock, seccomp and resource limits.")
    if result == Returned(Raw(b"{}")):
        log.info("Code cannot write temporary files. That needs Linux 6.2 or later, and user namespaces.")
    return ""


def _explain(failure: Failed) -> str:
    if failure.type != "NotConfined":
        return f"The sandbox cannot run code. {failure.message} Check sandbox.seconds and sandbox.memory_bytes."
    return (
        f"The sandbox cannot run code on this host ({failure.message}). It needs Linux 5.13 or later with Landlock "
        "and seccomp. Run sandbox-runtime on such a host, or, if you trust every app, set "
        "TAILRACE_SANDBOX__UNCONFINED=true."
    )


class SandboxServicer:
    def __init__(self, pool: Pool, probe: asyncio.Task[str], settings: Settings) -> None:
        self._pool = pool
        self._probe = probe
        self._limits = settings.limits
        self._packages_dir = settings.sandbox.packages_dir

    async def Describe(self, request: pb.DescribeRequest, context: Context) -> pb.DescribeResponse:
        unavailable = await asyncio.shield(self._probe)
        return pb.DescribeResponse(unavailable=unavailable, modules=importable(self._packages_dir))

    async def RenderTemplate(self, request: pb.RenderTemplateRequest, context: Context) -> pb.RenderTemplateResponse:
        job = Render(request.template, Raw(request.variables_json or b"{}"), self._limits.value_bytes)
        result = await self._run("render template", job, context)
        if isinstance(result, Failed):
            return pb.RenderTemplateResponse(failure=pb.Failure(type=result.type, message=result.message))
        assert isinstance(result, Rendered)
        return pb.RenderTemplateResponse(text=result.text)

    async def RunCode(self, request: pb.RunCodeRequest, context: Context) -> pb.RunCodeResponse:
        if not (language := _LANGUAGES.get(request.language)):
            raise Refusal(grpc.StatusCode.INVALID_ARGUMENT, "invalid_param", "Name the code's language.")
        job = Run(
            language, request.code, Raw(request.arguments_json or b"{}"), self._limits.value_bytes, request.offline
        )
        result = await self._run("run code", job, context)
        if isinstance(result, Failed):
            return pb.RunCodeResponse(failure=pb.Failure(type=result.type, message=result.message))
        assert isinstance(result, Returned)
        return pb.RunCodeResponse(outputs_json=bytes(result.outputs))

    async def _run(self, name: str, job: Job, context: Context) -> Result:
        with tracing.span(name, SpanKind.SERVER, parent=metadata_of(context)) as span:
            try:
                result = await self._pool.run(job)
            except ZygoteDied:
                raise Refusal(grpc.StatusCode.UNAVAILABLE, "unavailable", "The sandbox is starting again.") from None
            if isinstance(result, Failed):
                tracing.mark_failed(span, result.type)
            return result
