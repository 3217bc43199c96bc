"""Rewrites the nodes of Dify's MCP plugins and audio tools, so that what is built in here serves them."""

from __future__ import annotations

import json
import re
from typing import Any

from tailrace_dsl.mcp_servers import servers_in

Data = dict[str, Any]

# The provider and the tool. With no tool, `mcp` stands for an agent's servers.
_RELAY = re.compile(r"(.*/)?(mcp_sse/mcp_sse|mcp_config[^/]*/mcp)_(list_tools|call_tool)|mcp/.*")
# These often hold a key, and a node's configurations are not shown.
_ADDRESSES = ("servers_config", "server_url", "headers")
_SERVER_PARAMETERS = ("mcp_servers_config", "mcp_server", "mcp_servers", "servers_config", "config_json")
_SWITCHES = {"mcp_resources_as_tools": "resources_as_tools", "mcp_prompts_as_tools": "prompts_as_tools"}
_STRATEGY = re.compile(r"(?:(?P<calls>function_?calling)|react)$", re.IGNORECASE)
_ONE_REFERENCE = re.compile(r"\s*\{\{#[^#]*#\}\}\s*")


def tool_stand_in(data: Data) -> Data:
    """Takes the settings of a tool node."""
    parameters, settings = _mapping(data.get("tool_parameters")), _mapping(data.get("tool_configurations"))
    provider, name = str(data.get("provider_id") or data.get("provider_name")), data.get("tool_name")
    if data.get("provider_type") in ("api", "workflow", "mcp"):
        return data
    if name == "tts" and provider in ("audio", "langgenius/audio/audio"):
        # The editor keeps a voice for each model.
        voice = (parameters | settings).get(f"voice#{_value((parameters | settings).get('model'))}")
        return data | {"tool_configurations": settings | {"voice": voice}} if voice else data
    if not _RELAY.fullmatch(f"{provider}/{name}"):
        return data
    given = {key: entry for one in (parameters, settings) for key, entry in one.items() if _value(entry)}
    if str(name).startswith("mcp_sse") and "servers_config" not in given:
        # Its servers were among the plugin's credentials, which an export leaves out.
        named = {"provider_type": "mcp", "provider_name": "mcp_sse"}
    else:
        named = {"provider_id": "mcp"}
    shown = {key: _escaping(key, entry) if key == "arguments" else entry for key, entry in parameters.items()}
    return data | {
        **named,
        "tool_parameters": {key: entry for key, entry in shown.items() if key not in _ADDRESSES},
        "tool_configurations": settings | {key: _escaping(key, given[key]) for key in _ADDRESSES if key in given},
    }


def agent_stand_in(data: Data) -> Data:
    """These strategies are Dify's own two, with the tools of some MCP servers beside the listed ones."""
    provider, name = str(data.get("agent_strategy_provider_name")), str(data.get("agent_strategy_name"))
    parameters, strategy = _mapping(data.get("agent_parameters")), _STRATEGY.search(name)
    if not strategy or provider.count("/") != 2 or "mcp" not in f"{provider}/{name}".lower():
        return data
    tools = _value(parameters.get("tools"))
    tools = [*(tools if isinstance(tools, list) else ()), *_entries_for_servers(parameters)]
    kept = {key: entry for key, entry in parameters.items() if key not in (*_SERVER_PARAMETERS, *_SWITCHES)}
    return data | {
        "agent_strategy_provider_name": "langgenius/agent/agent",
        "agent_strategy_name": "function_calling" if strategy["calls"] else "ReAct",
        "agent_parameters": kept | {"tools": {"type": "constant", "value": tools}},
    }


def _entries_for_servers(parameters: Data) -> list[Data]:
    config = next((parameters[key] for key in _SERVER_PARAMETERS if _value(parameters.get(key))), None)
    if config is None:
        return []
    servers = (servers_in(text) if isinstance(text := _value(config), str) else None) or {}
    # A file's command is never run. It stands for the operator's source of the same name.
    programs = [key for key, one in servers.items() if _mapping(one).get("command") and not one.get("url")]
    entries: list[Data] = [
        {"type": "mcp", "provider_name": key} for key in programs if not servers[key].get("disabled")
    ]
    if programs:
        config = {"type": "constant", "value": json.dumps({k: one for k, one in servers.items() if k not in programs})}
    if not programs or len(servers) > len(programs):
        switches = {name: parameters[key] for key, name in _SWITCHES.items() if key in parameters}
        entries.append({"provider_name": "mcp", "settings": {"servers_config": config, **switches}})
    return [{"enabled": True, "tool_name": "", **entry} for entry in entries]


def _escaping(name: str, entry: Any) -> Any:
    """Marks text with references as JSON or a URL, so that what they hold is escaped for that."""
    text = _value(entry)
    if not (isinstance(entry, dict) and isinstance(text, str) and "{{#" in text) or _ONE_REFERENCE.fullmatch(text):
        return entry
    if (text := text.strip()).startswith("{") and not text.startswith("{{#"):
        return {"type": "servers-template" if name == "servers_config" else "json-template", "value": text}
    return {"type": "url-template", "value": text} if name in ("servers_config", "server_url") else entry


def _value(entry: Any) -> Any:
    return entry["value"] if isinstance(entry, dict) and "value" in entry else entry


def _mapping(value: Any) -> Data:
    return value if isinstance(value, dict) else {}
