import hashlib
import hmac
import json

import pytest

from tailrace_engine.nodes.python_source import syntax_problem
from tests.sandbox.building import code_app, javascript, python, with_x


@pytest.mark.parametrize(
    ("language", "source"),
    [
        ("python3", "\ufeffdef main(x):\r\n    print('noise')\r\n    return {'r': json.loads(json.dumps(x))}"),
        ("python3", "async def main(x):\n    return {'r': x}"),
        ("javascript", "const main = ({x}) => { console.log('noise'); return {r: x} } // the end"),
    ],
)
def test_text_comes_back_unchanged(box, language, source):
    text = "é 😀 \0 \"'\\ \u2028 {{#start.x#}}"
    assert box.add(code_app(source, language, **with_x())).run(inputs={"x": text}).outputs == {"r": text}


@pytest.mark.parametrize(
    ("language", "source"),
    [
        ("python3", "def main(x): return {'text': x + '!', 'items': [{'n': n} for n in range(100_000)]}"),
        ("javascript", "const main = ({x}) => ({text: x + '!', items: Array.from({length: 1e5}, (_, n) => ({n}))})"),
    ],
)
def test_large_values(box, language, source):
    added = box.add(code_app(source, language, {"text": "string", "items": "array[object]"}, **with_x()))
    outputs = added.post(inputs={"x": "a" * 10**7}).json()["data"]["outputs"]
    assert (len(outputs["text"]), outputs["items"][-1]) == (10**7 + 1, {"n": 99_999})


@pytest.mark.parametrize(
    ("modules", "expression", "expected"),
    [
        ("asyncio", "asyncio.run(asyncio.to_thread(abs, -1))", 1),
        ("concurrent.futures as f", "sum(f.ThreadPoolExecutor(32).map(abs, range(100)))", 4950),
        ("datetime, zoneinfo", "datetime.datetime(2025, 1, 1, tzinfo=zoneinfo.ZoneInfo('Asia/Tokyo')).tzname()", "JST"),
        ("hashlib", "len(hashlib.scrypt(b'a', salt=b'b', n=2, r=1, p=1))", 64),
        ("sqlite3", "sqlite3.connect(':memory:').execute('select 6 * 7').fetchone()", [42]),
        ("uuid", "uuid.uuid1().version", 1),
        ("mimetypes", "mimetypes.guess_type('a.png')[0]", "image/png"),
        ("platform", "platform.platform()[:5]", "Linux"),
        ("gzip", "gzip.decompress(gzip.compress('中'.encode('gbk'))).decode('gbk')", "中"),
        ("json", "json.loads('[' * 99 + '1' + ']' * 99)", json.loads("[" * 99 + "1" + "]" * 99)),
        ("signal", "signal.alarm(0)", 0),
        ("jinja2", "jinja2.Template('{{ 1 + 1 }}').render()", "2"),
    ],
)
def test_the_standard_library_works(box, modules, expression, expected):
    assert python(box, f"import {modules}\nreturn {{'r': {expression}}}").outputs == {"r": expected}


def test_every_standard_module_imports(box):
    body = """
        refused = []
        for name in sys.stdlib_module_names - {'antigravity', 'idlelib'}:
            try:
                __import__(name)
            except ImportError as error:
                refused += [name] * ('denied' in str(error) or 'permitted' in str(error))
        return {'r': refused}
    """
    assert python(box, body).outputs == {"r": []}


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("Buffer.from('é').toString('base64') + Buffer.from('w6k', 'base64')", "w6k=é"),
        ("new TextDecoder().decode(new TextEncoder().encode('中😀')) + atob(btoa('a'))", "中😀a"),
        ("require('crypto').createHash('md5').update('a').digest('hex')", hashlib.md5(b"a").hexdigest()),
        ("crypto.createHmac('sha256', 'k').update('a').digest('hex')", hmac.digest(b"k", b"a", "sha256").hex()),
        ("[crypto.randomUUID().length, crypto.getRandomValues(new Uint32Array(2)).length]", [36, 2]),
        ("new URL('../b c?q=%C3%A9#h', 'https://A.test:443/x/y/')", "https://a.test/x/b%20c?q=%C3%A9#h"),
        ("(u => (u.searchParams.set('q', 'a b'), u.href))(new URL('http://a.test?q=1&r'))", "http://a.test/?q=a+b&r="),
        ("structuredClone({a: [new Date(0)]})", {"a": ["1970-01-01T00:00:00.000Z"]}),
        ("await new Promise(done => setTimeout(done, 5, 'late'))", "late"),
        ("'😀'.slice(0, 1)", "\ufffd"),
    ],
)
def test_javascript_helpers(box, expression, expected):
    assert javascript(box, f"return {{r: {expression}}}").outputs == {"r": expected}


