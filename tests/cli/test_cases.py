from pathlib import Path
from xml.etree import ElementTree

from tests.support.apps import answer, chat, llm, start
from tests.support.server import ADMIN_TOKEN

EXAMPLES = Path("examples").resolve()


def test_the_examples_pass_without_a_model(tailrace):
    done = tailrace("test", EXAMPLES, TAILRACE_MODEL_BASE_URL="")
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "4 passed")


def test_failures_and_mistakes_are_told_apart_in_the_junit_report(tailrace, tmp_path, model):
    source = chat(start(doc="file"), llm("?"), answer("{{#llm.text#}}"))
    (tmp_path / "note.txt").write_text("tea")
    (tmp_path / "a.test.yml").write_text(
        "app: app.yml\ninputs: {doc: note.txt}\ncases:\n"
        "  - {name: good, query: hi, replies: {llm: Tea}}\n"
        '  - {name: <bad>, query: hi, replies: {llm: "\\e[2J"}, expect: {answer: Tea}}\n'
        "  - {name: unscripted, query: hi}\n"
    )
    (tmp_path / "b.test.yml").write_text("app: app.yml\nquery: hi\ninputs: {doc: absent.txt}\n")
    (tmp_path / "c.test.yml").write_text("app: [\n")
    done = tailrace("test", "--junit", "out/junit.xml", source=source)
    assert (done.returncode, done.stdout.splitlines()[-1]) == (1, "1 passed, 2 failed, 2 could not run")
    assert "a.test.yml:5: The answer differs." in done.stdout
    assert "absent.txt: No such file" in done.stdout
    report = ElementTree.parse(tmp_path / "out/junit.xml").getroot()
    assert [report.get(name) for name in ("tests", "failures", "errors")] == ["5", "2", "2"]
    assert "replies:" in report.find(".//testcase[@name='unscripted']/failure").text
    assert model.requests == []


def test_finding_no_case_is_a_failure(tailrace):
    done = tailrace("test")
    assert (done.returncode, "*.test.yml" in done.stderr) == (1, True)


def test_a_recording_finds_its_app_and_shows_what_an_edit_changes(tailrace, tmp_path, server, model):
    source = chat(start(), llm("{{#sys.query#}}"), answer("{{#llm.text#}}"))
    run_id = server.add(source).run(query="茶").run_id
    record = ("runs", "record", run_id, "--url", server.url, "-o", "tests/real.test.yml")
    assert tailrace(*record, TAILRACE_ADMIN_TOKEN=ADMIN_TOKEN).returncode == 0
    assert "File exists" in tailrace(*record, TAILRACE_ADMIN_TOKEN=ADMIN_TOKEN).stderr
    assert tailrace("test", source=source).returncode == 0
    (tmp_path / "edited.yml").write_bytes(chat(start(), llm("{{#sys.query#}}"), answer("{{#llm.text#}}!")))
    done = tailrace("test", "tests/real.test.yml", "--app", "edited.yml")
    assert done.returncode == 1
    assert "  = llm     same\n  ~ answer  changed\n" in done.stdout
