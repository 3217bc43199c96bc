import io
import json
import zipfile

import pytest

from tests.support.apps import app, end, start
from tests.support.server import eventually

BY_LINE = {"mode": "custom", "rules": {"segmentation": {"separator": "\n", "max_tokens": 100}}}


def test_only_a_knowledge_key_or_the_admin_token_gets_in(library):
    def status(key):
        return library.http.get("/v1/datasets", headers={"Authorization": f"Bearer {key}"}).status_code

    created = library.admin("POST", "/knowledge-keys").json()
    assert (created["api_key"][:8], status(created["api_key"])) == ("dataset-", 200)
    assert status(library.add(app(start(), end())).key) == 401
    assert library.http.get("/v1/datasets").status_code == 401
    assert library.admin("GET", "/datasets").status_code == 200
    as_key = {"Authorization": f"Bearer {created['api_key']}"}
    assert library.http.post("/admin/v1/knowledge-keys", headers=as_key).status_code == 401
    assert created["key"] in library.admin("GET", "/knowledge-keys").json()["keys"]
    library.admin("DELETE", f"/knowledge-keys/{created['key']['id']}")
    assert status(created["api_key"]) == 401


def test_bases_and_tags(api):
    base, other = api.base({"a": "one two"}), api.base()
    assert api.refusal("POST", json={"name": base.name}).startswith("409 dataset_name_duplicate")
    assert "already" in base.refusal("PATCH", json={"name": other.name})
    changed = base("PATCH", json={"name": "100% 名前", "description": "new", "permission": None})
    assert [changed[name] for name in ("description", "document_count", "word_count")] == ["new", 1, 7]
    assert [one["id"] for one in api("GET", params={"keyword": "0% 名"})["data"]] == [base.id]
    assert api("GET", params={"limit": 1})["has_more"]

    tag = api("POST", "/tags", {"name": "red"})
    assert "already" in api.refusal("POST", "/tags", {"name": "red"})
    binding = {"tag_ids": [tag["id"]], "target_id": base.id}
    api("POST", "/tags/binding", binding)
    assert api.refusal("POST", "/tags/binding", binding | {"target_id": "none"}).startswith("404")
    assert api("PATCH", "/tags", {"tag_id": tag["id"], "name": "blue"})["binding_count"] == "1"
    assert base("GET", "/tags")["data"] == [{"id": tag["id"], "name": "blue"}]
    assert [one["tags"][0]["name"] for one in api("GET", params={"tag_ids": tag["id"]})["data"]] == ["blue"]
    api("POST", "/tags/unbinding", binding)
    assert base("GET")["tags"] == []
    api("DELETE", "/tags", {"tag_id": tag["id"]})
    assert api("GET", "/tags") == []

    base("DELETE")
    assert base.refusal("POST", "/retrieve", {"query": "one"}).startswith("404")


def test_a_document_is_replaced_switched_downloaded_and_deleted(api):
    base = api.base()
    data = {"data": json.dumps({"process_rule": BY_LINE})}
    created = base("POST", "/document/create-by-file", data=data, files={"file": ("手册.txt", b"apples\r\npears")})
    assert base.indexed(created)["total_segments"] == 2
    document, ids = f"/documents/{created['document']['id']}", {"document_ids": [created["document"]["id"]]}
    assert (base.find("apple"), base("GET", document)["segment_count"]) == (["apples"], 2)

    broken = base.indexed(base("PATCH", document, files={"file": ("手册.pdf", b"not a PDF")}))
    assert (broken["indexing_status"], "damaged" in broken["error"]) == ("error", True)
    assert base("GET", "/documents", params={"status": "error"})["total"] == 1
    assert base.find("apple") == ["apples"]
    base.indexed(base("POST", f"{document}/update-by-text", {"name": "fruit", "text": "plums\npears"}))
    assert (base.find("apple"), base.find("plum")) == ([], ["plums"])

    for off, on in ("disable", "enable"), ("archive", "un_archive"):
        base("PATCH", f"/documents/status/{off}", ids)
        assert base.find("plum") == []
        base("PATCH", f"/documents/status/{on}", ids)
        assert base.find("plum") == ["plums"]

    link = base("GET", f"{document}/download")["url"]
    assert (api.http.get(link).content, api.http.get(f"{link}0").status_code) == (b"plums\npears", 403)
    packed = api.send("POST", f"{base.path}/documents/download-zip", ids).content
    assert zipfile.ZipFile(io.BytesIO(packed)).read("fruit.txt") == b"plums\npears"
    assert api.base().refusal("DELETE", document).startswith("404")
    base("DELETE", document)
    assert (base.find("plum"), api.http.get(link).status_code) == ([], 404)


