import json
import threading

from tests.support.agents import WEEKDAY, agent_app, calls, tool
from tests.support.apps import answer, chat, form, llm, start
from tests.support.front import Front, simple_app
from tests.support.model import refuse
from tests.support.server import until

NOWHERE = "00000000-0000-4000-8000-000000000000"
ON = {"enabled": True}
TALKER = chat(start(), llm("{{#sys.query#}}"), answer("{{#llm.text#}}"))


def test_the_history_pages_backwards(server):
    front = Front(server.add(chat(start(), answer("{{#sys.query#}}!"))))
    conversation, first = front.say("0")
    ids = [first, *(front.say(str(number), conversation)[1] for number in range(1, 5))]
    pages = [
        front.ok("GET", "/messages", conversation_id=conversation, limit=2, first_id=id) for id in ("", *ids[3::-2])
    ]
    assert [[one["answer"] for one in page["data"]] for page in pages] == [["3!", "4!"], ["1!", "2!"], ["0!"]]
    assert [page["has_more"] for page in pages] == [True, True, False]
    for other in NOWHERE, front.say("elsewhere")[1]:
        assert front.refusal("GET", "/messages", conversation_id=conversation, first_id=other) == (404, "not_found")
    assert front.refusal("GET", "/messages") == (400, "invalid_param")


def test_a_message_is_there_while_it_runs_and_keeps_its_error_or_usage(server, model):
    front, release = Front(server.add(TALKER)), threading.Event()
    model.script(["a", release], refuse(400, "no credit"))
    with front.app.stream(query="one") as events:
        conversation = until(events, "message")[0]["conversation_id"]
        assert front.list("/messages", "query", conversation_id=conversation) == ["one"]
        release.set()
        until(events, "workflow_finished")
    front.app.post(query="two", conversation_id=conversation)
    one, two = front.list("/messages", conversation_id=conversation)
    assert (one["status"], one["answer"], one["total_tokens"], one["error"]) == ("normal", "a", 15, None)
    assert two["status"] == "error"
    assert "no credit" in two["error"]


def test_a_message_has_the_files_of_both_sides_with_links_that_work(server):
    front = Front(server.add(chat(start(), answer("{{#sys.files#}}"))))
    file = front.upload("/files/upload", "note.txt", b"tea", "text/plain").json()
    conversation, _ = front.say("Look", files=[{"upload_file_id": file["id"]}])
    (message,) = front.list("/messages", conversation_id=conversation)
    sent, given = message["message_files"]
    assert (sent["belongs_to"], given["belongs_to"], sent["upload_file_id"]) == ("user", "assistant", file["id"])
    assert message["answer"] == f"[note.txt]({given['url']})"
    assert server.http.get(sent["url"]).content == b"tea"


def test_an_agents_thoughts_are_those_of_its_stream(server, model):
    front = Front(server.add(agent_app(tool("time/weekday"))))
    model.script([calls("weekday", WEEKDAY)], ["A Wednesday."])
    events = front.app.run(query="Which day?")
    streamed = {event["id"]: event for event in events if event["event"] == "agent_thought"}
    (thoughts,) = front.list("/messages", "agent_thoughts", conversation_id=events[0]["conversation_id"])
    assert [one["id"] for one in thoughts] == list(streamed)
    assert "Wednesday" in json.loads(thoughts[0]["observation"])["weekday"]
    assert [(one["position"], one["tool"], one["thought"]) for one in thoughts] == [
        (1, "weekday", ""),
        (2, "", "A Wednesday."),
    ]
    assert front.ok("GET", "/meta")["tool_icons"].keys() == {"weekday"}


def test_a_message_has_its_forms_and_their_answers(server):
    front = Front(server.add(chat(start(), form(), answer("Done"), edges="start>form form:yes>answer")))
    paused = front.app.run(query="Go")
    (message,) = front.list("/messages", conversation_id=paused[0]["conversation_id"])
    (asked,) = message["extra_contents"]
    assert (message["status"], asked["submitted"]) == ("paused", False)
    assert asked["form_definition"] == paused.data("human_input_required")[0]
    front.app.submit(paused.tokens[0], note="Fine")
    ending = front.app.ending(paused.run_id)
    ((asked,),) = front.list("/messages", "extra_contents", conversation_id=paused[0]["conversation_id"])
    assert asked["form_submission_data"] == ending.data("human_input_form_filled")[0]


def test_feedback_is_given_changed_listed_and_taken_back(server):
    front = Front(server.add(chat(start(), answer("."))))
    conversation, first = front.say("one")
    _, second = front.say("two", conversation)
    front.ok("POST", f"/messages/{first}/feedbacks", rating="like")
    front.ok("POST", f"/messages/{second}/feedbacks", rating="like")
    front.ok("POST", f"/messages/{first}/feedbacks", rating="dislike", content="Too short")
    (older,) = front.list("/app/feedbacks", page=2, limit=1)
    assert (older["message_id"], older["rating"], older["content"]) == (first, "dislike", "Too short")
    assert front.ok("GET", f"/end-users/{older['from_end_user_id']}")["session_id"] == front.user

    front.ok("POST", f"/messages/{second}/feedbacks", rating=None)
    assert front.list("/messages", "feedback", conversation_id=conversation) == [{"rating": "dislike"}, None]
    for rating in None, "love":
        assert front.refusal("POST", f"/messages/{second}/feedbacks", rating=rating) == (400, "invalid_param")
    assert Front(server.add(TALKER)).list("/app/feedbacks") == []


def test_a_completion_takes_feedback_from_its_user(server, model):
    front = Front(server.add(simple_app("completion", pre_prompt="Hi")))
    path = f"/messages/{front.app.post(url='/v1/completion-messages').json()['message_id']}/feedbacks"
    assert Front(front.app, "another").refusal("POST", path, rating="like") == (404, "not_found")
    front.ok("POST", path, rating="like")
    assert front.list("/app/feedbacks", "rating") == ["like"]


def test_questions_are_suggested_from_the_turns_up_to_a_message(server, model):
    front = Front(server.add(simple_app("chat", suggested_questions_after_answer=ON)))
    model.script(
        ["Green."], ["Later."], ['Here:\n```json\n["Hot?", 2, "Cold?", "Milk?", "More?"]\n```'], ["No."], refuse(400)
    )
    conversation, message = front.say("Which tea?")
    front.say("Then?", conversation)
    path = f"/messages/{message}/suggested"
    assert front.ok("GET", path) == {"result": "success", "data": ["Hot?", "Cold?", "Milk?"]}
    assert model.prompts[-1][-1] == ("user", "User: Which tea?\nAssistant: Green.")
    assert front.list(path) == []
    assert front.refusal("GET", path) == (400, "completion_request_error")

    off = Front(server.add(TALKER))
    assert off.refusal("GET", f"/messages/{off.say('hi')[1]}/suggested") == (400, "bad_request")
