import csv
import io
import json
import signal
import subprocess
import threading
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tailrace_cli.batch.results import as_cell
from tailrace_cli.batch.tables import Table, number_in
from tailrace_cli.errors import CommandError
from tests.support.apps import answer, app, chat, end, llm, start
from tests.support.model import refuse
from tests.support.server import COMMAND, clean_environment, eventually

BATCH = "run", "app.yml", "--batch"


def read(tmp_path, content, inputs=("name", "unit_price")):
    (tmp_path / "rows.csv").write_bytes(content)
    return list(Table(tmp_path / "rows.csv", inputs, None).rows())


def test_results_keep_the_order_of_the_rows_and_their_failures(tailrace, model, tmp_path):
    def overtaken(exchange):
        eventually(lambda: len(model.requests) == 4)
        refuse(400)(exchange)

    inputs = start(text={"type": "paragraph", "required": True}, n="number", paper="file", tag="paragraph")
    source = app(inputs, llm("{{#start.text#}}{{#start.tag#}}"), end(text="llm.text", n="start.n", copy="start.paper"))
    (tmp_path / "paper.txt").write_text("paper")
    (tmp_path / "rows.csv").write_text("id;text;n;paper\n1;a;1,5;\n2;=1+1;-2;\n3;c;many;\n4;d;;paper.txt\n5;a;1,5;\n")
    model.script(overtaken)
    command = *BATCH, "rows.csv", "-i", "tag=!", "-o", "out.csv", "--concurrency", "2"
    done = tailrace(*command, source=source)
    assert (done.returncode, "2 of 5 rows failed" in done.stderr) == (1, True)

    assert tailrace(*command, "--retry-failed").returncode == 1
    assert len(model.requests) == 5
    rows = list(csv.DictReader(io.StringIO((tmp_path / "out.csv").read_text("utf-8-sig")), delimiter=";"))
    assert [(row["id"], row["result_text"], row["result_n"], row["error"]) for row in rows] == [
        ("1", "a!", "1,5", ""),
        ("2", "'=1+1!", "-2", ""),
        ("3", "", "", "The input n must be a number."),
        ("4", "d!", "", ""),
        ("5", "a!", "1,5", ""),
    ]
    assert (tmp_path / rows[3]["copy"]).read_text() == "paper"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_it_goes_on_where_it_was_interrupted(tailrace, model, tmp_path, number):
    nodes = start(paper="file"), llm("1{{#sys.query#}}", id="one"), llm("2{{#sys.query#}}"), answer("{{#llm.text#}}")
    (tmp_path / "app.yml").write_bytes(chat(*nodes))
    (tmp_path / "paper.txt").write_text("paper")
    (tmp_path / "rows.jsonl").write_text("".join(json.dumps({"query": q, "paper": "paper.txt"}) + "\n" for q in "abc"))
    model.script(["x"], ["2a"], ["x"], ["2", never := threading.Event()])
    environment = clean_environment(TAILRACE_MODEL_BASE_URL=model.base_url, TMPDIR=tmp_path)
    process = subprocess.Popen([*COMMAND, *BATCH, "rows.jsonl", "--concurrency", "1"], cwd=tmp_path, env=environment)
    eventually(lambda: len(model.requests) == 4, 60)
    process.send_signal(number)
    assert process.wait(30) in (130, -signal.SIGKILL)
    never.set()

    done = tailrace(*BATCH, "rows.jsonl")
    assert [json.loads(line)["outputs"]["answer"] for line in done.stdout.splitlines()] == ["2a", "2b", "2c"]
    calls = Counter(prompt[0][1] for prompt in model.prompts)
    assert (calls["1a"], calls["2a"], calls["2b"], calls["1c"]) == (1, 1, 2, 1)
    assert list((tmp_path / ".tailrace/batches").iterdir()) == []


def test_a_table_that_cannot_be_used_runs_nothing(tailrace, tmp_path):
    (tmp_path / "rows.csv").write_text("b\n1\n")
    source = app(start(a={"required": True}, b="paragraph"), end())
    assert "has no column a" in tailrace(*BATCH, "rows.csv", source=source).stderr
    assert "would overwrite" in tailrace(*BATCH, "rows.csv", "-o", "rows.csv").stderr
    assert list((tmp_path / ".tailrace/batches").iterdir()) == []


@pytest.mark.parametrize(
    "content",
    [
        "name,unit_price\nCrème brûlée,2".encode("cp1252"),
        "\ufeffName ; Unit Price;\r\n;;\r\nCrème brûlée;2;\r\n".encode(),
        "name\tunit_price\r\nCrème brûlée\t2\r\n".encode("utf-16"),
        'sep=,\rPrices, March\r\r"name", "unit_price"\rCrème brûlée, 2\r'.encode(),
    ],
)
def test_csv_as_spreadsheets_save_it(tmp_path, content):
    assert read(tmp_path, content) == [{"name": "Crème brûlée", "unit_price": "2"}]


def test_one_column_is_not_split(tmp_path):
    assert read(tmp_path, b'name\na, b; c\n"d, e"\n') == [{"name": "a, b; c"}, {"name": "d, e"}]


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b"a,b\n1,2", "no header that names an input"),
        (b"name,Name\n1,2", "Two columns"),
        (b"name,x\n1,2\n1,2,3", ":3: The row has more cells"),
        (b'name,x\n1,"2\n3,4\n', ":2: A quote"),
    ],
)
def test_a_broken_table_is_refused(tmp_path, content, complaint):
    with pytest.raises(CommandError, match=complaint):
        read(tmp_path, content)


def test_numbers():
    spelled = ["1234.5", "1234,5", "1,234.5", "1.234,5", "1 234,50", "1'234.5"]
    assert {float(number_in(text, ";")) for text in spelled} == {1234.5}
    assert [number_in(text, ",") for text in ("1.234", "0,125", "1,234,567")] == ["1.234", "0.125", "1234567"]
    for text, delimiter in ("1,234", ","), ("1.234", ";"):
        with pytest.raises(ValueError, match="decimals or thousands"):
            number_in(text, delimiter)


cells = st.text('ab ,;\t"\né', min_size=1).map("x{}".format)


@given(st.lists(st.tuples(cells, cells), min_size=1), st.sampled_from(",;\t"))
def test_what_csv_writes_is_read_back(tmp_path, rows, delimiter):
    csv.writer(text := io.StringIO(), delimiter=delimiter).writerows([("name", "unit_price"), *rows])
    assert [tuple(row.values()) for row in read(tmp_path, text.getvalue().encode())] == rows


@given(st.text(" \t\r\n=+-@1A("))
def test_no_cell_is_a_formula(text):
    if (cell := as_cell(text)).lstrip().startswith(tuple("=+-@")):
        float(cell)
