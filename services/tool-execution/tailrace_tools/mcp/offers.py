"""What an MCP server offers, as tools: its own tools, and for the plugins that ask, its resources and prompts."""

from __future__ import annotations

import re
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple

import mcp_types as types
from mcp import Client, MCPError

from tailrace_tools.catalog.schemas import parameters_of, standalone
from tailrace_tools.catalog.tool import Call, Parameter
from tailrace_tools.errors import ToolError
from tailrace_tools.mcp.results import Block

Kind = Literal["tools", "resources", "prompts"]
# Content, and structured content.
Given = tuple[Sequence[Block], Any]

_MOST_PAGES = 1000


class Offer(NamedTuple):
    name: str
    description: str
    parameters: Sequence[Parameter]
    take: Callable[[Call, Client], Awaitable[Given]]


async def offers(kind: Kind, most_bytes: int, client: Client) -> list[Offer]:
    if kind == "tools":
        return [_tool(one) async for page in _pages(client.list_tools, most_bytes) for one in page.tools]
    if getattr(client.server_capabilities, kind) is None:
        return []
    if kind == "prompts":
        return [_prompt(one) async for page in _pages(client.list_prompts, most_bytes) for one in page.prompts]
    found = [_resource(one) async for page in _pages(client.list_resources, most_bytes) for one in page.resources]
    try:
        async for page in _pages(client.list_resource_templates, most_bytes):
            found += map(_template, page.resource_templates)
    except MCPError as error:
        if error.code != types.METHOD_NOT_FOUND:
            raise
    return found


async def _pages(fetch: Callable[..., Awaitable[Any]], room: int) -> AsyncIterator[Any]:
    cursor = None
    for _ in range(_MOST_PAGES):
        page = await fetch(cursor=cursor)
        if (room := room - len(page.model_dump_json())) < 0:
            break
        yield page
        if not (cursor := page.next_cursor):
            return
    raise ToolError("OutputTooLarge", f"An MCP server's list passes {_MOST_PAGES:,} pages, or limits.value_bytes.")


def _tool(tool: types.Tool) -> Offer:
    parameters = parameters_of(standalone(tool.input_schema, tool.input_schema))
    return Offer(tool.name, tool.description or tool.title or "", parameters, partial(_call, tool.name))


async def _call(name: str, call: Call, client: Client) -> Given:
    meta: Any = {"tailrace/idempotency-key": call.idempotency_key}
    result = await client.call_tool(name, dict(call.arguments), meta=meta)
    if result.is_error:
        said = "\n".join(block.text for block in result.content if isinstance(block, types.TextContent))
        raise ToolError("ToolInvokeError", said or f"{name} failed, and did not say why.")
    return result.content, result.structured_content


def _resource(resource: types.Resource) -> Offer:
    description = f"Reads {resource.uri}. {resource.description or ''}".strip()
    return Offer(_resource_name(resource.name), description, [], partial(_read, resource.uri))


def _template(template: types.ResourceTemplate) -> Offer:
    uri = Parameter("uri", {"type": "string", "description": f"Of the form {template.uri_template}"}, required=True)
    description = f"Reads a resource. {template.description or ''}".strip()
    return Offer(_resource_name(template.name), description, [uri], partial(_read, ""))


def _resource_name(name: str) -> str:
    return "resource__" + re.sub(r"[^a-z0-9_-]", "", name.lower().replace(" ", "_"))


async def _read(uri: str, call: Call, client: Client) -> Given:
    return (await client.read_resource(uri or call.arguments["uri"])).contents, None


def _prompt(prompt: types.Prompt) -> Offer:
    parameters = [
        Parameter(one.name, {"type": "string", "description": one.description or ""}, bool(one.required))
        for one in prompt.arguments or ()
    ]
    description = f"Fills in a prompt. {prompt.description or ''}".strip()
    return Offer(f"prompt__{prompt.name}", description, parameters, partial(_fill, prompt.name))


async def _fill(name: str, call: Call, client: Client) -> Given:
    return [message.content for message in (await client.get_prompt(name, dict(call.arguments))).messages], None
