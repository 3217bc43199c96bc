import json
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tailrace_rpc.metrics import OVERFLOW, Counter
from tests.support.apps import answer, app, chat, end, form, llm, start
from tests.support.model import refuse
from tests.support.server import ADMIN_TOKEN, COMMAND, USER, clean_environment, eventually, free_port


def total(response, name, **labels):
    assert response.status_code == 200, response.text
    samples = [sample for family in text_string_to_metric_families(response.text) for sample in family.samples]
    return sum(sample.value for sample in samples if sample.name == name and labels.items() <= sample.labels.items())


def scrape(server, token=ADMIN_TOKEN):
    return server.http.get("/metrics", headers={"Authorization": f"Bearer {token}"})


def test_one_scrape_needs_a_token_and_has_every_service(server):
    key, token = server.add(app(start(), end())).key, (server.data_dir / "metrics_token").read_text().strip()
    assert (server.http.get("/metrics").status_code, scrape(server, key).status_code) == (401, 401)
    assert total(scrape(server, token), "tailrace_service_up") == 5
    assert server.http.get("/admin/v1/apps", headers={"Authorization": f"Bearer {token}"}).status_code == 401


def test_runs_are_counted_once_by_app_and_status(server, model):
    name = 'a "quoted"\n茶'
    workflow = server.add(app(start(), llm("?"), form(), end(), edges="start>llm llm>form form:yes>end", name=name))
    model.script(["a"], ["b"], refuse(400))
    answered, stopped, failed = workflow.run(), workflow.run(), workflow.run()
    workflow.submit(answered.tokens[0])
    workflow.ending(answered.run_id)
    workflow.stop(stopped.run_id)
    workflow.stop(failed.run_id)

    scraped, own = scrape(server), {"tailrace_app_id": workflow.id, "tailrace_app_name": name}
    for status in "succeeded", "stopped", "failed":
        assert total(scraped, "tailrace_runs_total", tailrace_run_status=status, **own) == 1
    assert total(scraped, "tailrace_run_duration_seconds_bucket", le="+Inf", **own) == 4
    assert total(scraped, "tailrace_run_tokens_total", gen_ai_token_type="input", **own) == 20
    assert total(scraped, "tailrace_node_failures_total", **own) == 1
    assert total(scraped, "gen_ai_client_operation_duration_seconds_count", error_type="ModelError") >= 1
    assert total(scraped, "gen_ai_client_operation_time_to_first_chunk_seconds_count") >= 2
    assert total(scraped, "http_server_request_duration_seconds_count", http_route="/v1/workflows/run") >= 3
    assert not any(private in scraped.text for private in (USER, answered.run_id, answered.tokens[0]))


def test_a_turn_that_waits_for_another_is_queued(server, model):
    bot, release = server.add(chat(start(), llm("?"), answer("{{#llm.text#}}"))), threading.Event()
    turn = {"query": "?", "conversation_id": bot.run(query="?")[0]["conversation_id"]}
    model.script(["slow", release])
    with ThreadPoolExecutor() as threads:
        for _ in range(3):
            threads.submit(bot.run, **turn)
        try:
            eventually(lambda: total(scrape(server), "tailrace_runs_queued", tailrace_queue="turn") == 2)
            assert total(scrape(server), "tailrace_runs_active") >= 1
        finally:
            release.set()
    assert total(scrape(server), "tailrace_runs_queued") == 0


def test_the_metrics_port_of_a_whole_server_has_costs_and_the_supervisor_logs_json(serve, model):
    port = free_port()
    server = serve(f'metrics_port = {port}\nlog_format = "json"\n[models."*"]\ninput_price = 100\noutput_price = 200')
    server.add(app(start(), llm("?"), end())).run()
    server.kill("tool-execution")
    scraped = httpx.get(f"http://127.0.0.1:{port}/metrics", trust_env=False)
    assert total(scraped, "tailrace_service_up") == 5
    for name in "tailrace_run_cost_total", "tailrace_model_cost_total":
        assert total(scraped, name) == pytest.approx(0.002)
    lines = list(map(json.loads, server.log.read_text().splitlines()))
    assert [line["service"] for line in lines if line["level"] == "warning"] == ["tailrace"]


def test_an_engine_apart_is_scraped_by_itself(tmp_path):
    port = free_port()
    environment = clean_environment(
        TAILRACE_METRICS_PORT=port,
        TAILRACE_METRICS_TOKEN="scraper",
        **{f"TAILRACE_{name}_ADDRESS": f"unix:{tmp_path}/{name}" for name in ("ENGINE", "SANDBOX", "TOOLS", "AGENTS")},
    )

    def scraped(token):
        with suppress(httpx.TransportError):
            url = f"http://127.0.0.1:{port}/metrics"
            return httpx.get(url, headers={"Authorization": f"Bearer {token}"}, trust_env=False)

    with subprocess.Popen([*COMMAND, "serve", "graph-engine"], cwd=tmp_path, env=environment) as engine:
        try:
            assert eventually(lambda: scraped("wrong"), 60).status_code == 401
            eventually(lambda: 'tailrace_runs_active{service="graph-engine"} 0' in scraped("scraper").text)
        finally:
            engine.terminate()


def test_labels_are_bounded():
    counter = Counter("test.bounded", "", "", ("name",))
    for number in range(2500):
        counter.add((str(number),))
    assert counter.read().series[2000:] == [({"name": OVERFLOW}, [500])]
