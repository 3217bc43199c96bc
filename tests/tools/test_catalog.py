import asyncio
import json
from contextlib import asynccontextmanager
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tailrace.tools.v1 import catalog_pb2 as pb
from tailrace.tools.v1.catalog_pb2_grpc import CatalogServiceStub
from tailrace_engine.core.behaviour import NodeError
from tailrace_engine.tools import Tools
from tailrace_rpc.channels import Peer
from tailrace_rpc.serving import Endpoint, serving
from tailrace_settings import Settings
from tailrace_tools.builtin.provider import Builtin
from tailrace_tools.catalog.arguments import checked
from tailrace_tools.catalog.catalog import Catalog
from tailrace_tools.catalog.servicer import CatalogServicer
from tailrace_tools.catalog.tool import Parameter, Result, Tool
from tailrace_tools.errors import ToolError
from tailrace_tools.service import host
from tests.support.web import Web


@pytest.fixture
async def peer(tmp_path):
    settings = Settings(data_dir=tmp_path, tools_address=f"unix:{tmp_path}/s")
    peer = Peer(settings.tools_address, settings.secret("service_token"))
    async with host(settings), peer.channel:
        yield peer


@asynccontextmanager
async def serving_tool(tmp_path, run, **settings):
    catalog = Catalog(Settings(data_dir=tmp_path, **settings))
    catalog.providers.append(Builtin("own", [Tool("tool", "", [], run)]))
    servicer = CatalogServicer(catalog)
    peer = Peer(f"unix:{tmp_path}/s", "token")
    async with (
        serving(peer.address, [Endpoint(pb.DESCRIPTOR, servicer, "token")], Settings(limits={"request_bytes": 10_000})),
        peer.channel,
    ):
        yield peer


async def invoke(peer, provider, name, **arguments):
    response = await Tools(peer).invoke(("app", "ada"), pb.ToolName(provider=provider, name=name), arguments, "key")
    if response.HasField("failure"):
        raise NodeError(response.failure.type, response.failure.message)
    return response.result


def check(schema, value):
    return checked(json.dumps({"p": value, "unknown": 1}).encode(), [Parameter("p", schema, required=True)])


async def test_tools_are_described_in_both_spellings_or_else_have_a_fix(peer):
    names = [("langgenius/time/time", "current_time"), ("time", ""), ("time", "moon"), ("other/time/time", "")]
    request = pb.DescribeToolsRequest(names=[pb.ToolName(provider=provider, name=name) for provider, name in names])
    one, every, no_tool, no_provider = (await peer.call(CatalogServiceStub(peer.channel).DescribeTools, request)).groups
    (tool,) = one.tools
    assert (tool.name.provider, tool.name.name) == names[0]
    described = [(p.name, json.loads(p.schema_json)["default"], p.for_model) for p in tool.parameters]
    assert described == [("format", "%Y-%m-%d %H:%M:%S", False), ("timezone", "UTC", False)]
    assert len(every.tools) == 5
    assert "no tool moon. Use one of these: current_time," in no_tool.fix
    assert "the plugin other/time from" in no_provider.fix


@pytest.mark.parametrize(
    ("name", "arguments", "text"),
    [
        ("weekday", {"year": "2024", "month": "02", "day": 29.0}, "February 29, 2024 is Thursday."),
        ("weekday", {"year": 2023, "month": 2, "day": 29}, "Invalid date: Year 2023, Month 2, Day 29."),
        ("current_time", {"format": "%Z %z", "timezone": " asia/tokyo"}, "JST +0900"),
        ("localtime_to_timestamp", {"localtime": "2024-1-1 8:0:0"}, "1704067200"),
        ("localtime_to_timestamp", {"localtime": "2024-01-01T00:00:00.5Z"}, "1704067200"),
        ("localtime_to_timestamp", {"localtime": "2024/1/1", "timezone": "UTC-3:30"}, "1704079800"),
        ("localtime_to_timestamp", {"localtime": "2024-11-03 01:30", "timezone": "America/New York"}, "1730615400"),
        ("timestamp_to_localtime", {"timestamp": "0", "timezone": ""}, "1970-01-01 08:00:00"),
        ("timezone_conversion", {"current_time": "2024-12-31 23:30:00"}, "2025-01-01 00:30:00"),
    ],
)
async def test_time(peer, name, arguments, text):
    assert (await invoke(peer, "time", name, **arguments)).text == text


