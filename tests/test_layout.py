"""How each template opens at 1920x1080, on both frontends and in both of their renderers."""

import json
import os
import uuid
from itertools import combinations, product

import pytest
from comfyui_server import ROOT, NodeFailed, node, up_to, workflow
from frontend import CHROMIUM, RELEASES, WORKFLOWS, api_twin, frontend
from PIL import Image

SCREEN = {"width": 1920, "height": 1080}
CLEAR = (60, 90, 1920, 1080)
"""The part of the screen that no bar covers. A box is its left, top, right and bottom."""
FITTED_SCALE, STORED_SCALE = 0.6, 0.75
"""The template browser fits all nodes on the screen, and a dropped file opens as it was stored.

Under 0.57, the classic renderer draws no text.
"""
TOUCHED_FIRST = {
    *("MarkdownNote", "LoadImage", "LoadVideo", "VIMFExample"),
    *("VIMFEditor", "VIMFDrawPushes", "VIMFPush", "VIMFShot"),
}
RENDERERS = {"pinned": ("vue", "classic"), "newest": ("classic", "vue")}
"""1.47 draws the tallest Vue nodes, and the classic renderer the tallest videos."""
IN_BOTH = WORKFLOWS if os.environ.get("VIMF_EVERY_LAYOUT") else ["ltx_2"]
CASES = [*product([0], WORKFLOWS), *product([1], IN_BOTH)]
"""Every template opens in each frontend's first renderer, and the fullest in its second too."""
QUIET = {"Comfy.Minimap.Visible": False, "Comfy.Workflow.Persist": False}

OPEN = """async ([graph, name, vue]) => {
    await app.extensionManager.setting.set("Comfy.VueNodes.Enabled", vue);
    const tabs = app.extensionManager.workflow, last = tabs.activeWorkflow;
    await app.loadGraphData(graph, true, true, name, { openSource: "template" });
    await tabs.closeWorkflow(last);
}"""
QUEUED = "async () => (await app.graphToPrompt()).output"
# 1.47 takes outputs from the event, and 1.62 takes those of an unknown job only by assignment.
SHOW = """outputs => {
    const shown = app.graph.nodes.filter(node => node.type in outputs);
    for (const { id, type } of shown) {
        const news = { node: `${id}`, display_node: `${id}`, output: outputs[type], prompt_id: "" };
        app.api.dispatchCustomEvent("executed", news);
    }
    const byId = Object.fromEntries(shown.map(node => [node.id, outputs[node.type]]));
    app.nodeOutputs = { ...app.nodeOutputs, ...byId };
    app.canvas.draw(true);
}"""
SHOWN = """() => app.graph.findNodesByType("SaveVideo").every(node => node.collapsed || (
    LiteGraph.vueNodesMode
        ? document.querySelector(`.lg-node[data-node-id="${node.id}"] video`)
        : node.videoContainer
))"""
MEASURE = """() => {
    app.canvas.draw(true);
    const { scale, offset } = app.canvas.ds;
    const box = ([x, y, width, height]) => [x, y, x + width, y + height];
    const drawn = node => {
        if (!LiteGraph.vueNodesMode) return box([...node.getBounding()]);
        const element = document.querySelector(`.lg-node[data-node-id="${node.id}"]`);
        const { x, y, width, height } = element.getBoundingClientRect();
        return box([x / scale - offset[0], y / scale - offset[1], width / scale, height / scale]);
    };
    return {
        view: { scale, offset: [...offset] },
        text: !app.canvas.low_quality,
        nodes: Object.fromEntries(app.graph.nodes.map(n => [`${n.type} ${n.id}`, drawn(n)])),
        groups: Object.fromEntries(app.graph.groups.map(g => [g.title, box([...g.boundingRect])])),
    };
}"""


def untitled(graph):
    """The frontends differ in the titles that they give core's nodes."""
    return {key: (each["class_type"], each["inputs"]) for key, each in graph.items()}


def overlaps(boxes):
    return [
        (one, other)
        for (one, a), (other, b) in combinations(boxes.items(), 2)
        if max(a[0], b[0]) < min(a[2], b[2]) and max(a[1], b[1]) < min(a[3], b[3])
    ]