@pytest.mark.parametrize(
    ("run", "body", "message"),
    [
        (python, "x = 1\njson.loads('{')", "line 3: JSONDecodeError"),
        (python, "x = 1\nx = = 2", "line 3: SyntaxError"),
        (python, "sys.exit(3)", "line 2: SystemExit: 3"),
        (python, "main()", "line 2: RecursionError"),
        (python, "raise ValueError('long ' * 10**6)", "ValueError: long long"),
        (python, "pass", "It returned nothing"),
        (python, "return {'r': [1, float('nan')]}", "r[1] is NaN"),
        (python, "return {'r': {'a': 10**150_000}}", "r.a is a number beyond"),
        (python, "return {'r': {1, 2}}", "r is of the type set"),
        (python, "return {'r': {(1, 2): 3}}", "r has a key of the type tuple"),
        (python, "r = []; r.append(r); return {'r': r}", "holds itself"),
        (python, r"return {'r': '\ud800'}", "not valid text"),
        (python, "return {}", "did not return the output r"),
        (python, "return {'r': 1, 's': 2}", "returned s, which"),
        (python, "return {'r': json.loads('[' * 100 + ']' * 100)}", "nested more than 100 deep"),
        (javascript, "let a\nnull.b", "line 3: TypeError"),
        (javascript, "let a\nlet = = 2", "line 3: SyntaxError"),
        (javascript, "\nrequire('fs')", "line 3: Error: There is no module fs"),
        (javascript, "throw 'plain'", "plain"),
        (javascript, "(function f() { f() })()", "line 2: RangeError"),
        (javascript, "return {r: 0 / 0}", '"r" is NaN'),
        (javascript, "return {r: 1n}", "bigint"),
        (javascript, "return {r: 2 ** 70}", "r is a number beyond"),
        (javascript, "await new Promise(() => {})", "never settles"),
    ],
)
def test_errors_name_their_cause(box, run, body, message):
    error = run(box, body).error
    assert message in error
    assert len(error) < 20_000


NESTED = {"type": "array[object]", "children": {"n": {"type": "number"}}}


@pytest.mark.parametrize(
    ("declared", "value", "expected"),
    [("array[number]", "(True, None, 2.5)", "[1, None, 2.5]"), (NESTED, "[{'n': False}]", "[{'n': 0}]")],
)
def test_a_boolean_declared_a_number_becomes_one(box, declared, value, expected):
    assert repr(python(box, f"return {{'r': {value}}}", outputs={"r": declared}).outputs["r"]) == expected


@pytest.mark.parametrize(
    ("declared", "value", "message"),
    [
        ("boolean", "1", "r must be of the type boolean, not number"),
        ("array[string]", "['a', 1]", "r[1] must be of the type string"),
        (NESTED, "[{'n': 1}, {}]", "did not return the output r[1].n"),
    ],
)
def test_outputs_are_checked(box, declared, value, message):
    assert message in python(box, f"return {{'r': {value}}}", outputs={"r": declared}).error


def test_code_is_retried(box):
    events = python(box, "1 / 0", retry_config={"retry_enabled": True, "max_retries": 2})
    assert events.names.count("node_retry") == 2


@pytest.mark.parametrize(
    ("source", "line"), [("x = '\\d'", None), ("x = 1\nreturn x", 2), ("\n\ndef (", 3), ("x\0", 1), ("-" * 9999, 1)]
)
def test_syntax_problems(source, line):
    problem = syntax_problem(source)
    assert (problem and problem[0]) == line
