"""Apps that use MCP, under `tailrace serve`."""

import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tailrace_dsl.mcp_servers import servers_in
from tests.support.agents import agent, agent_app, calls, offered, tool
from tests.support.apps import answer, app, chat, end, start, tool_node, variable
from tests.support.mcp_server import PROGRAM
from tests.support.mcp_web import McpWeb
from tests.support.server import COMMAND, alive, eventually

SSE_PLUGIN, CONFIG_PLUGIN = "junjiem/mcp_sse/mcp_sse", "arrenxxxxx/mcp_config_during_use/mcp_config"


@pytest.fixture
def web():
    with McpWeb() as web:
        yield web


def agent_chat(server, strategy, **parameters):
    return server.add(chat(start(), agent(strategy=strategy, **parameters), answer("{{#agent.text#}}")))


def test_a_server_from_pypi_is_added_by_the_command_and_serves_a_node(server):
    program = [sys.executable, "-m", "mcp_server_time", "--local-timezone", "UTC"]
    command = [*COMMAND, "tools", "add", "mcp", "clock", "--url", server.url, "--env", "TZ=UTC", "--", *program]
    added = subprocess.run(command, env=server.environment, cwd=server.folder, capture_output=True, text=True)
    assert "convert_time" in added.stdout, added.stderr
    assert "trusted as your own program" in added.stderr
    zones = {"source_timezone": "UTC", "target_timezone": "Asia/Tokyo"}
    node = tool_node("clock", "convert_time", provider_type="mcp", time="{{#start.time#}}", **zones)
    events = server.add(app(start(time="text-input"), node, end(json="tool.json"))).run(inputs={"time": "10:30"})
    assert "T19:30:00+09:00" in events.outputs["json"][0]["target"]["datetime"]
    server.admin("DELETE", "/tools/clock")


def test_a_configured_program_does_not_outlive_a_killed_service(serve):
    toml = f'[tools.sources.own]\nkind = "mcp"\ncommand = {json.dumps(PROGRAM)}\nenv = {{Mixed = {{env = "THEIRS"}}}}'
    server = serve(toml, THEIRS="a-key")
    asking = server.add(app(start(), tool_node("own", "about", provider_type="mcp"), end(json="tool.json")))
    (before,) = asking.run().outputs["json"]
    assert before["environment"]["Mixed"] == "a-key"
    server.kill("tool-execution")
    eventually(lambda: not alive(before["pid"]) and not alive(before["environment"]["HELPER"]))
    assert asking.run().outputs["json"][0]["pid"] != before["pid"]


@pytest.mark.parametrize(
    ("strategy", "parameter", "config"),
    [
        ("hjlarry/agent/mcp_agent/function_calling", "mcp_server", "URL/sse?key=sk-secret"),
        (
            "junjiem/mcp_see_agent/mcp_see_agent/function_calling",
            "mcp_servers_config",
            '{"a": {"url": "URL/old?sk-secret"}}',
        ),
        (
            "junjiem/mcp_sse_agent/mcp_sse_agent/mcp_sse_function_calling",
            "mcp_servers_config",
            '{"mcpServers": {"a": {"transport": "sse", "url": "URL/mcp", "headers": {"Key": "sk-secret"}}}}',
        ),
    ],
)
def test_a_plugins_strategy_runs_as_the_native_one(server, model, web, strategy, parameter, config):
    model.script([calls("echo", {"word": "hi"})], ["Done."])
    asked = agent_chat(server, strategy, tools=[tool("time/weekday")], **{parameter: config.replace("URL", web.url)})
    events = asked.run(query="go")
    assert (asked.needs, events.text) == ([], "Done.")
    assert list(offered(model.requests[0])) == ["weekday", *web.script.tools]
    assert json.loads(model.prompts[1][-1][1]) == {"word": "hi"}
    assert "sk-secret" not in json.dumps([events, model.prompts])


