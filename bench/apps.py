"""The apps that are measured."""

import json
from itertools import pairwise


def chain(nodes):
    """A start, aggregators that each pass the value on, and an end."""
    ids = [f"n{index}" for index in range(nodes)]
    selectors = [[ids[0], "value"], *([node, "output"] for node in ids[1:-1])]
    data = [
        {"type": "start", "variables": [{"variable": "value", "type": "text-input", "required": True}]},
        *({"type": "variable-aggregator", "variables": [selector]} for selector in selectors[:-1]),
        {"type": "end", "outputs": [{"variable": "value", "value_selector": selectors[-1]}]},
    ]
    graph = {
        "nodes": [{"id": node, "data": settings} for node, settings in zip(ids, data, strict=True)],
        "edges": [{"source": source, "target": target} for source, target in pairwise(ids)],
    }
    return json.dumps({"app": {"name": "chain", "mode": "workflow"}, "workflow": {"graph": graph}}).encode()
