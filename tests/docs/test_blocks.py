"""The manual's commands and code work, as they are written."""

import json
import tomllib

import pytest
import yaml

from tailrace_settings import load_settings
from tests.docs.pages import PAGES, blocks
from tests.docs.stage import STAGES
from tests.support.agents import agent_app
from tests.support.apps import answer, app, chat, end, http, inside, iteration, llm, node, start

RUNNABLE = ("sh", "python", "transcript")
BOT = "examples/support-bot/README.md"


def follow(reader, page):
    waiting = dict(STAGES)
    for block in PAGES[page].blocks:
        for place in page, f"{page}#{block.anchor}":
            if prepare := waiting.pop(place, None):
                prepare(reader)
        reader.follow(block)


@pytest.mark.parametrize("page", sorted({block.page for block in blocks(*RUNNABLE)} - {BOT}))
def test_a_page_can_be_followed(reader, page):
    follow(reader, page)


def test_the_support_bot_refunds_once_approved_and_repeats_no_call_after_a_crash(reader):
    reader.model.requests.clear()
    follow(reader, BOT)

    asked = [request["messages"] for request in reader.model.requests if request.get("tools")]
    assert len(asked) == 3
    assert "refunded in full, within 30 days" in asked[0][0]["content"]
    assert "Teapot" in asked[1][-1]["content"]
    assert reader.printed.index("May the agent call refund") < reader.printed.index("Refunded 24 euros.")


def test_no_block_or_stage_is_overlooked():
    every = [block for page in PAGES.values() for block in page.blocks]
    assert {block.language for block in every} <= {*RUNNABLE, "toml", "yaml", "json", "mermaid", "output"}
    assert set(STAGES) <= {*PAGES, *(f"{block.page}#{block.anchor}" for block in every)}


@pytest.mark.parametrize("block", blocks("json"), ids=str)
def test_json_is_an_object(block):
    assert isinstance(json.loads(block.text), dict)


@pytest.mark.parametrize("block", blocks("toml"), ids=str)
def test_toml_loads_as_settings(block, tmp_path, monkeypatch):
    if "project" in (tables := tomllib.loads(block.text)):
        assert list(tables["project"]["entry-points"]) in (["tailrace.layers"], ["tailrace.strategies"])
        return
    (tmp_path / "tailrace.toml").write_text(block.text)
    monkeypatch.setenv("TAILRACE_CONFIG", str(tmp_path / "tailrace.toml"))
    assert load_settings().model_fields_set >= set(tables)


@pytest.mark.parametrize("block", blocks("yaml"), ids=str)
def test_yaml_is_what_it_looks_like(block, reader):
    match yaml.safe_load(block.text):
        case {"kind": "app"}:
            reader.server.add(block.text)
        case {"type": _} as data:
            reader.server.add(app(start(), {"id": "shown", "data": data}, end()))
        case {"features": features}:
            assert reader.server.add(chat(start(), answer("Hi"), features=features)).needs == []
        case {"tools": tools}:
            assert reader.server.add(agent_app(*tools)).needs == []
        case {"app": str()}:
            reader.write("examples/tests/shown.yml", block.text)
            reader.shell("tailrace test examples/tests/shown.yml")
        case {"replies": _} | {"contents": _} as part:
            reader.write("app.yml", _translator() if "replies" in part else app(start(), end()))
            reader.write("shown.yml", f"app: app.yml\n{block.text}")
            reader.shell("tailrace test shown.yml")
        case other:
            assert list(other) == ["scrape_configs"], "Say here what kind of YAML this is."


def _translator():
    words = node(
        "words", "code", code="def main(): return {'all': [1, 2, 3]}", outputs={"all": {"type": "array[number]"}}
    )
    each, translate = iteration("each", "words.all", "translate.text"), inside("each", llm("Say it", "translate"))
    fetch = http("http://127.0.0.1/", "fetch", retry_config={"retry_enabled": True, "max_retries": 1})
    return app(start(), words, each, *translate, fetch, end(), edges="start>words words>each each>fetch fetch>end")
