"""`vimf score`, against a real ComfyUI with a tiny random Wan."""

import json
import socket

import pytest
from comfyui_server import ROOT, find, inputs, node, workflow
from PIL import Image

from vimf_core.cli import main
from vimf_core.example.scenarios import SCENARIOS
from vimf_core.scoring.graphs import CHECK, for_scenario, read_workflow

GUIDED = ["guided_5b", "wan_14b", "wan_14b_depth", "ltx_2", "ltx_2_depth", "minimax_h3"]


def score(url, graph, folder, *options):
    (path := folder / "workflow.json").write_text(json.dumps(graph))
    return main(["score", str(path), "-o", str(folder / "out"), "--url", url, *options])


def tiny():
    graph = workflow("guided_5b")
    graph[find(graph, "CLIPLoader")] = node("TinyTextEncoder")
    graph[find(graph, "VAELoader")] = node("TinyVAE")
    inputs(graph, "UNETLoader").update(unet_name="wan48.safetensors")
    inputs(graph, "VIMFClip").update(width=224, frames=9, fps=2)
    inputs(graph, "KSampler").update(steps=4, cfg=1)
    return graph


def test_a_random_model_follows_no_scenario_and_gets_a_table_and_sheets(comfyui, tmp_path, capsys):
    assert score(comfyui.url, tiny(), tmp_path, "--levels", "0.9") == 0
    runs = json.loads((tmp_path / "out" / "scores.json").read_text())
    assert [(run["scenario"], run["hold_level"]) for run in runs] == [
        (name, 0.9) for name in SCENARIOS
    ]
    table = (tmp_path / "out" / "scores.md").read_text()
    assert table.endswith("| Followed | 0 of 7 |\n") and table in capsys.readouterr().out
    sheets = [Image.open(path).size for path in (tmp_path / "out").glob("*.jpg")]
    assert sheets == [(1920, 24 + 183)] * 7
    assert score(comfyui.url, tiny(), tmp_path) == 2 and "not empty" in capsys.readouterr().err


def test_a_model_whose_video_is_the_draft_follows_every_scenario(comfyui, tmp_path):
    graph = tiny()
    inputs(graph, "VIMFClip").update(width=320, frames=9, fps=2)
    inputs(graph, "VAEDecode").update(samples=[find(graph, "VIMFGuide"), 1])
    graph["draft"] = node("DecodesAs", video=[find(graph, "VIMFDraft"), 0])
    inputs(graph, "VAEDecode").update(vae=["draft", 0])
    assert score(comfyui.url, graph, tmp_path, "--levels", "0", "0.9") == 0
    assert (tmp_path / "out" / "scores.md").read_text().endswith("| Followed | 7 of 7 | 7 of 7 |\n")


@pytest.mark.parametrize("name", GUIDED)
def test_each_guided_workflow_is_cut_down_to_its_video_and_a_check(name):
    graph = for_scenario(read_workflow(ROOT / "workflows/api" / f"{name}.json"), "domino", 0.9)
    kinds = [each["class_type"] for each in graph.values()]
    assert "SaveVideo" not in kinds and kinds.count("VIMFCheck") == 1
    assert graph[graph[CHECK]["inputs"]["video"][0]]["class_type"].startswith("VAEDecode")
    assert inputs(graph, "VIMFExample")["scenario"] == "domino"
    assert inputs(graph, "VIMFGuide")["hold_level"] == 0.9


def test_what_cannot_be_scored_gets_the_cure(comfyui, tmp_path, capsys):
    with socket.create_server(("127.0.0.1", 0)) as closed:
        nobody = f"http://127.0.0.1:{closed.getsockname()[1]}"
    for url, graph, message in [
        (comfyui.url, json.loads((ROOT / "workflows/guided_5b.json").read_bytes()), "API format"),
        (comfyui.url, workflow("vace"), "0 VIMFGuide nodes"),
        (comfyui.url, workflow("guided_5b"), "wan2.2_ti2v_5B_fp16.safetensors"),
        (nobody, tiny(), "No ComfyUI answers"),
        ("localhost:8188", tiny(), "no web address"),
    ]:
        assert score(url, graph, tmp_path) == 2 and message in capsys.readouterr().err
        assert not (tmp_path / "out").exists()
