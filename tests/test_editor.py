"""The direction editor under a real mouse, in both of ComfyUI's node renderers."""

import itertools
import json
import re

import pytest
from comfyui_server import ROOT
from frontend import CHROMIUM, frontend
from PIL import Image, ImageDraw
from playwright.sync_api import expect

NODE = "VIMFDrawPushes"
MARKUP = "<img src=x onerror=alert(1)>"
SEEDS = itertools.count(1)
expect.set_options(timeout=60_000)


class Desk:
    """The shipped workflow in a page, with what a user does to it."""

    def __init__(self, page):
        self.page = page
        self.editor = page.locator(".vimf-editor:visible").first
        self.status = self.editor.locator(".status")

    def open(self, arrows="[]"):
        graph = json.loads((ROOT / "workflows" / "draw_the_motion.json").read_text())
        values = {node["type"]: node.get("widgets_values") for node in graph["nodes"]}
        values[NODE][0] = arrows
        # The seed keeps a rollout of one test from being served to the next out of the cache.
        values["PGDSRollout"][2] = next(SEEDS)
        self.page.evaluate("async graph => { await app.loadGraphData(graph) }", graph)

    def on(self, kind, script, value=None):
        """Runs `script` with the first `node` of a kind."""
        found = f"const node = app.graph.findNodesByType('{kind}')[0]"
        return self.page.evaluate(f"value => {{ {found}; {script} }}", value)

    def set(self, kind, name, value):
        self.on(kind, f"node.widgets.find(w => w.name == '{name}').value = value", value)

    @property
    def arrows(self):
        return json.loads(self.on(NODE, "return node.widgets[0].value"))

    def at(self, place):
        """The screen's point for an object's number, a selector or shares of the photo."""
        if isinstance(place, int):
            place = f'[data-object="{place}"]'
        part, (u, v) = (place, (0.5, 0.5)) if isinstance(place, str) else (".photo", place)
        box = self.editor.locator(part).evaluate("part => part.getBoundingClientRect().toJSON()")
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
        self.page.evaluate("app.queuePrompt(0)")


@pytest.fixture(scope="module")
def page(comfyui):
    if not CHROMIUM:
        pytest.skip("needs chromium on PATH")
    with frontend(comfyui) as opened:
        opened.set_default_timeout(60_000)
        opened.on("dialog", lambda dialog: dialog.accept())
        yield opened
    comfyui.call("/api/settings", {"Comfy.VueNodes.Enabled": False})


@pytest.fixture(params=["classic", "vue"])
def desk(page, request):
    script = "on => app.extensionManager.setting.set('Comfy.VueNodes.Enabled', on)"
    page.evaluate(script, request.param == "vue")
    page.errors.clear()
    desk = Desk(page)
    desk.open()
    expect(page.locator(".lg-node .vimf-editor")).to_have_count(int(request.param == "vue"))
    yield desk
    assert not page.errors


def test_draw_edit_undo_run_and_reload(desk, page, tmp_path):
    desk.set("Lift3D", "objects", json.dumps({"1": {"name": MARKUP}}))
    desk.press("Show the photo")
    desk.shows(".badge", 5)
    desk.drag(1, (0.3, 0.8))
    assert desk.arrows[0]["to"] == pytest.approx([0.3, 0.8], abs=0.005)
    expect(desk.status).to_contain_text(MARKUP)
    desk.shows("img", 0)
    desk.type("speed", "0.5")
    desk.drag(".tip", 2)
    desk.drag(5, (0.95, 0.85))
    desk.press("throw")
    desk.type("at_s", "0.2")
    first, second = drawn = desk.arrows
    assert first["speed"] == 0.5 and "onto" in first and "to" not in first
    assert (second["action"], second["at_s"]) == ("throw", 0.2)

    page.keyboard.press("Delete")
    assert desk.arrows == [first]
    page.keyboard.press("Control+z")
    desk.shows(".arrow", 2)
    assert desk.arrows == drawn
    desk.press("Undo")
    expect(desk.editor.locator(".arrow .label").last).to_have_text("throw")
    desk.press("Redo")
    expect(desk.editor.locator(".arrow .label").last).to_have_text("throw · at 0.2 s")
    desk.press("Redo")
    desk.shows(".arrow", 1)
    assert desk.arrows == [first]

    desk.run()
    desk.shows(".paths:not(.stale) .path", 5)
    page.screenshot(path=tmp_path / "run.png")
    page.reload()
    desk.shows(".paths:not(.stale) .path", 5)
    assert desk.arrows == [first]

    page.mouse.move(*desk.at((0.5, 0.2)))
    scale = page.evaluate("app.canvas.ds.scale")
    page.mouse.wheel(0, 120)
    page.wait_for_function("before => app.canvas.ds.scale != before", arg=scale)
    desk.editor.hover()
    desk.drag(1, (0.6, 0.9))
    (again,) = desk.arrows
    assert again["to"] == pytest.approx([0.6, 0.9], abs=0.005) and again["speed"] == 0.5
    desk.shows(".paths.stale", 1)


