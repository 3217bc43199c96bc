import json
import subprocess

import pytest
from playwright.sync_api import expect

from tests.support import apps, plugins
from tests.support.browser import choose_file
from tests.support.server import ADMIN_TOKEN, COMMAND, clean_environment
from tests.support.web import Web


def test_the_link_signs_in_and_leaves_no_trace_in_the_address(visitor, server):
    command = [*COMMAND, "console", "--url", server.url]
    link = subprocess.check_output(command, env=server.environment, cwd=server.folder, text=True).strip()
    console = visitor()
    console.page.goto(link)
    expect(console.page.get_by_role("heading", name="Apps", exact=True)).to_be_visible()
    assert console.page.url == f"{server.url}/console/apps"
    assert console.page.context.cookies() == []
    console.button("Sign out").click()
    expect(console.field("Admin token")).to_be_visible()

    console.page.goto(f"{link}0")
    expect(console.page.get_by_role("alert")).to_have_text("The token is wrong, or the link has expired.")
    console.field("Admin token").fill(ADMIN_TOKEN)
    console.button("Sign in").click()
    expect(console.button("Sign out")).to_be_visible()
    assert ADMIN_TOKEN not in json.dumps(console.page.context.storage_state())


def test_the_theme_follows_the_system_until_one_is_chosen(console):
    console.go("/apps")
    body = console.page.locator("body")
    expect(body).to_have_css("background-color", "rgb(246, 247, 248)")
    console.button("Theme: system").click()
    console.page.reload()
    expect(body).to_have_css("background-color", "rgb(15, 18, 20)")


def test_a_key_is_made_and_revoked(console, server):
    app = server.add(apps.app(apps.start()))
    console.go(f"/apps/{app.id}/access")
    console.button("New key").click()
    key = console.page.locator(".notice pre").inner_text()
    app.headers = {"Authorization": f"Bearer {key}"}
    assert app.post().status_code == 200
    console.button(f"Revoke {key[:8]}…").click()
    console.confirm("Revoke")
    expect(console.page.locator("tbody tr")).to_have_count(1)
    assert app.post().status_code == 401


def test_an_app_is_added_as_a_tool_and_tried(console, server):
    server.add(apps.app(apps.start(word="text-input"), apps.end(same="start.word"), name="Echo for the console"))
    console.go("/tools")
    console.button("Add tools").click()
    console.field("Name").fill("console echo")
    console.page.get_by_role("radio", name="One of your apps").click()
    console.field("App").select_option("Echo for the console")
    console.confirm("Add")
    expect(console.page.get_by_role("heading", name="console echo").first).to_be_visible()
    console.button("Try").click()
    console.field("Word").fill("ripple")
    console.button("Call").click()
    expect(console.page.get_by_label("Result", exact=True)).to_contain_text("ripple")
    console.button("Remove console echo").click()
    console.confirm("Remove")
    expect(console.page.get_by_label("Sources")).not_to_contain_text("console echo")


def test_an_openapi_document_is_added_with_its_token(console):
    paths = {"/ping": {"get": {"operationId": "ping", "responses": {"200": {"description": "Fine"}}}}}
    document = json.dumps({"openapi": "3.0.0", "info": {"title": "Pïng", "version": "1"}, "paths": paths}).encode()
    with Web(lambda exchange: exchange.reply(200, {"was": exchange.headers["authorization"] == "Bearer key-1"})) as web:
        console.go("/tools")
        console.button("Add tools").click()
        console.field("Name").fill("console-api")
        console.page.get_by_role("radio", name="OpenAPI").click()
        choose_file(console.page.get_by_role("dialog"), "api.json", document)
        console.field("Base URL").fill(web.url)
        console.field("Bearer token").fill("key-1")
        console.confirm("Add")
        console.button("Try", console.page.get_by_label("ping", exact=True)).click()
        console.button("Call").click()
        expect(console.page.get_by_label("Result", exact=True)).to_contain_text('"was": true')


