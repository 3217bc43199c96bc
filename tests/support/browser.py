"""The console, as a person uses it."""

from playwright.sync_api import expect

# Without these, Chromium calls its maker's hosts.
FLAGS = [
    "--disable-background-networking", "--disable-component-update", "--disable-gpu", "--disable-quic",
    "--disable-sync", "--no-first-run", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]  # fmt: skip

_GO = "path => history.pushState(null, '', path)"
_DROP = """([name, text]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([text], name));
  document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true}));
}"""


class Console:
    def __init__(self, browser, server, **options):
        self.server, self.faults = server, []
        context = browser.new_context(viewport={"width": 1440, "height": 860}, reduced_motion="reduce", **options)
        self.page = page = context.new_page()
        page.on("pageerror", lambda error: self.faults.append(error.stack))
        page.on("console", self._on_message)
        page.on("request", lambda sent: sent.url.startswith(server.url) or self.faults.append(sent.url))
        page.on("dialog", lambda dialog: dialog.accept() if dialog.type == "beforeunload" else self._on_alert(dialog))
        self.panel = page.locator(".panel")

    def sign_in(self):
        session = self.server.admin("POST", "/sessions").json()["session"]
        self.page.context.add_init_script(f"localStorage.setItem('tailrace.session', '{session}')")
        return self

    def go(self, path):
        """As a link does, if the console is loaded."""
        if self.page.url.startswith(self.server.url):
            self.page.evaluate(_GO, f"/console{path}")
        else:
            self.page.goto(f"{self.server.url}/console{path}")

    def leave(self):
        """For the next test, with no drafts."""
        self.go("/nowhere")
        self.page.get_by_text("There is no such page").wait_for()
        self.page.evaluate("sessionStorage.clear(); document.querySelector('.toast button')?.click()")

    def open(self, source):
        """Imports an app, and waits until its editor has checked it."""
        app = self.server.add(source)
        self.go(f"/apps/{app.id}")
        self.page.locator(f"main:has([href$='{app.id}']):has([class*=verdict]) .panel").wait_for()
        return app

    def button(self, name, within=None):
        return (within or self.page).get_by_role("button", name=name, exact=True)

    def field(self, label):
        controls = self.page.locator(":is(input, textarea, select, button):visible")
        return self.page.get_by_label(label, exact=True).and_(controls)

    def confirm(self, verb):
        self.button(verb, self.page.get_by_role("dialog")).click()

    def node(self, node_id):
        return self.page.locator(f'.react-flow__node[data-id="{node_id}"]')

    def select(self, node_id):
        self.node(node_id).locator("header strong").click()

    def drop_file(self, name, content):
        self.page.evaluate(_DROP, [name, content.decode()])

    def drag_in(self, label, x, y):
        """From the palette to a point of the canvas."""
        item = self.button(label, self.page.get_by_label("Palette"))
        item.drag_to(self.page.locator(".canvas"), target_position={"x": x, "y": y})

    def drag(self, start, end):
        """Between the middles of elements, or points of the page."""
        points = [place if isinstance(place, tuple) else middle(place) for place in (start, end)]
        self.page.mouse.move(*points[0])
        self.page.mouse.down()
        self.page.mouse.move(*points[1], steps=8)
        self.page.mouse.up()

    def wire(self, source, target):
        self.drag(self.node(source).locator(".source").first, self.node(target).locator(".target"))

    def pick(self, words):
        self.page.get_by_role("dialog").get_by_role("combobox").fill(words)
        expect(self.page.get_by_role("dialog").get_by_role("option").first).to_be_visible()
        self.page.keyboard.press("Enter")

    def say(self, message):
        self.button("Run").click()
        self.field("Message").fill(message)
        self.page.keyboard.press("Enter")

    def publish(self):
        self.button("Publish").click()
        expect(self.button("Published")).to_be_visible()

    def document(self, app_id):
        return self.server.admin("GET", f"/apps/{app_id}/document").json()["document"]

    def _on_message(self, message):
        if message.type == "error" and "Failed to load resource" not in message.text:
            self.faults.append(message.text)

    def _on_alert(self, dialog):
        self.faults.append(f"A script ran: {dialog.message}")
        dialog.dismiss()


def middle(element):
    box = element.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def choose_file(within, name, content):
    within.locator("input[type=file]").set_input_files({"name": name, "mimeType": "", "buffer": content})
