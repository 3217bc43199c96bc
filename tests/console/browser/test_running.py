import re
import threading

from playwright.sync_api import expect

from tests.support import apps
from tests.support.agents import WEEKDAY, agent, calls, tool
from tests.support.browser import choose_file
from tests.support.model import refuse

THINKING = apps.chat(apps.start(), apps.llm("{{#sys.query#}}"), apps.answer("{{#llm.text#}}"))
REVIEWED = apps.chat(
    apps.start(),
    apps.form("Send **{{#sys.query#}}**?"),
    apps.answer("Sent: {{#form.note#}}"),
    edges="start>form form:yes>answer",
)


def test_a_reload_in_mid_stream_picks_it_up_again(console, model):
    go_on = threading.Event()
    model.script(["First half, ", go_on, "second half."])
    console.open(THINKING)
    console.say("Go")
    answer = console.panel.get_by_label("Answer")
    expect(answer).to_have_text("First half,")
    console.page.reload()
    expect(answer).to_have_text("First half,")
    expect(console.node("llm").locator(".node")).to_have_attribute("data-status", "running")
    expect(console.page.locator(".flowing")).to_have_count(1)
    go_on.set()
    expect(answer).to_have_text("First half, second half.")
    assert len(model.requests) == 1


def test_a_broken_stream_goes_on_from_its_last_event(console, server, model):
    go_on = threading.Event()
    model.script(["One, ", go_on, "two."])
    console.open(THINKING)
    console.say("Go")
    expect(console.panel.get_by_label("Answer")).to_have_text("One,")
    server.kill("gateway")
    go_on.set()
    expect(console.panel.get_by_label("Answer")).to_have_text("One, two.")
    expect(console.panel).to_contain_text("3 steps")


def test_a_run_is_stopped_and_the_chat_goes_on(console, model):
    never = threading.Event()
    model.script(["So far", never])
    console.open(THINKING)
    console.say("Go")
    expect(console.panel.get_by_label("Answer")).to_have_text("So far")
    console.button("Stop").click()
    expect(console.panel).to_contain_text("Stopped")
    never.set()
    console.say("Again")
    expect(console.panel.get_by_label("Answer")).to_have_text(["So far", "Again"])


def test_a_models_text_stays_text(console, model):
    attacks = (
        "<img src=x onerror=alert(1)> [link](javascript:alert(1)) ![picture](http://elsewhere.invalid/a.png) &amp;"
    )
    model.script([attacks, "\n\n<script>alert(1)</script>"])
    console.open(THINKING)
    console.say("<b>Go</b>")
    answer = console.panel.get_by_label("Answer")
    expect(answer).to_contain_text("<img src=x onerror=alert(1)> link picture & <script>alert(1)</script>")
    expect(console.panel.locator("img, script, b, [href^=javascript]")).to_have_count(0)


def test_markdown_loses_none_of_a_models_text(console, model):
    model.script(["One\ntwo, 1~2、3~4\n\n[1]: source\n\n[^2]: note\n\n| a |\n|-|\n| b | c |"], [">" * 3000 + " deep"])
    console.open(THINKING)
    console.say("Go")
    answer = console.panel.get_by_label("Answer").last
    expect(answer).to_have_text("One two, 1~2、3~4 [1]: source [^2]: note a b c", use_inner_text=True)
    expect(answer.locator("br")).to_have_count(1)
    expect(console.button("Send")).to_be_visible()
    console.say("Again")
    expect(answer).to_have_text(">" * 3000 + " deep")


def test_a_form_is_answered_beside_the_canvas(console):
    console.open(REVIEWED)
    console.say("the letter")
    console.field("Note").fill("looks right")
    expect(console.node("form").locator(".node")).to_have_attribute("data-status", "paused")
    console.select("start")  # What has been typed outlasts a look at a node.
    console.page.get_by_role("tab", name="Run").click()
    console.button("Yes").click()
    expect(console.panel.get_by_label("Answer")).to_have_text("Sent: looks right")
    expect(console.field("Note")).to_have_count(0)


def test_an_agents_call_is_approved(console, model):
    model.script([calls("weekday", WEEKDAY)], ["Approved and done."])
    careful = agent(tool("time/weekday", requires_approval=True))
    console.open(apps.chat(apps.start(), careful, apps.answer("{{#agent.text#}}")))
    console.say("Go")
    expect(console.panel.get_by_label("Form")).to_contain_text("May the agent call weekday")
    console.button("Approve").click()
    expect(console.panel.get_by_label("Answer")).to_have_text("Approved and done.")
    expect(console.panel.get_by_label("Form")).to_have_count(0)
    expect(console.panel.get_by_label("Agent log").get_by_role("img", name="Succeeded")).to_have_count(5)


