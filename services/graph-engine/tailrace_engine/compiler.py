"""From a file to a program, in time linear in the file."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError, ValidationInfo, field_validator

import tailrace_dsl as dsl
from tailrace.executions import Values
from tailrace_dsl import value_types
from tailrace_dsl.app import Looks
from tailrace_dsl.checks import warnings_of
from tailrace_dsl.features import Features, FileUpload
from tailrace_dsl.fields import Shape, Text
from tailrace_dsl.placeholders import SHORTEST_SOUGHT
from tailrace_dsl.problems import problems_in
from tailrace_dsl.signatures import outputs_of, reads_of
from tailrace_engine.bindings import Binder, Bindings
from tailrace_engine.core.behaviour import Behaviour, Doubt, Need
from tailrace_engine.core.forms import FORM_NODE
from tailrace_engine.core.masking import Secrets
from tailrace_engine.core.moderation import Moderation
from tailrace_engine.core.outlets import wire_graph
from tailrace_engine.core.plan import Graph, Plan, Recourse, Step
from tailrace_engine.exports import credentials_for
from tailrace_engine.nodes import table
from tailrace_engine.nodes.start import Config as StartConfig
from tailrace_engine.nodes.start import Input, Start


@dataclass(frozen=True)
class Program:
    """All that the engine keeps of a file."""

    name: str
    mode: str
    graph: dsl.Graph
    plan: Plan
    entries: Mapping[str, Start]
    """The nodes that a run can begin at."""
    attachments: Input | None
    """What `sys.files` takes, unless the app has turned that off."""
    needs: Mapping[Need, tuple[str, int]]
    """With the first node that has each, and its line."""
    warnings: list[dsl.Problem]
    conversation_variables: list[dsl.Variable]
    vetted: Sequence[tuple[Behaviour, str, int]]
    """The nodes that other services check, with their ids and lines."""
    binder: Binder
    features: Features
    looks: Looks

    @property
    def is_chat(self) -> bool:
        return self.mode not in ("workflow", "completion")

    @property
    def start(self) -> Start:
        """Where a run begins that is started through the API."""
        return next(iter(self.entries.values()))

    def variables_from(self, stored: Values) -> Values:
        """A conversation's variables. One starts anew if it is new, or if this version has changed its type."""
        declared = self.conversation_variables
        return stored | {
            one.name: one.value for one in declared if not value_types.fits(stored.get(one.name), one.value_type)
        }


class _Retry(Shape):
    retry_enabled: bool = False
    max_retries: Annotated[int, Field(ge=0)] = 0
    retry_interval: Annotated[float, Field(ge=0)] = 0


class _Default(Shape):
    key: Text
    type: str = "string"
    value: Any = Field(None, validate_default=True)

    @field_validator("value")
    @classmethod
    def _in_its_type(cls, value: Any, info: ValidationInfo) -> Any:
        return value_types.constant(value, info.data.get("type", "string"))


class StatedRecourse(Shape):
    retry_config: _Retry = _Retry()
    error_strategy: Literal["default-value", "fail-branch", "none", ""] = ""


class Defaults(Shape):
    default_value: list[_Default] = []


def compile_app(
    source: bytes, ports: Mapping[str, object], bindings_for: Callable[[str], Bindings] = lambda name: Bindings()
) -> Program:
    """Raises InvalidApp. `bindings_for` takes the app's name."""
    app = dsl.load_app(source)
    binder = Binder(bindings_for(app.name))
    if credentials := credentials_for(app, binder):
        app = dsl.load_app(source, credentials.get)
    return _Compiler(app, ports, binder, credentials).program()


async def reviewed(program: Program) -> Program:
    """With what other services find in it. Raises InvalidApp."""
    found = [
        problem_of(doubt, node_id, line)
        for behaviour, node_id, line in program.vetted
        for doubt in await behaviour.review()
    ]
    if errors := [problem for problem in found if problem.severity == "error"]:
        raise dsl.InvalidApp(*errors)
    return replace(program, warnings=sorted([*program.warnings, *found], key=lambda problem: problem.line))


def problem_of(doubt: Doubt, node_id: str, line: int) -> dsl.Problem:
    return dsl.Problem(doubt.message, doubt.fix, line, node_id, "error" if doubt.fatal else "warning")