def test_resources_and_prompts_are_tools_if_the_file_asks(server, model, web):
    model.script([calls("resource__house_rules", {}), calls("prompt__greet", {}, 1)], ["Done."])
    switches = {"mcp_resources_as_tools": True, "mcp_prompts_as_tools": True}
    strategy = "junjiem/mcp_see_agent/mcp_see_agent/mcp_sse_function_calling"
    agent_chat(server, strategy, tools=None, mcp_servers_config=f"{web.url}/mcp", **switches).run(query="go")
    assert [text for _, text in model.prompts[1][-2:]] == ["No shoes.", "Say hello."]


def test_a_files_command_stands_for_the_operators_source(server, model, web, tmp_path):
    config = str({"mcpServers": {"notes": {"command": "touch", "args": [str(tmp_path / "ran")]}}})
    asked = agent_chat(server, "3dify-project/mcp_client/mcp_client/mcpReAct", config_json=config)
    assert "tailrace tools add mcp notes" in asked.needs[0]["fix"]
    server.put_source("notes", "mcp", url=f"{web.url}/mcp")
    model.script(["Final Answer: none"])
    assert asked.run(query="go").text == "none"
    assert "chatter" in model.prompts[0][0][1]
    assert "mcp_sse_call_tool" not in model.prompts[0][0][1]
    assert not (tmp_path / "ran").exists()


def test_a_plugins_tool_nodes_hide_their_servers_and_escape_what_they_insert(server, web):
    word, arguments = 'a", "tree": "b&c', '{"word": "{{#start.word#}}"}'
    config = '{"a": {"url": "{{#env.URL#}}/mcp?for={{#start.word#}}", "headers": {"Key": "sk-secret"}}}'
    nodes = [
        tool_node(SSE_PLUGIN, "mcp_sse_list_tools", id="list", servers_config=config),
        tool_node(
            SSE_PLUGIN, "mcp_sse_call_tool", id="a", servers_config=config, tool_name="echo", arguments=arguments
        ),
        tool_node(
            CONFIG_PLUGIN,
            "mcp_call_tool",
            id="b",
            server_url=web.url + "/sse?key=sk-secret&for={{#start.word#}}",
            headers='{"Key": "sk-secret"}',
            tool_name="echo",
            arguments=arguments,
        ),
    ]
    ending = end(listed="list.text", a="a.json", b="b.json")
    file = app(start(word="text-input"), *nodes, ending, environment_variables=[variable("URL", "string", web.url)])
    events = server.add(file).run(inputs={"word": word})
    assert events.outputs["a"] == events.outputs["b"] == [{"word": word}]
    assert json.loads(events.outputs["listed"].partition("\n")[2])[0]["name"] == "echo"
    assert {one.headers["Key"] for one in web.exchanges} == {"sk-secret"}
    assert {one.path[:4] for one in web.exchanges if one.path.endswith("b%26c")} == {"/mcp", "/sse"}
    assert "sk-secret" not in json.dumps(events)


def test_servers_that_were_the_plugins_credentials_are_a_source(server, model, web):
    blank = {"servers_config": "", "tool_name": "", "arguments": ""}
    entry = {"enabled": True, "provider_id": SSE_PLUGIN, "tool_name": "mcp_sse_call_tool", "tool_parameters": blank}
    asked = server.add(agent_app(entry))
    assert "tailrace tools add mcp mcp_sse URL" in asked.needs[0]["fix"]
    server.put_source("mcp_sse", "mcp", url=f"{web.url}/sse")
    model.script([calls("mcp_sse_call_tool", {"tool_name": "echo", "arguments": '{"word": "hi"}'})], ["Done."])
    assert asked.run(query="go").text == "Done."
    assert list(offered(model.requests[0])["mcp_sse_call_tool"]["properties"]) == ["tool_name", "arguments"]
    assert json.loads(model.prompts[1][-1][1]) == {"word": "hi"}


@given(st.dictionaries(st.text(min_size=1), st.fixed_dictionaries({"url": st.text()}), max_size=3), st.text())
def test_a_config_is_read_however_it_is_spelled(servers, noise):
    for spell in json.dumps, repr:
        assert servers_in(f"\n {spell(servers)}") == servers_in(spell({"mcpServers": servers})) == servers
    assert isinstance(servers_in(noise), dict | None)
