"""A route whose handler takes one struct and gives another. Its annotations check the request, and describe it."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable
from typing import Annotated, Any, Generic, TypeVar, get_type_hints

import msgspec
from msgspec import Meta, Struct
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from tailrace_gateway.bodies import fields_in, json_response, read_body, token_of
from tailrace_gateway.openapi import Operation, described
from tailrace_rpc.auth import Metadata, bearer
from tailrace_rpc.refusals import invalid

T = TypeVar("T")

Limit = Annotated[int, Meta(ge=1, le=100)]
PageNumber = Annotated[int, Meta(ge=1, le=99_999)]


class FromUser(Struct, kw_only=True):
    user: str | int | None = None

    @property
    def user_name(self) -> str:
        return "" if self.user is None else str(self.user)


class Page(Struct, Generic[T]):
    limit: int
    has_more: bool
    data: list[T]


class Done(Struct):
    result: str = "success"


def typed_route(
    request_bytes: int, method: str, path: str, handler: Callable[[Any, Metadata], Awaitable[Any]]
) -> Route:
    """The handler's `asked` is made of the query, the body and the path. If it gives None, the response is a 204."""
    hints = get_type_hints(handler)

    async def endpoint(request: Request) -> Response:
        metadata, body = bearer(token_of(request)), await read_body(request, request_bytes)
        fields = query_of(request) | fields_in(body) | request.path_params
        given = await handler(converted(fields, hints["asked"]), metadata)
        return Response(status_code=204) if given is None else json_response(given)

    operation = Operation(inspect.getdoc(handler) or "", hints["asked"], hints["return"])
    if hints["return"] is type(None):
        operation = operation._replace(status=204, gives_as=())
    return described(Route(f"/v1{path}", endpoint, methods=[method]), operation)


def query_of(request: Request) -> dict[str, Any]:
    """Clients send a parameter that they have no value for as an empty one."""
    return {name: value for name, value in request.query_params.items() if value}


def converted(fields: dict[str, Any], shape: type[T]) -> T:
    try:
        return msgspec.convert(fields, shape, strict=False)
    except msgspec.ValidationError as error:
        raise invalid(str(error)) from None
