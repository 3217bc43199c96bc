import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.sandbox.building import children, javascript, jinja, python, zygote_of
from tests.support.server import eventually

needs_scratch = pytest.mark.skipif(
    subprocess.run(["sh", "-c", "unshare -Urm mount -t tmpfs none /tmp"], capture_output=True).returncode != 0,
    reason="this host allows no user namespaces",
)


@pytest.fixture
def canary(tmp_path):
    (tmp_path / "canary").write_text("tweet")
    return tmp_path / "canary"


def refused(events):
    """Under a scratch folder, the host's files are not even there."""
    return "PermissionError" in events.error or "FileNotFoundError" in events.error


def test_code_cannot_read_files(box, canary):
    service = box.pid_of("sandbox-runtime")
    for path in canary, box.data_dir / "service_token", f"/proc/{service}/environ", __file__:
        assert refused(python(box, f"return {{'r': open('{path}').read()}}"))
    assert refused(python(box, f"return {{'r': os.listdir('{box.data_dir}')}}"))


@pytest.mark.parametrize("call", ["open({}, 'w')", "os.open({}, os.O_TRUNC)", "os.remove({})", "os.chmod({}, 0)"])
def test_code_cannot_change_files(box, canary, call):
    before = canary.stat()
    assert refused(python(box, call.format(repr(str(canary)))))
    assert canary.stat() == before


def test_code_sees_nothing_of_the_environment(box):
    seen = str(python(box, "return {'r': dict(os.environ)}").outputs)
    assert "tweet" not in seen
    assert "TAILRACE" not in seen


@pytest.mark.parametrize("call", ["os.fork()", "__import__('subprocess').run('true')", "os.execv('/bin/true', ['a'])"])
def test_code_cannot_start_processes(box, call):
    assert "PermissionError" in python(box, call).error


def test_code_cannot_signal_the_service(box):
    assert "PermissionError" in python(box, f"os.kill({box.pid_of('sandbox-runtime')}, 0)").error


def test_templates_reach_no_file_module_or_process(box, canary):
    assert "no loader" in jinja(box, f"{{% include '{canary}' %}}").error
    for use in f"open('{canary}')", "environ", "system('true')":
        assert "unsafe" in jinja(box, f"{{{{ cycler.__init__.__globals__.os.{use} }}}}").error


def test_nothing_is_left_for_the_next_call(box):
    leave = "seen = hasattr(json, 'left') or 'LEFT' in os.environ\njson.left = os.environ['LEFT'] = '1'\n"
    results = [python(box, leave + "return {'r': [seen, __import__('random').random()]}").outputs["r"] for _ in "abc"]
    results += [
        javascript(box, "const seen = 'left' in Math; Math.left = 1; return {r: [seen, Math.random()]}").outputs["r"]
        for _ in "abc"
    ]
    assert not any(seen for seen, _ in results)
    assert len({number for _, number in results}) == 6
    assert jinja(box, "{% set left = 1 %}{{ left }}").outputs == {"r": "1"}
    assert jinja(box, "{{ left is defined }}").outputs == {"r": "False"}


@needs_scratch
def test_the_scratch_folder_is_private_and_ends_with_the_call(box):
    body = """
        import sqlite3, tempfile, time
        before = os.listdir(tempfile.gettempdir())
        with tempfile.TemporaryDirectory() as folder:
            sqlite3.connect(folder + '/a.db').execute('create table t (x)')
        with open('left', 'w') as file:
            file.write('a')
        time.sleep(0.1)
        return {'r': [before, os.listdir()]}
    """
    with ThreadPoolExecutor(2) as threads:
        assert list(threads.map(lambda _: python(box, body).outputs["r"], range(4))) == [[[], ["left"]]] * 4


@needs_scratch
def test_the_scratch_folder_is_bounded(tight_box):
    body = "for n in range(20):\n    with open(str(n), 'w') as file: file.write('a' * 100_000)"
    assert "No space left" in python(tight_box, body).error


def test_time_is_limited(tight_box):
    endless = [
        (python, "while True: pass"),
        (python, "import signal, time\nsignal.signal(15, signal.SIG_IGN)\ntime.sleep(99)"),
        (javascript, "for (;;);"),
        (jinja, "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"),
    ]
    with ThreadPoolExecutor(4) as threads:
        for error in threads.map(lambda case: case[0](tight_box, case[1]).error, endless):
            assert "time limit of 3 s" in error
    eventually(lambda: len(children(zygote_of(tight_box))) == 2)  # The spares.


def test_calls_wait_for_room(tight_box):
    body = "import time\nstart = time.monotonic()\ntime.sleep(0.1)\nreturn {'r': [start, time.monotonic()]}"
    with ThreadPoolExecutor(5) as threads:
        spans = list(threads.map(lambda _: python(tight_box, body).outputs["r"], range(5)))
    assert all(sum(start <= moment < end for start, end in spans) <= 2 for moment, _ in spans)


@pytest.mark.parametrize(
    ("run", "body", "message"),
    [
        (python, "bytearray(300 * 2**20)", "memory limit"),
        (javascript, "new ArrayBuffer(300 * 2**20)", "memory limit"),
        (python, "a = []\nwhile True: a.append([0] * 999)", "memory limit"),
        (javascript, "for (const a = []; ; ) a.push({b: new ArrayBuffer(999)})", "memory limit"),
        (jinja, "{% set n = 300 * 2**20 %}{{ ('a' * n) | length }}", "memory limit"),
        (python, "return {'r': 'a' * 100_000}", "more than 100,000 bytes"),
        (javascript, "return {r: 'a'.repeat(1e5)}", "more than 100,000 bytes"),
        (jinja, "{{ 'a' * 100001 }}", "more than 100,000 characters"),
    ],
)
def test_memory_and_output_are_limited(tight_box, run, body, message):
    assert message in run(tight_box, body).error


@pytest.mark.parametrize("depth", [200, 970, 5000])
def test_code_that_skips_the_checks_of_its_result_fails_alone(box, depth):
    body = f"""
        reply = b'{{"is":"Returned","outputs":{{"r":' + b'[' * {depth} + b']' * {depth} + b'}}}}'
        frame = sys._getframe()
        while 'link' not in frame.f_locals:
            frame = frame.f_back
        frame.f_locals['link'].finish(len(reply).to_bytes(8) + reply)
    """
    assert python(box, body).node("code")["status"] == "failed"
    assert python(box, "return {'r': 1}").outputs == {"r": 1}