def test_segments_by_hand(api):
    base = api.base({"notes": "A dog."}, embedding_model="lab/topics")
    segments = f"/documents/{base.ids['notes']}/segments"
    (made,) = base("POST", segments, {"segments": [{"content": "A cat.", "keywords": ["whiskers"]}]})["data"]
    segment = f"{segments}/{made['id']}"
    assert (made["position"], base.find("kitten")[0], base.find("whisker")[0]) == (2, "A cat.", "A cat.")
    base("POST", segment, {"segment": {"content": "Money back."}})
    assert (base.find("refund")[0], base("GET", segment)["data"]["keywords"]) == ("Money back.", ["whiskers"])
    assert not base("POST", segment, {"segment": {"enabled": False}})["data"]["enabled"]
    assert "Money back." not in base.find("refund")
    assert base("GET", segments, params={"keyword": "money", "status": "completed"})["total"] == 1
    base("DELETE", segment)
    assert [one["content"] for one in base("GET", segments)["data"]] == ["A dog."]


def test_a_child_chunk_finds_its_parent(api):
    base = api.base()
    rules = {"segmentation": {"separator": "\n\n"}, "subchunk_segmentation": {"separator": "\n"}}
    document = base.add("d", "red\ngreen\n\nblue", process_rule={"mode": "hierarchical", "rules": rules})
    (record,) = base.records("green red red")
    assert record["segment"]["content"] == "red\ngreen"
    assert {child["content"] for child in record["child_chunks"]} == {"red", "green"}
    segment = f"/documents/{document}/segments/{record['segment']['id']}"
    children = f"{segment}/child_chunks"
    child = base("POST", children, {"content": "pink"})["data"]
    assert (child["position"], base.find("pink")) == (3, ["red\ngreen"])
    base("PATCH", f"{children}/{child['id']}", {"content": "teal"})
    assert (base.find("pink"), base.find("teal")) == ([], ["red\ngreen"])
    base("DELETE", f"{children}/{child['id']}")
    assert [one["content"] for one in base("GET", children)["data"]] == ["red", "green"]
    base("POST", segment, {"segment": {"content": "black\nwhite", "regenerate_child_chunks": True}})
    assert (base.find("red"), base.find("white")) == ([], ["black\nwhite"])
    base("POST", segment, {"segment": {"enabled": False}})
    assert base.find("white") == []


def test_metadata_fields(api):
    base = api.base({"a": "text"})
    field, document = base.describe("kind", "string", a="memo"), f"/documents/{base.ids['a']}"
    assert "already" in base.refusal("POST", "/metadata", {"name": "source", "type": "string"})
    base("PATCH", f"/metadata/{field['id']}", {"name": "sort"})
    assert base("GET", "/metadata")["doc_metadata"] == [field | {"name": "sort", "count": 1}]
    assert base("GET", document, params={"metadata": "only"})["doc_metadata"][0]["value"] == "memo"
    base("DELETE", f"/metadata/{field['id']}")
    base("POST", "/metadata/built-in/enable")
    shown = base.records("text")[0]["segment"]["document"]["doc_metadata"]
    assert list(shown) == [one["name"] for one in base("GET", "/metadata/built-in")["fields"]]


