"""Lists and sums over very many stored runs. The rows are copies of a real run's, made with SQL."""

import sqlite3
import time
from contextlib import closing
from functools import partial

from bench import servers
from bench.wide import timing
from bench.wide.stage import USER, Stage
from tests.support import apps as write

RUNS, USERS = 100_000, 1000
_ANSWER = "On its way."
# Copy n is n ms older than the real run. One in ten has a journal and a conversation, and the oldest five have failed.
_COPIES = "WITH RECURSIVE copies(n) AS (SELECT :last UNION ALL SELECT n - 1 FROM copies WHERE n > 1)"
_ID = "printf('%08x-%04x-7000-8000-%012x', (:now - n) >> 16, (:now - n) & 65535, n)"
_USER = f"'user ' || (n / 10 % {USERS})"
_CHANGES = {
    "runs": {
        "id": _ID,
        "conversation_id": _ID,
        "end_user": _USER,
        "end_user_id": _USER,
        "finished_at": "(:now - n) / 1000.0",
        "status": "iif(n > :last - 5, 'failed', status)",
        "words": "words || iif(n = :last, ' needle', '')",
    },
    "journal": {"run_id": _ID},
    "conversations": {"id": _ID, "end_user": _USER, "updated_at": "(:now - n) / 1000.0"},
    "messages": {"conversation_id": _ID, "run_id": _ID},
}


def lists():
    timing.heading(f"With {RUNS:,} stored runs")
    timing.rows(*(_lists(count) for count in (RUNS, 10 * RUNS)))


def _lists(count):
    with servers.scratch() as folder:
        with Stage.serving(folder) as stage:
            app, quiet = (stage.add(write.chat(write.start(), write.answer(_ANSWER))) for _ in range(2))
            newest = _time_of(_say(stage, app)["workflow_run_id"])
        with closing(sqlite3.connect(f"{folder}/tailrace.db", timeout=60)) as database:
            _seed(database, newest, count - 1)
            costs = {"Starting and stopping the server": timing.cost(lambda: _serve(folder), None, repeats=1)}
            with Stage.serving(folder, QUOTA__TOKENS_PER_APP="1000") as stage:
                costs |= _asked(stage, app, quiet, count)
            pruning = partial(_prune, folder, database, newest - count + count // 20)
            return costs | {"The same, and pruning a twentieth": timing.cost(pruning, None, repeats=1)}


def _asked(stage, app, quiet, count):
    def runs(expected, **query):
        return timing.cost(lambda: len(stage.call("GET", "/admin/v1/runs", params=query)["runs"]), expected)

    def logs(expected, **query):
        return timing.cost(lambda: stage.call("GET", "/v1/workflows/logs", app.key, params=query)["total"], expected)

    def conversations():
        return len(stage.call("GET", "/v1/conversations?user=user 7&limit=10", app.key)["data"])

    return {
        "The newest runs": runs(50),
        "The runs of an app": runs(50, app_id=app.id),
        "The runs of an app that has none": runs(0, app_id=quiet.id),
        "The runs that are running": runs(0, status="running"),
        "The few runs that failed": runs(5, status="failed"),
        "The few runs of an app that failed": runs(5, app_id=app.id, status="failed"),
        "The log": logs(count),
        "The log, by status": logs(5, status="failed"),
        "The log, by user": logs(1, created_by_end_user_session_id=USER),
        "The log, by a rare keyword": logs(1, keyword="needle"),
        "The log, by a common keyword": logs(count, keyword="order"),
        "A user's conversations": timing.cost(conversations, 10),
        "The first run under a quota, which sums them": timing.cost(lambda: _say(stage, app)["answer"], _ANSWER, 1),
    }


def _seed(database, newest, count):
    values = {"last": count, "now": newest}
    database.executescript("PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF; PRAGMA cache_size=-200000")
    for table, changes in _CHANGES.items():
        columns = [changes.get(name, name) for _, name, *_ in database.execute(f"PRAGMA table_info({table})")]
        share = "" if table == "runs" else "WHERE n % 10 = 0"
        source = f"copies CROSS JOIN (SELECT * FROM {table} LIMIT 1)"
        database.execute(f"INSERT INTO {table} {_COPIES} SELECT {', '.join(columns)} FROM {source} {share}", values)
    database.commit()
    database.execute("PRAGMA journal_mode=WAL").fetchall()


def _prune(folder, database, before):
    def is_done():
        return _time_of(database.execute("SELECT min(id) FROM runs").fetchall()[0][0]) >= before

    _serve(folder, is_done, KEEP_RUNS_DAYS=str((time.time() - before / 1000) / 86400))


def _serve(folder, until=lambda: True, **settings):
    with Stage.serving(folder, **settings):
        while not until():
            time.sleep(0.02)


def _say(stage, app):
    body = {"inputs": {}, "query": "Where is my order of last week?", "user": USER, "auto_generate_name": False}
    return stage.call("POST", "/v1/chat-messages", app.key, json=body)


def _time_of(run_id):
    """In milliseconds."""
    return int(run_id[:13].replace("-", ""), 16)