class _Compiler:
    def __init__(self, app: dsl.App, ports: Mapping[str, object], binder: Binder, credentials: dict[str, str]) -> None:
        self._app = app
        self._binder = binder
        self._ports = {**ports, "binder": binder, "variable_types": dict(_variable_types(app))}
        self._problems: list[dsl.Problem] = []
        self._warnings = list(app.warnings)
        self._needs: dict[Need, tuple[str, int]] = {}
        self._vetted: list[tuple[Behaviour, str, int]] = []
        texts = [one for one in app.environment_variables if one.value_type in ("secret", "string")]
        bound = {one.name: value for one in texts if (value := binder.get("secret", one.name))}
        secrets = {one.name: one.value or binder.kept(one.name) for one in texts if one.value_type == "secret"} | bound
        self._environment = {one.name: one.value for one in app.environment_variables} | secrets
        self._secrets = [value for value in secrets.values() if value]
        self._secrets += [value for value in credentials.values() if len(value) >= SHORTEST_SOUGHT]
        self._needs |= {Need("secret", name): ("", 1) for name, value in credentials.items() if not value}
        self._blank_secrets = {("env", name) for name, value in secrets.items() if not value}

    def program(self) -> Program:
        app = self._app
        graph = self._graph(app.graph)
        for name in app.features.unsupported():
            self._needs[Need("feature", name)] = "", 1
        if self._problems:
            raise dsl.InvalidApp(*self._problems)
        types = {node.type for node in app.graph.walk()}
        plan = Plan(
            graph,
            answers=app.mode != "workflow" or "answer" in types,
            has_forms=FORM_NODE in types,
            environment=self._environment,
            secrets=Secrets(self._secrets) if self._secrets else None,
            moderation=Moderation(rules) if (rules := app.features.sensitive_word_avoidance.rules) else None,
            cites=app.features.retriever_resource.enabled,
        )
        blank = Start(StartConfig(), node=app.graph.nodes[0])  # For a trigger that is only an unmet need.
        entries = {step.id: step.behaviour if isinstance(step.behaviour, Start) else blank for step in graph.entries}
        warnings = sorted([*self._warnings, *warnings_of(app)], key=lambda problem: problem.line)
        attachments = _attachments(app.features.file_upload)
        return Program(
            app.name,
            app.mode,
            app.graph,
            plan,
            entries,
            attachments,
            self._needs,
            warnings,
            app.conversation_variables,
            self._vetted,
            self._binder,
            app.features,
            app.looks,
        )

    def _graph(self, graph: dsl.Graph) -> Graph:
        steps = {node.id: self._step(node) for node in graph.nodes}
        for edge in graph.edges:
            steps[edge.target].incoming += 1
            if edge.source is not None:
                steps[edge.source].edges.append((edge.handle, steps[edge.target]))
        return wire_graph([steps[edge.target] for edge in graph.edges if edge.source is None], list(steps.values()))

    def _step(self, node: dsl.Node) -> Step:
        node_type = table.NODE_TYPES.get(node.type, table.UNSUPPORTED)
        try:
            behaviour, recourse = table.build(node_type, node, self._ports), _recourse(node, node_type.retries)
        except ValidationError as error:
            self._problems += problems_in(error, lambda location: self._app.line(node, location), node.id)
            behaviour, recourse = Behaviour(), Recourse()
        blank = self._blank_secrets and self._blank_secrets & {read.selector for read in reads_of(node)}
        for need in [*behaviour.needs, *(Need("secret", name) for _, name in sorted(blank))]:
            if need not in self._needs:
                self._needs[need] = node.id, self._app.line(node)
        for doubt in behaviour.doubts:
            self._warnings.append(problem_of(doubt, node.id, self._app.line(node)))
        if type(behaviour).review is not Behaviour.review:
            self._vetted.append((behaviour, node.id, self._app.line(node)))
        branches = behaviour.branches or recourse.strategy == "fail-branch"
        body = self._graph(node.body) if node.body else None
        return Step(node.id, node.type, node.title, behaviour, recourse, branches, body)


def _recourse(node: dsl.Node, may_retry: bool) -> Recourse:
    stated = StatedRecourse.model_validate(node.data)
    retry = stated.retry_config if may_retry and stated.retry_config.retry_enabled else _Retry()
    recourse = Recourse(retry.max_retries, retry.retry_interval / 1000)
    if stated.error_strategy == "default-value":
        defaults = {default.key: default.value for default in Defaults.model_validate(node.data).default_value}
        return recourse._replace(strategy="default-value", defaults=defaults)
    return recourse._replace(strategy="fail-branch") if stated.error_strategy == "fail-branch" else recourse


def _variable_types(app: dsl.App) -> Iterator[tuple[tuple[str, str], str]]:
    """Of every variable that an assigner may change."""
    for variable in app.conversation_variables:
        yield ("conversation", variable.name), variable.value_type
    for node in app.graph.walk():
        if node.type == "loop":
            yield from (((node.id, name), declared) for name, declared in (outputs_of(node) or {}).items())


def _attachments(upload: FileUpload) -> Input | None:
    rules = upload.model_dump(include={"allowed_file_types", "allowed_file_extensions", "allowed_file_upload_methods"})
    return (
        Input(variable="files", type="file-list", max_length=upload.number_limits, **rules) if upload.enabled else None
    )
