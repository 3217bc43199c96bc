import json

import pytest
import yaml

from tests.support.agents import agent, agent_app, calls, offered, packaged_app
from tests.support.apps import MODEL, answer, app, chat, end, llm, node, start

CITES = {"retriever_resource": {"enabled": True}}
CONTEXT = {"enabled": True, "variable_selector": ["find", "result"]}


def find(*bases, **data):
    return node(
        "find",
        "knowledge-retrieval",
        dataset_ids=[base.name for base in bases],
        query_variable_selector=["start", "q"],
        **data,
    )


def retrieve(library, retrieval, q, **inputs):
    source = app(start(q="text-input", who="text-input"), retrieval, end(result="find.result"))
    return library.add(source).run(inputs={"q": q, **inputs})


def titles(events):
    return [passage["title"] for passage in events.outputs["result"]]


def cited(events):
    (ending,) = (event for event in events if event["event"] == "message_end")
    return [(one["position"], one["document_name"]) for one in ending["metadata"]["retriever_resources"]]


def listed(*bases):
    return {"datasets": {"datasets": [{"dataset": {"id": base.id, "enabled": True}} for base in bases]}}


def test_the_node_gives_difys_shape_from_several_bases(library, pets, shop):
    events = retrieve(library, find(pets, shop, multiple_retrieval_config={"top_k": 2}), "kitten refunds")
    assert set(titles(events)) == {"cats", "refunds"}
    cats = next(passage for passage in events.outputs["result"] if passage["title"] == "cats")
    assert cats["content"] == "A cat sleeps all day long."
    about = {"_source": "knowledge", "dataset_id": pets.id, "document_id": pets.ids["cats"], "segment_position": 1}
    assert about.items() <= cats["metadata"].items()
    assert (cats["metadata"]["doc_metadata"]["year"], events.result["total_tokens"]) == (2020, 3)
    assert titles(retrieve(library, find(pets), " ")) == []


@pytest.mark.parametrize(("ids", "name"), [(["theirs"], "theirs"), ([], "find")])
def test_an_authors_dataset_is_a_need_until_it_is_bound(library, shop, ids, name):
    retrieval = node("find", "knowledge-retrieval", dataset_ids=ids, query_variable_selector=["start", "q"])
    added = library.add(app(start(q="text-input"), retrieval, end(result="find.result")))
    assert [(need["kind"], need["name"]) for need in added.needs] == [("dataset", name)]
    library.admin("POST", f"/apps/{added.id}/bindings", json={"kind": "dataset", "name": name, "value": shop.name})
    assert titles(added.run(inputs={"q": "parcel"})) == ["post"]


def test_in_single_mode_a_model_picks_among_several_bases(library, model, pets, shop):
    single = {"retrieval_mode": "single", "single_retrieval_config": {"model": MODEL}}
    model.script([json.dumps({"name": shop.name})])
    assert titles(retrieve(library, find(pets, shop, **single), "cat refund")) == ["refunds"]
    assert "About animals." in model.prompts[0][0][1]
    assert titles(retrieve(library, find(shop, **single), "refund")) == ["refunds"]
    assert len(model.requests) == 1


def test_filters_by_hand_and_by_a_model(library, model, pets):
    conditions = {"conditions": [{"name": "owner", "comparison_operator": "is", "value": "{{#start.who#}}"}]}
    manual = find(pets, metadata_filtering_mode="manual", metadata_filtering_conditions=conditions)
    assert titles(retrieve(library, manual, "cat dog", who="bob")) == ["dogs"]
    written = [{"name": name, "comparison_operator": "<", "value": 2022} for name in ("year", "made_up")]
    model.script([json.dumps({"conditions": written})])
    events = retrieve(library, find(pets, metadata_filtering_mode="automatic", metadata_model_config=MODEL), "cat dog")
    assert (titles(events), events.result["total_tokens"]) == (["cats"], 18)


def test_a_reranker_is_used_or_its_absence_is_told(library, pets):
    def reranked(provider, name):
        config = {"top_k": 1, "score_threshold": 0.8, "reranking_model": {"provider": provider, "model": name}}
        return retrieve(library, find(pets, multiple_retrieval_config=config), "cat chases dog")

    assert titles(reranked("lab", "short")) == ["dogs"]
    assert "no such model" in reranked("lab", "broken").error
    without = reranked("keyless", "short")
    assert titles(without) == ["both"]
    assert "KEYLESS_KEY" in without.node("find")["process_data"]["warning"]


