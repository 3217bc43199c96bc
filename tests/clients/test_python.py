import asyncio
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import tailrace
from tailrace import framing
from tests.support.apps import answer, app, chat, code, end, form, llm, start
from tests.support.proxy import Proxy
from tests.support.server import clean_environment, free_port

ROOT = Path(__file__).parents[2]
BOT = chat(start(), llm("{{#sys.query#}}", memory={"window": {"enabled": False}}), answer("{{#llm.text#}}"))


@pytest.fixture(params=["connect", "load"])
def open_app(request, server, model, tmp_path, monkeypatch):
    """Each test that uses it is run against a server, and in process."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TAILRACE_MODEL_BASE_URL", model.base_url)

    def open_app(source):
        if request.param == "connect":
            return tailrace.connect(f"{server.url}/v1", server.add(source).key)
        Path("app.yml").write_bytes(source)
        return tailrace.load("app.yml")

    return open_app


def text_of(events):
    return "".join(event.text for event in events if isinstance(event, tailrace.TextChunk))


def test_a_conversation_its_events_and_a_stop(open_app, model):
    never = threading.Event()
    model.script(["Hel", "lo"], ["Again"], ["Half", never])
    with open_app(BOT) as bot:
        talk = bot.conversation()
        events = list(run := talk.start("one"))
        assert (type(events[0]), text_of(events), list(run)) == (tailrace.RunStarted, "Hello", [])
        assert [one.node.id for one in events if isinstance(one, tailrace.NodeFinished)] == ["start", "llm", "answer"]
        assert events[-1].result == run.result()
        assert list(bot.follow(run.id, after=events[2].id)) == events[3:]
        with pytest.raises(tailrace.NotFound):
            bot.for_user("another").follow(run.id)

        result = talk.send("two")
        assert (result.answer, result.usage.tokens, result.conversation_id) == ("Again", 15, talk.id)
        assert ("assistant", "Hello") in model.prompts[1]

        for event in (run := talk.start("three")):
            if isinstance(event, tailrace.TextChunk):
                run.stop()
        assert (run.result().status, run.result().answer) == ("stopped", "Half")
    never.set()
    with pytest.raises(tailrace.TailraceError, match="closed"):
        bot.run(query="four")


async def test_async_code_and_plain_calls_under_a_running_loop(open_app):
    async with open_app(BOT) as bot:
        results = await asyncio.gather(*(bot.run.aio(query=str(number)) for number in range(20)))
        assert [result.answer for result in results] == list(map(str, range(20)))
        assert text_of([event async for event in await bot.start.aio(query="streamed")]) == "streamed"
        assert bot.run(query="plain").answer == "plain"


def test_files_forms_and_errors(open_app, tmp_path):
    nodes = (
        start(paper="file", n="number"),
        form(),
        code("raise ValueError('no')"),
        end(paper="start.paper", note="form.note"),
    )
    (paper := tmp_path / "paper.txt").write_bytes(content := b"0123456789" * 300_000)
    with open_app(app(*nodes, edges="start>form form:yes>end form:no>code")) as workflow:
        run = workflow.start({"paper": paper})
        assert isinstance(list(run)[-1], tailrace.RunPaused)
        (question,) = run.result().forms
        assert (question.actions, list(question.fields)) == ({"yes": "Yes", "no": "No"}, ["note"])
        assert workflow.form(question.token) == question
        workflow.submit(question, "yes", {"note": "fine"})
        result = run.result()
        assert (result.status, result.outputs["note"]) == ("succeeded", "fine")
        assert [one.action for one in run if isinstance(one, tailrace.FormFilled)] == ["yes"]
        assert workflow.download(*result.files) == content

        with pytest.raises(tailrace.Conflict) as conflict:
            workflow.submit(question, "no")
        assert conflict.value.code == "human_input_form_submitted"
        with pytest.raises(tailrace.InvalidRequest, match="n must be a number"):
            workflow.run({"n": "x"})
        with pytest.raises(tailrace.InvalidRequest, match="user is required"):
            workflow.for_user("u" * 300).upload(content * 10, "large.txt")
        with pytest.raises(FileNotFoundError):
            workflow.run({"paper": tmp_path / "absent.txt"})
        with pytest.raises(TypeError, match="no option n"):
            workflow.run(n=1)
        run = workflow.start({"paper": workflow.upload(b"short", "short.txt")})
        workflow.submit(run.result().forms[0], "no")
        with pytest.raises(tailrace.RunFailed, match="ValueError: no"):
            run.result()


def test_what_cannot_be_opened(server, tmp_path):
    with tailrace.connect(server.url, "app-wrong") as wrong, pytest.raises(tailrace.Unauthorized):
        wrong.run()
    with (
        tailrace.connect(f"http://127.0.0.1:{free_port()}", "k", patience=0) as away,
        pytest.raises(tailrace.Unavailable),
    ):
        away.run()
    (tmp_path / "bad.yml").write_bytes(app(start(), {"id": "x", "data": {"type": "answr"}}))
    with pytest.raises(tailrace.InvalidApp, match=r"bad.yml:\d+: Unknown node type"):
        tailrace.load(tmp_path / "bad.yml")


def test_a_lost_start_and_a_dropped_stream(server, model):
    bot, go_on = server.add(BOT), threading.Event()
    model.script(["first ", go_on, "second"])
    with (
        Proxy(server.port, [bot.id.encode(), b"second"]) as proxy,
        tailrace.connect(f"http://{proxy.address}", bot.key) as client,
    ):
        events = []
        for event in client.start(query="hello"):
            events.append(event)
            if text_of(events):
                go_on.set()
    assert (text_of(events), proxy.losing, len(model.requests)) == ("first second", [], 1)
    assert len({event.id for event in events}) == len(events)


def test_a_stream_that_drops_just_after_a_pause_still_ends(server):
    workflow = server.add(app(start(), form()))
    with (
        Proxy(server.port, [b"grpc-status"]) as proxy,
        tailrace.connect(f"http://{proxy.address}", workflow.key) as client,
    ):
        run = client.start()
        proxy.losing[:] = [b"grpc-status"]
        assert [type(event) for event in run].count(tailrace.RunPaused) == 1
    assert proxy.losing == []


def test_a_stream_outlasts_a_restart_and_a_quota_says_when_to_return(serve, model):
    server, never = serve("[quota]\ntokens_per_app = 15"), threading.Event()
    model.script(["lost", never], ["whole"])
    with tailrace.connect(server.url, server.add(BOT).key) as bot:
        text = ""
        for event in bot.start(query="hello"):
            match event:
                case tailrace.TextChunk(text="lost"):
                    text = "lost"
                    server.stop(signal.SIGKILL)
                    (restart := threading.Thread(target=server.start)).start()
                case tailrace.TextChunk():
                    text += event.text
                case tailrace.TextReplaced():
                    text = event.text
        never.set()
        restart.join()
        assert (text, event.result.answer) == ("whole", "whole")
        with pytest.raises(tailrace.LimitReached) as limit:
            bot.run(query="more")
        assert 0 < limit.value.retry_after <= 24 * 3600


def python(program, folder, **environment):
    environment = clean_environment(**environment)
    done = subprocess.run([sys.executable, "-c", program], cwd=folder, env=environment, capture_output=True, text=True)
    assert (done.stderr, done.returncode) == ("", 0)
    return done.stdout


def test_it_leaves_the_program_as_it_was_and_cleans_up_unasked(tmp_path):
    program = f"""
