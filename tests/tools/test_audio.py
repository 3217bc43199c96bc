import json
from copy import copy

import pytest

from tailrace_engine.nodes.tool import Config, audio_needs
from tests.support.apps import app, end, start, tool_node
from tests.support.tools import OWNER, Failed, hosted
from tests.support.web import Web


@pytest.fixture
def endpoint():
    def respond(exchange):
        web.seen.append(copy(exchange))  # It is used again for the next request.
        exchange.reply(200, b"ID3" if exchange.path.endswith("speech") else {"text": "Hello."})

    with Web(respond) as web:
        web.seen = []
        yield web


async def test_speech_is_written_down(tmp_path, endpoint):
    async with hosted(tmp_path, model_base_url=endpoint.url, model_name="chat-only") as tools:
        memo = await tools.file("memo.mp3", b"sound")
        assert (await tools.call("audio", "asr", audio_file=memo))["text"] == "Hello."
        await tools.call("audio", "asr", audio_file=[memo], model="langgenius/siliconflow/siliconflow#Org/Voice")
        with pytest.raises(Failed, match="must be audio"):
            await tools.call("audio", "asr", audio_file=await tools.file("memo.txt", b"text"))
    usual, named = endpoint.seen
    assert all(part in usual.body for part in (b"whisper-1", b'filename="memo.mp3"', b"sound"))
    assert b"\r\nOrg/Voice\r\n" in named.body


async def test_long_text_is_spoken_in_pieces_into_one_file(tmp_path, endpoint):
    text = "A sentence of 3.5 words. " * 200 + "字" * 5000
    async with hosted(tmp_path, model_base_url=endpoint.url, audio={"voice": "nova"}) as tools:
        (file,) = (await tools.call("audio", "tts", text=text))["files"]
        assert (file["mime_type"], await tools.storage.read(file, OWNER)) == ("audio/mpeg", b"ID3" * len(endpoint.seen))
    sent = [json.loads(one.body) for one in endpoint.seen]
    assert {(one["model"], one["voice"], len(one["input"]) <= 4096) for one in sent} == {("tts-1", "nova", True)}
    assert "".join(one["input"] for one in sent) == text
    assert sent[0]["input"].endswith("words. ")


def test_a_node_has_the_voice_that_its_file_keeps_for_its_model(server, model):
    model.script(lambda exchange: exchange.reply(200, b"ID3"))
    node, chosen = tool_node("audio", "tts", text="Hello."), "langgenius/openai/openai#tts-1-hd"
    voices = {f"voice#{chosen}": {"type": "constant", "value": "onyx"}, "voice#openai#tts-1": "echo"}
    node["data"]["tool_configurations"] = {"model": {"type": "constant", "value": chosen}, **voices}
    (file,) = server.add(app(start(), node, end(files="tool.files"))).run().outputs["files"]
    assert server.http.get(file["url"]).content == b"ID3"
    assert (model.requests[0]["model"], model.requests[0]["voice"]) == ("tts-1-hd", "onyx")


def test_the_model_that_a_file_names_is_a_need():
    names = {"provider_id": "audio", "tool_name": "asr"}
    config = Config.model_validate(names | {"tool_configurations": {"model": "langgenius/groq/groq#Org/whisper"}})
    assert audio_needs("audio", config) == [("model", "groq/Org/whisper")]
    assert not audio_needs("another", config)