async def test_the_current_time_is_in_utc_by_default(peer):
    before = datetime.now(UTC).replace(microsecond=0)
    text = (await invoke(peer, "time", "current_time")).text
    assert before <= datetime.fromisoformat(f"{text}Z") <= datetime.now(UTC)


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("weekday", {"year": 2024, "month": 2}, "day is required"),
        ("weekday", {"year": 2024, "month": "May", "day": 1}, 'month must be of the type "integer"'),
        ("current_time", {"timezone": "Mars/Olympus"}, "timezone must be a time zone"),
        ("current_time", {"timezone": "Asia"}, "timezone must be a time zone"),
        ("localtime_to_timestamp", {"localtime": "01/02/2024"}, "localtime must be a date and time"),
        ("timestamp_to_localtime", {"timestamp": 1704067200000}, "timestamp must be in seconds"),
        ("timezone_conversion", {"current_time": "9999-12-31 23:30:00"}, "current_time must fall in the years"),
    ],
)
async def test_a_bad_argument_is_named(peer, name, arguments, message):
    with pytest.raises(NodeError, match=f"The parameter {message}"):
        await invoke(peer, "time", name, **arguments)


@pytest.mark.parametrize(
    ("schema", "value", "expected"),
    [
        ({"type": "integer"}, " 9007199254740993 ", 9007199254740993),
        ({"type": "number"}, "2.5", 2.5),
        ({"type": "boolean"}, "False", False),
        ({"type": "boolean"}, 1, True),
        ({"type": "string"}, {"é": 1}, '{"é": 1}'),
        ({"type": "string"}, "", ""),
        ({"type": "string", "enum": ["red"]}, "Red ", "red"),
        ({"type": ["integer", "string"]}, "2", "2"),
        ({"anyOf": [{"type": "integer"}, {"type": "null"}]}, "2", 2),
        ({"type": "array", "items": {"properties": {"n": {"type": "integer"}}}}, '[{"n": "1"}]', [{"n": 1}]),
        ({"type": "integer", "default": 3}, " ", 3),
        ({"type": "integer", "default": 3}, 0, 0),
    ],
)
def test_arguments_are_coerced(schema, value, expected):
    assert repr(check(schema, value)) == repr({"p": expected})


@pytest.mark.parametrize("value", ["2.5", "nan", "1e999", True, [1], "s3cret"])
def test_nothing_is_lost_in_coercion_and_no_value_is_quoted(value):
    with pytest.raises(ToolError) as raised:
        check({"type": "array", "items": {"type": "integer"}}, [1, value])
    assert str(raised.value) == 'The parameter p[1] must be of the type "integer".'


SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=4)
TYPES = {"string": str, "integer": int, "number": int | float, "boolean": bool, "array": list, "object": dict}


@given(VALUES | VALUES.map(json.dumps), st.sampled_from(list(TYPES)))
def test_any_argument_is_of_its_type_or_is_refused(value, kind):
    try:
        argument = check({"type": kind}, value)["p"]
    except ToolError:
        return
    assert isinstance(argument, TYPES[kind])
    assert check({"type": kind}, argument) == {"p": argument}


async def test_a_tool_is_given_its_call_and_gives_text_objects_and_files(tmp_path):
    async def run(call):
        return Result(call.idempotency_key, [{"user": call.owner.user}], [{"filename": "a.png"}])

    async with serving_tool(tmp_path, run) as peer:
        result = await invoke(peer, "own", "tool")
    assert (result.text, result.json, result.files_json) == ("key", b'[{"user":"ada"}]', b'[{"filename":"a.png"}]')


async def test_output_has_a_limit(tmp_path):
    async def run(call):
        return Result("a" * 600, [{"b": "b" * 600}])

    async with serving_tool(tmp_path, run, limits={"value_bytes": 1000}) as peer:
        with pytest.raises(NodeError, match="larger than 1,000 bytes"):
            await invoke(peer, "own", "tool")


async def test_time_has_a_limit(tmp_path):
    async with serving_tool(tmp_path, lambda call: asyncio.Future(), tools={"seconds": 0.01}) as peer:
        with pytest.raises(NodeError, match=r"tool took more than 0.01 s \(tools.seconds\)"):
            await invoke(peer, "own", "tool")


async def test_cancelling_a_call_ends_its_tool(tmp_path):
    started, ended = asyncio.Event(), asyncio.Event()

    async def run(call):
        started.set()
        try:
            await asyncio.Future()
        finally:
            ended.set()

    async with serving_tool(tmp_path, run) as peer:
        call = asyncio.create_task(invoke(peer, "own", "tool"))
        await started.wait()
        assert not ended.is_set()
        call.cancel()
        assert await ended.wait()


async def test_the_scraper_is_under_the_egress_policy(peer):
    seen = []
    with Web(seen.append) as web, pytest.raises(NodeError, match="TAILRACE_EGRESS_ALLOW"):
        await invoke(peer, "webscraper", "webscraper", url=web.url)
    assert not seen
