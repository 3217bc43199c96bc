"""How long heavy work holds up another run's tokens."""

import subprocess
import sys
import time
from functools import partial
from itertools import pairwise

from bench import apps, report
from bench.wide import histories, jobs
from bench.wide.stage import USER
from tests.support import apps as write

PACE_SECONDS = 0.005


def gaps(stage):
    report.heading(f"The longest gap in a stream paced at {PACE_SECONDS * 1000:g} ms, beside")
    heavy, log = dict(_heavy(stage)), stage.folder / "arrivals"
    arguments = [f"{stage.url}/v1/chat-messages", stage.add(apps.talker()).key, f"paced 100000 {PACE_SECONDS}"]
    with (
        log.open("w") as output,
        subprocess.Popen([sys.executable, "-m", "bench.wide.listener", *arguments], stdout=output) as listener,
    ):
        try:
            while len(log.read_text().split()) < 20 and listener.poll() is None:
                time.sleep(0.05)
            for label, work in heavy.items():
                began = time.monotonic()
                assert work(), label
                ended = time.monotonic()
                arrivals = [at for at in map(float, log.read_text().split()) if began < at < ended]
                report.figure(label, 1000 * max(b - a for a, b in pairwise([began, *arrivals, ended])), "ms")
        finally:
            listener.terminate()


def _heavy(stage):
    def gives_its_result(job):
        return stage.by_sse(job) == job.result

    def is_followed(job, run):
        last = stage.last_event("GET", f"/v1/workflow/{run}/events?user={USER}&after=0", job.app.key)
        return last["event"] == "workflow_paused"

    yield "Nothing", lambda: time.sleep(0.5) is None
    yield "A variable of 40 MB", partial(gives_its_result, jobs.variable(stage, 40))
    yield "An iteration of 100,000 items", partial(gives_its_result, jobs.iteration(stage, 100_000))
    yield "The import of 3,000 nodes", partial(stage.add, jobs.large_app(3000))
    long = jobs.iteration(stage, 50_000, write.form())
    yield "The replay of 50,000 rounds", partial(is_followed, long, histories.paused(stage, long)[0])
    yield "A document of 500,000 rows", partial(gives_its_result, jobs.document(stage, 500_000))
    yield "The first search of 20,000 passages", partial(gives_its_result, jobs.retrieval(stage, 20_000))
