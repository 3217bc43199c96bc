import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, as_completed

from tests.support.apps import answer, app, chat, end, llm, node, start
from tests.support.server import eventually, until

LATER = {"Prefer": "respond-async"}


def test_one_app_cannot_take_all_the_room_or_pass_its_rate(serve, model):
    server, held = serve("engine_runs = 4\n[apps.slow.quota]\nruns_per_minute = 2"), threading.Event()
    slow = server.add(app(start(), end(), name="slow"))
    replies = [slow.post() for _ in range(3)]
    assert [reply.status_code for reply in replies] == [200, 200, 429]
    assert 1 < int(replies[2].headers["Retry-After"]) <= 60
    assert "quota.runs_per_minute" in replies[2].json()["message"]
    said = {"messages": [{"role": "user", "content": "Hi"}]}
    assert "Retry-After" in server.http.post("/v1/chat/completions", json=said, headers=slow.headers).headers
    url = server.add(app(node("hook", "trigger-webhook", method="post"), end(), name="slow")).webhooks["hook"]
    assert ["Retry-After" in server.http.post(url, json={}).headers for _ in range(3)] == [False, False, True]

    model.script(*[[held]] * 4)
    greedy, second, third = (server.add(app(start(), llm("x"), end())) for _ in range(3))
    assert [greedy.post(headers=LATER).status_code for _ in range(3)] == [202, 202, 429]
    assert [second.post(headers=LATER).status_code for _ in range(2)] == [202, 202]
    refused = third.post()
    assert (refused.status_code, refused.json()["code"], refused.headers["Retry-After"]) == (
        429,
        "too_many_requests",
        "1",
    )
    with ThreadPoolExecutor(100) as crowd:
        assert Counter(crowd.map(lambda _: third.post().status_code, range(200))) == {429: 200}
    held.set()
    eventually(lambda: third.post().status_code == 200)


def test_a_conversations_line_is_bounded(server, model):
    talker, held = server.add(chat(start(), llm("x"), answer("{{#llm.text#}}"))), threading.Event()
    model.script(["one", held])
    with talker.stream(query="go", auto_generate_name=False) as events, ThreadPoolExecutor(65) as threads:
        conversation_id = until(events, "message")[0]["conversation_id"]
        turns = [threads.submit(talker.post, query="next", conversation_id=conversation_id) for _ in range(65)]
        try:
            refused = next(as_completed(turns, 20)).result()
        finally:
            held.set()
    assert (refused.status_code, refused.headers["Retry-After"]) == (429, "1")
    assert [turn.result().status_code for turn in turns].count(200) == 64
