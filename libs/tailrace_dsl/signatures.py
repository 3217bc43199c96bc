"""What each type of node reads and gives, as far as its settings tell without running it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from tailrace_dsl.app import Node
from tailrace_dsl.fields import Selector, as_list, as_text
from tailrace_dsl.problems import Location
from tailrace_dsl.references import split_references

Data = dict[str, Any]
Types = dict[str, str]

# Their text is not searched for references, or is not used.
_NOT_READ = (
    "desc",
    "title",
    "code",
    "template",
    "jinja2_text",
    "structured_output",
    "default_value",
    "paramSchemas",
    "schemas",
)
# Their keys are names that a tool or a strategy has chosen.
_BY_NAME = ("tool_parameters", "tool_configurations", "agent_parameters", "parameters", "settings", "secrets")
_SELECTOR_KEYS = ("query", "variable", "variables", "value", "file")


class Read(NamedTuple):
    selector: Selector
    location: Location
    beside: Data
    """The mapping that holds the reference."""


def reads_of(node: Node) -> Iterator[Read]:
    return _reads(node.data, (), "", {})


def _reads(value: Any, location: Location, key: str, beside: Data) -> Iterator[Read]:
    """`key` is the last name in the location."""
    if isinstance(value, str) and _is_selector(names := as_list(value), key, beside):
        value = tuple(names)
    if isinstance(value, str):
        if "{{#" in value:
            yield from (Read(part, location, beside) for part in split_references(value) if not isinstance(part, str))
    elif isinstance(value, tuple):  # Split already.
        yield from [Read(value, location, beside)] if len(value) > 1 else ()
    elif isinstance(value, dict):
        for name in _read_keys(value, key):
            yield from _reads(value[name], (*location, name), name, value)
    elif isinstance(value, list):
        if _is_selector(value, key, beside):
            yield Read(tuple(map(str, value)), location, beside)
        else:
            for index, item in enumerate(value):
                yield from _reads(item, (*location, index), key, beside)


def _read_keys(settings: Data, key: str) -> list[str]:
    if settings.get("enabled") is False:
        return []
    unused = ("text",) if settings.get("edition_type") == "jinja2" else ()
    return [name for name in settings if key in _BY_NAME or name not in (*_NOT_READ, *unused)]


def _is_selector(items: list[Any], key: str, beside: Data) -> bool:
    if len(items) < 2 or not all(isinstance(item, str | int) for item in items):
        return False
    if key == "value":
        return "variable" in (beside.get("input_type"), beside.get("value_type"), beside.get("type"))
    return key.endswith("selector") or key in _SELECTOR_KEYS


def outputs_of(node: Node) -> Types | None:
    """The type of each output, or None if the node may give any."""
    if node.type not in _OUTPUTS:
        return None
    handled = {"error_message": "string", "error_type": "string"} if node.data.get("error_strategy") else {}
    return _OUTPUTS[node.type](node.data) | handled


def handles_of(node: Node) -> set[str] | None:
    """The branches that a node chooses among, or None if it takes all its edges."""
    fails = {"fail-branch"} if node.data.get("error_strategy") == "fail-branch" else set()
    match node.type:
        case "if-else":
            return {*_typed(node.data.get("cases"), "case_id", ""), "false", *fails}
        case "question-classifier":
            return {*_typed(node.data.get("classes"), "id", ""), *fails}
        case "human-input":
            return {*_typed(node.data.get("user_actions"), "id", ""), "__timeout"}
    return {"source", *fails} if fails else None


def _typed(rows: Any, name: str, kind: str) -> Types:
    rows = [row for row in rows if isinstance(row, dict)] if isinstance(rows, list) else []
    return {
        str(as_text(row.get(name))): _INPUT_TYPES.get(str(row.get(kind)), str(row.get(kind, "any"))) for row in rows
    }


def _code(data: Data) -> Types:
    declared = data.get("outputs")
    rows = (
        [row | {"name": name} for name, row in declared.items() if isinstance(row, dict)]
        if isinstance(declared, dict)
        else declared
    )
    return _typed(rows, "name", "type")


def _aggregator(data: Data) -> Types:
    match data.get("advanced_settings"):
        case {"group_enabled": True, "groups": groups}:
            return dict.fromkeys(_typed(groups, "group_name", ""), "object")
    return {"output": "any"}


def _any(*names: str) -> Types:
    return dict.fromkeys(names, "any")


_INPUT_TYPES = {
    "text-input": "string",
    "paragraph": "string",
    "select": "string",
    "checkbox": "boolean",
    "json_object": "object",
    "file-list": "array[file]",
}
_OUTPUTS: dict[str, Callable[[Data], Types]] = {
    "answer": lambda data: {"answer": "string", "files": "array[file]"},
    "assigner": lambda data: {},
    "code": _code,
    "document-extractor": lambda data: _any("text"),
    "http-request": lambda data: {
        "status_code": "number",
        "body": "string",
        "headers": "object",
        "files": "array[file]",
    },
    "if-else": lambda data: {"result": "boolean", "selected_case_id": "string"},
    "iteration": lambda data: {"output": "array", "index": "number", "item": "any"},
    "knowledge-retrieval": lambda data: {"result": "array[object]"},
    "list-operator": lambda data: {"result": "array", **_any("first_record", "last_record")},
    "llm": lambda data: {"text": "string", **_any("reasoning_content", "finish_reason", "usage", "structured_output")},
    "loop": lambda data: {"loop_round": "number", **_typed(data.get("loop_variables"), "label", "var_type")},
    "parameter-extractor": lambda data: (
        _any("__is_success", "__reason", "__usage") | _typed(data.get("parameters"), "name", "type")
    ),
    "question-classifier": lambda data: {"class_name": "string", "class_id": "string", "usage": "object"},
    "start": lambda data: _typed(data.get("variables"), "variable", "type"),
    "template-transform": lambda data: {"output": "string"},
    "variable-aggregator": _aggregator,
}
