"""What docs/grpc.md promises about reflection, deadlines and errors."""

import shutil
import subprocess
import threading

import grpc
import pytest
from google.rpc.error_details_pb2 import BadRequest
from grpc_reflection.v1alpha.reflection_pb2 import ServerReflectionRequest, ServerReflectionResponse

from tailrace import framing
from tailrace.runs.v1.service_pb2 import StartRunRequest
from tailrace.runs.v1.service_pb2_grpc import RunServiceStub
from tailrace_rpc.auth import bearer
from tailrace_rpc.refusals import DETAILS_KEY, Refusal
from tests.support.apps import answer, app, chat, end, llm, start
from tests.support.server import ADMIN_TOKEN, clean_environment


@pytest.fixture
def channel(server):
    with grpc.insecure_channel(f"127.0.0.1:{server.grpc_port}", [("grpc.enable_http_proxy", 0)]) as channel:
        yield channel


@pytest.mark.parametrize("version", ["v1", "v1alpha"])
def test_reflection_describes_all_that_it_lists(channel, version):
    def ask(**question):
        call = channel.stream_stream(f"/grpc.reflection.{version}.ServerReflection/ServerReflectionInfo")
        (reply,) = call(iter([ServerReflectionRequest(**question).SerializeToString()]))
        return ServerReflectionResponse.FromString(reply)

    names = [service.name for service in ask(list_services="").list_services_response.service]
    assert {"tailrace.runs.v1.RunService", "grpc.reflection.v1.ServerReflection"} < set(names)
    for name in *names, "google.rpc.BadRequest", "google.rpc.RetryInfo", "tailrace.runs.v1.RunService.StartRun":
        assert ask(file_containing_symbol=name).HasField("file_descriptor_response"), name


@pytest.mark.skipif(not shutil.which("grpcurl"), reason="grpcurl is not installed")
def test_grpcurl_describes_the_services_and_decodes_details(server):
    def grpcurl(*options, what):
        command = ["grpcurl", "-plaintext", *options, f"127.0.0.1:{server.grpc_port}", *what.split()]
        done = subprocess.run(command, env=clean_environment(), capture_output=True, text=True)
        return done.stdout + done.stderr

    assert "rpc FollowRun" in grpcurl(what="describe")
    assert "rpc StartRun" in grpcurl(what="describe tailrace.runs.v1.RunService.StartRun")
    key = server.add(app(start(), end())).key
    refused = grpcurl("-H", f"authorization: Bearer {key}", what="tailrace.runs.v1.RunService/StartRun")
    assert '"reason": "invalid_param"' in refused
    assert '"field": "user"' in refused
    refused = grpcurl("-H", f"authorization: Bearer {ADMIN_TOKEN}", what="tailrace.admin.v1.AdminService/CreateApp")
    assert '"severity": "error"' in refused


def test_a_bad_input_names_its_field(server, channel):
    key = server.add(app(start(n="number"), end())).key
    with pytest.raises(grpc.RpcError) as error:
        next(
            RunServiceStub(channel).StartRun(StartRunRequest(user="u", inputs_json='{"n": "x"}'), metadata=bearer(key))
        )
    (detail,) = Refusal.from_status(dict(error.value.trailing_metadata())[DETAILS_KEY]).details
    (violation,) = BadRequest.FromString(detail.value).field_violations
    assert (violation.field, violation.description) == ("inputs_json", "The input n must be a number.")


def test_a_deadline_ends_the_call_and_not_the_run(server, channel, model):
    bot, go_on = server.add(chat(start(), llm("{{#sys.query#}}"), answer("{{#llm.text#}}"))), threading.Event()
    model.script([go_on, "late"])

    def turn(timeout=None, **fields):
        request = StartRunRequest(user="tester", **fields)
        return RunServiceStub(channel).StartRun(request, metadata=bearer(bot.key), timeout=timeout)

    first = next(turn(query="first", idempotency_key="first")).run
    queued = {"conversation_id": first.conversation_id}
    for fields in (
        {"query": "first", "idempotency_key": "first"},
        {"query": "dropped", **queued},
        {"query": "kept", "idempotency_key": "kept", **queued},
    ):
        with pytest.raises(grpc.RpcError) as error:
            list(turn(0.5, **fields))
        assert error.value.code() is grpc.StatusCode.DEADLINE_EXCEEDED
    go_on.set()
    list(turn(query="last", **queued))
    assert bot.ending(first.id).text == "late"
    assert [prompt[-1][1] for prompt in model.prompts] == ["first", "kept", "last"]


@pytest.mark.parametrize(
    "body", [b"", b"{}", b'{"user": "u"}', framing.frame(b"", 1), framing.frame(b"") * 2, framing.frame(b"\xff")]
)
def test_grpc_web_refuses_what_is_not_one_message(server, body):
    response = server.http.post(
        "/tailrace.runs.v1.RunService/GetRun", content=body, headers={"Authorization": "Bearer k"}
    )
    assert response.content[0] == framing.TRAILERS
    assert framing.status_in(response.content[5:]).code == grpc.StatusCode.INVALID_ARGUMENT.value[0]
