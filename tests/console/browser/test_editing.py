import json
import re

import yaml
from playwright.sync_api import expect

from tests.support import apps
from tests.support.agents import WEEKDAY, agent, calls
from tests.support.browser import middle
from tests.support.server import ADMIN_TOKEN

ECHO = apps.chat(apps.start(), apps.answer("You said {{#sys.query#}}"))


def nodes_of(document):
    return {node["id"]: node for node in document["workflow"]["graph"]["nodes"]}


def edges_of(document):
    return [(edge["source"], edge["sourceHandle"], edge["target"]) for edge in document["workflow"]["graph"]["edges"]]


def test_an_agent_is_drawn_run_and_read(console, model):
    page = console.page
    console.go("/apps")
    console.button("New app").click()
    console.field("Name").fill("Calendar")
    console.confirm("Create")
    console.drag(console.node("start"), (330, 200))
    console.drag_in("Agent", 420, 300)
    page.get_by_role("radio", name="Function calling").click()
    console.field("Model").fill("test-model")
    console.button("Add to Tools").click()
    console.pick("time weekday")
    console.field("Instruction").fill("Look dates up.")
    console.drag_in("Answer", 700, 450)
    console.wire("start", "agent")
    console.wire("agent", "answer")
    expect(console.button("Ready to run")).to_be_visible()
    console.field("Answer").press_sequentially("{{")
    console.pick("agent text")
    expect(console.field("Answer")).to_have_value("{{#agent.text#}}")

    model.script([calls("weekday", WEEKDAY)], ["It is a ", "**Wednesday**."])
    console.say("Which day is 2 April 2031?")
    expect(console.panel.get_by_label("Answer").locator("strong")).to_have_text("Wednesday")
    expect(page.locator(".node[data-status=succeeded]")).to_have_count(3)
    expect(page.locator(".react-flow__edge .taken")).to_have_count(2)
    assert model.prompts[0] == [("system", "Look dates up."), ("user", "Which day is 2 April 2031?")]
    app_id = page.url.rpartition("/")[2]
    assert list(nodes_of(console.document(app_id))) == ["start"], "running published the edits"

    console.publish()
    saved = console.document(app_id)
    assert edges_of(saved) == [("start", "source", "agent"), ("agent", "source", "answer")]
    data = nodes_of(saved)["agent"]["data"]
    assert data["agent_strategy_provider_name"] == "langgenius/agent/agent"
    assert data["agent_parameters"]["tools"]["value"][0]["parameters"]["year"] == {"auto": 1, "value": None}

    page.get_by_role("link", name="Open the run").click()
    page.get_by_role("option", name="Agent").click()
    lines = page.get_by_label("Agent log").get_by_role("button")
    expect(lines).to_have_text(
        [
            re.compile(rf"^{label}.*\d m?s$")
            for label in (
                "ROUND 115 tokens", "test-model Thought15 tokens", "CALL weekday", "ROUND 215 tokens",
                "test-model Thought15 tokens",
            )
        ]
    )  # fmt: skip
    expect(page.get_by_label("Agent log")).to_contain_text(re.compile("result.*Wednesday"))


def test_nodes_go_into_a_container_and_out_again_with_undo(console):
    page, app = console.page, console.open(apps.app(apps.start()))
    console.drag(console.node("start"), (330, 150))
    console.drag_in("Loop", 250, 250)
    console.drag_in("Template", 380, 350)
    console.wire("loopstart", "template_transform")
    console.wire("start", "template_transform")  # No edge may cross the border.
    console.wire("start", "loop")
    console.drag_in("Code", 400, 600)
    x, y = middle(console.node("template_transform"))
    console.drag(console.node("code"), (x, y + 45))
    console.publish()
    saved = console.document(app.id)
    assert edges_of(saved) == [("loopstart", "source", "template_transform"), ("start", "source", "loop")]
    for inner in "template_transform", "code":
        node = nodes_of(saved)[inner]
        assert (node["parentId"], node["data"]["loop_id"], node["data"]["isInLoop"]) == ("loop", "loop", True)

    console.drag(console.node("template_transform"), (850, 720))
    expect(page.get_by_role("status")).to_contain_text("1 edge removed")
    page.keyboard.press("Control+z")
    expect(console.button("Published")).to_be_visible()
    page.keyboard.press("Control+Shift+z")
    console.button("Tidy up").click()
    console.publish()
    nodes = nodes_of(console.document(app.id))
    assert "parentId" not in nodes["template_transform"]
    assert "loop_id" not in nodes["template_transform"]["data"]
    assert nodes["start"]["position"]["x"] < nodes["loop"]["position"]["x"]

    console.select("loop")
    page.keyboard.press("Delete")
    expect(page.locator(".react-flow__node")).to_have_count(2)


