"""/v1/chat/completions and /v1/models."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from functools import wraps

import msgspec
from grpc.aio import AioRpcError
from msgspec import Struct
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from tailrace_gateway.answers import describe, last_event, paced
from tailrace_gateway.bodies import (
    UNBUFFERED,
    json_response,
    parse_json,
    read_body,
    refusal_of,
    retry_after,
    status_of,
    token_of,
)
from tailrace_gateway.engine import Engine
from tailrace_gateway.openai.completions import ChatCompletion, Completion, OpenAiError, error_of
from tailrace_gateway.openai.requests import Body, Translator
from tailrace_gateway.openapi import JSON, Operation, described
from tailrace_rpc.refusals import Refusal

_bodies = msgspec.json.Decoder(Body)
_COMPLETION = Operation(takes=Body, gives=ChatCompletion, gives_as=(JSON, "text/event-stream"))


class Model(Struct):
    id: str
    created: int
    object: str = "model"
    owned_by: str = "tailrace"


class ModelList(Struct):
    data: list[Model]
    object: str = "list"


class OpenAiApi:
    def __init__(self, engine: Engine, request_bytes: int) -> None:
        self._engine = engine
        self._request_bytes = request_bytes
        self.routes = [
            _route("POST", "/chat/completions", self.complete, _COMPLETION),
            _route("GET", "/models", self.list_models, Operation(gives=ModelList)),
            _route("GET", "/models/{name:path}", self.get_model, Operation(gives=Model)),
        ]

    async def complete(self, request: Request) -> Response:
        """Runs the app, as OpenAI's API completes a chat."""
        app = await describe(self._engine, api_key := token_of(request))
        body = parse_json(await read_body(request, self._request_bytes), _bodies)
        wanted = await Translator(self._engine, api_key, app, body).request()
        wanted.idempotency_key, wanted.result_only = request.headers.get("idempotency-key", ""), not body.stream
        responses = self._engine.start(api_key, wanted)
        first = await anext(responses)
        completion = Completion(app, first.run)
        if not body.stream:
            return json_response(completion.whole(await last_event(first.events, responses)))
        with_usage = bool(body.stream_options and body.stream_options.include_usage)
        frames = completion.stream(paced(first.events, responses), with_usage)
        return StreamingResponse(frames, headers=UNBUFFERED, media_type="text/event-stream")

    async def list_models(self, request: Request) -> Response:
        """Lists the key's app as the one model."""
        return json_response(ModelList([await self._model(request)]))

    async def get_model(self, request: Request) -> Response:
        """Gives the key's app as a model, whatever name is asked for."""
        return json_response(await self._model(request))

    async def _model(self, request: Request) -> Model:
        app = await describe(self._engine, token_of(request))
        return Model(app.name, app.create_time.seconds)


def _route(method: str, path: str, handle: Callable[[Request], Awaitable[Response]], operation: Operation) -> Route:
    @wraps(handle)
    async def with_their_errors(request: Request) -> Response:
        try:
            return await handle(request)
        except (Refusal, AioRpcError) as error:
            refusal = refusal_of(error)
            return json_response(error_of(refusal), status_of(refusal), retry_after(refusal))

    return described(Route(f"/v1{path}", with_their_errors, methods=[method]), operation._replace(refuses=OpenAiError))
