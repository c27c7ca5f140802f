"""Holds our workflows' loaders, samplers and decoders to ComfyUI's own templates."""

import json
from importlib.resources import files

import pytest
from comfyui_server import ROOT, inputs, up_to, without_depth, workflow
from frontend import WORKFLOWS

WAN_5B, WAN_MOVE, VACE = "video_wan2_2_5B_ti2v", "video_wanmove_480p", "video_wan_vace_14B_v2v"
WAN_14B, FUN_CONTROL = "video_wan2_2_14B_i2v", "video_wan2_2_14B_fun_control"
LTX, LTX_CONTROL, MINIMAX = "video_ltx2_3_i2v", "video_ltx2_3_ic_lora", "video_minimax_h3_i2v"
MOGE = "3d_moge_perspective_to_mesh"
QWEN_4B = "image_krea2_turbo_t2i"
"""This loads the Qwen3-VL that we use. Core's template for text loads one of twice the size."""
PAPER = (WAN_5B, MOGE, "utility_image_segment_sam3", QWEN_4B)
TEMPLATES = {
    "direct_a_photo": (MOGE,),
    "wan_14b": (WAN_14B, MOGE),
    "wan_14b_depth": (FUN_CONTROL, MOGE),
    "ltx_2": (LTX, MOGE),
    "ltx_2_depth": (LTX_CONTROL, MOGE),
    "minimax_h3": (MINIMAX, MOGE),
    "camera_move": (WAN_5B,),
    "entrance": (WAN_5B,),
    "guided_5b": (WAN_5B, MOGE),
    "many_takes": (WAN_5B,),
    "motion_transfer": (WAN_MOVE,),
    "wan_move": (WAN_MOVE, MOGE),
    "vace": (VACE, MOGE),
    "paper_pipeline": PAPER,
    "paper_scenarios": PAPER,
}
"""A workflow that is not listed may hold no model's loader, no sampler and no decoder."""

NOT_WAN = {"direct_a_photo", "ltx_2", "ltx_2_depth", "minimax_h3"}
GUIDED = [name for name, each in TEMPLATES.items() if each[1:] == (MOGE,)]
"""These start from the editor, with MoGe's depth."""

EULER = {"KSampler.sampler_name=euler": "Core's uni_pc is reported to break Wan on Apple silicon."}
NO_LORA = "The template's note gives this for sampling without its CausVid LoRA, which can blur."
BY_A_LINK = "With its distilled LoRA on, the template gives this value by a link."
AUTHORS = "The paper's model is sampled as its authors recommend."
DIFFERENCES = {
    (WAN_5B,): EULER,
    (WAN_5B, MOGE): EULER,
    (WAN_14B, MOGE): {"KSamplerAdvanced.end_at_step=4": BY_A_LINK},
    (MINIMAX, MOGE): {"BasicScheduler.steps=6": BY_A_LINK},
    (VACE, MOGE): EULER | {"KSampler.steps=20": NO_LORA, "KSampler.cfg=6": NO_LORA},
    PAPER: {
        "VIMFWanLoader": "Core has no template with 144 channels.",
        "SamplerCustom": AUTHORS,
        "KSamplerSelect": AUTHORS,
        "CLIPLoader.type=stable_diffusion": "Core loads the plain Qwen3-VL 4B for either type.",
    },
}
"""Each deliberate difference from these templates, with its reason."""

WIDGETS = {
    "BasicScheduler": ["scheduler", "steps", "denoise"],
    "CFGGuider": ["cfg"],
    "KSamplerAdvanced": [
        *("add_noise", None, None, "steps", "cfg", "sampler_name", "scheduler"),
        *("start_at_step", "end_at_step", "return_with_leftover_noise"),
    ],
    "KSamplerSelect": ["sampler_name"],
    "LatentUpscaleModelLoader": ["model_name"],
    "LTXAVTextEncoderLoader": ["text_encoder", "ckpt_name", "device"],
    "LTXVAddGuide": ["frame_idx", "strength"],
    "LTXVAudioVAEDecode": [],
    "LTXVAudioVAELoader": ["ckpt_name"],
    "LTXVImgToVideoInplace": ["strength", "bypass"],
    "LTXVPreprocess": ["img_compression"],
    "ManualSigmas": ["sigmas"],
    "SamplerCustomAdvanced": [],
    "VAEDecodeAudio": [],
    "VAEDecodeTiled": ["tile_size", "overlap", "temporal_size", "temporal_overlap"],
    "CheckpointLoaderSimple": ["ckpt_name"],
    "CLIPLoader": ["clip_name", "type", "device"],
    "CLIPVisionLoader": ["clip_name"],
    "KSampler": [None, None, "steps", "cfg", "sampler_name", "scheduler", "denoise"],
    "LoadMoGeModel": ["model_name"],
    "LoraLoaderModelOnly": ["lora_name", "strength_model"],
    "ModelSamplingSD3": ["shift"],
    "UNETLoader": ["unet_name", "weight_dtype"],
    "VAEDecode": [],
    "VAELoader": ["vae_name"],
}
"""The names of a node's stored values, in order. None stands for the seed and its control."""


