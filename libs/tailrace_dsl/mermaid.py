"""An app as a Mermaid flowchart."""

from __future__ import annotations

from collections.abc import Iterator

from tailrace_dsl.app import App, Graph, Node


def to_mermaid(app: App) -> str:
    # The file's ids may be any text, so the chart has its own.
    names = {node.id: f"n{index}" for index, node in enumerate(app.graph.walk())}
    return "\n".join(["flowchart LR", *_lines(app.graph, names, "  ")])


def _lines(graph: Graph, names: dict[str, str], indent: str) -> Iterator[str]:
    labels = {node.id: _branch_labels(node) for node in graph.nodes}
    for node in graph.nodes:
        label = f'"{_escape(node.title)} ({node.type})"'
        if node.body:
            yield f"{indent}subgraph {names[node.id]} [{label}]"
            yield from _lines(node.body, names, indent + "  ")
            yield f"{indent}end"
        else:
            yield (
                indent
                + names[node.id]
                + (f"{{{{{label}}}}}" if node.type in ("if-else", "question-classifier") else f"[{label}]")
            )
    for edge in graph.edges:
        if edge.source is not None:
            text = (
                "" if edge.handle == "source" else f'|"{_escape(labels[edge.source].get(edge.handle, edge.handle))}"|'
            )
            yield f"{indent}{names[edge.source]} -->{text} {names[edge.target]}"


def _branch_labels(node: Node) -> dict[str, str]:
    classes = node.data.get("classes")
    rows = [row for row in classes if isinstance(row, dict)] if isinstance(classes, list) else []
    return {str(row.get("id")): str(row["name"])[:40] for row in rows if row.get("name")}


def _escape(text: str) -> str:
    return "".join(
        letter if letter.isalnum() or letter in " -_.,?!" else f"#{ord(letter)};" for letter in " ".join(text.split())
    )
