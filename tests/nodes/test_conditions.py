import pytest

from tailrace.files import IDENTITY
from tests.support.apps import app, condition, end, if_else, start
from tests.support.core import run


def decide(value, operator, expected="", **extra):
    check = if_else(condition("start.d.v", operator, expected) | extra)
    return run(
        app(start(d="json_object"), check, end(result="if.result"), edges="start>if if:true>end if:false>end"),
        d={"v": value, "n": 2},
    )


@pytest.mark.parametrize(
    ("value", "operator", "expected", "holds"),
    [
        ("tea", "contains", "e", True),
        ("tea", "contains", "E", False),
        (["tea"], "contains", "te", False),
        ([1, 2.5], "contains", "2.5", True),
        ([True], "contains", "true", True),
        (None, "not contains", "a", True),
        ("a ", "is", "a", False),
        ("5", "is", 5, True),
        (None, "is not", "a", False),
        (False, "is", "false", True),
        (True, "is not", True, False),
        (2, "=", "2.5", False),
        (2.0, "=", "{{#start.d.n#}}", True),
        (10**30, ">", str(10**30 - 1), True),
        (3, ">=", " 3 ", True),
        (0, "empty", "{{#gone.text#}}", True),
        (" ", "is empty", "", False),
        (0, "not null", "", True),
        ("b", "in", ["a", "b"], True),
        ("", "not in", [""], True),
        (["a", "b"], "all of", ["b", "a"], True),
        (["a"], "all of", ["b", "a"], False),
    ],
)
def test_operators(value, operator, expected, holds):
    assert decide(value, operator, expected).outputs == {"result": holds}


@pytest.mark.parametrize(
    ("value", "operator", "expected", "cause"),
    [("5", ">", "1", "not string"), (5, ">", "many", "'many' is not a number"), (5, "=", "{{#gone.x#}}", "gone.x")],
)
def test_a_condition_that_cannot_be_decided_fails_the_node(value, operator, expected, cause):
    assert cause in decide(value, operator, expected).result.error


@pytest.mark.parametrize(
    ("operator", "inner", "holds"),
    [
        ("contains", ("type", "in", ["image"]), True),
        ("contains", ("extension", "is", "PDF"), True),
        ("contains", ("size", ">", "5"), False),
        ("not contains", ("name", "contains", "cat"), False),
        ("all of", ("type", "in", ["image"]), False),
        ("all of", ("size", "<", "5"), True),
    ],
)
def test_conditions_on_files(operator, inner, holds):
    files = [
        IDENTITY | {"type": "image", "filename": "cat.png", "extension": ".png", "size": 1},
        IDENTITY | {"type": "document", "filename": "a.pdf", "extension": ".pdf", "size": 2},
    ]
    group = {"conditions": [dict(zip(("key", "comparison_operator", "value"), inner, strict=True))]}
    assert decide(files, operator, sub_variable_condition=group).outputs == {"result": holds}
