"""code: runs Python or JavaScript in the sandbox."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Literal

from pydantic import AfterValidator

from tailrace.executions import Outcome
from tailrace.sandbox.v1 import service_pb2 as pb
from tailrace_dsl.fields import Shape, Text
from tailrace_engine.core.behaviour import Call, Doubt, Need, NodeError, Waiting, keeping
from tailrace_engine.core.scope import Scope
from tailrace_engine.nodes import python_source
from tailrace_engine.nodes.bindings import Binding, selectors_of
from tailrace_engine.nodes.code_outputs import Declared, conforming
from tailrace_engine.sandbox import Sandbox

_LANGUAGES = {"python3": pb.LANGUAGE_PYTHON, "javascript": pb.LANGUAGE_JAVASCRIPT}
_PARSE = "function main({code}) { try { Function(code); return {} } catch (e) { return {problem: e.message} } }"


class Config(Shape):
    code_language: Literal["python3", "javascript"] = "python3"
    code: Annotated[Text, AfterValidator(lambda code: code.removeprefix("\ufeff"))] = ""
    variables: list[Binding] = []
    outputs: Declared = {}


class Code(Waiting):
    has_effects = True

    def __init__(self, config: Config, *, sandbox: Sandbox) -> None:
        packages = python_source.packages(config.code) if config.code_language == "python3" else []
        self.needs = [Need("sandbox", "code"), *(Need("package", name) for name in packages)]
        if config.code_language == "python3" and (problem := python_source.syntax_problem(config.code)):
            self.doubts = [Doubt(f"The code does not parse at its line {problem[0]}: {problem[1]}")]
        self._config = config
        self._selectors = selectors_of(config.variables)
        self._sandbox = sandbox

    async def review(self) -> Sequence[Doubt]:
        """JavaScript is parsed only in the sandbox. If that is absent, it is an unmet need."""
        if self._config.code_language == "javascript":
            with suppress(NodeError):
                parsed = await self._sandbox.run(pb.LANGUAGE_JAVASCRIPT, _PARSE, {"code": self._config.code})
                return [Doubt(f"The code does not parse: {parsed['problem']}")] if parsed else []
        return []

    async def perform(self, scope: Scope, call: Call) -> Outcome:
        config, arguments = self._config, scope.read(self._selectors)
        with keeping(Outcome(inputs=arguments)):
            returned = await self._sandbox.run(_LANGUAGES[config.code_language], config.code, arguments)
            return Outcome(conforming(returned, config.outputs), arguments)