import sys
before = set(sys.modules)
import tailrace
assert set(sys.modules) - before == {{"tailrace"}}
import asyncio, csv, gc, logging, os, signal
def state():
    root, handlers = logging.getLogger(), list(map(signal.getsignal, signal.Signals))
    policy = type(asyncio.get_event_loop_policy())
    variables = {{name: value for name, value in os.environ.items() if not name.startswith("GRPC_")}}
    return root.handlers[:], root.level, handlers, gc.get_threshold(), variables, policy, csv.field_size_limit()
before, interval = state(), sys.getswitchinterval()
with tailrace.load({str(ROOT / "examples/order-desk.yml")!r}) as app:
    assert "Teapot" in app.run(query="order").answer
    assert state() == before
assert sys.getswitchinterval() == interval
print(tailrace.load({str(ROOT / "examples/order-desk.yml")!r}, data_dir="kept").run(query="hello").answer)
"""
    assert "I only know" in python(program, tmp_path, TMPDIR=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["kept"]


@given(st.lists(st.binary()), st.integers(1, 20))
def test_frames_survive_any_cutting(payloads, size):
    body = b"".join(map(framing.frame, payloads))

    async def pieces():
        for offset in range(0, len(body), size):
            yield body[offset : offset + size]

    async def read():
        return [payload async for _, payload in framing.frames_in(pieces())]

    assert asyncio.run(read()) == payloads
