import json
import time

import grpc
import pytest
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

from tailrace.relay.v1.service_pb2_grpc import RelayServiceStub
from tailrace.runs.v1 import events_pb2
from tailrace.runs.v1.service_pb2 import FollowRunRequest, StartRunRequest
from tailrace.runs.v1.service_pb2_grpc import RunServiceStub
from tailrace_rpc.auth import bearer
from tailrace_rpc.refusals import DETAILS_KEY, Refusal
from tests.support.apps import answer, app, chat, condition, end, if_else, inside, llm, loop, start, template


@pytest.fixture
def channel(server):
    with grpc.insecure_channel(f"127.0.0.1:{server.grpc_port}", [("grpc.enable_http_proxy", 0)]) as channel:
        yield channel


def test_typed_events_and_their_replay(server, channel, model):
    nodes = (
        start(),
        if_else(condition("sys.query", "is", "hi")),
        llm("?"),
        answer("{{#llm.text#}}"),
        answer("", id="no"),
    )
    bot, runs = server.add(chat(*nodes, edges="start>if if:true>llm llm>answer if:false>no")), RunServiceStub(channel)
    model.script(["a", "b"])
    responses = list(runs.StartRun(StartRunRequest(user="u", query="hi"), metadata=bearer(bot.key)))
    events = [event for response in responses for event in response.events]
    assert [event.text_chunk.text for event in events if event.HasField("text_chunk")] == ["a", "b"]
    assert [event.node_skipped.cause_node_id for event in events if event.HasField("node_skipped")] == ["if"]
    assert events[-1].run_finished.status == events_pb2.STATUS_SUCCEEDED
    assert json.loads(events[-1].run_finished.outputs_json)["answer"] == "ab"

    again = runs.FollowRun(FollowRunRequest(run_id=responses[0].run.id, user="u", after="0"), metadata=bearer(bot.key))
    assert [event for response in again for event in response.events] == events
    assert len(model.requests) == 1


def test_a_slow_reader_falls_back_to_the_journal(server, channel):
    long = server.add(
        app(start(), loop("loop", n=0, loop_count=20_000), *inside("loop", template("." * 300)), edges="start>loop")
    )
    responses = RunServiceStub(channel).StartRun(StartRunRequest(user="u"), metadata=bearer(long.key))
    first = next(responses)
    time.sleep(1)
    ids = [event.id for response in (first, *responses) for event in response.events]
    assert ids == [f"1-{position}" for position in range(1, 60_008)]


def test_a_refusal_has_a_status_and_a_reason(server, channel):
    workflow = server.add(app(start(n="number"), end()))
    with pytest.raises(grpc.RpcError) as error:
        list(
            RunServiceStub(channel).StartRun(
                StartRunRequest(user="u", inputs_json='{"n": "x"}'), metadata=bearer(workflow.key)
            )
        )
    refusal = Refusal.from_status(dict(error.value.trailing_metadata())[DETAILS_KEY])
    assert (error.value.code(), refusal.reason) == (grpc.StatusCode.INVALID_ARGUMENT, "invalid_param")

    with pytest.raises(grpc.RpcError) as error:
        list(RelayServiceStub(channel).Relay(iter([]), metadata=bearer(workflow.key)))
    assert error.value.code() is grpc.StatusCode.UNIMPLEMENTED


def test_reflection(channel):
    assert "tailrace.runs.v1.RunService" in ProtoReflectionDescriptorDatabase(channel).get_services()
