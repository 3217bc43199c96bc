"""Calls a provider that lacks the OpenAI protocol, through LiteLLM, which is an extra and takes seconds to import."""

from __future__ import annotations

import asyncio
import functools
import importlib
import os
from collections.abc import Callable
from typing import Any

from tailrace.chat import ModelError
from tailrace_models.failures import is_passing
from tailrace_models.routing import Endpoint
from tailrace_settings import Settings


class BridgedTransport:
    def __init__(self, settings: Settings) -> None:
        self._silence = settings.model_silence_seconds

    async def stream(self, endpoint: Endpoint, body: dict[str, Any], receive: Callable[[list[bytes]], None]) -> None:
        litellm = await asyncio.to_thread(_litellm)
        arguments = body | {"model": f"{endpoint.preset.litellm}/{body['model']}", "api_base": endpoint.base_url}
        try:
            chunks = await litellm.acompletion(**arguments, timeout=self._silence, num_retries=0, drop_params=True)
            async for chunk in chunks:
                receive([chunk.model_dump_json().encode()])
        except tuple(litellm.LITELLM_EXCEPTION_TYPES) as error:
            message = str(error).partition("\nTraceback")[0]
            raise ModelError(message, passing=is_passing(getattr(error, "status_code", None))) from None


@functools.cache
def _litellm() -> Any:
    # Left alone, the import downloads a price list and reads a .env file into this process.
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")
    litellm: Any = importlib.import_module("litellm")
    litellm.telemetry = False
    litellm.suppress_debug_info = True
    return litellm
