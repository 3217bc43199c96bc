"""How an app wants its knowledge bases searched. The retrieval node and agents share this."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from tailrace.executions import Values
from tailrace_dsl.fields import Shape, Text
from tailrace_engine.core.behaviour import Need
from tailrace_engine.core.scope import Scope
from tailrace_engine.core.text import Template
from tailrace_engine.nodes.model import Choice, model_needs


class Reranker(Shape):
    provider: Text = ""
    model: Text = ""


class Multiple(Shape):
    top_k: Annotated[int, Field(ge=0, le=500)] = 0
    score_threshold: float | None = None
    score_threshold_enabled: bool = True
    reranking_enable: bool = True
    reranking_mode: str = "reranking_model"
    reranking_model: Reranker = Reranker()
    weights: dict[str, Any] | None = None


class Single(Shape):
    model: Choice = Choice()


class Condition(Shape):
    name: Text
    comparison_operator: Text
    value: str | int | float | list[Text] | None = None


class Conditions(Shape):
    logical_operator: Literal["and", "or"] = "and"
    conditions: list[Condition] = []


class SearchConfig(Shape):
    retrieval_mode: Literal["single", "multiple"] = "multiple"
    multiple_retrieval_config: Multiple = Multiple()
    single_retrieval_config: Single = Single()
    metadata_filtering_mode: Literal["disabled", "manual", "automatic"] = "disabled"
    metadata_filtering_conditions: Conditions = Conditions()
    metadata_model_config: Choice = Choice()

    @model_validator(mode="after")
    def _has_a_model_to_filter(self) -> SearchConfig:
        if self.metadata_filtering_mode == "automatic" and not self.metadata_model_config.name:
            raise ValueError("automatic metadata filtering needs metadata_model_config")
        return self


class Search:
    def __init__(self, config: SearchConfig, bases: Sequence[str]) -> None:
        self.bases = bases
        self.reranker: Reranker | None = None
        self._wishes: Values = {}
        self._filter = config.metadata_filtering_conditions
        self._conditions = self._filter.conditions if config.metadata_filtering_mode == "manual" else []
        self._templates = {one.value: Template(one.value) for one in self._conditions if isinstance(one.value, str)}
        models = {}
        if config.retrieval_mode == "multiple":
            self._rank(config.multiple_retrieval_config)
        elif len(bases) > 1 and config.single_retrieval_config.model.name:
            models["chooser"] = config.single_retrieval_config.model
        if config.metadata_filtering_mode == "automatic":
            models["filter_writer"] = config.metadata_model_config
        self._wishes |= {role: model.model_dump() for role, model in models.items()}
        self.needs = [Need("dataset", name) for name in bases]
        self.needs += [need for model in models.values() for need in model_needs(model.provider, model.name)]

    def wishes(self, scope: Scope) -> Values:
        """For the tool of a base."""
        texts: dict[Any, str] = {text: template.render(scope) for text, template in self._templates.items()}
        conditions = [
            one.model_dump() | ({"value": texts[one.value]} if isinstance(one.value, str) else {})
            for one in self._conditions
        ]
        return self._wishes | {"filter": {"logical_operator": self._filter.logical_operator, "conditions": conditions}}

    def _rank(self, stated: Multiple) -> None:
        threshold = stated.score_threshold if stated.score_threshold_enabled else None
        self._wishes |= {"top_k": stated.top_k or None, "threshold": threshold}
        if stated.reranking_enable and stated.reranking_mode == "weighted_score":
            self._wishes["weights"] = {name: one for name, one in (stated.weights or {}).items() if one} or None
        elif stated.reranking_enable and stated.reranking_model.model:
            self.reranker = stated.reranking_model
            self._wishes["reranker"] = {
                "reranking_provider_name": self.reranker.provider,
                "reranking_model_name": self.reranker.model,
            }
