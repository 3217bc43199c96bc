"""The MCP SDK's own client, against apps."""

import subprocess
import sys
from contextlib import asynccontextmanager

import httpx2
import pytest
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client

from tests.support.apps import answer, app, chat, end, form, llm, start, tool_node
from tests.support.web import Web

INPUTS = start(topic={"type": "paragraph", "required": True, "label": "What about"}, scan="file")
WRITER = app(INPUTS, llm("On {{#start.topic#}}"), end(text="llm.text", scan="start.scan"), name="Poem writer")


@asynccontextmanager
async def connected(server, added, mode="auto", user=""):
    async with (
        httpx2.AsyncClient(headers=added.headers, trust_env=False, timeout=60) as http,
        Client(streamable_http_client(f"{server.url}/v1/mcp?user={user}", http_client=http), mode=mode) as client,
    ):
        yield client


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_a_workflow_is_a_tool(server, model, mode):
    told = []

    async def progress(count, total, message):
        told.append((count, message))

    async with connected(server, server.add(WRITER), mode) as client:
        (tool,) = (await client.list_tools()).tools
        assert (tool.name, tool.input_schema["required"]) == ("Poem_writer", ["topic"])
        assert tool.input_schema["properties"]["topic"] == {"type": "string", "description": "What about"}
        with Web(lambda exchange: exchange.reply(200, b"pixels", content_type="image/png")) as web:
            arguments = {"topic": "cats", "scan": f"{web.url}/cat.png"}
            result = await client.call_tool(tool.name, arguments, progress_callback=progress)
        assert (result.structured_content["text"], result.content[-1].name) == ("On cats", "cat.png")
        assert told[-1] == (3, "end")
        refused = await client.call_tool(tool.name, {})
        assert (refused.is_error, refused.content[0].text) == (True, "The input topic is required.")
        with pytest.raises(MCPError, match="no tool other"):
            await client.call_tool("other", {})


async def test_a_conversation_goes_on_in_another_session_of_the_same_user(server):
    added = server.add(chat(start(), answer("{{#sys.dialogue_count#}}"), name="助手"))
    async with connected(server, added, user="ada") as client:
        first = await client.call_tool("app", {"query": "Hi"})
    again = {"query": "Hi", "conversation_id": first.structured_content["conversation_id"]}
    async with connected(server, added, user="ada") as same, connected(server, added, user="eve") as other:
        assert (await same.call_tool("app", again)).content[0].text == "2"
        assert (await other.call_tool("app", again)).is_error


async def test_a_pause_is_an_error_that_names_the_form(server):
    async with connected(server, server.add(app(start(), form(), end(), edges="start>form form:yes>end"))) as client:
        result = await client.call_tool("test", {})
    assert result.is_error
    assert "/v1/form/human_input/" in result.content[0].text


def test_it_needs_a_key_and_can_be_a_source_of_our_own(server, model):
    assert server.http.post("/v1/mcp", json={}, headers={"Authorization": "Bearer wrong"}).status_code == 401
    server.put_source("writer", "mcp", url=f"{server.url}/v1/mcp", bearer=server.add(WRITER).key)
    node = tool_node("writer", "Poem_writer", provider_type="mcp", topic="dogs")
    assert server.add(app(start(), node, end(json="tool.json"))).run().outputs["json"][0]["text"] == "On dogs"


def test_no_service_loads_the_sdk_before_it_is_used():
    check = "import sys, tailrace_gateway.service, tailrace_tools.service; print({'mcp', 'mcp_types'} & {*sys.modules})"
    assert subprocess.run([sys.executable, "-c", check], capture_output=True, text=True).stdout == "set()\n"
