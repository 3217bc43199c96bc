import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
import pytest
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2 as metrics_otlp
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2_grpc as metrics_grpc
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as otlp
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2_grpc as otlp_grpc

from tests.support.agents import WEEKDAY, agent, agent_app, calls, tool
from tests.support.apps import answer, chat, llm, start, template, tool_node, variable
from tests.support.web import Web

TRACE, CALLER = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
SERVICES = {"gateway", "graph-engine", "agent-strategy", "tool-execution", "sandbox-runtime"}


@contextmanager
def over_http(exports):
    def receive(exchange):
        kinds = {"/v1/traces": otlp.ExportTraceServiceRequest, "/v1/metrics": metrics_otlp.ExportMetricsServiceRequest}
        exports.append(kinds[exchange.path].FromString(exchange.body))
        exchange.reply(200)

    with Web(receive) as web:
        yield {"OTEL_EXPORTER_OTLP_ENDPOINT": web.url}


@contextmanager
def over_grpc(exports):
    class Receiver:
        def __init__(self, response):
            self.response = response

        def Export(self, request, context):
            exports.append(request)
            return self.response

    receiver = grpc.server(ThreadPoolExecutor(2))
    otlp_grpc.add_TraceServiceServicer_to_server(Receiver(otlp.ExportTraceServiceResponse()), receiver)
    metrics_grpc.add_MetricsServiceServicer_to_server(Receiver(metrics_otlp.ExportMetricsServiceResponse()), receiver)
    port = receiver.add_insecure_port("127.0.0.1:0")
    receiver.start()
    yield {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{port}", "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}
    receiver.stop(0)


def values_of(attributes):
    return {one.key: getattr(one.value, one.value.WhichOneof("value")) for one in attributes}


def spans_in(exports):
    """Each with its service, by its id."""
    return {
        span.span_id.hex(): (values_of(batch.resource.attributes)["service.name"], span)
        for export in exports
        for batch in getattr(export, "resource_spans", ())
        for scope in batch.scope_spans
        for span in scope.spans
    }


@pytest.mark.parametrize("collector", [over_http, over_grpc])
def test_one_trace_crosses_all_five_services_with_metrics_and_logs(serve, model, collector):
    exports = []
    model.script(["reply"], [calls("weekday", WEEKDAY)], ["Done."])
    with collector(exports) as environment:
        server = serve('log_format = "json"\nlog_level = "debug"', **environment)
        nodes = template("{{ q | upper }}", q="sys.query"), llm("{{#template.output#}}"), agent(tool("time/weekday"))
        bot = server.add(chat(start(), *nodes, tool_node("time", "current_time"), answer("ok")))
        events = bot.run(query="private words", headers={"traceparent": f"00-{TRACE}-{CALLER}-01"})
        assert events.text == "ok"
        server.stop()

    spans = {span_id: found for span_id, found in spans_in(exports).items() if found[1].trace_id.hex() == TRACE}

    def path(span_id):
        service, span = spans[span_id]
        above = span.parent_span_id.hex()
        return [*([] if above == CALLER else path(above)), f"{service}: {span.name}"]

    run = ["gateway: POST /v1/chat-messages", "graph-engine: StartRun", "graph-engine: invoke_workflow test"]
    call = [f"agent-strategy: {name}" for name in ("invoke_agent function_calling", "ROUND 1", "CALL weekday")]
    paths = list(map(path, spans))
    assert [*run, "graph-engine: node llm", "graph-engine: chat test-model"] in paths
    assert [*run, "graph-engine: node template-transform", "sandbox-runtime: render template"] in paths
    assert [*run, "graph-engine: node agent", *call, "tool-execution: InvokeTool weekday"] in paths
    assert [*run, "graph-engine: node answer"] in paths
    attributes = [values_of(span.attributes) for _, span in spans.values()]
    tools = [one["gen_ai.tool.name"] for one in attributes if one.get("gen_ai.operation.name") == "execute_tool"]
    assert sorted(tools) == ["current_time", "weekday"]
    assert TRACE in model.requests[0]["headers"]["traceparent"]
    assert "private words" not in str(exports).lower()

    metrics = {
        (values_of(batch.resource.attributes)["service.name"], metric.name): metric
        for export in exports
        for batch in getattr(export, "resource_metrics", ())
        for scope in batch.scope_metrics
        for metric in scope.metrics
    }
    assert {service for service, _ in metrics} == SERVICES
    (ended,) = metrics["graph-engine", "tailrace.runs"].sum.data_points
    assert (ended.as_double, values_of(ended.attributes)["tailrace.run.status"]) == (1, "succeeded")
    tokens = metrics["agent-strategy", "gen_ai.client.token.usage"].histogram.data_points
    assert [(point.count, point.sum) for point in tokens] == [(2, 20), (2, 10)]

    lines = list(map(json.loads, server.log.read_text().splitlines()))
    of_run = [line for line in lines if line.get("run_id") == events.run_id]
    assert {line["service"] for line in of_run} == SERVICES
    assert all(line["trace_id"] == TRACE and line["span_id"] in spans for line in of_run)


def test_prompts_are_captured_when_asked_for_with_secrets_masked(serve, model):
    exports = []
    with over_http(exports) as environment:
        server = serve(**environment, OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT="true")
        nodes = llm("Use {{#env.KEY#}}"), agent(instruction="Know {{#env.KEY#}}"), answer("ok")
        server.add(chat(start(), *nodes, environment_variables=[variable("KEY", "secret", "hunter22")])).run(query="?")
        server.stop()

    spans = {span.name: values_of(span.attributes) for _, span in spans_in(exports).values()}
    parts = [{"type": "text", "content": "Use ******"}]
    assert json.loads(spans["node llm"]["gen_ai.input.messages"]) == [{"role": "user", "parts": parts}]
    assert json.loads(spans["node llm"]["gen_ai.output.messages"])[0]["parts"] == parts
    assert "Know ******" in spans["node agent"]["gen_ai.input.messages"]
    assert "hunter22" not in str(exports)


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

    spans = {span.span_id: span for _, span in spans_in(exports).values()}
    parents = [(span.name, spans[span.parent_span_id].name) for span in spans.values() if span.parent_span_id in spans]
    assert sorted(parent for name, parent in parents if name.endswith("Thought")) == ["ROUND 1", "ROUND 2", "ROUND 3"]
    assert [parent for name, parent in parents if name == "CALL weekday"] == ["ROUND 1"]
    assert ("invoke_agent function_calling", "node agent") in parents
