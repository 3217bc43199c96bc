import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from tests.support.apps import app, end, llm, start
from tests.support.server import eventually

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
