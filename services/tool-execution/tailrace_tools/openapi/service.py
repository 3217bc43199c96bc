"""The operations of one API, as tools."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec

from tailrace.files import File
from tailrace_tools.catalog.credentials import Credentials, masked_result
from tailrace_tools.catalog.tool import Call, Parameter, Result, Tool
from tailrace_tools.errors import ToolError
from tailrace_tools.http.servicer import HttpServicer
from tailrace_tools.openapi.document import Api, Operation
from tailrace_tools.openapi.requests import request_for

_BASE_URL = re.compile(r"https?://[^\s/?#{}]+(/[^?#{}]*)?")
_QUOTED_CHARACTERS = 2000


class Service:
    def __init__(self, http: HttpServicer, document: bytes, base_url: str, credentials: Credentials) -> None:
        api = Api(document)
        self._base_url = (base_url or api.base_url).strip().rstrip("/")
        if not _BASE_URL.fullmatch(self._base_url):
            what = "The base URL must be" if base_url else "The document names no server in full. Give a base URL:"
            raise ToolError("InvalidSource", f"{what} http:// or https://, a host and perhaps a path.")
        if not api.operations:
            raise ToolError("InvalidSource", "The document has no operations.")
        self._http = http
        self._credentials = credentials
        self._tools = [self._tool(operation) for operation in api.operations.values()]

    async def tools(self) -> Sequence[Tool]:
        return self._tools

    async def aclose(self) -> None:
        pass

    def _tool(self, operation: Operation) -> Tool:
        """No argument takes the place of a credential, or chooses the host."""
        headers, query = self._credentials
        fixed = {("header", name.lower()) for name in ("host", *headers)} | {("query", name.lower()) for name in query}
        fields = [one for one in operation.fields if (one.place, one.parameter.name.lower()) not in fixed]
        parameters: dict[str, Parameter] = {}
        for parameter in (one.parameter for one in fields):  # As in Dify, a name in two places is one parameter.
            if parameter.required or parameter.name not in parameters:
                parameters[parameter.name] = parameter
        run = partial(self._run, operation._replace(fields=fields))
        return Tool(operation.name, operation.description, list(parameters.values()), run)

    async def _run(self, operation: Operation, call: Call) -> Result:
        return masked_result(await self._send(operation, call), self._credentials.keys)

    async def _send(self, operation: Operation, call: Call) -> Result:
        request = request_for(operation, self._base_url, self._credentials, call)
        reply = await self._http.client().send(request, None, trusted=True)
        if reply.status >= 400:
            said = self._credentials.masked(reply.text)[:_QUOTED_CHARACTERS]
            raise ToolError("ToolInvokeError", f"{operation.name} failed with status {reply.status}. {said}".strip())
        if reply.file_json:
            return Result(files=[msgspec.json.decode(reply.file_json, type=File)])
        if any(header.name == "content-type" and "json" in header.value.lower() for header in reply.headers):
            with suppress(ValueError, RecursionError):
                return Result(reply.text, [msgspec.json.decode(reply.text, type=dict[str, Any])])
        return Result(reply.text or f"The request succeeded, with status {reply.status} and no content.")