def test_the_three_methods(pets, shop):
    assert pets.find("kitten", search_method="keyword_search") == []
    assert pets.find("kitten", search_method="semantic_search", top_k=1) == ["A cat sleeps all day long."]
    assert pets.find("kitten", score_threshold_enabled=True, score_threshold=0.5) == ["A cat sleeps all day long."]
    weights = {"vector_setting": {"vector_weight": 0.1}, "keyword_setting": {"keyword_weight": 0.9}}
    assert pets.find("kitten chases", weights=weights)[0] == "The cat chases the dog and a dog."
    by_meaning = {"query": "money", "retrieval_model": {"search_method": "semantic_search"}}
    assert "no embedding model" in shop.refusal("POST", "/retrieve", by_meaning)
    reranker = {"reranking_provider_name": "lab", "reranking_model_name": "short"}
    assert pets.find("cat chases dog", reranking_enable=True, reranking_model=reranker, top_k=1) == ["A dog barks."]


@pytest.mark.parametrize(
    ("conditions", "expected"),
    [
        ([("owner", "is", "ann")], {"cats", "both"}),
        ([("owner", "is", "ann"), ("year", "≥", "2020")], {"cats"}),
        ([("year", "≠", 2020)], {"dogs"}),
        ([("year", "empty", None)], {"both"}),
        ([("owner", "in", "bob, eve")], {"dogs"}),
        ([("owner", "is", "")], set()),
        ([("seen", "before", "2021-01-01")], {"cats"}),
        ([("document_name", "end with", "s")], {"cats", "dogs"}),
    ],
)
def test_filters(pets, conditions, expected):
    listed = [dict(zip(("name", "comparison_operator", "value"), one, strict=True)) for one in conditions]
    records = pets.records("cat dog", metadata_filtering_conditions={"conditions": listed})
    assert {record["segment"]["document"]["name"] for record in records} == expected


def test_bad_requests_name_their_cause(api, pets):
    def filtered(name, value):
        conditions = [{"name": name, "comparison_operator": "=", "value": value}]
        return {"query": "cat", "retrieval_model": {"metadata_filtering_conditions": {"conditions": conditions}}}

    assert "colour" in pets.refusal("POST", "/retrieve", filtered("colour", 1))
    assert "takes a number" in pets.refusal("POST", "/retrieve", filtered("year", "soon"))
    assert "top_k" in pets.refusal("POST", "/retrieve", {"query": "cat", "retrieval_model": {"top_k": 0}})
    assert "no_file_uploaded" in pets.refusal("POST", "/document/create-by-file", {})
    assert "$.name" in api.refusal("POST", json={"name": " "})
    refusal = api.refusal("POST", json={"name": "x", "embedding_model": "lab/broken"})
    assert ("provider_not_initialize" in refusal, "no such model" in refusal) == (True, True)


def test_another_model_embeds_the_same_chunks_again(api):
    base = api.base({"a": "A cat."})
    base("POST", f"/documents/{base.ids['a']}/segments", {"segments": [{"content": "A dog."}]})
    for model in "lab/topics", "lab/wide":
        base("PATCH", json={"embedding_model": model})
        eventually(lambda: base("GET")["total_available_documents"])
        assert base.find("puppy", search_method="semantic_search", top_k=1) == ["A dog."]


def test_indexing_goes_on_after_a_crash_and_embeds_nothing_twice(library, api, specialists):
    base, lines = api.base(embedding_model="lab/topics"), [f"cat {number}" for number in range(20)]
    specialists.embedded, specialists.allowance = [], 8
    created = base("POST", "/document/create-by-text", {"name": "a", "text": "\n".join(lines), "process_rule": BY_LINE})
    eventually(lambda: base.status(created)["completed_segments"] == 8)
    assert base.find("cat", search_method="keyword_search") == []
    specialists.allowance = None
    library.kill("tool-execution")
    specialists.go_on.set()
    eventually(lambda: len(specialists.embedded) == 20, 40)
    assert sorted(specialists.embedded) == sorted(lines)
    assert base.indexed(created)["completed_segments"] == 20
    assert len(base.find("kitten", top_k=50)) == 20
