"""A job for each feature, of any size."""

import json
import random
from itertools import pairwise

from bench import apps
from bench.model import tokens_for
from bench.wide.stage import Job
from tests.support import apps as write
from tests.support.apps import end, inside, node, start, template

_START = start(value="paragraph")


def prose(words):
    return " ".join(random.Random(words).choices([f"w{number}é" for number in range(5000)], k=words))


def code(stage, words):
    count = _python("{'out': str(len(set(value.split())))}", "string")
    return _job(stage, [count], "code.out", text := prose(words), len(set(text.split())))


def jinja(stage, words):
    rows = template("{% for word in value.split() %}<{{ word | upper }}>{% endfor %}", value="start.value")
    text = prose(words)
    return _job(stage, [rows], "template.output", text, "".join(f"<{word.upper()}>" for word in text.split()))


def http(stage, kilobytes):
    fetch = write.http(stage.web.url + "/{{#start.value#}}")
    return _job(stage, [fetch], "http.body", 1000 * kilobytes, "x" * 1000 * kilobytes)


def model(stage, tokens):
    prompt = f"wide {tokens} 0"
    return _job(stage, [write.llm("{{#start.value#}}")], "llm.text", prompt, "".join(tokens_for(prompt)))


def tools(stage, calls):
    call = write.tool_node("time", "weekday", id="inner", year="2031", month="4", day="2")
    return _rounds(stage, calls, call, "text", "made | select('eq', 'April 2, 2031 is Wednesday.') | list | length")


def agents(stage, count):
    agent = json.loads(apps.agent())["workflow"]["graph"]["nodes"][1] | {"id": "inner"}
    return _rounds(stage, count, agent, "text", "(made | join).count('Wednesday')")


def iteration(stage, items, *then):
    """The nodes `then` come before its end."""
    item = node("inner", "variable-aggregator", variables=[["rounds", "item"]])
    return _rounds(stage, items, item, "output", "made[-1] + 1", *then)


def retrieval(stage, passages):
    words = prose(50 * passages).split()
    texts = [f"p{index} {' '.join(words[50 * index : 50 * index + 50])}" for index in range(passages)]
    base = stage.add_knowledge(f"{passages} passages", texts)
    search = node("search", "knowledge-retrieval", dataset_ids=[base], query_variable_selector=["start", "value"])
    best = template("{{ found[0].content }}", found="search.result")
    return _job(stage, [search, best], "template.output", " ".join(texts[7].split()[:8]), texts[7])


def document(stage, rows):
    table = "".join(f"{index},row {index},{index * 7 % 100}.50\n" for index in range(rows))
    read = node("read", "document-extractor", variable_selector=["start", "value"])
    count = template("{{ table.count('row ') }}", table="read.text")
    app = stage.add(write.app(start(value="file"), read, count, end(result="template.output")))
    return Job(app, stage.write(f"{rows}.csv", f"id,name,price\n{table}".encode()), str(rows))


def variable(stage, megabytes):
    text = (prose(20_000) + "\n").encode()[:100_000].decode(errors="ignore") * 10 * megabytes
    return _job(stage, [node("on", "variable-aggregator", variables=[["start", "value"]])], "on.output", text, text)


def large_app(nodes):
    """As the editor saves one: each node has its place on the canvas, and every other one a long prompt."""
    place = {"position": {"x": 80.5, "y": 282}, "positionAbsolute": {"x": 80.5, "y": 282}, "height": 90, "width": 244}
    steps = [
        write.llm(prose(100) + "{{#start.value#}}", f"n{index}")
        if index % 2
        else write.if_else(write.condition("start.value", "contains", str(index)), id=f"n{index}")
        for index in range(nodes)
    ]
    edges = " ".join(f"n{index}{'' if index % 2 else ':true'}>n{index + 1}" for index in range(nodes))
    placed = [json.loads(json.dumps(step | place)) for step in (_START, *steps, end(f"n{nodes}", result="n1.text"))]
    return write.app(*placed, edges=f"start>n0 {edges}")


def _python(returned, kind):
    source, variables = f"def main(value):\n    return {returned}", write.bindings({"value": "start.value"})
    return node("code", "code", code=source, variables=variables, outputs={"out": {"type": kind}})


def _job(stage, nodes, output, value, result):
    return Job(stage.add(write.app(_START, *nodes, end(result=output))), str(value), str(result))


def _rounds(stage, count, inner, output, tally, *then):
    """`tally` is Jinja that gives the count back from what the rounds made."""
    nodes = [
        _python("{'out': list(range(int(value)))}", "array[number]"),
        write.iteration("rounds", "code.out", f"inner.{output}"),
        template(f"{{{{ {tally} }}}}", made="rounds.output"),
        *then,
        end(result="template.output"),
    ]
    ids = ["start", *(one["id"] for one in nodes)]
    edges = " ".join(f"{source}{':yes' if source == 'form' else ''}>{target}" for source, target in pairwise(ids))
    return Job(stage.add(write.app(_START, *nodes, *inside("rounds", inner), edges=edges)), str(count), str(count))
