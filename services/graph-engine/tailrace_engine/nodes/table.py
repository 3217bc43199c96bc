"""Every node type, and the factory that builds one."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import NamedTuple

from tailrace_dsl import Node
from tailrace_dsl.fields import Shape
from tailrace_engine.core.behaviour import Behaviour
from tailrace_engine.nodes import (
    agent,
    aggregator,
    answer,
    assigner,
    classifier,
    code,
    document_extractor,
    end,
    extractor,
    http_request,
    human_input,
    if_else,
    iteration,
    knowledge,
    list_operator,
    llm,
    loop,
    schedule,
    start,
    template,
    tool,
    unsupported,
    webhook,
)


class NodeType(NamedTuple):
    config: type[Shape]
    build: Callable[..., Behaviour]
    """Takes the config, and by keyword, the ports that its signature names."""
    retries: bool = False


NODE_TYPES: Mapping[str, NodeType] = {
    "agent": NodeType(agent.Config, agent.Agent),
    "answer": NodeType(answer.Config, answer.Answer),
    "assigner": NodeType(assigner.Config, assigner.Assigner),
    "code": NodeType(code.Config, code.Code, retries=True),
    "document-extractor": NodeType(document_extractor.Config, document_extractor.DocumentExtractor),
    "end": NodeType(end.Config, end.End),
    "http-request": NodeType(http_request.Config, http_request.HttpRequest, retries=True),
    "human-input": NodeType(human_input.Config, human_input.HumanInput),
    "if-else": NodeType(if_else.Config, if_else.IfElse),
    "iteration": NodeType(iteration.Config, iteration.Iteration),
    "iteration-start": NodeType(Shape, loop.Marker),
    "knowledge-retrieval": NodeType(knowledge.Config, knowledge.Retrieval),
    "list-operator": NodeType(list_operator.Config, list_operator.ListOperator),
    "llm": NodeType(llm.Config, llm.Llm, retries=True),
    "loop": NodeType(loop.Config, loop.Loop),
    "loop-end": NodeType(Shape, loop.Marker),
    "loop-start": NodeType(Shape, loop.Marker),
    "parameter-extractor": NodeType(extractor.Config, extractor.Extractor),
    "question-classifier": NodeType(classifier.Config, classifier.Classifier),
    "start": NodeType(start.Config, start.Start),
    "template-transform": NodeType(template.Config, template.build),
    "tool": NodeType(tool.Config, tool.Tool, retries=True),
    "trigger-schedule": NodeType(schedule.Config, schedule.Schedule),
    "trigger-webhook": NodeType(webhook.Config, webhook.Webhook),
    "variable-aggregator": NodeType(aggregator.Config, aggregator.Aggregator),
}

UNSUPPORTED = NodeType(Shape, unsupported.Unsupported)


def build(node_type: NodeType, node: Node, ports: Mapping[str, object]) -> Behaviour:
    """Raises ValidationError."""
    offered = {**ports, "node": node}
    wanted = {name: offered[name] for name in _ports_of(node_type.build)}
    return node_type.build(node_type.config.model_validate(node.data), **wanted)


@functools.cache
def _ports_of(builder: Callable[..., Behaviour]) -> list[str]:
    parameters = inspect.signature(builder).parameters.values()
    return [parameter.name for parameter in parameters if parameter.kind is parameter.KEYWORD_ONLY]