def test_citations_follow_the_feature_and_survive_a_replay(library, model, shop):
    nodes = start(q="text-input"), find(shop), llm("{{#context#}}", context=CONTEXT), answer("{{#llm.text#}}")
    added, asked = library.add(chat(*nodes, features=CITES)), {"query": "?", "inputs": {"q": "refund"}}
    events = added.run(**asked)
    assert (events.text, cited(events)) == ("Refunds take five days.", [(1, "refunds")])
    assert added.post(**asked).json()["metadata"]["retriever_resources"][0]["content"] == events.text
    library.kill("graph-engine")
    assert cited(added.follow(events.run_id)) == [(1, "refunds")]
    assert cited(library.add(chat(*nodes)).run(**asked)) == []


def test_chat_and_completion_apps_get_a_context(library, model, pets, shop):
    def simple(mode, **config):
        form = [{"text-input": {"variable": "topic"}}]
        config = {"model": MODEL, "pre_prompt": "Be brief.", "user_input_form": form, **CITES, **config}
        return library.add(yaml.safe_dump({"app": {"name": "test", "mode": mode}, "model_config": config}).encode())

    chatting = simple("chat", dataset_configs=listed(shop))
    assert cited(chatting.run(query="refund?")) == [(1, "refunds")]
    assert model.prompts[0][0][1].endswith("<context>\nRefunds take five days.\n</context>\n\nBe brief.")
    assert (cited(chatting.run(query="weather")), model.prompts[1][0][1]) == ([], "Be brief.")

    conditions = {"conditions": [{"name": "document_name", "comparison_operator": "contains", "value": "{{topic}}"}]}
    filtered = listed(pets) | {"metadata_filtering_mode": "manual", "metadata_filtering_conditions": conditions}
    completing = simple("completion", dataset_configs=filtered, dataset_query_variable="topic")
    assert cited(completing.run(url="/v1/completion-messages", inputs={"topic": "dog"})) == [(1, "dogs")]


def test_an_agent_app_decides_which_base_to_search(library, model, pets, shop):
    model.script([calls(f"search_{shop.id}", {"query": "refund"})], ["Five days."])
    events = library.add(agent_app(dataset_configs=listed(pets, shop), **CITES)).run(query="How long?")
    assert list(offered(model.requests[0])) == [f"search_{pets.id}", f"search_{shop.id}"]
    assert model.prompts[1][-1] == ("tool", "[refunds]\nRefunds take five days.")
    assert (events.text, cited(events)) == ("Five days.", [(1, "refunds")])


def test_a_packaged_agent_searches_its_sets(library, model, pets, shop):
    by_bob = {
        "mode": "manual",
        "conditions": {"conditions": [{"name": "owner", "comparison_operator": "is", "value": "bob"}]},
    }
    sets = [
        {"name": "first", "datasets": [{"id": shop.name}], "query": {"mode": "user_query"}},
        {
            "name": "pets",
            "datasets": [{"id": pets.name}],
            "retrieval": {"mode": "multiple", "top_k": 3},
            "metadata_filtering": by_bob,
        },
    ]
    model.script([calls("knowledge_base_search", {"set_name": "pets", "query": "cat dog"})], ["Done."])
    events = library.add(packaged_app(knowledge={"sets": sets}, app_features=CITES)).run(query="parcels")
    assert "Parcels ship on Monday." in model.prompts[0][0][1]
    assert cited(events) == [(1, "post"), (2, "dogs")]


@pytest.mark.parametrize(("strategy", "is_shown"), [("function_calling", False), ("self_refine", True)])
def test_an_agent_nodes_context_is_cited(library, model, shop, strategy, is_shown):
    thinking = agent(strategy=f"langgenius/agent/agent/{strategy}", max_refinements=0)
    thinking["data"]["agent_parameters"]["context"] = {"type": "variable", "value": ["find", "result"]}
    source = chat(start(q="text-input"), find(shop), thinking, answer("{{#agent.text#}}"), features=CITES)
    assert cited(library.add(source).run(query="?", inputs={"q": "refund"})) == [(1, "refunds")]
    assert ("five days" in str(model.prompts)) == is_shown
