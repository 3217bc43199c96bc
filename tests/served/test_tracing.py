from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
import pytest
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as otlp
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2_grpc as otlp_grpc

from tests.support.agents import WEEKDAY, agent_app, calls, tool
from tests.support.apps import answer, chat, llm, start, template
from tests.support.web import Web

TRACE, CALLER = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"


@contextmanager
def over_http(exports):
    def receive(exchange):
        exports.append(otlp.ExportTraceServiceRequest.FromString(exchange.body))
        exchange.reply(200)

    with Web(receive) as web:
        yield {"OTEL_EXPORTER_OTLP_ENDPOINT": web.url}


@contextmanager
def over_grpc(exports):
    class Receiver:
        def Export(self, request, context):
            exports.append(request)
            return otlp.ExportTraceServiceResponse()

    receiver = grpc.server(ThreadPoolExecutor(2))
    otlp_grpc.add_TraceServiceServicer_to_server(Receiver(), receiver)
    port = receiver.add_insecure_port("127.0.0.1:0")
    receiver.start()
    yield {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{port}", "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}
    receiver.stop(0)


@pytest.mark.parametrize("collector", [over_http, over_grpc])
def test_one_trace_from_the_request_to_the_model_and_the_sandbox(serve, model, collector):
    exports = []
    with collector(exports) as environment:
        server = serve(**environment)
        bot = server.add(
            chat(start(), template("{{ q | upper }}", q="sys.query"), llm("{{#template.output#}}"), answer("ok"))
        )
        assert bot.run(query="private words", headers={"traceparent": f"00-{TRACE}-{CALLER}-01"}).text == "ok"
        server.stop()

    spans = {
        span.span_id.hex(): (
            next(a.value.string_value for a in batch.resource.attributes if a.key == "service.name"),
            span,
        )
        for export in exports
        for batch in export.resource_spans
        for scope in batch.scope_spans
        for span in scope.spans
        if span.trace_id.hex() == TRACE
    }

    def path(span_id):
        service, span = spans[span_id]
        above = span.parent_span_id.hex()
        return [*([] if above == CALLER else path(above)), f"{service}: {span.name}"]

    run = ["gateway: POST /v1/chat-messages", "graph-engine: StartRun", "graph-engine: invoke_workflow test"]
    paths = list(map(path, spans))
    assert [*run, "graph-engine: node llm", "graph-engine: chat test-model"] in paths
    assert [*run, "graph-engine: node template-transform", "sandbox-runtime: render template"] in paths
    assert [*run, "graph-engine: node answer"] in paths
    assert TRACE in model.requests[0]["headers"]["traceparent"]
    assert "private words" not in str(exports).lower()


def test_an_agents_spans_match_its_log_tree_across_a_pause(serve, model):
    exports = []
    model.script([calls("weekday", WEEKDAY)], [calls("ask_human", {"question": "So?"})], ["Done."])
    with over_http(exports) as environment:
        server = serve(**environment)
        bot = server.add(agent_app(tool("time/weekday"), tool("human")))
        paused = bot.run(query="?")
        bot.submit(paused.tokens[0], "submit")
        assert bot.ending(paused.run_id).text == "Done."
        server.stop()

    scopes = [scope for export in exports for batch in export.resource_spans for scope in batch.scope_spans]
    spans = {span.span_id: span for scope in scopes for span in scope.spans}
    parents = [(span.name, spans[span.parent_span_id].name) for span in spans.values() if span.parent_span_id in spans]
    assert sorted(parent for name, parent in parents if name.endswith("Thought")) == ["ROUND 1", "ROUND 2", "ROUND 3"]
    assert [parent for name, parent in parents if name == "CALL weekday"] == ["ROUND 1"]
    assert ("invoke_agent function_calling", "node agent") in parents
