"""A shipped workflow with its editor in a page, and what a user does to it."""

import base64
import itertools
import json

from comfyui_server import ROOT
from playwright.sync_api import expect

NODE = "VIMFDrawPushes"
SEEDS = itertools.count(1)
expect.set_options(timeout=60_000)


class Desk:
    def __init__(self, page):
        self.page = page
        self.editor = page.locator(".vimf-editor:visible").first
        self.status = self.editor.locator(".status")

    def open(self, arrows="[]", name="draw_the_motion"):
        """`arrows` take the place of the shipped ones, unless they are None."""
        graph = json.loads((ROOT / "workflows" / f"{name}.json").read_text())
        values = {node["type"]: node.get("widgets_values") for node in graph["nodes"]}
        self.kind = NODE if NODE in values else "VIMFEditor"
        if arrows is not None:
            values[NODE][0] = arrows
        self.page.mouse.move(0, 0)
        # The seed keeps a rollout of one test from being served to the next out of the cache.
        values["PGDSRollout"][2] = next(SEEDS)
        self.page.evaluate("async graph => { await app.loadGraphData(graph) }", graph)

    def on(self, kind, script, value=None):
        """Runs `script` with the first `node` of a kind."""
        found = f"const node = app.graph.findNodesByType('{kind}')[0]"
        return self.page.evaluate(f"value => {{ {found}; {script} }}", value)

    def set(self, kind, name, value):
        self.on(kind, f"node.widgets.find(w => w.name == '{name}').value = value", value)

    def value(self, name):
        return json.loads(
            self.on(self.kind, f"return node.widgets.find(w => w.name == '{name}').value")
        )

    @property
    def arrows(self):
        return self.value("arrows")

    def load(self, objects=5):
        """The pointer's arrival loads the photo."""
        self.editor.hover()
        self.shows(".badge", objects)
        self.settle()

    def settle(self):
        expect(self.editor.locator(".busy")).to_have_text("")

    def click(self, place, key=None):
        self.drag(place, place, key)

    def choose(self, field, value):
        self.editor.locator(f"[name={field}]").select_option(value)

    def drop(self, path):
        script = """([data, name]) => {
            const files = new DataTransfer();
            files.items.add(new File([Uint8Array.fromBase64(data)], name, { type: 'image/jpeg' }));
            return files;
        }"""
        files = self.page.evaluate_handle(
            script, [base64.b64encode(path.read_bytes()).decode(), path.name]
        )
        self.editor.locator(".room").dispatch_event("drop", {"dataTransfer": files})

    def at(self, place):
        """The screen's point for an object's number, a selector or shares of the photo."""
        if isinstance(place, int):
            place = f'[data-object="{place}"]'
        part, (u, v) = (place, (0.5, 0.5)) if isinstance(place, str) else (".photo", place)
        # Each answer of the server makes the marks anew, so one call must find and measure it.
        self.editor.locator(part).wait_for(state="attached")
        script = "(editor, part) => editor.querySelector(part).getBoundingClientRect().toJSON()"
        box = self.editor.evaluate(script, part)
        return box["x"] + u * box["width"], box["y"] + v * box["height"]

    def drag(self, start, end, key=None):
        start, end = self.at(start), self.at(end)
        if key:
            self.page.keyboard.down(key)
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*end, steps=2)
        self.page.mouse.up()
        if key:
            self.page.keyboard.up(key)

    def press(self, name):
        self.editor.get_by_role("button", name=name, exact=True).click()

    def type(self, field, text):
        self.editor.locator(f"[name={field}]").fill(text)
        self.page.keyboard.press("Enter")

    def shows(self, selector, count):
        expect(self.editor.locator(selector)).to_have_count(count)

    def run(self):
        """Presses Run, and waits until the job has ended and its previews are drawn."""
        self.page.evaluate(
            """() => { window.ended = new Promise(done => {
                app.api.addEventListener('execution_success', done);
                app.api.addEventListener('execution_error', done);
            }).then(() => new Promise(done => setTimeout(done, 500))) }"""
        )
        self.page.get_by_role("button", name="Run", exact=True).first.click()
        self.page.evaluate("window.ended")