def test_an_iteration_is_filled_in_by_its_forms_and_runs(console):
    listed = apps.code('return {"words": ["a", "b"]}', words="array[string]")
    app, palette = console.open(apps.app(apps.start(), listed)), console.page.get_by_label("Palette")
    console.select("code")
    console.button("Iteration", palette).click()
    console.field("List").click()
    console.pick("words")
    console.node("iterationstart").click()
    console.button("Template", palette).click()
    console.field("Template").fill("{{ word }}!")
    console.button("Add to Inputs").click()
    console.field("Name").fill("word")
    console.field("Value").click()
    console.pick("iteration item")
    console.button("Show everything").click()
    console.select("iteration")
    console.field("Output of each round").click()
    console.pick("template output")
    console.button("Output", palette).click()
    console.button("Add to Outputs").click()
    console.field("Name").fill("loud")
    console.field("Value").click()
    console.pick("iteration output")
    console.publish()
    assert app.run().outputs == {"loud": ["a!", "b!"]}


def test_a_node_in_an_old_shape_shows_its_settings_and_takes_edits(console):
    old = apps.node("if", "if-else", logical_operator="and", conditions=[apps.condition("sys.query", "is", "old")])
    app = console.open(apps.chat(apps.start(), old, apps.answer("Matched"), edges="start>if if:true>answer"))
    console.select("if")
    expect(console.field("Value")).to_have_value("old")
    console.field("Value").fill("new")
    console.publish()
    assert app.run(query="new").text == "Matched"


def test_the_keyboard_alone_builds_and_publishes(console):
    page, app = console.page, console.open(apps.chat(apps.start()))
    console.node("start").focus()
    page.keyboard.press("Enter")
    for name in "if", "answer":
        page.keyboard.press("Control+k")
        page.keyboard.type(f"{name} /" if name == "if" else name)
        page.keyboard.press("Enter")
    for key in "Control+e", "Tab", "Tab", "End", "!", "Escape":
        page.keyboard.press(key)
    expect(console.node("answer")).to_be_focused()
    expect(console.node("answer")).to_contain_text("Answer!")
    console.node("start").focus()
    page.keyboard.press("Enter")
    console.button("Connect next").press("Enter")
    console.pick("answer")
    expect(console.button("Connect next")).to_be_focused()
    page.keyboard.press("Control+s")
    expect(console.button("Published")).to_be_visible()
    assert edges_of(console.document(app.id)) == [
        ("start", "source", "if_else"),
        ("if_else", "true", "answer"),
        ("start", "source", "answer"),
    ]


def test_every_node_of_the_palette_has_a_form_and_can_be_saved(console):
    page, app = console.page, console.open(apps.app(apps.start()))
    items = page.get_by_label("Palette").get_by_role("button").all()
    for item in items:
        item.dispatch_event("click")
        for add in console.panel.get_by_role("button", name=re.compile("^Add to (?!Tools|Knowledge)")).all():
            add.dispatch_event("click")
    console.publish()
    assert len(nodes_of(console.document(app.id))) == 1 + len(items) + 2  # With the two containers' markers.


def test_a_branch_keeps_its_edges_when_renamed_and_takes_them_when_removed(console):
    source = apps.chat(apps.start(), apps.form(), apps.answer("a"), edges="start>form form:yes>answer form:no>answer")
    app = console.open(source)
    console.select("form")
    console.field("Id").last.clear()
    console.field("Id").last.press_sequentially("yes_later")  # On its way it is empty, and then the other's.
    console.button("Remove Actions 1").click()
    console.publish()
    assert edges_of(console.document(app.id)) == [("start", "source", "form"), ("form", "yes_later", "answer")]


def test_a_note_is_edited_and_copied(console):
    note = {"id": "1", "type": "custom-note", "data": {"type": "", "text": ""}}
    file = yaml.safe_load(ECHO)
    file["workflow"]["graph"]["nodes"].append(note)
    app = console.open(json.dumps(file).encode())
    console.node("1").click()
    console.field("Text").press_sequentially("a\n\nb")
    console.button("Duplicate").click()
    console.publish()
    paragraphs = json.loads(nodes_of(console.document(app.id))["note"]["data"]["text"])["root"]["children"]
    assert [[run["text"] for run in one["children"]] for one in paragraphs] == [["a"], [], ["b"]]


