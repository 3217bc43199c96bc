"""code: runs a script in sandbox-runtime, and gives what it prints."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import msgspec
from grpc.aio import AioRpcError

from tailrace.sandbox.v1 import service_pb2 as pb
from tailrace.sandbox.v1.service_pb2_grpc import SandboxServiceStub
from tailrace_rpc.channels import Peer
from tailrace_tools.builtin.provider import Builtin
from tailrace_tools.catalog.arguments import invalid
from tailrace_tools.catalog.tool import Call, Parameter, Result, Tool
from tailrace_tools.errors import ToolError

# The sandbox calls a function and drops what is printed, so the script is the argument of one that listens.
# It reports the lines of the file <code>.
_PYTHON = """
def main(code):
    import io, sys

    printed = io.BytesIO()
    printed.close = lambda: None
    sys.stdout = sys.__stdout__ = io.TextIOWrapper(printed, "utf-8", "replace", write_through=True)
    del globals()["main"]
    try:
        exec(compile(code, "<code>", "exec"), globals())
    except SystemExit as exit:
        if exit.code:
            raise
    sys.stdout.flush()
    return {"printed": printed.getvalue().decode(errors="replace")}
"""
_JAVASCRIPT = Path(__file__).with_name("printing.js").read_text()
_LANGUAGES = {
    **dict.fromkeys(("python3", "python", "py"), (pb.LANGUAGE_PYTHON, _PYTHON)),
    **dict.fromkeys(("javascript", "js", "node", "nodejs"), (pb.LANGUAGE_JAVASCRIPT, _JAVASCRIPT)),
}
_DESCRIPTION = "Runs a script and gives what it prints, so write results with print() or console.log()."
_PARAMETERS = [
    Parameter("language", {"type": "string", "description": 'Either "python3" or "javascript".'}, required=True),
    Parameter(
        "code", {"type": "string", "description": "The whole script. Nothing is kept between calls."}, required=True
    ),
]


class _Outputs(msgspec.Struct):
    printed: str


class Code(Builtin):
    def __init__(self, sandbox: Peer) -> None:
        super().__init__("code", [Tool("simple_code", _DESCRIPTION, _PARAMETERS, self._run)])
        self._sandbox = sandbox
        self._stub = SandboxServiceStub(sandbox.channel)
        self._available = False

    async def tools(self, provider: str) -> Sequence[Tool]:
        tools = await super().tools(provider)
        if tools and not self._available:
            with _explained():
                description = await self._sandbox.call(self._stub.Describe, pb.DescribeRequest())
            if description.unavailable:
                raise ToolError("SandboxError", description.unavailable)
            self._available = True
        return tools

    async def _run(self, call: Call) -> Result:
        if (name := call.arguments["language"].strip().lower()) not in _LANGUAGES:
            raise invalid("language", "must be python3 or javascript")
        (language, listener), code = _LANGUAGES[name], call.arguments["code"].removeprefix("\ufeff")
        request = pb.RunCodeRequest(
            language=language,
            code=listener + "\n" * code.count("\n"),  # No line is reported that lies beyond the program's last.
            arguments_json=msgspec.json.encode({"code": code}),
        )
        with _explained():
            response = await self._sandbox.call(self._stub.RunCode, request)
            if response.HasField("failure"):
                raise ToolError(response.failure.type, response.failure.message)
            return Result(msgspec.json.decode(response.outputs_json, type=_Outputs).printed)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except AioRpcError as error:
        raise ToolError("SandboxError", f"sandbox-runtime failed: {error.details()}") from None
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        raise ToolError("InvalidOutput", "What the code printed cannot be read.") from None
