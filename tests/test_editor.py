"""The editor under a real mouse, on both frontends, each in another node renderer."""

import itertools
import json
import re

import pytest
from desk import NODE, Desk
from frontend import CHROMIUM, RELEASES, frontend
from PIL import Image, ImageDraw
from playwright.sync_api import expect

from vimf_core.example import EXAMPLE_SHOT

BALL_BOX, BLOCK = (0.065, 0.28, 0.3, 0.69), (0.53, 0.46)
MARKUP = "<img src=x onerror=alert(1)>"
SHIPPED = {"tail": [0.1465, 0.5178], "onto": [0.4441, 0.4851], "speed": 0.4}
USUAL_RENDERER = {"pinned": "classic", "newest": "vue"}


@pytest.fixture(scope="module", params=RELEASES)
def page(comfyui, request):
    if not CHROMIUM:
        pytest.skip("needs chromium on PATH")
    with frontend(comfyui, request.param) as opened:
        opened.set_default_timeout(60_000)
        opened.on("dialog", lambda dialog: dialog.accept())
        opened.renderer = USUAL_RENDERER[request.param]
        yield opened
    comfyui.call("/api/settings", {"Comfy.VueNodes.Enabled": False})


@pytest.fixture
def desk(page):
    vue = page.renderer == "vue"
    page.evaluate("on => app.extensionManager.setting.set('Comfy.VueNodes.Enabled', on)", vue)
    page.errors.clear()
    desk = Desk(page)
    desk.open()
    expect(page.locator(".lg-node .vimf-editor")).to_have_count(int(vue))
    yield desk
    assert not page.errors


def test_a_dropped_photo_is_selected_arranged_and_directed_by_the_mouse_alone(desk, page):
    desk.open(None, "direct_a_photo")
    desk.load()
    shipped = desk.value("select")
    desk.drop(EXAMPLE_SHOT.parent / "collision" / "photo.jpg")
    desk.shows(".badge", 0)
    assert (desk.value("select"), desk.value("arrange"), desk.arrows) == ([], {}, [])
    desk.press("Bring back what was drawn")
    assert desk.value("select") == shipped
    desk.press("Undo")
    expect(desk.status).to_contain_text("Click a thing")

    desk.click((0.5, 0.95))
    desk.drag(BALL_BOX[:2], BALL_BOX[2:])
    desk.click(BLOCK)
    desk.click((BLOCK[0], BLOCK[1] + 0.08), "Shift")
    desk.type("name", MARKUP)
    desk.settle()
    desk.click(1)
    page.keyboard.press("Delete")
    desk.shows(".badge", 2)
    box, block = desk.value("select")
    assert box == pytest.approx(BALL_BOX, abs=0.01) and len(block["on"]) == 2
    assert desk.value("arrange") == {"objects": {"2": {"name": MARKUP}}}

    desk.drag(1, 2)
    desk.type("speed", "0,5")
    assert desk.arrows[0]["speed"] == 0.5
    video = desk.editor.locator("video")
    expect(video).to_be_visible()
    desk.editor.locator("[name=time]").fill("120")
    expect(desk.editor.locator(".clock")).to_have_text("2.6 s")
    assert video.evaluate("video => video.paused && video.videoWidth") > 300

    desk.press("arrange")
    grid = desk.editor.locator(".understood:not(.stale) .grid:not(.edge)")
    before = grid.get_attribute("d")
    desk.drag(".horizon .line", (0.5, 0.2))
    expect(grid).not_to_have_attribute("d", before)
    assert desk.at(".horizon .line")[1] == pytest.approx(desk.at((0.5, 0.2))[1], abs=45)
    desk.drag((0.02, 0.95), (0.95, 0.45))
    desk.click(1)
    desk.choose("material", "rubber")
    desk.type("size_m", "0.2")
    desk.drag(2, (BLOCK[0], 0.85))
    arrange = desk.value("arrange")
    assert arrange["objects"]["1"] == {"material": "rubber", "size_m": 0.2}
    assert arrange["objects"]["2"]["airborne"] and len(arrange["ground"]["outline"]) == 4
    assert arrange["ground"]["at"] == pytest.approx([BLOCK[0], 0.85], abs=0.01)
    desk.shows(".understood:not(.stale) .plumb", 1)
    desk.shows("img:not(.photo)", 0)


