"""Apps of one code or template node, and the sandbox's processes."""

from pathlib import Path
from textwrap import dedent, indent

from tests.support.apps import app, bindings, end, node, start, template
from tests.support.server import alive


def code_app(source, language="python3", outputs=None, **data):
    """`main` gets no arguments unless `variables` says so, and by default returns `r`, of any type."""
    outputs = {"r": "any"} if outputs is None else outputs
    declared = {name: {"type": kind} if isinstance(kind, str) else kind for name, kind in outputs.items()}
    code = node("code", "code", code_language=language, code=dedent(source), outputs=declared, **data)
    return app(start(x="paragraph"), code, end(**{name: f"code.{name}" for name in outputs}))


def with_x():
    return {"variables": bindings({"x": "start.x"})}


def python(server, body, **options):
    """Runs the body of a `main`. Its first line is line 2."""
    return server.add(code_app(f"def main():\n{indent(dedent(body).strip(), '    ')}", **options)).run()


def javascript(server, body, **options):
    return server.add(code_app(f"async function main() {{\n{body}\n}}", "javascript", **options)).run()


def jinja(server, text):
    return server.add(app(start(), template(text), end(r="template.output"))).run()


def children(pid):
    """Those that have not ended."""
    listed = " ".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children"))
    return [child for child in map(int, listed.split()) if alive(child)]


def zygote_of(server):
    started = children(server.pid_of("sandbox-runtime"))
    return next(pid for pid in started if "zygote" in Path(f"/proc/{pid}/cmdline").read_text())
