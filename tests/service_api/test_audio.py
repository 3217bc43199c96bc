from tests.support.apps import answer, chat, start
from tests.support.front import Front, simple_app
from tests.support.model import refuse

FEATURES = {"speech_to_text": {"enabled": True}, "text_to_speech": {"enabled": True, "voice": "nova"}}
SPEAKER = chat(start(), answer("Green tea."), features=FEATURES)


def sound(exchange):
    exchange.reply(200, b"ID3 sound", content_type="audio/mpeg")


def test_a_recording_becomes_text(server, model):
    front = Front(server.add(SPEAKER))
    model.script(lambda exchange: exchange.reply(200, {"text": "heard" if b"RIFF wave" in exchange.body else ""}))
    assert front.upload("/audio-to-text", "a.wav", b"RIFF wave", "audio/wav").json() == {"text": "heard"}


def test_a_text_or_an_answer_is_read_aloud(server, model):
    front, writer = Front(server.add(SPEAKER)), Front(server.add(simple_app("completion", pre_prompt="Hi", **FEATURES)))
    _, message = front.say("hi")
    completion = writer.app.post(url="/v1/completion-messages").json()["message_id"]
    model.script(sound, sound, sound, refuse(400))
    spoken = front.call("POST", "/text-to-audio", text="Hello", voice="echo")
    assert (spoken.content, spoken.headers["content-type"]) == (b"ID3 sound", "audio/mpeg")
    front.call("POST", "/text-to-audio", text="Ignored", message_id=message)
    writer.call("POST", "/text-to-audio", message_id=completion)
    assert [(one["input"], one["voice"]) for one in model.requests] == [
        ("Hello", "echo"),
        ("Green tea.", "nova"),
        ("Hi", "nova"),
    ]
    assert front.refusal("POST", "/text-to-audio", text="Hello") == (400, "completion_request_error")


def test_what_cannot_be_heard_or_said_is_refused(server):
    front, silent = Front(server.add(SPEAKER)), Front(server.add(chat(start(), answer("."))))
    for who, content, mime_type, expected in (
        (silent, b"a", "audio/wav", (400, "speech_to_text_disabled")),
        (front, b"a", "text/plain", (415, "unsupported_audio_type")),
        (front, bytes(30 * 2**20 + 1), "audio/wav", (413, "audio_too_large")),
    ):
        refused = who.upload("/audio-to-text", "a", content, mime_type)
        assert (refused.status_code, refused.json()["code"]) == expected
    assert silent.refusal("POST", "/text-to-audio", text="Hello") == (400, "invalid_param")
    assert front.refusal("POST", "/text-to-audio") == (400, "invalid_param")
    assert Front(front.app, "another").refusal("POST", "/text-to-audio", message_id=front.say("hi")[1])[0] == 404
