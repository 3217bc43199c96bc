import yaml

from tests.support.apps import answer, chat, start
from tests.support.front import Front, simple_app


def test_an_app_describes_itself(server):
    features = {"opening_statement": "Hi {{kind}}", "suggested_questions": ["Why?"], "file_upload": {"enabled": False}}
    kind = {"type": "select", "label": "Kind", "options": ["a"], "default": None}
    file = yaml.safe_load(chat(start(kind=kind), answer("."), features=features))
    file["app"] |= {"description": "Sells tea", "icon": "🍵", "icon_background": "#FFEAD5"}
    front = Front(server.add(yaml.safe_dump(file)))
    parameters = front.ok("GET", "/parameters")
    assert parameters.items() >= features.items()
    assert parameters["user_input_form"] == [
        {"select": {"type": "select", "variable": "kind", "label": "Kind", "required": False, "options": ["a"]}}
    ]
    assert parameters["system_parameters"]["file_size_limit"] == 100
    assert (
        front.ok("GET", "/info").items()
        >= {"name": "test", "description": "Sells tea", "mode": "advanced-chat"}.items()
    )
    assert front.ok("GET", "/site").items() >= {"title": "test", "icon": "🍵", "icon_background": "#FFEAD5"}.items()
    assert server.http.get("/v1/info", headers={"Authorization": "Bearer wrong"}).status_code == 401


def test_odd_settings_that_only_a_front_end_reads_refuse_no_app(server):
    odd = {"opening_statement": ["a"], "suggested_questions": "", "text_to_speech": False}
    form = [{"external_data_tool": {"variable": "x"}}, {"text-input": {"variable": "name", "label": "Name"}}]
    parameters = Front(server.add(simple_app("chat", user_input_form=form, **odd))).ok("GET", "/parameters")
    assert (parameters["opening_statement"], parameters["suggested_questions"]) == ("", [])
    assert [one["text-input"]["label"] for one in parameters["user_input_form"]] == ["Name"]
