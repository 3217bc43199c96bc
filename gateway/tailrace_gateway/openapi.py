"""/openapi.json, generated from the routes.

Every route is listed, with the first line of its endpoint's docstring. `described` adds what one takes and gives.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from importlib.metadata import version
from typing import Any, NamedTuple

from async_lru import alru_cache
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from tailrace_gateway.bodies import Error, json_response
from tailrace_gateway.records import Json
from tailrace_gateway.schemas import Schemas

JSON = "application/json"
# The first that fits a path is what it takes.
_KEYS = {
    "/v1/datasets": "knowledge_key",
    "/v1/": "api_key",
    "/tailrace.": "api_key",
    "/admin/v1/review": "form_pass",
    "/admin/": "admin_token",
    "/metrics": "metrics_token",
}


class Operation(NamedTuple):
    """A shape is a type that msgspec knows, the descriptor of a protobuf message, or a JSON Schema."""

    summary: str = ""
    takes: Any = None
    """Its fields that the path lacks are the query of a GET, and otherwise the body."""
    gives: Any = None
    status: int = 200
    takes_as: str = JSON
    gives_as: tuple[str, ...] = (JSON,)
    refuses: Any = Error


def described(route: Route, operation: Operation | Callable[[], Awaitable[Operation]]) -> Route:
    """A function is for what only another service knows."""
    vars(route)["operation"] = operation
    return route


def openapi_route(routes: Sequence[Route]) -> Route:
    """The routes are read at the first request."""
    document = alru_cache(partial(_document, routes))

    async def openapi(request: Request) -> Response:
        """Gives this document."""
        return json_response(await document())

    return Route("/openapi.json", openapi)


async def _document(routes: Sequence[Route]) -> Json:
    schemas, paths = Schemas(), dict[str, Json]()
    for route in (route for route in routes if route.include_in_schema):
        stated: Any = getattr(route, "operation", Operation(gives_as=()))
        stated = await stated() if callable(stated) else stated
        for method in sorted({*(route.methods or ())} - {"HEAD"}):
            paths.setdefault(route.path_format, {})[method.lower()] = _operation(method, route, stated, schemas)
    bearer = {"type": "http", "scheme": "bearer"}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Tailrace", "version": version("tailrace")},
        "paths": paths,
        "components": {"schemas": schemas.named, "securitySchemes": dict.fromkeys(_KEYS.values(), bearer)},
    }


def _operation(method: str, route: Route, stated: Operation, schemas: Schemas) -> Json:
    parameters = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string"}} for name in route.param_convertors
    ]
    content = {kind: {"schema": schemas.of(stated.gives)} if kind == JSON else {} for kind in stated.gives_as}
    operation = {
        "summary": stated.summary or (route.endpoint.__doc__ or "").partition("\n")[0],
        "tags": [route.path.split("/")[1]],
        "security": [{key: []} for prefix, key in _KEYS.items() if route.path.startswith(prefix)][:1],
        "parameters": parameters,
        "responses": {
            str(stated.status): {"description": "Done.", "content": content},
            "default": {"description": "Refused.", "content": {JSON: {"schema": schemas.of(stated.refuses)}}},
        },
    }
    taken = schemas.without(stated.takes, route.param_convertors) if stated.takes else {}
    if method == "GET":
        parameters += [
            {"name": name, "in": "query", "required": name in taken.get("required", ()), "schema": schema}
            for name, schema in taken.get("properties", {}).items()
        ]
    elif taken and taken.get("properties") != {}:
        operation["requestBody"] = {"content": {stated.takes_as: {"schema": taken}}}
    return operation