def lies_in(box, outer):
    return outer[0] <= box[0] and outer[1] <= box[1] and box[2] <= outer[2] and box[3] <= outer[3]


def hidden(nodes, view):
    """Names the nodes that a user touches first, and that this view does not show whole."""
    return [
        name
        for name, box in nodes.items()
        if name.split()[0] in TOUCHED_FIRST
        and not lies_in(
            [(v + view["offset"][i % 2]) * view["scale"] for i, v in enumerate(box)], CLEAR
        )
    ]


@pytest.fixture(scope="module")
def previews(comfyui):
    """What a run shows on each type of node. A portrait makes the tallest previews."""
    Image.new("RGB", (90, 160), "teal").save(comfyui.base / "input" / "portrait.png")
    shown = comfyui.run(
        {
            "photo": node("LoadImage", image="portrait.png"),
            "picture": node("PreviewImage", images=["photo", 0]),
            "frames": node("CreateVideo", images=["photo", 0], fps=1),
            "video": node(
                "SaveVideo",
                video=["frames", 0],
                filename_prefix="tall",
                format="auto",
                codec="auto",
            ),
        }
    )
    return (
        dict.fromkeys(("Lift3D", "VelocityFromVLM", "SaveImage"), shown["picture"])
        | dict.fromkeys(("PreviewAny", "VIMFNameObjects"), {"text": ["a line\n" * 40]})
        | {"SaveVideo": shown["video"]}
    )


@pytest.fixture(scope="module", params=RELEASES)
def page(comfyui, request):
    if not CHROMIUM:
        pytest.skip("needs chromium on PATH")
    comfyui.call("/api/settings", QUIET)
    with frontend(comfyui, request.param) as page:
        page.set_viewport_size(SCREEN)
        # Painting takes most of the time, and the layout does not depend on it.
        page.evaluate("app.canvas.pause_rendering = true; document.body.style.opacity = 0")
        page.renderers = RENDERERS[request.param]
        yield page
    comfyui.call("/api/settings", dict.fromkeys(QUIET, True) | {"Comfy.VueNodes.Enabled": False})


def opened(page, name, renderer):
    """Opens a template as the template browser does, and gives its file's contents."""
    graph = json.loads((ROOT / "workflows" / f"{name}.json").read_text("utf-8"))
    page.evaluate(OPEN, [graph, f"{name} {uuid.uuid4()}", renderer == "vue"])
    return graph


@pytest.mark.parametrize(("renderer", "name"), CASES)
def test_a_template_opens_readable_and_stays_tidy_after_a_run(page, previews, renderer, name):
    graph = opened(page, name, page.renderers[renderer])
    assert untitled(api_twin(page.evaluate(QUEUED))) == untitled(workflow(name))
    page.evaluate(SHOW, previews)
    page.wait_for_function(SHOWN)
    seen = page.evaluate(MEASURE)
    nodes, groups, stored = seen["nodes"], seen["groups"], graph["extra"]["ds"]
    assert seen["text"] and seen["view"]["scale"] >= FITTED_SCALE
    assert stored["scale"] >= STORED_SCALE
    assert hidden(nodes, seen["view"]) == hidden(nodes, stored) == []
    assert overlaps(nodes) == overlaps(groups) == []
    grouped = {k for k, box in nodes.items() for group in groups.values() if lies_in(box, group)}
    assert grouped == nodes.keys()
    known = "app.graph.nodes.every(node => node.type in LiteGraph.registered_node_types)"
    assert page.evaluate(known) and len(groups) >= 4 and not page.errors


def test_one_key_takes_moge_out_and_then_its_file_is_not_needed(comfyui, page):
    opened(page, "guided_5b", "vue")
    with pytest.raises(NodeFailed, match="moge_2_vitl"):
        comfyui.queue(up_to(page.evaluate(QUEUED), "VIMFEditor"))
    page.get_by_text("MoGe depth (").click()
    without_depth = up_to(workflow("direct_a_photo"), "PGDSRollout")
    # Bypassing must not hand the photo on as a depth picture.
    for key in ("Control+m", "Control+b"):
        page.keyboard.press(key)
        assert up_to(page.evaluate(QUEUED), "PGDSRollout") == without_depth
