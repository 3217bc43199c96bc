"""The tool ask_human. The model chooses the question, and never who is asked."""

from __future__ import annotations

import json
from contextlib import AsyncExitStack
from typing import Annotated, Literal

from msgspec import Meta, Struct

from tailrace.executions import Values
from tailrace.strategies import Context, Tool
from tailrace.strategies.context import ToolError
from tailrace_agents.compositor import Layer
from tailrace_agents.layers.schemas import parameters_of, parse

Name = Annotated[str, Meta(pattern=r"^[A-Za-z][A-Za-z0-9_]{0,19}$")]


class Field(Struct):
    name: Name
    label: str = ""
    type: Literal["paragraph", "select"] = "paragraph"
    options: list[str] = []


class Action(Struct):
    id: Name
    label: str = ""


class Question(Struct):
    question: Annotated[str, Meta(min_length=1)]
    title: str = ""
    markdown: Annotated[str, Meta(description="More to show, such as what you have found so far.")] = ""
    fields: Annotated[list[Field], Meta(max_length=8, description="What to fill in. By default, one text.")] = []
    actions: Annotated[list[Action], Meta(max_length=4, description="The buttons. By default, one to submit.")] = []


class Config(Struct):
    pass


class AskHuman(Layer):
    def __init__(self, config: Config) -> None:
        pass

    async def enter(self, context: Context, scope: AsyncExitStack) -> None:
        description = "Asks a person, and waits for the answer. Use it when you cannot go on without them."
        context.tools["ask_human"] = Tool("ask_human", description, parameters_of(Question), _ask)


async def _ask(context: Context, arguments: Values) -> str:
    asked = parse(arguments, Question)
    if any(field.type == "select" and not field.options for field in asked.fields):
        raise ToolError("a select needs options.")
    if len({field.name for field in asked.fields}) + len({one.id for one in asked.actions}) < len(
        [*asked.fields, *asked.actions]
    ):
        raise ToolError("each field needs a name of its own, and each action an id.")
    fields = [
        {"type": field.type, "output_variable_name": field.name, "label": field.label or field.name}
        | ({"option_source": {"type": "constant", "value": field.options}} if field.type == "select" else {})
        for field in asked.fields or ([] if asked.actions else [Field("answer")])
    ]
    actions = [
        {"id": action.id, "title": action.label or action.id, "button_style": "default"} for action in asked.actions
    ]
    answer = await context.ask_human(
        "\n\n".join(filter(None, [asked.title, asked.question, asked.markdown])), fields, actions
    )
    if not answer["__action_id"]:
        return "Nobody answered in time."
    values = {name: value for name, value in answer.items() if not name.startswith("__")}
    return json.dumps({"action": answer["__action_id"], "values": values}, ensure_ascii=False)
