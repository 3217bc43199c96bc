import asyncio
import json
from contextlib import suppress

import pytest
import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from pydantic import BaseModel

from tailrace_files import Owner
from tailrace_tools.mcp import named, server
from tests.support.mcp_server import PROGRAM
from tests.support.mcp_web import McpWeb
from tests.support.server import alive, eventually, free_port
from tests.support.tools import OWNER, Failed, hosted

SMALL = {"value_bytes": 1_000_000}


@pytest.fixture
def web():
    with McpWeb() as web:
        yield web


async def about(tools):
    return (await tools.call("own", "about"))["json"][0]


@pytest.mark.parametrize("path", ["stdio", "/mcp", "/sse", "/old"])
async def test_tools_over_each_transport(tmp_path, web, path):
    async with hosted(tmp_path) as tools:
        listed = await tools.put("own", "mcp", **{"command": PROGRAM} if path == "stdio" else {"url": web.url + path})
        assert list(listed) == web.script.tools
        assert listed["echo"]["tree"]["properties"]["kids"] == {"items": {"type": "object"}}
        echoed = await tools.call("mcp:own", "echo", word=7, tree='{"n": "1", "kids": [{"n": 2}]}', unknown=1)
        assert echoed["json"] == [json.loads(echoed["text"])] == [{"word": "7", "tree": {"n": 1, "kids": [{"n": 2}]}}]
        media = await tools.call("own", "media")
        assert (media["text"], media["count"]) == ("A note.", 2)
        assert [file["filename"] for file in media["files"]] == ["image.png", "report.pdf"]
        assert await tools.storage.read(media["files"][0], OWNER) == b"pixels"
        with pytest.raises(Failed, match=r"(?s)ToolInvokeError: .*sorry"):
            await tools.call("own", "refuse", word="sorry")
        await tools.call("own", "grow")
        assert (await tools.call("own", "grown"))["text"] == "Cut ?"
        assert len(web.sessions) == (path != "stdio")


async def test_a_key_that_a_server_gives_back_is_masked(tmp_path):
    async with hosted(tmp_path) as tools:
        await tools.put("own", "mcp", command=PROGRAM, env={"API_KEY": "k" * 20, "FOLDER": "/a/rather/long/path"})
        environment = (await about(tools))["environment"]
    assert (environment["API_KEY"], environment["FOLDER"]) == ("******", "/a/rather/long/path")


def test_a_crash_fails_its_call_under_uvloop(server):
    """It leaves spare copies of a program's pipes open, in all that the program starts."""
    server.put_source("brittle", "mcp", command=PROGRAM)
    tried = server.admin("POST", "/tools/brittle/try", json={"tool": "crash", "arguments": {}}, timeout=20)
    server.admin("DELETE", "/tools/brittle")
    assert "ended with status 1" in tried.json()["failure"]["message"]


class Folder(BaseModel):
    name: str
    folders: list["Folder"] = []


async def test_a_server_of_the_newest_protocol_tells_of_new_tools(tmp_path):
    served = MCPServer("folders")

    @served.tool()
    async def count(top: Folder, context: Context, depth: int | None = None) -> int:
        served.add_tool(lambda: "new", name="grown")
        await context.notify_tools_changed()
        return len(top.folders)

    http = uvicorn.Server(uvicorn.Config(served.streamable_http_app(), port=free_port(), log_level="critical"))
    serving = asyncio.create_task(http.serve())
    await asyncio.to_thread(eventually, lambda: http.started)
    async with hosted(tmp_path) as tools:
        listed = await tools.put("own", "mcp", url=f"http://127.0.0.1:{http.config.port}/mcp")
        assert "$ref" not in json.dumps(listed)
        while True:  # The news comes on another connection, which may not be open yet.
            counted = await tools.call("own", "count", top={"name": "a", "folders": [{"name": "b"}]}, depth="2")
            with suppress(Failed):
                assert (counted["result"], (await tools.call("own", "grown"))["text"]) == (1, "new")
                break
    http.should_exit = True
    await serving


async def test_a_program_has_none_of_our_environment_and_ends_with_all_it_started(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "ours")
    monkeypatch.setenv("PASSED", "on")
    async with hosted(tmp_path) as tools:
        await tools.put("own", "mcp", command=PROGRAM, env={"A": "b", "C": {"env": "PASSED"}})
        first = await about(tools)
        environment = first["environment"]
        assert environment.keys() - {"PWD", "SHLVL", "_"} <= {"PATH", "HOME", "LANG", "HELPER", "A", "C"}
        assert (environment["A"], environment["C"], (await about(tools))["pid"]) == ("b", "on", first["pid"])
    eventually(lambda: not alive(first["pid"]) and not alive(environment["HELPER"]))


@pytest.mark.parametrize(
    ("tool", "failure"),
    [
        ("crash", r"ended with status 1\.$"),
        ("flood", "OutputTooLarge"),
        ("chatter", "OutputTooLarge"),
        ("hang", "Timeout"),
    ],
)
async def test_a_program_that_breaks_fails_one_call_and_is_replaced(tmp_path, monkeypatch, tool, failure):
    monkeypatch.setattr(server, "_PATIENCE_SECONDS", 0.2)
    async with hosted(tmp_path, limits=SMALL, tools={"seconds": 3 if tool == "hang" else 60}) as tools:
        await tools.put("own", "mcp", command=PROGRAM)
        before = (await about(tools))["pid"]
        with pytest.raises(Failed, match=failure):
            await tools.call("own", tool)
        assert (await about(tools))["pid"] != before
        await asyncio.to_thread(eventually, lambda: not alive(before))


