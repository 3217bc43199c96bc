"""/openapi.json, generated from the routes.

Every route is listed, with the first line of its endpoint's docstring. `described` adds what one takes and gives.
"""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial
from importlib.metadata import version
from typing import Any, NamedTuple

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Mount, Route

from tailrace_gateway.bodies import Error, json_response
from tailrace_gateway.records import Json
from tailrace_gateway.schemas import Schemas

JSON = "application/json"
_KEYS = {"/v1/": "api_key", "/admin/": "admin_token"}


class Operation(NamedTuple):
    """A shape is a type that msgspec knows, the descriptor of a protobuf message, or a JSON Schema."""

    summary: str = ""
    takes: Any = None
    """Its fields that the path lacks are the query of a GET, and otherwise the body."""
    gives: Any = None
    status: int = 200
    takes_as: str = JSON
    gives_as: tuple[str, ...] = (JSON,)


def described(route: Route, operation: Operation) -> Route:
    vars(route)["operation"] = operation
    return route


def openapi_route(routes: Sequence[BaseRoute]) -> Route:
    """The routes are read at the first request."""
    document = cache(lambda: _document(routes))

    async def openapi(request: Request) -> Response:
        """Gives this document."""
        return json_response(document())

    return Route("/openapi.json", openapi)


def _document(routes: Iterable[BaseRoute]) -> Json:
    schemas, paths = Schemas(), dict[str, Json]()
    for path, route in _listed(routes, ""):
        for method in sorted((route.methods or {"GET", "POST", "DELETE"}) - {"HEAD"}):
            paths.setdefault(path, {})[method.lower()] = _operation(method, path, route, schemas)
    bearer = {"type": "http", "scheme": "bearer"}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Tailrace", "version": version("tailrace")},
        "paths": paths,
        "components": {"schemas": schemas.named, "securitySchemes": dict.fromkeys(_KEYS.values(), bearer)},
    }


def _listed(routes: Iterable[BaseRoute], prefix: str) -> Iterator[tuple[str, Route]]:
    for route in routes:
        if isinstance(route, Mount):
            yield from _listed(route.routes, prefix + route.path)
        elif isinstance(route, Route) and route.include_in_schema:
            yield prefix + route.path_format, route


def _summary(endpoint: Any) -> str:
    if isinstance(endpoint, partial):  # It may wrap the real one.
        return _summary(next(filter(inspect.isroutine, endpoint.args), endpoint.func))
    name = getattr(endpoint, "__name__", type(endpoint).__name__).replace("_", " ").strip().capitalize()
    return (endpoint.__doc__ or name).partition("\n")[0]


def _operation(method: str, path: str, route: Route, schemas: Schemas) -> Json:
    stated: Operation = getattr(route, "operation", Operation(gives_as=()))
    parameters = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string"}} for name in route.param_convertors
    ]
    content = {kind: {"schema": schemas.of(stated.gives)} if kind == JSON else {} for kind in stated.gives_as}
    operation = {
        "summary": stated.summary or _summary(route.endpoint),
        "tags": [path.split("/")[1]],
        "security": [{key: []} for prefix, key in _KEYS.items() if path.startswith(prefix)],
        "parameters": parameters,
        "responses": {
            str(stated.status): {"description": "Done.", "content": content},
            "default": {"description": "Refused.", "content": {JSON: {"schema": schemas.of(Error)}}},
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
