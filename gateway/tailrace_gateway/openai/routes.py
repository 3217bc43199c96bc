"""/v1/chat/completions and /v1/models."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from contextlib import aclosing
from functools import partial

import msgspec
from grpc.aio import AioRpcError
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from tailrace_gateway.answers import describe, paced
from tailrace_gateway.bodies import json_response, parse_json, read_body, status_of, token_of
from tailrace_gateway.engine import Engine
from tailrace_gateway.openai.completions import Completion, Json, error_of
from tailrace_gateway.openai.requests import Body, Translator
from tailrace_rpc.refusals import Refusal

_bodies = msgspec.json.Decoder(Body)
_UNBUFFERED = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}


class OpenAiApi:
    def __init__(self, engine: Engine, request_bytes: int) -> None:
        self._engine = engine
        self._request_bytes = request_bytes
        self.routes = [
            Route("/v1/chat/completions", partial(_with_their_errors, self.complete), methods=["POST"]),
            Route("/v1/models", partial(_with_their_errors, self.list_models)),
            Route("/v1/models/{name:path}", partial(_with_their_errors, self.get_model)),
        ]

    async def complete(self, request: Request) -> Response:
        app = await describe(self._engine, api_key := token_of(request))
        body = parse_json(await read_body(request, self._request_bytes), _bodies)
        wanted = await Translator(self._engine, api_key, app, body).request()
        wanted.idempotency_key, wanted.result_only = request.headers.get("idempotency-key", ""), not body.stream
        responses = self._engine.start(api_key, wanted)
        first = last = await anext(responses)
        completion = Completion(app, first.run)
        if body.stream:
            with_usage = bool(body.stream_options and body.stream_options.include_usage)
            frames = completion.stream(paced(first.events, responses), with_usage)
            return StreamingResponse(frames, headers=_UNBUFFERED, media_type="text/event-stream")
        async with aclosing(responses):
            async for response in responses:
                last = response if response.events else last
        return json_response(completion.whole(last.events[-1]))

    async def list_models(self, request: Request) -> Response:
        return json_response({"object": "list", "data": [await self._model(request)]})

    async def get_model(self, request: Request) -> Response:
        """The key chooses the app, whatever name is asked for."""
        return json_response(await self._model(request))

    async def _model(self, request: Request) -> Json:
        app = await describe(self._engine, token_of(request))
        return {"id": app.name, "object": "model", "created": app.create_time.seconds, "owned_by": "tailrace"}


async def _with_their_errors(handle: Callable[[Request], Awaitable[Response]], request: Request) -> Response:
    try:
        return await handle(request)
    except (Refusal, AioRpcError) as error:
        refusal = error if isinstance(error, Refusal) else Refusal.from_error(error)
        return json_response(error_of(refusal), status_of(refusal))