def test_a_reviewer_answers_by_a_link_alone(console, visitor):
    console.open(REVIEWED)
    console.say("the letter")
    console.button("Link for a reviewer").click()
    link, reviewer = console.panel.locator(".copyable pre").inner_text(), visitor()
    reviewer.page.goto(link)
    expect(reviewer.page.locator(".markdown strong")).to_have_text("the letter")
    reviewer.field("Note").fill("fine by me")
    reviewer.button("Yes").click()
    expect(reviewer.page.get_by_role("heading")).to_have_text("Thank you")
    expect(console.panel.get_by_label("Answer")).to_have_text("Sent: fine by me")
    reviewer.page.reload()
    expect(reviewer.page.get_by_text("The form has been submitted already.")).to_be_visible()


def test_a_workflow_takes_inputs_and_an_upload(console):
    read = apps.node("read", "document-extractor", variable_selector=["start", "paper"])
    inputs = apps.start(paper="file", copies={"type": "number", "required": True})
    console.open(apps.app(inputs, read, apps.end(text="read.text", copies="start.copies")))
    console.button("Run").click()
    console.button("Start").click()
    expect(console.panel.get_by_role("alert")).to_have_text("The input copies is required.")
    console.field("Copies").fill("9007199254740993")
    choose_file(console.panel.locator(".run-inputs"), "a note.txt", b"Tea from Uji")
    expect(console.button("Remove a note.txt")).to_be_visible()
    console.field("Copies").press("Control+Enter")
    expect(console.panel.get_by_label("Outputs", exact=True).locator("dd")).to_have_text(
        ["Tea from Uji", "9007199254740993"]
    )


def test_a_failed_run_is_found_explained_retried_and_forked(console, server, model):
    page, route = console.page, apps.if_else(apps.condition("start.topic", "is", "tea"))
    nodes = apps.start(topic="text-input"), route, apps.llm("{{#start.topic#}}"), apps.end(text="llm.text")
    app = server.add(apps.app(*nodes, apps.end("other"), edges="start>if if:true>llm llm>end if:false>other"))
    app.run(inputs={"topic": "tea"})
    model.script(refuse(400, "No tea today"))
    app.run(inputs={"topic": "tea"})
    console.go(f"/apps/{app.id}/runs")
    expect(page.locator("tbody tr")).to_have_count(2)
    console.field("Status").select_option("Failed")
    expect(page.locator("tbody tr")).to_have_count(1)
    page.locator("tbody a").click()
    detail = page.get_by_label("Detail", exact=True)
    expect(detail.get_by_role("alert")).to_contain_text("No tea today")
    page.get_by_role("option", name="other").click()
    expect(detail).to_contain_text("Skipped, because if took the branch “If”.")

    console.button("Retry").click()
    expect(detail.get_by_label("Outputs", exact=True)).to_contain_text("tea")
    console.button("Fork").click()
    console.field("topic").fill("coffee")
    console.confirm("Fork")
    expect(page.get_by_role("option", name="llm")).to_contain_text("if took the branch “Else”")


def test_a_run_of_ten_thousand_steps_draws_only_what_is_in_view(console):
    body = apps.inside("loop", apps.assigner(("loop.n", "+=", 1)))
    loop = apps.loop("loop", 0, loop_count=10_000)
    console.open(apps.app(apps.start(), loop, apps.end(n="loop.n"), *body, edges="start>loop loop>end"))
    page = console.page
    console.button("Run").click()
    expect(console.panel.get_by_label("Outputs", exact=True)).to_contain_text("10000", timeout=90_000)
    expect(console.node("assign")).to_contain_text("×10,000")
    page.get_by_role("link", name="Open the run").click()
    expect(page.locator(".bar .measures")).to_contain_text("10,003 steps", timeout=90_000)
    steps = page.get_by_role("listbox", name="Steps")
    steps.press("End")
    steps.press("ArrowUp")
    expect(steps.get_by_role("option", selected=True)).to_contain_text("round 10000")
    assert page.locator("*").count() < 1500
    console.field("Find a step").fill("round 7777")
    expect(steps.get_by_role("option")).to_have_text([re.compile("assign round 7777")])
