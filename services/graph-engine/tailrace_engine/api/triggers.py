"""TriggerService, and the URLs of webhooks."""

from __future__ import annotations

import asyncio
import hashlib
import hmac
from typing import Any

from grpc import StatusCode
from opentelemetry.trace import SpanKind

from tailrace.triggers.v1 import service_pb2 as pb
from tailrace_engine.api.files import put
from tailrace_engine.catalog import Catalog, Version
from tailrace_engine.compiler import Program
from tailrace_engine.nodes.start import InputError
from tailrace_engine.nodes.webhook import Upload, Webhook
from tailrace_engine.running.starting import Request, Starter, request_key
from tailrace_files import Owner, Storage
from tailrace_rpc import tracing
from tailrace_rpc.auth import Context, metadata_of
from tailrace_rpc.refusals import Refusal, invalid, not_found
from tailrace_settings import Settings

WEBHOOK_USER = "webhook"


class WebhookUrls:
    """A URL is derived from its app and node, so it cannot be guessed, and is the same for every version."""

    def __init__(self, settings: Settings) -> None:
        self._base = f"{(settings.public_url or settings.url).rstrip('/')}/triggers/webhook/"
        self._key = hmac.digest(settings.secret("encryption_key").encode(), b"webhooks", "sha256")

    def of(self, app_id: str, program: Program) -> dict[str, str]:
        """By node."""
        return {
            node_id: self._base + self.token(app_id, node_id)
            for node_id, entry in program.entries.items()
            if isinstance(entry, Webhook)
        }

    def token(self, app_id: str, node_id: str) -> str:
        return f"{app_id}.{hmac.digest(self._key, f'{app_id} {node_id}'.encode(), 'sha256').hex()[:32]}"


class TriggerServicer:
    def __init__(self, catalog: Catalog, starter: Starter, storage: Storage, urls: WebhookUrls) -> None:
        self._catalog = catalog
        self._starter = starter
        self._storage = storage
        self._urls = urls

    async def FireWebhook(self, request: pb.FireWebhookRequest, context: Context) -> pb.FireWebhookResponse:
        version = await self._catalog.current(request.token.partition(".")[0])
        for hook in version.program.entries.values() if version else ():
            if (
                version
                and isinstance(hook, Webhook)
                and hmac.compare_digest(request.token.encode(), self._urls.token(version.app_id, hook.id).encode())
            ):
                with tracing.span("FireWebhook", SpanKind.SERVER, parent=metadata_of(context)):
                    return await self._fire(version, hook, request)
        raise not_found("There is no such webhook.")

    async def _fire(self, version: Version, hook: Webhook, request: pb.FireWebhookRequest) -> pb.FireWebhookResponse:
        config, owner = hook.config, Owner(version.app_id, WEBHOOK_USER)
        if request.method.lower() != config.method.lower():
            raise Refusal(
                StatusCode.INVALID_ARGUMENT, "method_not_allowed", f"The webhook takes {config.method.upper()}."
            )
        try:
            read = await asyncio.to_thread(hook.read, request.headers, request.query, request.body)
        except InputError as error:
            raise invalid(str(error)) from None
        inputs = {name: await self._stored(value, owner) for name, value in read.items()}
        asked = [hook.id, dict(request.query), hashlib.sha256(request.body).hexdigest()]
        key = request_key(*owner, request.headers.get("idempotency-key", ""), asked)
        header = await self._starter.start_stored(version, Request(owner.user, inputs, key=key, trigger=hook.id))
        body = config.response_body or f'{{"status": "success", "workflow_run_id": "{header.id}"}}'
        content_type = "application/json" if body.lstrip().startswith(("{", "[")) else "text/plain"
        return pb.FireWebhookResponse(run_id=header.id, status=config.status_code, content_type=content_type, body=body)

    async def _stored(self, value: Any, owner: Owner) -> Any:
        if isinstance(value, Upload):
            return await put(self._storage, owner, value.name, value.mime_type, value.content)
        return value
