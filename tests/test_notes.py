"""Notes under nodes, and the scene nodes' previews, in both frontends and both node renderers."""

import json
import uuid

import pytest
from comfyui_server import node
from frontend import CHROMIUM, RELEASES, frontend
from playwright.sync_api import expect

MARKUP = "<img src=x onerror=alert(1)> https://example.com"
CURE = "leave it out to have one found."
STALE = "Out of date"
MISS = {
    "1": node("VIMFExample", scenario="collision"),
    "2": node(
        "Lift3D",
        image=["1", 0],
        masks=["1", 1],
        fov_deg=30,
        pitch_deg="20°",
        size_m=0,
        objects=json.dumps({"1": {"name": MARKUP}}),
    ),
    "3": node("VIMFPush", object="1", action="push", toward="2", speed=0.01, at_s=0),
    "4": node("PGDSRollout", scene=["2", 0], pushes=["3", 0], seconds=0.5, variation=0, seed=0),
    "5": node("PreviewAny", source=["4", 1]),
}
PLACES = {"1": (0, 700), "2": (0, 40), "3": (400, 40), "4": (800, 40), "5": (800, 600)}
BUILD = """async ([graph, places]) => {
    await app.loadGraphData({ nodes: [], links: [], version: 0.4 });
    for (const [id, { class_type }] of Object.entries(graph)) {
        const made = LiteGraph.createNode(class_type);
        made.pos = places[id];
        app.graph.add(made);
    }
    for (const [id, { inputs }] of Object.entries(graph)) {
        const own = app.graph.getNodeById(id);
        for (const [name, value] of Object.entries(inputs)) {
            if (!Array.isArray(value)) own.widgets.find(w => w.name == name).value = value;
            else app.graph.getNodeById(value[0]).connect(value[1], own, own.findInputSlot(name));
        }
    }
    Object.assign(app.canvas.ds, { scale: 1, offset: [150, 120] });
    app.canvas.setDirty(true, true);
}"""
RUN = """async () => {
    const ended = new Promise((end) => ['execution_success', 'execution_error'].forEach(
        (event) => app.api.addEventListener(event, end, { once: true })));
    await app.queuePrompt(0);
    await ended;
}"""
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module", params=RELEASES)
def opened(comfyui, request):
    if not CHROMIUM:
        pytest.skip("needs chromium on PATH")
    with frontend(comfyui, request.param) as page:
        page.set_default_timeout(60_000)
        yield page
    comfyui.call("/api/settings", {"Comfy.VueNodes.Enabled": False})


@pytest.fixture(params=["classic", "vue"])
def page(opened, request):
    script = "on => app.extensionManager.setting.set('Comfy.VueNodes.Enabled', on)"
    opened.evaluate(script, request.param == "vue")
    opened.mouse.move(0, 0)
    opened.errors.clear()
    yield opened
    assert not opened.errors


def edit(page, script):
    """Changes the graph, with `N(id)` for a node, as one step of the undo history."""
    steps = f"app.canvas.emitBeforeChange(); {script}; app.canvas.emitAfterChange()"
    finder = "const N = id => app.graph.getNodeById(id)"
    page.evaluate(f"() => {{ {finder}; {steps}; app.canvas.setDirty(true, true) }}")


def set_widget(page, key, name, value):
    edit(page, f"N({key}).widgets.find(w => w.name == '{name}').value = {json.dumps(value)}")


def is_whole(card):
    return card.evaluate("card => card.scrollHeight <= card.clientHeight + 1")


def test_a_miss_stays_whole_until_it_is_out_of_date(page, comfyui):
    card = page.locator('.vimf-notes .card[data-node="4"]')
    rollout = "(({ order, ...saved }) => saved)(app.graph.getNodeById(4).serialize())"
    page.evaluate(BUILD, [MISS, PLACES])
    edit(page, "N(4).size = [300, 300]")
    page.wait_for_timeout(300)
    before = page.evaluate(rollout)
    job = {"prompt": MISS, "client_id": page.evaluate("app.api.clientId")}
    assert (
        CURE
        in comfyui.wait(comfyui.call("/prompt", job)["prompt_id"])["outputs"]["4"]["vimf_notes"][0]
    )
    page.wait_for_timeout(500)
    assert not card.count()

    # That job from the API has put the rollout in the cache.
    page.evaluate(RUN)
    expect(card).to_contain_text(CURE)
    expect(card).to_contain_text(MARKUP)
    expect(card).not_to_contain_text(STALE)
    assert is_whole(card) and not card.locator("img, a").count()
    assert page.evaluate(rollout) == before

    edit(page, "N(5).pos = [800, N(4).pos[1] + N(4).size[1] + 100]")
    expect(card.get_by_text("more")).to_be_visible()
    expect(card).not_to_contain_text(STALE)
    assert not is_whole(card)
    card.hover()
    assert is_whole(card)

    set_widget(page, 3, "speed", 0)
    expect(card).to_contain_text(STALE)
    page.evaluate("app.extensionManager.command.execute('Comfy.Undo')")
    expect(card).not_to_contain_text(STALE)
    set_widget(page, 3, "toward", "left")
    set_widget(page, 3, "speed", 0.3)
    page.evaluate(RUN)
    expect(card).to_have_count(0)


def test_a_scene_is_saved_uploaded_and_previewed(page, comfyui, tmp_path):
    name = uuid.uuid4().hex
    graph = {key: MISS[key] for key in "12"}
    graph["3"] = node("VIMFSaveScene", scene=["2", 0], filename_prefix=name)
    graph["4"] = node("VIMFLoadScene", file="")
    page.evaluate(BUILD, [graph, PLACES])
    loader, file = page.locator(".vimf-scene"), "app.graph.getNodeById(4).widgets[0]"
    expect(loader).to_contain_text("No scene is chosen; upload")
    page.evaluate(RUN)
    expect(page.locator('.card[data-node="3"]')).to_contain_text(f"Saved {name}_00001_.vimf")
    assert f"{name}_00001_.vimf [output]" in page.evaluate(f"{file}.options.values")

    (damaged := tmp_path / f"{name}.vimf").write_text("no scene")
    loader.locator("input").set_input_files(damaged)
    expect(loader).to_contain_text("is damaged")
    with page.expect_file_chooser() as chooser:
        loader.get_by_role("button").click()
    chooser.value.set_files(comfyui.base / "output" / f"{name}_00001_.vimf")
    expect(loader.locator("canvas")).to_be_visible()
    assert page.evaluate(f"{file}.value") == f"{name}_00001_.vimf"
    page.evaluate("app.extensionManager.command.execute('Comfy.Undo')")
    expect(loader).to_contain_text("is damaged")