def test_a_path_is_drawn_and_a_string_is_tied_by_the_mouse(desk, page):
    desk.open(None, "direct_a_photo")
    desk.load()
    desk.press("move")
    desk.press("path")
    page.mouse.move(*desk.at(1))
    page.mouse.down()
    for spot in ((0.2, 0.75), (0.4, 0.8)):
        page.mouse.move(*desk.at(spot), steps=8)
    page.mouse.up()
    desk.type("duration_s", "2")
    desk.press("Face the path")
    (arrow,) = desk.arrows
    assert (arrow["action"], arrow["duration_s"], arrow["face_path"]) == ("move", 2, True)
    assert min(abs(x - 0.2) + abs(y - 0.75) for x, y in arrow["via"]) < 0.1
    desk.settle()
    desk.shows(".arrow.missed", 0)

    desk.choose("action", "turn")
    desk.press("arrange")
    desk.click(1)
    desk.choose("stands_on", "hangs_from")
    desk.drag(".joint .grip", (0.15, 0.1))
    assert desk.value("arrange")["objects"]["1"]["hangs_from"] == pytest.approx(
        [0.15, 0.1], abs=0.01
    )
    desk.settle()
    desk.shows(".status.warning", 0)


def test_a_run_keeps_the_redo_and_the_highlighted_arrow(desk, page):
    desk.open(json.dumps([SHIPPED]))
    desk.load()
    desk.click(".tip")
    desk.type("speed", "0.5")
    desk.run()
    desk.press("Undo")
    expect(desk.editor.locator(".arrow .label")).to_have_text("push · 0.4 m/s")
    desk.run()
    desk.press("Redo")
    expect(desk.editor.locator(".arrow .label")).to_have_text("push · 0.5 m/s")
    desk.click(".tip")
    desk.run()
    page.keyboard.press("Delete")
    assert desk.arrows == []


def test_a_new_arrow_takes_nothing_from_the_others_and_a_later_one_starts_further_on(desk):
    desk.open(json.dumps([SHIPPED]))
    desk.load()
    desk.drag(1, (0.3, 0.9))
    desk.press("topple")
    desk.drag(5, (0.95, 0.5))
    desk.press("push")
    desk.drag(1, (0.36, 0.9), "Shift")
    first, second, _ = desk.arrows
    assert "speed" not in first and (first["action"], second["action"]) == ("push", "topple")
    desk.settle()
    assert desk.at(".selected .grip")[1] > desk.at(1)[1] + 20
    script = "all => all.map(each => each.getBoundingClientRect().toJSON())"
    for a, b in itertools.combinations(desk.editor.locator(".label").evaluate_all(script), 2):
        assert abs(a["x"] + a["right"] - b["x"] - b["right"]) > a["width"] + b["width"] or (
            abs(a["y"] - b["y"]) > 0.8 * a["height"]
        )


def test_draw_edit_undo_run_and_reload(desk, page, tmp_path):
    desk.set("Lift3D", "objects", json.dumps({"1": {"name": MARKUP}}))
    desk.load()
    desk.drag(1, (0.3, 0.8))
    assert desk.arrows[0]["to"] == pytest.approx([0.3, 0.8], abs=0.005)
    expect(desk.status).to_contain_text(MARKUP)
    desk.shows("img:not(.photo)", 0)
    desk.type("speed", "0.5")
    desk.drag(".tip", 2)
    desk.drag(5, (0.95, 0.85))
    desk.choose("action", "throw")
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

    # After a quick redo, the frontend does not always store the workflow for a reload.
    desk.click(".tip")
    desk.type("speed", "0.45")
    first["speed"] = 0.45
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
    assert again["to"] == pytest.approx([0.6, 0.9], abs=0.005)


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
    desk.load(1)
    assert desk.arrows == []
    desk.press("Bring back what was drawn")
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
    desk.press("Clear “arrows”")
    desk.load()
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
    desk.load()
    desk.drag(1, 2, "Control")
    desk.drag(1, (-0.2, 0.9), "Shift")
    spot, later = drawn = desk.arrows
    assert spot["to"] == pytest.approx([0.444, 0.485], abs=0.01)
    assert later["to"] == pytest.approx([-0.2, 0.9], abs=0.01) and later["at_s"] == 0.5
    before = desk.at(2)
    desk.on(NODE, "node.setSize([420, 600]); node.setDirtyCanvas(true)")
    expect(desk.editor.locator(".photo")).to_have_css("width", re.compile(r"^3\d\d"))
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
    desk.load()
    desk.drag(1, 2)
    desk.type("speed", "0.5")
    desk.run()
    desk.shows(".paths:not(.stale) .path", 5)
    page.screenshot(path=tmp_path / "subgraph.png")