def test_a_strategy_is_labelled_in_the_browsers_language(visitor):
    console = visitor(locale="zh-CN").sign_in()
    console.open(apps.chat(apps.start(), agent()))
    console.select("agent")
    expect(console.page.get_by_role("radio", name="函数调用")).to_be_checked()
    expect(console.field("问题")).to_have_value("{{#sys.query#}}")


def test_a_dropped_file_shows_its_problems_on_its_nodes_and_can_be_mended(console):
    page = console.page
    console.go("/apps")
    expect(console.button("Import")).to_be_visible()
    console.drop_file("notes.yml", b"a: [")
    expect(page.get_by_role("alert")).to_contain_text("notes.yml: Line 2: The file is not valid YAML")

    broken = apps.app(apps.start(), apps.loop("loop", 0, loop_count="many"), apps.tool_node("absent", "search"))
    console.drop_file("broken.yml", broken)
    expect(console.node("loop").get_by_role("img", name=re.compile("loop_count"))).to_be_visible()
    console.button("Go to loop").click()
    console.field("Most rounds").fill("3")
    page.get_by_role("link", name="Tools").click()
    page.go_back()
    console.button("Import").click()
    page.wait_for_url(re.compile(r"/apps/[0-9a-f-]{36}$"))
    expect(console.node("tool").get_by_role("img", name="Needs the tool absent/search")).to_be_visible()


def test_edits_outlast_a_reload_and_do_not_overwrite_anothers_unasked(console, server):
    app = console.open(ECHO)
    console.select("answer")
    console.field("Answer").fill("Mine")
    console.page.reload()
    expect(console.node("answer")).to_contain_text("Mine")

    server.admin("POST", f"/apps/{app.id}/versions", apps.chat(apps.start(), apps.answer("Theirs")))
    console.button("Publish").click()
    console.confirm("Cancel")
    assert app.run(query="?").text == "Theirs"
    console.button("Discard").click()
    console.confirm("Discard")
    expect(console.node("answer")).to_contain_text("Theirs")
    expect(console.button("Published")).to_be_visible()


def test_edits_outlast_the_session_and_are_not_dropped_unasked_from_another_page(visitor):
    console = visitor().sign_in()
    page, app = console.page, console.open(ECHO)
    console.select("answer")
    page.route("**/documents/check", lambda route: route.fulfill(status=401), times=1)
    console.field("Answer").fill("Mine")
    console.field("Admin token").fill(ADMIN_TOKEN)
    console.button("Sign in").click()
    expect(console.node("answer")).to_contain_text("Mine")

    console.go("/apps")
    expect(page.locator(f"[href$='{app.id}']")).to_contain_text("edited")
    console.button("Sign out").click()
    console.confirm("Cancel")
    with page.expect_event("dialog", lambda dialog: dialog.type == "beforeunload"):
        page.reload()


def test_a_secret_is_bound_and_never_reaches_the_browser(console):
    variables = [apps.variable("KEPT", "secret", "hunter2-kept"), apps.variable("BLANK", "secret", "")]
    check = apps.if_else(apps.condition("env.KEPT", "end with", "2-kept"), apps.condition("env.BLANK", "is", "given"))
    source = apps.chat(
        apps.start(), check, apps.answer("Both"), edges="start>if if:true>answer", environment_variables=variables
    )
    with console.page.expect_response("**/document?*") as loaded:
        app = console.open(source)
    assert "hunter2" not in loaded.value.text()
    console.button("Bind…").click()
    console.field("The secret").fill("given")
    console.confirm("Bind")
    expect(console.button("Ready to run")).to_be_visible()
    console.field("Description").first.fill("Edited")
    console.publish()
    assert app.run(query="?").text == "Both"


def test_an_app_without_a_graph_is_edited_and_run(console, model):
    file = {"app": {"name": "Plain", "mode": "chat"}, "model_config": {"model": apps.MODEL, "unknown": 1.0}}
    app = console.open(json.dumps(file).encode())
    console.field("Prompt").fill("Be brief.")
    console.say("Hello")
    expect(console.panel.get_by_label("Answer")).to_have_text("Hello")
    assert model.prompts == [[("system", "Be brief."), ("user", "Hello")]]
    console.publish()
    file["model_config"]["pre_prompt"] = "Be brief."
    assert json.dumps(console.document(app.id)) == json.dumps(file)
