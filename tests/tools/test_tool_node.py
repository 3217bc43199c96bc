import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.apps import answer, app, chat, end, node, start, variable
from tests.support.web import Web

SENTENCES = [f"Harvest {n} of the green tea is steamed, rolled and then dried in the shade." for n in range(6)]
PAGE = f"""<!DOCTYPE html><html><head><title>Sencha</title><meta name="author" content="Tea Board"></head><body>
<nav><a href="/">Home</a></nav><article><p>{"</p><p>".join(SENTENCES)}</p></article>
<script>track()</script><footer>Legal</footer></body></html>"""


def tool(provider, name, settings=None, id="tool", data=None, **parameters):
    return node(
        id,
        "tool",
        provider_id=provider,
        tool_name=name,
        tool_parameters=parameters,
        tool_configurations=settings,
        **(data or {}),
    )


def mixed(value):
    return {"type": "mixed", "value": value}


def selected(path):
    return {"type": "variable", "value": path.split(".")}


@pytest.fixture(scope="module")
def run_code(server):
    nodes = tool("code", "simple_code", language=mixed("{{#start.language#}}"), code=selected("start.code"))
    workflow = server.add(app(start(language="paragraph", code="paragraph"), nodes, end(text="tool.text")))
    return lambda language, code: workflow.run(inputs={"language": language, "code": code})


@pytest.fixture(scope="module")
def scrape(server):
    settings = {"generate_summary": 1, "user_agent": "Reader/1"}
    scraper = tool("langgenius/webscraper/webscraper", "webscraper", settings, url=mixed("{{#start.url#}}"))
    workflow = server.add(app(start(url="paragraph"), scraper, end(text="tool.text")))
    return lambda url: workflow.run(inputs={"url": url})


def test_parameters_of_every_type_go_in_and_three_outputs_come_out(server):
    date = {
        "year": mixed("20{{#start.year#}}"),
        "month": selected("start.month"),
        "day": {"type": "constant", "value": 29},
    }
    outputs = end(text="tool.text", files="tool.files", json="tool.json")
    source = app(start(year="text-input", month="number"), tool("time", "weekday", **date), outputs)
    events = server.add(source).run(inputs={"year": "24", "month": 2})
    assert events.outputs == {"text": "February 29, 2024 is Thursday.", "files": [], "json": [{"data": []}]}
    assert events.node("tool")["inputs"] == {"year": "2024", "month": 2, "day": 29}


@pytest.mark.parametrize(
    ("settings", "data", "text"),
    [
        ({"format": "%Z", "timezone": "Asia/Tokyo"}, {}, "JST"),
        ({"format": "{{#env.zone#}}", "timezone": None, "old": {"type": "llm"}}, {}, "{{#env.zone#}}"),
        ({"format": mixed("{{#env.zone#}} %Z"), "timezone": mixed(None)}, {"version": "2"}, "Asia/Seoul UTC"),
        ({"format": mixed("%Z"), "timezone": selected("env.zone")}, {"tool_node_version": "2"}, "KST"),
        ({"format": mixed("%Z"), "timezone": selected("gone.zone"), "x": {"type": "variable", "value": ""}}, {}, "UTC"),
    ],
)
def test_settings_in_every_shape(server, settings, data, text):
    nodes = start(), tool("langgenius/time/time", "current_time", settings, data=data), answer("{{#tool.text#}}")
    source = chat(*nodes, environment_variables=[variable("zone", "string", "Asia/Seoul")])
    events = server.add(source).run(query="When?")
    assert events.text == text
    assert not events.node("tool")["inputs"]


def test_a_failure_is_retried(server):
    retries = {"retry_config": {"retry_enabled": True, "max_retries": 2, "retry_interval": 1}}
    events = server.add(app(start(), tool("time", "weekday", data=retries, year=selected("gone.year")))).run()
    assert "The parameter year is required." in events.error
    assert len(events.data("node_retry")) == 2


def test_an_absent_tool_is_a_need_and_stops_the_run_before_it_starts(server):
    own = {"provider_type": "workflow", "provider_name": "time"}
    tools = tool("time", "weekday"), tool("acme/a/b", "c", id="b"), tool("1234", "weekday", id="c", data=own)
    source = app(start(), *tools)
    needs = server.admin("POST", "/apps", source).json()["needs"]
    assert [need["name"] for need in needs] == ["acme/a/b/c", "workflow:time/weekday"]
    assert "Download the plugin acme/a" in server.add(source).post().json()["message"]


