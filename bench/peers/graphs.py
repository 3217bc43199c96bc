"""The measured apps, as LangGraph's users write them. Without `wait`, their nodes are plain functions."""

import operator
from itertools import pairwise
from typing import Annotated, TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.types import Send


class State(TypedDict):
    value: str


class Mapped(State):
    made: Annotated[list, operator.add]


class Counted(State):
    made: int


def chain(nodes, checkpointer, wait=True):
    graph, names = StateGraph(State), [f"n{index}" for index in range(nodes)]
    for name in names:
        graph.add_node(name, _node(lambda state: {"value": state["value"]}, wait))
    for source, target in pairwise([START, *names, END]):
        graph.add_edge(source, target)
    return graph.compile(checkpointer)


def iteration(items, checkpointer, wait):
    graph = StateGraph(Mapped).add_node("inner", _node(lambda item: {"made": [item["item"]]}, wait))
    graph.add_conditional_edges(START, _node(lambda state: [Send("inner", {"item": n}) for n in range(items)], wait))
    return graph.compile(checkpointer)


def loop(rounds, checkpointer, wait):
    graph = StateGraph(Counted).add_node("inner", _node(lambda state: {"made": state.get("made", 0) + 1}, wait))
    graph.add_conditional_edges("inner", _node(lambda state: END if state["made"] == rounds else "inner", wait))
    return graph.add_edge(START, "inner").compile(checkpointer)


def talker(model, checkpointer):
    async def ask(state):
        return {"value": (await model.ainvoke(state["value"])).content}

    return StateGraph(State).add_node("llm", ask).add_edge(START, "llm").compile(checkpointer)


def _node(work, wait):
    async def waiting(state):
        return work(state)

    return waiting if wait else work
