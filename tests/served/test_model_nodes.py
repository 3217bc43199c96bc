import pytest

from tests.support.apps import MODEL, answer, app, bindings, chat, end, llm, node, start

PERSON = {"type": "object", "properties": {"age": {"type": "number"}}, "required": ["age"]}


def test_prompts_with_context_and_jinja(server, model):
    prompts = [
        {"role": "system", "edition_type": "jinja2", "jinja2_text": "{% for x in xs %}<{{ x }}>{% endfor %}"},
        {"role": "assistant", "text": ""},
        {"role": "user", "text": "{{#context#}} {{#start.d.xs#}}"},
    ]
    settings = {
        "prompt_template": prompts,
        "prompt_config": {"jinja2_variables": bindings({"xs": "start.d.xs"})},
        "context": {"enabled": True, "variable_selector": ["start", "d", "docs"]},
    }
    inputs = {"d": {"xs": ["a", "é"], "docs": [{"content": "{{#start.d#}}"}, "two"]}}
    server.add(app(start(d="json_object"), llm("", **settings))).run(inputs=inputs)
    assert model.prompts == [[("system", "<a><é>"), ("user", '{{#start.d#}}\ntwo ["a", "é"]')]]


@pytest.mark.parametrize(
    "reply", ['{"age": 3}', 'Sure:\n```json\n{"age": 3,}\n```', '<think>{"age": 9}</think>{"age": 3}']
)
def test_structured_output(server, model, reply):
    model.script([reply], ['{"age": "three"}'])
    asker = llm("?", structured_output_enabled=True, structured_output={"schema": PERSON})
    workflow = server.add(app(start(), asker, end(age="llm.structured_output.age")))
    assert workflow.run().outputs == {"age": 3}
    assert model.requests[0]["response_format"]["json_schema"]["schema"] == PERSON
    failed = workflow.run()
    assert "$.age" in failed.error
    assert failed.result["total_tokens"] == 15


def test_reasoning_from_the_provider_is_tagged_or_separated(server, model):
    reply = [{"reasoning_content": "hm"}, {"reasoning_content": "m"}, "\nYes"]
    model.script(reply, reply)
    assert (
        server.add(chat(start(), llm("?"), answer("{{#llm.text#}}"))).run(query="?").text
        == "<think>\nhmm\n</think>\nYes"
    )
    events = server.add(chat(start(), llm("?", reasoning_format="separated"), answer("{{#llm.text#}}"))).run(query="?")
    assert (events.text, events.node("llm")["outputs"]["reasoning_content"]) == ("Yes", "hmm")
    assert [data["is_final"] for data in events.data("reasoning_chunk")][-2:] == [False, True]


def test_the_oldest_turns_give_way_to_the_context_window(serve, model):
    bot = serve("[models.test-model]\ncontext_tokens = 1300").add(chat(start(), llm("", memory={}), answer("ok")))
    conversation_id = ""
    for letter in "abc":
        conversation_id = bot.post(query=letter * 300, conversation_id=conversation_id).json()["conversation_id"]
    assert [text[0] for role, text in model.prompts[-1] if role == "user"] == ["b", "c"]


@pytest.mark.parametrize(("reply", "branch"), [('I say {"category_id": 2}.', "tea"), ('{"category_id": "9"}', "other")])
def test_the_classifier_takes_one_branch(server, model, reply, branch):
    model.script([reply])
    classes = [{"id": "1", "name": "Other"}, {"id": "2", "name": "Tea"}]
    sort = node("sort", "question-classifier", model=MODEL, query_variable_selector=["sys", "query"], classes=classes)
    bot = server.add(
        chat(start(), sort, answer("other", id="a"), answer("tea", id="b"), edges="start>sort sort:1>a sort:2>b")
    )
    assert bot.run(query="sencha?").text == branch
    assert model.prompts[0][-1] == ("user", "sencha?")


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ({"tool_calls": [{"function": {"name": "f", "arguments": '{"days": 2}'}}]}, (1, 2, [])),
        ('{"days": "2", "costs": [1, "2.5", "x"]}', (0, 2, [1, 2.5])),
        ("No idea.", (0, 0, [])),
    ],
)
def test_the_extractor_always_gives_every_parameter(server, model, reply, expected):
    model.script([reply])
    parameters = [{"name": "days", "type": "number", "required": True}, {"name": "costs", "type": "array[number]"}]
    extract = node("extract", "parameter-extractor", model=MODEL, query=["sys", "query"], parameters=parameters)
    outputs = server.add(chat(start(), extract)).run(query="trip").node("extract")["outputs"]
    assert (outputs["__is_success"], outputs["days"], outputs["costs"]) == expected
