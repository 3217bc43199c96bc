"""http-request: fills in a request, which tool-execution sends."""

from __future__ import annotations

import re
from base64 import b64encode
from typing import Annotated, Literal
from urllib.parse import quote, urlencode

import msgspec
from pydantic import BeforeValidator, NonNegativeFloat

from tailrace.executions import Failure, Outcome, Values
from tailrace.tools.v1 import http_pb2 as pb
from tailrace_dsl.fields import Shape, Text
from tailrace_engine.core.behaviour import Call, NodeError, Waiting, keeping
from tailrace_engine.core.masking import MASK
from tailrace_engine.core.scope import Scope
from tailrace_engine.core.text import Template
from tailrace_engine.nodes import http_body
from tailrace_engine.nodes.url_template import UrlTemplate, with_query
from tailrace_engine.tools import Tools

Pairs = list[tuple[str, str]]
Method = Literal["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS"]

_ALWAYS_FAIL = (429, 500, 502, 503, 504)
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_USER = re.compile(r"(?<=//)[^/]*(?=@)")
_CREDENTIAL = re.compile(r"auth|key|token|secret|passw|cookie|sig|session|credential", re.IGNORECASE)


class Credentials(Shape):
    type: Literal["bearer", "basic", "custom"] = "bearer"
    api_key: Text = ""
    header: Text = ""


class Authorization(Shape):
    type: Literal["no-auth", "api-key"] = "no-auth"
    config: Credentials = Credentials()


class Timeout(Shape):
    connect: NonNegativeFloat = 0
    read: NonNegativeFloat = 0
    write: NonNegativeFloat = 0


class Retry(Shape):
    retry_enabled: bool = False


class Config(Shape):
    method: Annotated[Method, BeforeValidator(lambda method: str(method).upper())] = "GET"
    url: Text = ""
    headers: Text = ""
    params: Text = ""
    body: http_body.Config = http_body.Config()
    authorization: Authorization = Authorization()
    timeout: Timeout = Timeout()
    ssl_verify: bool = True
    retry_config: Retry = Retry()
    error_strategy: str = ""


class HttpRequest(Waiting):
    has_effects = True

    def __init__(self, config: Config, *, tools: Tools) -> None:
        self._config = config
        self._tools = tools
        self._url = UrlTemplate(config.url.strip())
        self._params = [(Template(key), Template(value)) for key, value in http_body.pairs_in(config.params)]
        self._headers = [(Template(key), Template(value)) for key, value in http_body.pairs_in(config.headers)]
        self._body = http_body.Body(config.body)
        credentials = config.authorization.config
        self._key = Template(credentials.api_key) if config.authorization.type == "api-key" else None
        self._key_header = credentials.header.strip() or "Authorization"
        self._handles_errors = config.retry_config.retry_enabled or config.error_strategy not in ("", "none")

    async def perform(self, scope: Scope, call: Call) -> Outcome:
        config, timeout = self._config, self._config.timeout
        params = [(key.render(scope), value.render(scope)) for key, value in self._params]
        headers = self._fill_headers(scope)
        request = pb.SendRequest(
            method=config.method,
            url=with_query(self._url.escaped(scope), urlencode(params, quote_via=quote)),
            headers=[
                pb.Header(name=name, value=value)
                for name, value in _with_default(headers, "Idempotency-Key", call.idempotency_key)
            ],
            timeouts=pb.Timeouts(
                connect_seconds=timeout.connect, read_seconds=timeout.read, write_seconds=timeout.write
            ),
            skip_tls_verification=not config.ssl_verify,
        )
        self._body.add_to(request, scope)
        details = {"request": self._describe(scope, params, headers)}
        with keeping(Outcome(details=details)):
            reply = await self._tools.send(call.owner, request)
        failed = reply.status in _ALWAYS_FAIL or (self._handles_errors and not 200 <= reply.status < 300)
        failure = Failure("HTTPResponseCodeError", f"Request failed with status code {reply.status}")
        return Outcome(_outputs(reply), details=details, failure=failure if failed else None)

    def _fill_headers(self, scope: Scope) -> Pairs:
        headers = [(name.render(scope).strip(), value.render(scope).strip()) for name, value in self._headers]
        if self._key:
            headers = [(name, value) for name, value in headers if name.lower() != self._key_header.lower()]
            headers.append((self._key_header, self._authorization(self._key.render(scope).strip())))
        for name, value in headers:
            if not _HEADER_NAME.fullmatch(name):
                raise NodeError("InvalidHeader", "A header's name is not valid. Write each header as Name:value.")
            if _CONTROL.search(value):
                raise NodeError("InvalidHeader", f"The header {name} holds a line break or a control character.")
        return _with_default(headers, "Content-Type", self._body.content_type)

    def _authorization(self, key: str) -> str:
        if not key:
            raise NodeError("AuthorizationConfigError", "The node's API key is empty.")
        match self._config.authorization.config.type:
            case "bearer":
                return f"Bearer {key}"
            case "basic":
                return f"Basic {b64encode(key.encode()).decode() if ':' in key else key}"
            case "custom":
                return key

    def _describe(self, scope: Scope, params: Pairs, headers: Pairs) -> str:
        """Nothing is escaped here, because a secret is recognised only as it is spelled."""
        address, _, query = self._url.render(scope).partition("?")
        own = [(name, value) for name, _, value in (pair.partition("=") for pair in query.split("&") if pair)]
        query = self._masked([*own, *params], "=", "&")
        body = self._body.text(scope) or self._masked(self._body.text_fields(scope), "=", "&")
        head = [
            f"{self._config.method} {_USER.sub(MASK, address, 1)}{'?' if query else ''}{query} HTTP/1.1",
            self._masked(headers, ": ", "\r\n"),
        ]
        return "\r\n".join([*filter(None, head), "", body])

    def _masked(self, pairs: Pairs, within: str, between: str) -> str:
        return between.join(
            f"{name}{within}{MASK if name == self._key_header or _CREDENTIAL.search(name) else value}"
            for name, value in pairs
        )


def _with_default(headers: Pairs, name: str, value: str | None) -> Pairs:
    if value is None or any(stated.lower() == name.lower() for stated, _ in headers):
        return headers
    return [*headers, (name, value)]


def _outputs(reply: pb.Reply) -> Values:
    return {
        "status_code": reply.status,
        "body": reply.text,
        "headers": {header.name: header.value for header in reply.headers},
        "files": [msgspec.json.decode(reply.file_json)] if reply.file_json else [],
    }
