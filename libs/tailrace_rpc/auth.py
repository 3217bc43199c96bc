"""Bearer tokens in call metadata."""

from __future__ import annotations

from typing import Any

from grpc.aio import ServicerContext

from tailrace_rpc.passes import stands_for
from tailrace_rpc.refusals import unauthorized

Context = ServicerContext[Any, Any]
Metadata = tuple[tuple[str, str], ...]


def bearer(token: str) -> Metadata:
    return (("authorization", f"Bearer {token}"),)


def metadata_of(context: Context) -> dict[str, str]:
    return {name: value for name, value in context.invocation_metadata() or () if isinstance(value, str)}


def token_in(authorization: str) -> str:
    """The token in the value of an HTTP header or of its gRPC twin."""
    scheme, _, token = authorization.strip().partition(" ")
    token = token.strip()
    if scheme.lower() != "bearer" or not (token and token.isascii() and token.isprintable()):
        raise unauthorized("Send the header 'Authorization: Bearer KEY'.")
    return token


def token_of(context: Context) -> str:
    return token_in(metadata_of(context).get("authorization", ""))


def require_token(context: Context, expected: str) -> None:
    if not stands_for(token_of(context), expected):
        raise unauthorized("The token is not valid.")
