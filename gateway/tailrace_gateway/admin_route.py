"""A route of /admin/v1 is one call. Its path, query and body fill the request, and the response is its JSON."""

from __future__ import annotations

import re
from typing import Any

import msgspec
from google.protobuf.json_format import ParseDict, ParseError
from google.protobuf.message import Message
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from tailrace_gateway.bodies import fields_in, json_response, read_body, token_of
from tailrace_gateway.openapi import Operation, described
from tailrace_rpc.auth import bearer
from tailrace_rpc.messages import as_json
from tailrace_rpc.refusals import invalid


def admin_route(
    request_bytes: int, method: str, path: str, rpc: Any, request_type: type[Message], status: int = 200
) -> Route:
    async def endpoint(request: Request) -> Response:
        metadata, wanted = bearer(token_of(request)), request_type()
        body = await read_body(request, request_bytes)
        if hasattr(wanted, "source"):  # The body is a file.
            wanted.source, body = body, b""
        fields = {**request.query_params, **fields_in(body), **request.path_params}
        for name in [name for name in fields if hasattr(wanted, f"{name}_json")]:
            fields[f"{name}_json"] = msgspec.json.encode(fields.pop(name)).decode()
        try:
            ParseDict(fields, wanted)
        except ParseError as error:
            raise invalid(str(error).partition("\n")[0]) from None
        return json_response(unfolded(as_json(await rpc(wanted, metadata=metadata))), status)

    return described(Route(f"/admin/v1{path}", endpoint, methods=[method]), _operation(request_type, status))


def _operation(request_type: type[Message], status: int) -> Operation:
    """From the call that takes this request."""
    takes = request_type.DESCRIPTOR
    services = takes.file.services_by_name.values()
    gives = next((call.output_type for one in services for call in one.methods if call.input_type is takes), None)
    summary = re.sub(r"(?<=.)(?=[A-Z])", " ", takes.name.removesuffix("Request")).capitalize()
    if "source" in takes.fields_by_name:
        kind = "application/octet-stream" if "mime_type" in takes.fields_by_name else "application/yaml"
        return Operation(summary, {"type": "string"}, gives, status, kind)
    return Operation(summary, takes, gives, status)


def unfolded(value: Any) -> Any:
    """A field NAME_json holds JSON as text. Over HTTP it is NAME, and plain JSON, in both directions."""
    if isinstance(value, list):
        return list(map(unfolded, value))
    if not isinstance(value, dict):
        return value
    return {
        name.removesuffix("_json"): msgspec.Raw(item or "null") if name.endswith("_json") else unfolded(item)
        for name, item in value.items()
    }