async def test_a_cancelled_call_is_told_to_the_server_which_is_kept(tmp_path, web):
    async with hosted(tmp_path) as tools:
        await tools.put("own", "mcp", url=f"{web.url}/sse")
        waiting = asyncio.create_task(tools.call("own", "wait"))
        (call,) = await asyncio.to_thread(eventually, lambda: web.script.calls("wait"))
        waiting.cancel()
        await asyncio.to_thread(eventually, lambda: web.script.heard[-1]["method"] == "notifications/cancelled")
        assert web.script.heard[-1]["params"]["requestId"] == call["id"]
        assert (await about(tools))["cancelled"] == len(web.sessions) == 1


@pytest.mark.parametrize(
    ("tool", "failure"), [("crash", "closed"), ("flood", "OutputTooLarge"), ("chatter", "1,?000,?000")]
)
async def test_a_call_that_breaks_over_http_is_made_once(tmp_path, web, tool, failure):
    async with hosted(tmp_path, limits=SMALL) as tools:
        await tools.put("own", "mcp", url=f"{web.url}/mcp")
        with pytest.raises(Failed, match=failure):
            await tools.call("own", tool)
        assert await about(tools)
        assert [call["params"]["_meta"]["tailrace/idempotency-key"] for call in web.script.calls(tool)] == ["the-key"]


async def test_calls_outlive_a_restart_of_the_server(tmp_path, web):
    async with hosted(tmp_path) as tools:
        await tools.put("own", "mcp", url=f"{web.url}/mcp", bearer="a-token", query={"key": "a&b"})
        web.forget()
        await asyncio.gather(*(tools.call("own", "echo") for _ in range(5)))
    assert (len(web.script.calls("echo")), len(web.sessions)) == (5, 1)
    assert {(one.path, one.headers["Authorization"]) for one in web.exchanges} == {("/mcp?key=a%26b", "Bearer a-token")}


async def test_a_source_that_does_not_work_is_refused_with_the_cause(tmp_path, web):
    async with hosted(tmp_path) as tools:
        for config, cause in [
            ({"command": ["no-such-program"]}, "status 127.*No such file"),
            ({"command": PROGRAM, "cwd": str(tmp_path / "absent")}, "cannot be started"),
            ({"command": ["sh", "-c", "echo bad key $KEY >&2"], "env": {"KEY": "sk-secret"}}, r"bad key \*{6}$"),
            ({"url": f"{web.url}/locked?key=sk-secret"}, r"^The MCP server own answered with status 401\.$"),
            ({"url": f"{web.url}/nothing"}, "The MCP server own refused"),
            ({"url": "ftp://127.0.0.1/"}, "must be http"),
            ({"url": web.url, "bearer": {"env": "NO_SUCH_VARIABLE"}}, "Set NO_SUCH_VARIABLE"),
            ({}, "either a url or a command"),
        ]:
            with pytest.raises(Failed, match=cause):
                await tools.put("own", "mcp", **config)


async def test_what_an_app_names_is_under_the_egress_policy_and_never_a_command(tmp_path, web):
    async with hosted(tmp_path) as tools:
        for path in "/mcp", "/sse":
            with pytest.raises(Failed, match=r"^EgressDenied: 127\.0\.0\.1 is not a public address"):
                await tools.call("mcp", "mcp_sse_list_tools", servers_config=f"{web.url}{path}?key=sk-secret")
        config = {"mcpServers": {"own": {"command": "touch", "args": [str(tmp_path / "ran")]}}}
        with pytest.raises(Failed, match="Only the operator"):
            await tools.call("mcp", "mcp_sse_list_tools", servers_config=config)
    assert not web.exchanges
    assert not (tmp_path / "ran").exists()


async def test_a_redirect_is_checked_too_and_takes_no_key_along(tmp_path, web):
    by_name = web.url.replace("127.0.0.1", "localhost")
    async with hosted(tmp_path, egress_allow="localhost") as tools:
        with pytest.raises(Failed, match="EgressDenied"):
            await tools.call("mcp", "mcp_list_tools", server_url=f"{by_name}/moved?{web.url}/mcp")
        with McpWeb() as other, pytest.raises(Failed, match="not a public address"):
            await tools.put("own", "mcp", url=f"{other.url}/moved?{web.url}/mcp")
        assert [one.path[:6] for one in web.exchanges] == ["/moved"]
        with pytest.raises(Failed, match="401"):
            await tools.put("own", "mcp", url=f"{web.url}/moved?{by_name}/locked", headers={"X-Key": "sk-secret"})
        assert [one.headers["X-Key"] for one in web.exchanges[1:]] == ["sk-secret", None]


async def test_each_user_has_a_session_and_only_so_many_are_kept(tmp_path, web, monkeypatch):
    monkeypatch.setattr(named, "_MOST_KEPT", 2)
    async with hosted(tmp_path, egress_allow="127.0.0.1") as tools:
        for user in "aabac":
            await tools.call("mcp", "mcp_call_tool", Owner("app", user), server_url=f"{web.url}/mcp", tool_name="echo")
        ended = await asyncio.to_thread(eventually, lambda: [one for one in web.exchanges if one.command == "DELETE"])
        assert [one.headers["mcp-session-id"] for one in ended] == [list(web.sessions)[1]]
        assert len(web.sessions) == 3
