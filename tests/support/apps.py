"""Short ways to write app files."""

import textwrap
from itertools import pairwise

import yaml

MODEL = {"provider": "langgenius/openai/openai", "name": "test-model", "mode": "chat"}


def app(*nodes, edges=None, mode="workflow", name="test", **workflow):
    """`edges` reads like "a>b b:true>c". Without it, the nodes form a chain."""
    if edges is None:
        edges = " ".join(f"{a['id']}>{b['id']}" for a, b in pairwise(nodes))
    graph = {"nodes": list(nodes), "edges": [_edge(text) for text in edges.split()]}
    file = {"kind": "app", "app": {"name": name, "mode": mode}, "workflow": {"graph": graph, **workflow}}
    return yaml.dump(file, Dumper=yaml.CSafeDumper, allow_unicode=True, sort_keys=False).encode()


def chat(*nodes, **options):
    return app(*nodes, mode="advanced-chat", **options)


def node(id, type, **data):
    return {"id": id, "data": {"type": type, "title": id, **data}}


def start(**inputs):
    """Each input is a type, or a mapping of its settings."""
    declared = [
        {"variable": name, **({"type": kind} if isinstance(kind, str) else kind)} for name, kind in inputs.items()
    ]
    return node("start", "start", variables=declared)


def end(id="end", **outputs):
    return node(id, "end", outputs=bindings(outputs))


def answer(text, id="answer"):
    return node(id, "answer", answer=text)


def llm(prompt, id="llm", **data):
    return node(id, "llm", **{"model": MODEL, "prompt_template": [{"role": "user", "text": prompt}], **data})


def template(text, id="template", **variables):
    return node(id, "template-transform", template=text, variables=bindings(variables))


def condition(selector, operator, value=""):
    return {"variable_selector": selector.split("."), "comparison_operator": operator, "value": value}


def if_else(*conditions, id="if", joined_by="and"):
    return node(id, "if-else", cases=[{"case_id": "true", "logical_operator": joined_by, "conditions": [*conditions]}])


def assigner(*items, id="assign"):
    """Each item is a target, an operation and a value. A tuple as the value is a selector."""
    return node(id, "assigner", version="2", items=[_item(*item) for item in items])


def http(url, id="http", **data):
    return node(id, "http-request", method="get", url=url, **data)


def tool_node(provider, name, /, id="tool", provider_type="builtin", **parameters):
    """A parameter is text with references, or with a tuple, a selector."""
    entries = {
        key: {"type": "variable", "value": list(value)}
        if isinstance(value, tuple)
        else {"type": "mixed", "value": value}
        for key, value in parameters.items()
    }
    names = {"provider_type": provider_type, "provider_id": provider, "provider_name": provider, "tool_name": name}
    return node(id, "tool", tool_parameters=entries, **names)


def code(body, id="code", **outputs):
    """`body` is that of Python's main."""
    source = "def main():\n" + textwrap.indent(body, "    ")
    return node(id, "code", code=source, outputs={name: {"type": kind} for name, kind in outputs.items()})


def form(content="Go on?", id="form", **data):
    """With the field `note`, and the actions `yes` and `no`."""
    actions = [{"id": "yes", "title": "Yes"}, {"id": "no", "title": "No"}]
    fields = [{"type": "paragraph", "output_variable_name": "note"}]
    return node(id, "human-input", **{"form_content": content, "inputs": fields, "user_actions": actions, **data})


def iteration(id, items, output, **settings):
    return node(id, "iteration", iterator_selector=items.split("."), output_selector=output.split("."), **settings)


def loop(id, n, **settings):
    """With one variable, the number `n`."""
    return node(id, "loop", loop_variables=[{"label": "n", "var_type": "number", "value": n}], **settings)


def inside(container, *nodes):
    return [node | {"parentId": container} for node in nodes]


def variable(name, value_type, value):
    return {"name": name, "value_type": value_type, "value": value}


def bindings(selectors):
    return [{"variable": name, "value_selector": path.split(".")} for name, path in selectors.items()]


def _item(target, operation, value=None):
    source = (
        {"input_type": "variable", "value": list(value)}
        if isinstance(value, tuple)
        else {"input_type": "constant", "value": value}
    )
    return {"variable_selector": target.split("."), "operation": operation, **source}


def _edge(text):
    source, target = text.split(">")
    source, _, handle = source.partition(":")
    return {"source": source, "sourceHandle": handle or "source", "target": target}
