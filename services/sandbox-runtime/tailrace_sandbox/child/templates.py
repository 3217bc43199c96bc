"""Renders Jinja."""

from __future__ import annotations

import traceback

import msgspec
from jinja2 import TemplateSyntaxError
from jinja2.sandbox import SandboxedEnvironment

from tailrace_sandbox.messages import Failed, Render, Rendered, Result

_environment = SandboxedEnvironment()


def render(job: Render) -> Result:
    pieces, length = [], 0
    try:
        for piece in _environment.from_string(job.template).generate(msgspec.json.decode(job.variables)):
            length += len(piece)
            if length > job.max_characters:
                return Failed("OutputTooLong", f"The template wrote more than {job.max_characters:,} characters.")
            pieces.append(piece)
        return Rendered("".join(pieces))
    except MemoryError:
        raise
    except Exception as error:
        return Failed(type(error).__name__, f"The template failed{_place(error)}: {error}")


def _place(error: Exception) -> str:
    if isinstance(error, TemplateSyntaxError):
        return f" at line {error.lineno}"
    lines = [line for frame, line in traceback.walk_tb(error.__traceback__) if frame.f_code.co_filename == "<template>"]
    return f" at line {lines[-1]}" if lines else ""