def nodes_of(path):
    """Returns a UI graph's nodes, with those in its subgraphs."""
    graph = json.loads(path.read_text("utf-8"))
    parts = [graph, *(graph.get("definitions") or {}).get("subgraphs", [])]
    return [node for part in parts for node in part["nodes"]]


def ours(name):
    return nodes_of(ROOT / "workflows" / f"{name}.json")


def cores(*names):
    folder = files("comfyui_workflow_templates_json") / "templates"
    return [node for name in names for node in nodes_of(folder / f"{name}.json")]


def settings(node):
    values = zip(WIDGETS[node["type"]], node.get("widgets_values") or [], strict=True)
    return {name: round(v, 6) if isinstance(v, float) else v for name, v in values if name}


def differences(nodes, templates):
    """Names the nodes that the templates lack, and the settings that their nearest node lacks."""
    found = set()
    for node in nodes:
        kind = node["type"]
        if kind not in WIDGETS and not any(w in kind for w in ("Loader", "Sampl", "Decode")):
            continue
        twins = [settings(each) for each in templates if each["type"] == kind]
        changes = [
            [f"{kind}.{k}={v}" for k, v in settings(node).items() - t.items()] for t in twins
        ]
        # A node is nearest to one that loads the same file.
        same_file = (each for each in changes if ".safetensors" not in str(each))
        found.update(min(same_file, key=len, default=[kind]))
    return found


@pytest.mark.parametrize("name", WORKFLOWS)
def test_a_workflow_differs_from_cores_templates_only_on_purpose(name):
    templates = TEMPLATES.get(name, ())
    assert differences(ours(name), cores(*templates)) == set(DIFFERENCES.get(templates, {}))


def test_the_check_finds_a_tiled_decoder_forced_fp8_and_another_file():
    nodes = [
        {"type": "VAEDecodeTiled", "widgets_values": [512, 64, 64, 8]},
        {"type": "UNETLoader", "widgets_values": ["wan2.2_ti2v_5B_fp16.safetensors", "fp8_e5m2"]},
        {"type": "VAELoader", "widgets_values": ["wan_2.1_vae.safetensors"]},
    ]
    expected = {"VAEDecodeTiled", "UNETLoader.weight_dtype=fp8_e5m2", "VAELoader"}
    assert differences(nodes, cores(WAN_5B)) == expected


@pytest.mark.parametrize("name", TEMPLATES)
def test_downloads_are_those_of_cores_templates(name):
    def downloads(nodes):
        models = (model for node in nodes for model in node["properties"].get("models", []))
        return {(m["name"], m["directory"], m["url"].split("?")[0]) for m in models}

    assert set() < downloads(ours(name)) <= downloads(cores(*TEMPLATES[name]))


@pytest.mark.parametrize("name", sorted(TEMPLATES.keys() - NOT_WAN))
def test_the_negative_prompt_is_the_one_that_the_model_was_released_with(name):
    graph = workflow(name)
    links = (node["inputs"]["negative"] for node in graph.values() if "negative" in node["inputs"])
    (text,) = {graph[key]["inputs"].get("text") for key, _ in links} - {None}
    stock = next(n for n in cores(WAN_5B) if "Negative" in n.get("title", ""))["widgets_values"][0]
    assert text == ("" if TEMPLATES[name] == PAPER else stock)


@pytest.mark.parametrize("name", [*GUIDED, "paper_pipeline", "paper_scenarios"])
def test_moge_gets_every_input_that_the_newest_comfyui_requires(name):
    own, core = (
        next(node for node in nodes if node["type"] == "MoGeInference")
        for nodes in (ours(name), cores(MOGE))
    )
    assert own["widgets_values"] == core["widgets_values"]
    assert core["widgets_values_named"].items() <= inputs(workflow(name), "MoGeInference").items()


@pytest.mark.parametrize("name", GUIDED)
def test_a_guided_workflow_starts_as_the_first_one_does_but_with_depth(name):
    start, first = (up_to(workflow(each), "PGDSRollout") for each in (name, "direct_a_photo"))
    assert start == up_to(workflow("guided_5b"), "PGDSRollout") != first
    assert without_depth(start) == first
