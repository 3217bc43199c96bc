"""The built-in strategies, on the public library's scripted model."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tailrace.strategies import StrategyError
from tailrace.strategies.testing import call, run_strategy
from tailrace_agents.strategies.function_calling import FunctionCalling
from tailrace_agents.strategies.react import ReAct
from tailrace_agents.strategies.react_parser import Action, Parser
from tailrace_agents.strategies.self_refine import SelfRefine
from tailrace_agents.strategies.tree_of_thoughts import TreeOfThoughts

TOOLS = {"add": lambda a, b: a + b}
ADD = Action("add", {"a": 1, "b": 2})


def parse(pieces):
    parser = Parser()
    return "".join([*map(parser.feed, pieces), parser.finish()]), parser.action, parser.thought


@pytest.mark.parametrize(
    "reply",
    [
        'Thought: sum\nAction: {"action": "add", "action_input": {"a": 1, "b": 2}}',
        'Action:\n```json\n[{"action": "add", "action_input": "{\\"a\\": 1, \\"b\\": 2}"}]\n```',
        '**Action:** `add`\n**Action Input:** {"a": 1, "b": 2}\nObservation: 4\nFinal Answer: 4',
        "ACTION：add\naction_input: {'a': 1, 'b': 2,}",
        'Thought: before the final answer: a sum.\nAction: {"action": "add"}\nAction Input: {"a": 1, "b": 2}',
        'Action: {"action": "add", "a": 1, "b": 2}',
        "Action: add(a=1, b=2)",
        '<tool_call>{"name": "add", "arguments": {"a": 1, "b": 2}}</tool_call>',
        'I will add. {"action": "add", "action_input": {"a": 1, "b": 2}}',
        '<think>Final Answer: <think>no</think> Action: other</think>Action: add({"a": 1, "b": 2})',
    ],
)
def test_actions_as_models_write_them(reply):
    assert parse([reply])[:2] == ("", ADD)


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ('Thought: done\nFinalAnswer: {"action": "add"} Action: add', '{"action": "add"} Action: add'),
        ('Action: {"action": "final answer", "action_input": "Three."}', "Three."),
        ('Action: {"action": "Final Answer", "answer": "4"}', "4"),
        ("Thought: done\nAction: Final Answer\n4", "4"),
        ("Thought: done\n### Final Answer\n4", "4"),
        ("Thought: done.Final Answer: 4", "4"),
        ("Thought: done\nfinal answer: 4", "4"),
        ("```\nThought: done\nFinal Answer: 4\n```", "4"),
        ("```python\nprint(4)\n```", "```python\nprint(4)\n```"),
        ("The transaction: it went through.", "The transaction: it went through."),
    ],
)
def test_answers_as_models_write_them(reply, answer):
    assert parse([reply])[:2] == (answer, None)


WORDS = [
    "Thought:",
    "Action:",
    "**Action:**",
    "Action Input:",
    "Final Answer:",
    "<think>",
    "</think>",
    "```",
    "add",
    "<",
]
WORDS += [
    "final answer:",
    "### Final Answer",
    ".",
    "<tool_call>",
    " ",
    "\n",
    "{",
    "}",
    "x",
    '{"action": "add", "action_input": {"a": "}"}}',
]


@given(st.lists(st.sampled_from(WORDS), max_size=14).map("".join), st.sets(st.integers(0, 150)))
def test_the_parser_does_not_depend_on_chunk_boundaries(reply, cuts):
    pieces = [reply[a:b] for a, b in itertools.pairwise([0, *sorted(cuts), None])]

    assert parse(pieces) == parse([reply]) == parse(reply)


@pytest.mark.parametrize(
    ("reply", "name"), [("Action: Web Search\nAction Input: cats", "Web Search"), ("Action: find[cats]", "find")]
)
def test_an_action_with_a_bare_value(reply, name):
    assert parse([reply])[1] == Action(name, "cats")


def test_a_react_answer_streams():
    result = run_strategy(ReAct(), [["Thought: easy\nFinal An", "swer: It", " is", " 3."]], query="?")

    assert result.chunks == ["It", " is", " 3."]


def test_the_last_round_offers_no_tools_and_then_asking_is_an_error():
    asking = [call("add", a=1, b=2)]

    result = run_strategy(FunctionCalling(), [asking, asking, "3"], tools=TOOLS, query="?")

    assert result.offered == [["add"], ["add"], []]
    with pytest.raises(StrategyError, match="after 3 rounds"):
        run_strategy(FunctionCalling(), [asking] * 3, tools=TOOLS, query="?")


def test_self_refine_rewrites_until_the_reviewer_approves():
    result = run_strategy(SelfRefine(), ["First.", "Too short.", "Second.", "APPROVED"], query="?")

    assert (result.text, result.variables) == ("Second.", {"refinements": 1})
    assert "Too short." in result.prompts[2][-1]["content"]


def test_tree_of_thoughts_answers_from_the_best_path():
    def reply(messages):
        reasoning, request = (message["content"] for message in messages[-2:])
        if "try" in request:
            return "good" if "try 2" in request else "bad"
        return str(reasoning.count("good")) if "0 to 10" in request else "The answer."

    result = run_strategy(TreeOfThoughts(), itertools.repeat(reply), query="?", depth=2, breadth=2, keep=2)

    assert (result.text, result.variables) == ("The answer.", {"path": ["good", "good"]})
