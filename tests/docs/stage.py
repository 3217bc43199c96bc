"""What a page, or a section of one, takes for granted: the reader's own files, apps and runs."""

import json
import os

import yaml

from tests.docs.pages import ROOT
from tests.support.agents import package
from tests.support.apps import answer, app, chat, end, form, llm, node, start, tool_node, variable
from tests.support.programs import program

SETTINGS = """
[apps.Thrifty.quota]
tokens_per_run = 10
when_passed = "pause"
"""
ORDER_DESK = (ROOT / "examples/order-desk.yml").read_bytes()
ORDERS = json.dumps({"openapi": "3.0.0", "paths": {"/orders": {"get": {"operationId": "list_orders"}}}})
STAGES = {}


def before(*places):
    return lambda prepare: STAGES.update(dict.fromkeys(places, prepare)) or prepare


def serve(reader, source, **request):
    """Sets $APP and $KEY, and with a request, $RUN and the $TOKEN of any form."""
    served = reader.server.add(source)
    reader.variables |= {"APP": served.id} | dict.fromkeys(("KEY", "APP_KEY", "TAILRACE_API_KEY"), served.key)
    if request:
        events = served.run(user="ada", **request)
        reader.variables |= {"RUN": events.run_id, "TOKEN": "".join(events.tokens)}
    return served


def essay(polish="Polish {{#draft.text#}}"):
    nodes = start(topic="paragraph"), llm("Draft {{#start.topic#}}", "draft"), llm(polish, "polish"), form()
    return chat(*nodes, answer("Done"), edges="start>draft draft>polish polish>form form:yes>answer")


def searching(dataset):
    return node("search", "knowledge-retrieval", dataset_ids=[dataset], query_variable_selector=["sys", "query"])


@before("README.md", "docs/api.md", "docs/openai.md", "docs/python.md", "docs/moving.md")
def an_order_desk(reader):
    serve(reader, ORDER_DESK, query="Where is my order?")
    reader.write("contract.txt", "Two teapots")
    reader.write("shop-key.txt", "a-secret-key")


@before("docs/grpc.md")
def grpcurl(reader):
    reader.variables["PATH"] += os.pathsep + str(program("grpcurl").parent)
    serve(reader, ORDER_DESK)


@before("docs/python.md#conversations-files-and-forms")
def an_app_for_each_fragment(reader):
    sources = {
        "conversation": ORDER_DESK,
        "contract": app(start(contract="file"), end(copy="start.contract")),
        "amount": app(
            start(amount="number"), form(user_actions=[{"id": "approve"}]), end(), edges="start>form form:approve>end"
        ),
    }
    reader.write("contract.pdf", "%PDF")
    for word, source in sources.items():
        reader.preludes[word] = f"import tailrace\napp = tailrace.connect(api_key={serve(reader, source).key!r})\n"


@before("docs/cli.md#resume")
def a_run_that_waits_in_a_folder(reader):
    reader.write("app.yml", chat(start(), form(), answer("Done"), edges="start>form form:yes>answer"))
    reader.variables["RUN"] = reader.shell("tailrace run app.yml -q Hi", check=False).split("resume ")[1].split()[0]


@before("docs/cli.md#check")
def a_slip(reader):
    reader.write("app.yml", chat(start(), node("answer", "answr")))


@before("docs/cli.md#a-running-server")
def a_run_past_its_quota(reader):
    serve(reader, app(start(), llm("Draft", "draft"), llm("Polish", "polish"), end(), name="Thrifty"), inputs={})


@before("docs/apps.md")
def a_folder_with_a_change(reader):
    reader.write("apps/team/triage.yml", chat(start(), answer("Hello"), name="Sorter"))
    for text in "Hi", "Hello":
        reader.write("apps/desk.yml", chat(start(), answer(text), name="Front desk"))
        reader.shell("tailrace apply apps")
    reader.write("apps/desk.yml", chat(start(), answer("Good day"), name="Front desk"))
    reader.variables["APP"] = next(
        one["id"] for one in reader.server.admin("GET", "/apps").json()["apps"] if one["name"] == "Front desk"
    )


@before("docs/bindings.md")
def an_export_with_four_needs(reader):
    helper = node(
        "helper", "agent", version="2", agent_node_kind="dify_agent", agent_binding={"package_ref": "agent_1"}
    )
    nodes = (
        searching("6f1c2a90-5d7e-4b1a-9c33-0e8f4d2b7a11"),
        tool_node("Order API", "list_orders", provider_type="api"),
    )
    source = chat(start(), *nodes, helper, answer("Done"), environment_variables=[variable("CRM_KEY", "secret", "")])
    serve(reader, json.dumps(yaml.safe_load(source) | package(config_skills=[{"name": "tone"}])))
    reader.server.put_source("orders", "openapi", ORDERS.encode(), base_url=reader.server.url).raise_for_status()
    reader.shell("tailrace knowledge add handbook examples/support-bot/handbook")
    reader.write("crm-key.txt", "a-secret-key")
    reader.write("skills/tone.md", "Be brief.")


@before("docs/knowledge.md")
def documents(reader):
    reader.write("docs/returns.md", "Refunds take a week.")
    reader.write("prices.csv", "item,euros\nTeapot,24\n")
    serve(reader, chat(start(), searching("far-away"), answer("Done")))
    reader.variables["ID_IN_THE_FILE"] = "far-away"


@before("docs/knowledge.md#the-api")
def a_knowledge_key(reader):
    reader.variables["KEY"] = reader.server.admin("POST", "/knowledge-keys").json()["api_key"]
    reader.variables["BASE"] = reader.server.admin("GET", "/datasets").json()["data"][0]["id"]


@before("docs/mcp.md", "docs/openapi.md")
def a_token_and_an_api(reader):
    reader.write("token.txt", "a-secret-token")
    reader.write("orders.yml", ORDERS)


@before("docs/console.md", "docs/durability.md")
def a_form_a_stopped_run_and_a_webhook(reader):
    hooked = reader.server.add(app(node("hook", "trigger-webhook"), end()))
    served = serve(reader, essay(), query="Write", inputs={"topic": "tea"})
    stopped = served.run(user="ada", query="Write").run_id
    served.stop(stopped, "ada")
    reader.variables |= {"RUN": stopped, "WEBHOOK": hooked.webhooks["hook"]}
    reader.write("edited.yml", essay("Shorten {{#draft.text#}}"))


@before("docs/testing.md#record-a-run")
def a_delivery(reader):
    source = (ROOT / "examples/triage.yml").read_text().replace("name: Triage", "name: Deliveries")
    source = source.replace("https://shop.example.com/orders/", f"{reader.server.url}/healthz?order=")
    reader.write("deliveries.yml", source := source.replace('value: ""', "value: a-secret-key"))
    serve(reader, source, query='{"category_id": "1"}', inputs={"order": "A-17"})  # The model repeats it.


@before("docs/testing.md#what-an-edit-changes")
def an_edit(reader):
    reader.write("tests/delivery.test.yml", (reader.folder / "tests/refund.test.yml").read_text())
    reader.write("edited.yml", (reader.folder / "deliveries.yml").read_text().replace("one sentence", "two"))


@before("examples/support-bot/README.md#serve-it")
def the_key_that_is_printed(reader):
    reader.learns["KEY"] = r"app-\w+"
    reader.learns["RUN"] = r'(?<="task_id":")[\w-]+'


@before("examples/support-bot/README.md#approve-the-refund")
def a_crash(reader):
    reader.server.kill("graph-engine")