def test_a_version_is_uploaded_exported_and_published_again(console, server):
    first = apps.chat(apps.start(), apps.answer("First"))
    app, page = server.add(first), console.page
    console.go(f"/apps/{app.id}/versions")
    choose_file(page, "second.yml", apps.chat(apps.start(), apps.answer("Second")))
    expect(page.locator("tbody tr").first).to_contain_text("Version 2 Published")
    with page.expect_download() as download:
        console.button("Export").last.click()
    assert download.value.path().read_bytes() == first
    console.button("Publish").click()
    console.confirm("Publish")
    expect(page.locator("tbody tr").first).to_contain_text("Version 3 Published")
    assert app.run(query="?").text == "First"
    page.get_by_role("row", name="Version 2").get_by_role("link", name="Open").click()
    expect(console.node("answer")).to_contain_text("Second")

    console.select("answer")
    console.field("Answer").fill("Third")
    for tab in "Access", "Editor":
        page.get_by_role("link", name=tab).click()
    expect(console.node("answer")).to_contain_text("Third")
    console.publish()
    expect(page).to_have_url(f"{server.url}/console/apps/{app.id}")
    assert app.run(query="?").text == "Third"


def test_a_run_is_saved_as_a_test_that_passes(console, server, model, tmp_path):
    source = apps.chat(apps.start(), apps.llm("{{#sys.query#}}"), apps.answer("{{#llm.text#}}"))
    (tmp_path / "test.yml").write_bytes(source)
    console.go(f"/runs/{server.add(source).run(query='Hello').run_id}")
    with console.page.expect_download() as download:
        console.button("Save as test").click()
    download.value.save_as(tmp_path / download.value.suggested_filename)
    subprocess.run([*COMMAND, "test", "."], cwd=tmp_path, env=clean_environment(), check=True)


def test_a_knowledge_base_is_filled_searched_and_used(console):
    page = console.page
    console.go("/knowledge")
    console.button("New knowledge base").click()
    console.field("Name").fill("Teas of the console")
    page.get_by_role("radio", name="By words").click()
    console.confirm("Create")
    expect(page.get_by_text("No documents")).to_be_visible()
    console.drop_file("teas.md", b"Matcha comes from Uji.")
    expect(page.get_by_role("row", name="teas.md")).to_contain_text("Indexed")
    console.field("Query").fill("matcha")
    console.button("Search").click()
    expect(page.get_by_role("article")).to_contain_text("Matcha comes from Uji.")

    search = apps.node("search", "knowledge-retrieval", query_variable_selector=["sys", "query"], dataset_ids=["far"])
    console.open(apps.chat(apps.start(), search, apps.answer("{{#search.result#}}")))
    console.button("Bind…").click()
    console.field("The knowledge base to use").select_option("Teas of the console")
    console.confirm("Bind")
    expect(console.button("Ready to run")).to_be_visible()
    console.select("search")
    console.button("Remove far").click()
    console.button("Add to Knowledge bases").click()
    console.pick("teas console")
    console.say("matcha")
    expect(console.panel.get_by_label("Answer")).to_contain_text("Matcha comes from Uji.")


@pytest.mark.timeout(300)
def test_a_plugin_is_installed_given_credentials_and_used(console):
    page = console.page
    console.go("/plugins")
    choose_file(page, "workshop.difypkg", plugins.packed(plugins.files()))
    expect(page.get_by_role("dialog")).to_contain_text("unconfined")
    console.confirm("Install")
    expect(page.get_by_text("Needs credentials")).to_be_visible(timeout=240_000)
    console.button("Credentials").click()
    page.locator("[type=password]").fill("good-key")
    console.confirm("Save")
    expect(page.get_by_text("Needs credentials")).to_be_hidden()
    page.get_by_role("link", name="Try its tools").click()
    console.button("Try", page.get_by_label("echo", exact=True)).click()
    console.field("Text").fill("ripple")
    console.button("Call").click()
    expect(page.get_by_label("Result", exact=True)).to_contain_text("ripple")

    app = console.open(apps.chat(apps.start(), apps.node("agent", "agent")))
    console.select("agent")
    page.get_by_role("radio", name="Text").last.click()
    page.get_by_placeholder("Its name").fill("test-model")
    expect(console.button("Ready to run")).to_be_visible()
    console.publish()
    data = console.document(app.id)["workflow"]["graph"]["nodes"][1]["data"]
    assert data["agent_strategy_provider_name"] == plugins.PROVIDER

    console.go("/plugins")
    console.button(f"Remove {plugins.NAME}").click()
    console.confirm("Remove")
    expect(page.get_by_text("No plugins")).to_be_visible()
