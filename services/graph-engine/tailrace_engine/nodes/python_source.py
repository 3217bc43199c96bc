"""What can be learnt from Python code without running it."""

from __future__ import annotations

import ast
import sys
import warnings
from collections.abc import Iterator
from typing import Any

_UNREADABLE = (SyntaxError, ValueError, RecursionError, MemoryError)
_CATCH_A_FAILED_IMPORT = {"ImportError", "ModuleNotFoundError", "Exception", "BaseException"}


def syntax_problem(code: str) -> tuple[int, str] | None:
    try:
        _compile(code, 0)
    except SyntaxError as error:
        return error.lineno or 1, error.msg
    except _UNREADABLE as error:
        return 1, str(error) or "the code is nested too deeply"
    return None


def packages(code: str) -> list[str]:
    """The top-level modules, outside the standard library, that the code cannot do without."""
    try:
        tree = _compile(code, ast.PyCF_ONLY_AST)
    except _UNREADABLE:
        return []  # The sandbox reports it, with its line, if the node runs.
    return sorted({name.partition(".")[0] for name in _imports(tree)} - sys.stdlib_module_names - {"__main__"})


def _compile(code: str, flags: int) -> Any:
    with warnings.catch_warnings(action="ignore"):  # They would go to the engine's log.
        return compile(code, "<code>", "exec", flags, dont_inherit=True)


def _imports(tree: ast.AST) -> Iterator[str]:
    waiting = [tree]
    while waiting:
        match node := waiting.pop():
            case ast.Import():
                yield from (alias.name for alias in node.names)
            case ast.ImportFrom(module=str(module), level=0):
                yield module
            case ast.Try() if any(_catches(handler.type) for handler in node.handlers):
                waiting += node.finalbody
            case ast.With() if any(_catches(item.context_expr) for item in node.items):
                pass
            case ast.If(test=ast.Name(id="TYPE_CHECKING") | ast.Attribute(attr="TYPE_CHECKING")):
                waiting += node.orelse
            case _:
                waiting += ast.iter_child_nodes(node)


def _catches(errors: ast.expr | None) -> bool:
    """Of an `except` clause, or of `suppress(...)`."""
    return errors is None or any(getattr(node, "id", "") in _CATCH_A_FAILED_IMPORT for node in ast.walk(errors))
