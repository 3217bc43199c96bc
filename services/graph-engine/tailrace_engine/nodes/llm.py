"""llm: builds a prompt, and streams the model's reply."""

from __future__ import annotations

from typing import Any, Literal

from pydantic import Field, ValidationInfo, field_validator

from tailrace.executions import Outcome
from tailrace_dsl.fields import NOTHING, Selector, Shape, Text
from tailrace_engine.core.behaviour import Call, NodeError, Waiting, keeping
from tailrace_engine.core.scope import Scope
from tailrace_engine.core.text import Template, as_text, require
from tailrace_engine.nodes.bindings import Binding, selectors_of
from tailrace_engine.nodes.jinja import Jinja
from tailrace_engine.nodes.model import Memory, Model, ModelConfig
from tailrace_engine.nodes.reasoning import Separator, Tagger
from tailrace_engine.nodes.structured import Schema
from tailrace_engine.sandbox import Sandbox
from tailrace_models import Delta, Message, Models


class Prompt(Shape):
    role: Literal["system", "user", "assistant"] = "user"
    edition_type: str = "basic"
    text: Text = ""
    jinja2_text: Text = ""


class PromptConfig(Shape):
    jinja2_variables: list[Binding] = []


class Context(Shape):
    enabled: bool = False
    variable_selector: Selector = NOTHING


class Config(Shape):
    model: ModelConfig
    prompt_template: list[Prompt] = []
    completion: bool = False
    """The prompt is one text, which places the history itself."""
    prompt_config: PromptConfig = PromptConfig()
    context: Context = Context()
    memory: Memory | None = None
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
    def __init__(self, config: Config, *, models: Models, sandbox: Sandbox) -> None:
        self._config = config
        self._model = Model(config.model, models)
        self._jinja_selectors = selectors_of(config.prompt_config.jinja2_variables)
        placeholders = ("context", "histories") if config.completion else ("context",)
        self._prompts = [
            Jinja(prompt.jinja2_text, self._jinja_selectors, sandbox)
            if prompt.edition_type == "jinja2"
            else Template(prompt.text, placeholders)
            for prompt in config.prompt_template
        ]
        query = config.memory.query_prompt_template if config.memory else ""
        self._query = Template(query, ("context",)) if query else None
        self._schema = Schema(config.structured_output["schema"]) if config.structured_output else None
        jinja_needs = [need for prompt in self._prompts if isinstance(prompt, Jinja) for need in prompt.needs]
        self.needs = [*self._model.needs, *jinja_needs]

    async def perform(self, scope: Scope, call: Call) -> Outcome:
        with keeping(Outcome()) as outcome:
            messages = await self._messages(scope, call)
            speech = _Speech(call, separated=self._config.reasoning_format == "separated")
            reply = await self._model.ask(
                messages, outcome, speech.hear, schema=self._config.structured_output.get("schema")
            )
            text, reasoning = speech.finish()
            outcome.outputs |= {"text": text, "reasoning_content": reasoning, "finish_reason": reply.finish_reason}
            if self._schema:
                if reply.finish_reason == "length":  # Repaired, half a reply could pass for a whole one.
                    raise NodeError("OutputParserError", "The model's JSON was cut off. Raise max_tokens.")
                outcome.outputs["structured_output"] = self._schema.read(reply.text)
            return outcome

    async def _messages(self, scope: Scope, call: Call) -> list[Message]:
        config = self._config
        context = _context_text(scope.get(config.context.variable_selector, None)) if config.context.enabled else ""
        prompt = await self._prompt(scope, context, histories="")
        query: list[Message] = []
        if config.memory and not config.completion:
            text = self._query.render(scope, context=context) if self._query else scope.get(("sys", "query"), "")
            query = [{"role": "user", "content": text}] if text else []
        history = await self._model.remember(config.memory, call, [*prompt, *query])
        if config.memory and config.completion:
            prompt, history = await self._prompt(scope, context, _transcript(history, config.memory)), []
        if not prompt and not query:
            raise NodeError("NoPromptFound", "Every message of the prompt is empty.")
        return [*prompt, *history, *query]

    async def _prompt(self, scope: Scope, context: str, histories: str) -> list[Message]:
        messages = []
        for stated, prompt in zip(self._config.prompt_template, self._prompts, strict=True):
            if isinstance(prompt, Jinja):
                text = await prompt.render({name: require(scope, path) for name, path in self._jinja_selectors.items()})
            else:
                text = prompt.render(scope, context=context, histories=histories)
            if text:
                messages.append({"role": stated.role, "content": text})
        return messages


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


def _transcript(history: list[Message], memory: Memory) -> str:
    names = {
        "user": memory.role_prefix.get("user") or "Human",
        "assistant": memory.role_prefix.get("assistant") or "Assistant",
    }
    return "\n".join(f"{names[message['role']]}: {message['content']}" for message in history)
