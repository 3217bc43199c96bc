"""llm: builds a prompt, and streams the model's reply."""

from __future__ import annotations

from typing import Any, Literal

from pydantic import Field, ValidationInfo, field_validator

from tailrace.executions import Outcome
from tailrace.files import File, files_in
from tailrace.reasoning import Separator, Tagger
from tailrace_dsl.fields import NOTHING, Selector, Shape, Text
from tailrace_engine.core.behaviour import Call, NodeError, Waiting, keeping
from tailrace_engine.core.citations import citations_in
from tailrace_engine.core.scope import Scope
from tailrace_engine.core.text import Template, as_text, require
from tailrace_engine.nodes.bindings import Binding, selectors_of
from tailrace_engine.nodes.jinja import Jinja
from tailrace_engine.nodes.model import Memory, Model, ModelNodeConfig, Prompt, Said
from tailrace_engine.sandbox import Sandbox
from tailrace_files import Storage
from tailrace_models import Delta, Models
from tailrace_models.structured import Schema


class Message(Shape):
    role: Literal["system", "user", "assistant"] = "user"
    edition_type: str = "basic"
    text: Text = ""
    jinja2_text: Text = ""
    parts: tuple[str | tuple[str, ...], ...] = ()
    """In place of `text`, for an app that has no graph of its own."""


class PromptConfig(Shape):
    jinja2_variables: list[Binding] = []


class Context(Shape):
    enabled: bool = False
    variable_selector: Selector = NOTHING
    frame: tuple[str, str] = ("", "")
    """What stands before and after a context that is not empty, for an app that has no graph of its own."""


class Config(ModelNodeConfig):
    prompt_template: list[Message] = []
    completion: bool = False
    """The prompt is one text, which places the history itself."""
    prompt_config: PromptConfig = PromptConfig()
    context: Context = Context()
    reasoning_format: Literal["tagged", "separated"] = "tagged"
    structured_output_enabled: bool = False
    structured_output: dict[str, Any] = Field({}, validate_default=True)

    @field_validator("structured_output")
    @classmethod
    def _has_a_schema(cls, value: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        if not (info.data.get("structured_output_enabled") and value.get("schema")):
            return {}
        Schema(value["schema"])
        return value


class Llm(Waiting):
    def __init__(self, config: Config, *, models: Models, sandbox: Sandbox, files: Storage) -> None:
        self._config = config
        self._model = Model(config, models, files)
        self._jinja_selectors = selectors_of(config.prompt_config.jinja2_variables)
        placeholders = ("context", "histories") if config.completion else ("context",)
        self._prompts = [
            Jinja(prompt.jinja2_text, self._jinja_selectors, sandbox)
            if prompt.edition_type == "jinja2"
            else Template(prompt.parts or prompt.text, placeholders)
            for prompt in config.prompt_template
        ]
        query = config.memory.query_prompt_template if config.memory else ""
        self._query = Template(query, ("context",)) if query else None
        self._schema = Schema(config.structured_output["schema"]) if config.structured_output else None
        jinjas = [prompt for prompt in self._prompts if isinstance(prompt, Jinja)]
        self.needs = [*self._model.needs, *(need for jinja in jinjas for need in jinja.needs)]
        self.doubts = [doubt for jinja in jinjas for doubt in jinja.doubts]

    async def perform(self, scope: Scope, call: Call) -> Outcome:
        with keeping(Outcome()) as outcome:
            source = self._config.context
            context = scope.get(source.variable_selector, None) if source.enabled else None
            text = _context_text(context)
            prompt = Prompt(await self._conversation(scope, call, text and text.join(source.frame)), call.owner)
            speech = _Speech(call, separated=self._config.reasoning_format == "separated")
            reply = await self._model.ask(
                prompt, outcome, speech.hear, schema=self._config.structured_output.get("schema")
            )
            text, reasoning = speech.finish()
            outcome.outputs |= {"text": text, "reasoning_content": reasoning, "finish_reason": reply.finish_reason}
            if self._schema:
                if reply.finish_reason == "length":  # Repaired, half a reply could pass for a whole one.
                    raise NodeError("OutputParserError", "The model's JSON was cut off. Raise max_tokens.")
                try:
                    outcome.outputs["structured_output"] = self._schema.read(reply.text)
                except ValueError as error:
                    raise NodeError("OutputParserError", str(error)) from None
            outcome.citations = citations_in(context)
            return outcome

    async def _conversation(self, scope: Scope, call: Call, context: str) -> list[Said]:
        config = self._config
        said = await self._stated(scope, context, histories="")
        if config.memory and config.completion:
            said = await self._stated(
                scope, context, _transcript(await self._model.remember(call, said), config.memory)
            )
        elif config.memory:
            text = self._query.render(scope, context=context) if self._query else scope.get(("sys", "query"), "")
            query = Said("user", text, _files_named(self._query, scope) if self._query else ())
            said += [*await self._model.remember(call, [*said, query]), query]
        said = [one for one in said if one.text or one.files]
        if seen := [file for file in self._model.sees(scope) if not any(file in one.files for one in said)]:
            last = said.pop() if said and said[-1].role == "user" else Said("user", "")
            said.append(Said("user", last.text, [*last.files, *seen]))
        return said

    async def _stated(self, scope: Scope, context: str, histories: str) -> list[Said]:
        said = []
        for message, prompt in zip(self._config.prompt_template, self._prompts, strict=True):
            if isinstance(prompt, Jinja):
                variables = {name: require(scope, selector) for name, selector in self._jinja_selectors.items()}
                said.append(Said(message.role, await prompt.render(variables)))
                continue
            text, files = prompt.render(scope, context=context, histories=histories), _files_named(prompt, scope)
            # Only the user's messages can hold files.
            said += (
                [Said("user", text, files)]
                if message.role == "user"
                else [Said(message.role, text), Said("user", "", files)]
            )
        return said


class _Speech:
    """Passes a reply on as it comes, and keeps the text that it passed."""

    def __init__(self, call: Call, separated: bool) -> None:
        self._call = call
        self._tagger = Tagger()
        self._separator = Separator() if separated else None
        self._texts: list[str] = []

    def hear(self, deltas: list[Delta]) -> None:
        self._pass_on(self._tagger.feed(deltas))

    def finish(self) -> tuple[str, str]:
        self._pass_on(self._tagger.finish())
        if self._separator:
            self._pass_apart(self._separator.finish())
        return "".join(self._texts), self._separator.reasoning if self._separator else ""

    def _pass_on(self, texts: list[str]) -> None:
        if self._separator:
            self._pass_apart([delta for text in texts for delta in self._separator.feed(text)])
        elif texts:
            self._texts += texts
            self._call.stream(texts)

    def _pass_apart(self, deltas: list[Delta]) -> None:
        for delta in deltas:
            if not delta.reasoning:
                self._texts.append(delta.text)
            self._call.stream([delta.text], delta.reasoning)


def _context_text(value: Any) -> str:
    if not isinstance(value, list):
        return as_text(value)
    return "\n".join(as_text(item.get("content", item) if isinstance(item, dict) else item) for item in value)


def _files_named(template: Template, scope: Scope) -> list[File]:
    return [file for selector in template.selectors for file in files_in(scope.get(selector))]


def _transcript(history: list[Said], memory: Memory) -> str:
    usual = {"user": "Human", "assistant": "Assistant"}
    return "\n".join(f"{memory.role_prefix.get(said.role) or usual[said.role]}: {said.text}" for said in history)