def test_an_arrow_is_mended_on_a_new_portrait_photo(desk, page, comfyui, tmp_path):
    photo = Image.new("RGBA", (360, 640), "tan")
    ImageDraw.Draw(photo).ellipse((130, 400, 230, 500), (200, 30, 30, 0))
    photo.save(comfyui.base / "input" / "portrait.png")
    stray = {"tail": [0.15, 0.3], "to": [0.9, 0.8], "speed": 0.3}
    desk.open(json.dumps([stray]))
    desk.on(
        "Lift3D",
        """const load = app.graph.add(LiteGraph.createNode('LoadImage'));
        load.widgets[0].options.values.push(load.widgets[0].value = 'portrait.png');
        app.graph.remove(app.graph.findNodesByType('VIMFExample')[0]);
        load.connect(0, node, 0);
        load.connect(1, node, 1);""",
    )
    desk.press("Show the photo")
    desk.shows(".arrow.broken", 1)
    expect(desk.status).to_contain_text("starts on no object")
    assert desk.arrows == [stray]
    (left, top), (right, bottom) = desk.at((0, 0)), desk.at((1, 1))
    assert (right - left) / (bottom - top) == pytest.approx(360 / 640, abs=0.01)
    page.screenshot(path=tmp_path / "portrait.png")
    desk.drag(".grip", 1)
    desk.shows(".arrow.broken", 0)
    assert desk.arrows == [stray | {"tail": pytest.approx([0.5, 0.7], abs=0.02)}]


def test_damaged_text_is_kept_and_a_pasted_editor_is_its_own(desk, page, tmp_path):
    desk.open('[{"tail": ')
    expect(desk.editor).to_contain_text("not valid JSON")
    assert desk.on(NODE, "return node.widgets[0].value") == '[{"tail": '
    desk.press("Clear the arrows")
    desk.press("Show the photo")
    desk.press("spin")
    page.mouse.click(*desk.at(5))
    desk.shows(".arrow", 1)
    (spin,) = desk.arrows
    assert spin.keys() == {"tail", "action"}

    desk.on(
        NODE,
        """node.widgets[1].element.dataset.original = '';
        app.canvas.copyToClipboard([node]);
        app.canvas.pasteFromClipboard({ connectInputs: true, position: [1530, 80] });
        const copy = app.graph.findNodesByType(node.type)[1];
        copy.connect(0, node, node.findInputSlot('pushes'));""",
    )
    both = page.locator(".vimf-editor:visible")
    expect(both.locator(".arrow")).to_have_count(2)
    desk.editor = page.locator(".vimf-editor[data-original]")
    page.mouse.click(*desk.at(5))
    page.keyboard.press("Delete")
    desk.press("push")
    desk.drag(1, 2)
    desk.type("speed", "0.01")
    script = """const all = app.graph.findNodesByType(node.type).sort((a, b) => a.id - b.id);
        return all.map(each => each.widgets[0].value)"""
    own, copy = map(json.loads, desk.on(NODE, script))
    assert copy == [spin] and [arrow["speed"] for arrow in own] == [0.01]
    desk.run()
    desk.shows(".arrow.missed", 1)
    expect(both.locator(".arrow.missed")).to_have_count(1)
    expect(desk.status).to_contain_text("The push of object 1: ")
    page.screenshot(path=tmp_path / "two.png")


def test_an_arrow_that_the_clip_does_not_show_is_marked(desk):
    desk.open(json.dumps([{"tail": [0.147, 0.52], "onto": [0.444, 0.485], "at_s": 6}]))
    desk.set("VIMFClip", "time_scale", 1)
    desk.run()
    desk.shows(".arrow.missed", 1)
    expect(desk.status).to_contain_text("the clip ends at 5 s")
    desk.shows(".path", 0)


def test_keys_change_a_drag_and_arrows_follow_a_resize(desk):
    desk.press("Show the photo")
    desk.shows(".badge", 5)
    desk.drag(1, 2, "Control")
    desk.drag(1, (-0.2, 0.9), "Shift")
    spot, later = drawn = desk.arrows
    assert spot["to"] == pytest.approx([0.444, 0.485], abs=0.01)
    assert later["to"] == pytest.approx([-0.2, 0.9], abs=0.01) and later["at_s"] == 0.5
    before = desk.at(2)
    desk.on(NODE, "node.setSize([420, 600]); node.setDirtyCanvas(true)")
    expect(desk.editor.locator(".photo")).to_have_attribute("width", re.compile(r"^3\d\d"))
    assert desk.at(2)[0] < before[0] - 50 and desk.arrows == drawn
    desk.drag(".selected .tip", (0.5, 0.9))
    assert desk.arrows == [spot, later | {"to": pytest.approx([0.5, 0.9], abs=0.01)}]


@pytest.mark.parametrize("packed", [["VIMFExample", "Lift3D"], ["PGDSRollout"], [NODE]], ids=str)
def test_it_works_beside_and_inside_a_subgraph(desk, page, packed, tmp_path):
    script = """kinds => {
        const nodes = new Set(kinds.flatMap(kind => app.graph.findNodesByType(kind)));
        const { subgraph, node } = app.graph.convertToSubgraph(nodes);
        if (kinds.includes('VIMFDrawPushes')) app.canvas.openSubgraph(subgraph, node);
    }"""
    page.evaluate(script, packed)
    desk.press("Show the photo")
    desk.shows(".badge", 5)
    desk.editor.hover()
    desk.drag(1, 2)
    desk.type("speed", "0.5")
    desk.run()
    desk.shows(".paths:not(.stale) .path", 5)
    page.screenshot(path=tmp_path / "subgraph.png")