@pytest.mark.parametrize(
    ("language", "code", "printed"),
    [
        ("python3", "def main():\n    print('茶', 17 * 23)\nif __name__ == '__main__':\n    main()", "茶 391\n"),
        ("Python", "import sys\nprint(1, file=sys.stderr)\nsys.stdout.buffer.write(b'2')\nsys.exit(0)", "2"),
        ("python3", "code = printed = io = 1", ""),
        ("javascript", "const main = () => console.log('%s is', 'a', {b: [1]}, 2n); main()", 'a is {"b":[1]} 2\n'),
        ("js", "setTimeout(() => console.log(2), 20); clearTimeout(setTimeout(f => f, 9e9)); console.log(1)", "1\n2\n"),
        ("js", "async function main() { await 0; console.error(0); process.stdout.write('1') }\nmain(); 0", "1"),
    ],
)
def test_code_gives_what_it_prints(run_code, language, code, printed):
    assert run_code(language, code).outputs == {"text": printed}


@pytest.mark.parametrize(
    ("language", "code", "error"),
    [
        ("python3", "print(1)\n1 / 0", "at line 2: ZeroDivisionError"),
        ("python3", "print(1)\nif", "at line 2: SyntaxError"),
        ("python3", "raise SystemExit(3)", "at line 1: SystemExit: 3"),
        ("javascript", "0;\n" * 99 + "(async () => missing())()", "at line 100: ReferenceError"),
        ("javascript", "0;\nlet = = 1", "at line 2: SyntaxError"),
        ("ruby", "puts 1", "The parameter language must be python3 or javascript."),
    ],
    ids=range(6),
)
def test_code_that_fails_names_its_line(run_code, language, code, error):
    assert error in run_code(language, code).error


def test_a_page_gives_its_article(scrape):
    agents = []

    def respond(exchange):
        agents.append(exchange.headers["User-Agent"])
        exchange.reply(200, PAGE.encode(), content_type="text/html")

    with Web(respond) as web:
        text = scrape(f" {web.url}/blob/README.md\n").outputs["text"]
    assert text == "\nTITLE: Sencha\nAUTHOR: Tea Board\nTEXT:\n\n" + "\n".join(SENTENCES) + "\n"
    assert agents == ["Reader/1"]


@pytest.mark.parametrize(
    ("status", "content_type", "content", "text"),
    [
        (200, "text/html", '<meta charset="gbk"><p>绿茶</p>'.encode("gbk"), "绿茶"),
        (200, "text/html; charset=koi8-r", "<p>Чай</p>".encode("koi8-r"), "Чай"),
        (200, "application/xhtml+xml", '<?xml version="1.0" encoding="utf-8"?><html><p>Thé</p></html>'.encode(), "Thé"),
        (200, "text/html", b"", ""),
        (200, "text/csv", b"a,b", "| a | b |\n| --- | --- |"),
        (200, "image/png", b"\x89PNG", "Unsupported content-type [image/png] of URL."),
        (404, "text/html", b"<p>Gone</p>", "URL returned status code 404."),
    ],
)
def test_whatever_else_a_url_gives(scrape, status, content_type, content, text):
    with Web(lambda exchange: exchange.reply(status, content, content_type=content_type)) as web:
        assert scrape(web.url).outputs["text"].rpartition("TEXT:")[2].strip() == text


def test_a_call_has_a_span_that_holds_no_argument(serve):
    exports = []

    def receive(exchange):
        if exchange.path == "/v1/traces":
            exports.append(ExportTraceServiceRequest.FromString(exchange.body))
        exchange.reply(200)

    with Web(receive) as collector:
        server = serve(OTEL_EXPORTER_OTLP_ENDPOINT=collector.url)
        script = tool("code", "simple_code", language=mixed("python3"), code=mixed("print('private words')"))
        assert server.add(app(start(), script, end(text="tool.text"))).run().outputs == {"text": "private words\n"}
        server.stop()
    scopes = [scope for export in exports for resource in export.resource_spans for scope in resource.scope_spans]
    spans = [span for scope in scopes for span in scope.spans]
    (call,) = [span for span in spans if span.name == "execute_tool simple_code"]
    assert call.parent_span_id in {span.span_id for span in spans}
    assert call.span_id in {span.parent_span_id for span in spans}
    assert "private words" not in str(exports)
