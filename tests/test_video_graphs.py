"""However a video graph is wired, it gives the right video or stops before sampling."""

import json

import numpy as np
import pytest
import test_wan
from comfyui_server import ROOT, NodeFailed, find, inputs, node, running_comfyui
from PIL import Image
from test_guide import calls, guided, sampling, split

PROMPTS = {"positive": ["yes", 0], "negative": ["yes", 0]}


def ksampler(denoise, model=("guide", 0), latent=("guide", 1), sampler="euler"):
    settings = {"seed": 1, "steps": 6, "cfg": 1, "sampler_name": sampler, "scheduler": "simple"}
    links = {"model": list(model), "latent_image": list(latent)}
    return node("KSampler", denoise=denoise, **settings, **links, **PROMPTS)


def sizes(graph):
    clip = find(graph, "VIMFClip")
    return {name: [clip, slot] for slot, name in enumerate(["width", "height", "length"], 4)}


def on_wan_2_1(run, model):
    graph = guided(run, model=model) | {
        "vae": node("VAELoader", vae_name="wan_2.1_vae.safetensors")
    }
    del graph["encode"]
    return graph


def with_encoded_draft(graph):
    draft = [find(graph, "VIMFDraft"), 0]
    return graph | {"encoded": node("VAEEncode", pixels=draft, vae=["vae", 0])}


def frames(comfyui, graph):
    decoder = {"decode": node("VAEDecode", samples=["sample", 0], vae=["vae", 0])}
    return comfyui.values(graph | decoder, video=["decode", 0])[0]


@pytest.mark.parametrize("sampler", ["euler", "uni_pc"])
@pytest.mark.parametrize("denoise", [0.85, 0.7, 0.5, 0.2])
def test_a_lower_denoise_starts_from_the_whole_noised_draft(comfyui, denoise, sampler):
    noise = calls(comfyui, guided("pure noise"))["given"][0]
    run = f"denoise {denoise} {sampler}"
    found = calls(comfyui, guided(run) | {"sample": ksampler(denoise, sampler=sampler)})
    (draft,) = np.load(comfyui.base / "output" / f"{run} draft.npy")
    assert found["level"][0] < 0.999
    for given, level in zip(found["given"][:2], found["level"], strict=False):
        assert given[:, 0] == pytest.approx(draft[:, 0], abs=1e-4)
        assert given[:, 1:] == pytest.approx((level * noise + (1 - level) * draft)[:, 1:], abs=1e-3)


def test_a_latent_that_holds_the_draft_gives_the_same_video(comfyui):
    own = frames(comfyui, guided("own") | {"sample": ksampler(0.5)})
    graph = with_encoded_draft(guided("encoded")) | {"sample": ksampler(0.5, latent=("encoded", 0))}
    assert np.abs(frames(comfyui, graph) - own).max() < 1e-3


def test_a_second_pass_refines_the_first_and_not_the_draft(comfyui):
    graph = guided("refined") | {"first": ksampler(1)}
    starts = []
    for model in ("guide", "watch"):
        graph["watch"]["inputs"]["run"] = graph["save"]["inputs"]["run"] = f"refined by {model}"
        graph["sample"] = ksampler(0.3, model=(model, 0), latent=("first", 0))
        starts.append(calls(comfyui, graph)["given"][6])
    assert starts[0] == pytest.approx(starts[1], abs=1e-5)


@pytest.mark.parametrize("denoise", [1, 0.7])
def test_5b_keeps_the_photo_with_an_empty_latent_from_another_node(comfyui, denoise):
    graph = guided(f"foreign {denoise}") | {"sample": ksampler(denoise)}
    own = frames(comfyui, graph)
    graph["empty"] = node("Wan22ImageToVideoLatent", vae=["vae", 0], batch_size=2, **sizes(graph))
    graph["sample"] = ksampler(denoise, latent=("empty", 0))
    assert np.abs(frames(comfyui, graph) - own).max() < 1e-3


@pytest.mark.parametrize("denoise", [1, 0.7])
def test_14b_gets_the_photo_as_from_cores_own_node(comfyui, denoise):
    plain = on_wan_2_1(f"14b swapped in {denoise}", "wan_i2v") | {"sample": ksampler(denoise)}
    graph = on_wan_2_1(f"14b by core {denoise}", "wan_i2v")
    photo = {"start_image": [find(graph, "VIMFClip"), 1], "vae": ["vae", 0], "batch_size": 1}
    graph["i2v"] = node("WanImageToVideo", **photo, **PROMPTS, **sizes(graph))
    graph["sample"] = ksampler(denoise, latent=("i2v", 2))
    graph["sample"]["inputs"].update(positive=["i2v", 0], negative=["i2v", 1])
    given = calls(comfyui, plain)["given"]
    assert (given[:, 16:20, 0] == 1).all() and given[:, 20:].std() > 0.1
    assert given == pytest.approx(calls(comfyui, graph)["given"], abs=1e-4)
    assert np.abs(frames(comfyui, plain) - frames(comfyui, graph)).max() < 1e-3


def custom(guider, model=("guide", 0)):
    """The sampler of `guided`, built from core's parts. With one prompt, CFG changes nothing."""
    prompt = ["yes", 0]
    dual = {"cond1": prompt, "cond2": prompt, "negative": prompt, "cfg_conds": 3}
    settings = {
        "BasicGuider": {"conditioning": prompt},
        "DualCFGGuider": dual | {"cfg_cond2_negative": 2, "style": "nested"},
        "DualModelGuider": PROMPTS | {"model_negative": ["watch", 0], "cfg": 1},
    }
    parts = {
        "guider": node(guider, model=list(model), **settings[guider]),
        "noise": node("RandomNoise", noise_seed=1),
        "sampler": node("KSamplerSelect", sampler_name="euler"),
        "sigmas": node(
            "BasicScheduler", model=["guide", 0], scheduler="simple", steps=6, denoise=1
        ),
    }
    links = {name: [name, 0] for name in parts}
    return parts | {"sample": node("SamplerCustomAdvanced", latent_image=["guide", 1], **links)}


@pytest.mark.parametrize("guider", ["BasicGuider", "DualCFGGuider", "DualModelGuider"])
def test_every_guider_gives_the_guided_video(comfyui, guider):
    expected = frames(comfyui, guided("stock sampler"))
    assert np.abs(frames(comfyui, guided(guider) | custom(guider)) - expected).max() < 1e-3


@pytest.mark.parametrize(
    "change",
    [
        {"sample": ksampler(1, model=("watch", 0))},
        custom("BasicGuider", model=("watch", 0)),
        {
            "twice": node("RepeatLatentBatch", samples=["guide", 1], amount=2),
            "sample": sampling(6, model=("watch", 0), latent=("twice", 0)),
        },
    ],
)
def test_the_guides_latent_stops_an_unguided_sampler_even_if_the_guide_is_cached(comfyui, change):
    graph = guided("rewired")
    comfyui.run(graph)
    with pytest.raises(NodeFailed, match="VIMFGuide: .* #sample takes this node's latent but not"):
        comfyui.run(graph | change)
    comfyui.run(graph)


def test_a_sampler_that_does_not_run_stops_nothing_and_the_guide_stays_cached(comfyui):
    graph = guided("idle sampler")
    comfyui.run(graph)
    graph |= {"idle": ksampler(1, model=("watch", 0)), "sample": sampling(5)}
    status = comfyui.wait(comfyui.queue(graph))["status"]
    assert status["completed"] and "guide" in dict(status["messages"])["execution_cached"]["nodes"]


def test_a_second_sampler_needs_the_guided_model_only_while_guidance_lasts(comfyui):
    graph = on_wan_2_1("second unguided", "wan_i2v")
    with pytest.raises(NodeFailed, match="KSamplerAdvanced #sample goes on without it"):
        comfyui.run(split(graph, 1, second=("watch", 0)))
    photo = {"start_image": [find(graph, "VIMFClip"), 1], "vae": ["vae", 0], "batch_size": 1}
    graph["i2v"] = node("WanImageToVideo", **photo, **PROMPTS, **sizes(graph))
    both, first = (
        frames(comfyui, split(graph, 4, second=(model, 0), prompt=("i2v", 0)))
        for model in ("guide", "watch")
    )
    assert first == pytest.approx(both, abs=1e-4)


def test_an_unguided_first_sampler_is_found_whatever_its_latent(comfyui):
    graph = guided("first unguided")
    graph["empty"] = node("Wan22ImageToVideoLatent", vae=["vae", 0], batch_size=1, **sizes(graph))
    graph["first"] = sampling(8, last=4, model=("watch", 0), latent=("empty", 0))
    with pytest.raises(NodeFailed, match="goes on from one that was not guided"):
        comfyui.run(graph | {"sample": sampling(8, first=4, latent=("first", 0))})


def test_another_video_in_the_latent_stops_a_low_denoise(comfyui):
    graph = with_encoded_draft(guided("other video"))
    graph["inverse"] = node("ImageInvert", image=graph["encoded"]["inputs"]["pixels"])
    graph["encoded"]["inputs"]["pixels"] = ["inverse", 0]
    with pytest.raises(NodeFailed, match="holds another video"):
        comfyui.run(graph | {"sample": ksampler(0.5, latent=("encoded", 0))})


@pytest.mark.parametrize("model", ["wan_t2v", "wan_vace"])
def test_a_model_that_cannot_see_the_photo_stops(comfyui, model):
    with pytest.raises(NodeFailed, match="would sample without the photo"):
        comfyui.run(on_wan_2_1("no photo", model))


def test_vace_is_guided_once_its_own_node_gives_it_the_photo(comfyui):
    graph = on_wan_2_1("vace with photo", "wan_vace")
    photo = {"control_video": [find(graph, "VIMFDraft"), 0], "vae": ["vae", 0], "strength": 1}
    graph["vace"] = node("WanVaceToVideo", batch_size=1, **photo, **PROMPTS, **sizes(graph))
    graph["sample"] = sampling(4, latent=("vace", 2), prompt=("vace", 0))
    found = calls(comfyui, graph)
    (draft,) = comfyui.values(with_encoded_draft(graph), draft=["encoded", 0])
    signal = found["given"][1] - found["level"][1] * found["given"][0]
    for own, channel in zip(signal, draft["samples"][0], strict=True):
        assert np.corrcoef(own.ravel(), channel.ravel())[0, 1] > 0.99


def test_the_144_channel_model_stops_without_the_photo(comfyui):
    graph = test_wan.sampling("empty latent")
    size = {"width": 64, "height": 64, "length": 5, "batch_size": 1}
    graph["empty"] = node("Wan22ImageToVideoLatent", vae=["vae", 0], **size)
    graph["sample"]["inputs"]["latent_image"] = ["empty", 0]
    with pytest.raises(NodeFailed, match="connect the latent from VIMF Conditioning"):
        comfyui.run(graph)


@pytest.mark.parametrize(("name", "model"), [("guided_5b", "wan48"), ("vace", "wan_vace")])
def test_a_saved_workflow_of_release_0_4_no_longer_blinks(comfyui, name, model):
    graph = json.loads((ROOT / "tests" / "stored" / f"{name}_0.4_api.json").read_text())
    graph[find(graph, "CLIPLoader")] = node("TinyTextEncoder")
    inputs(graph, "UNETLoader").update(unet_name=f"{model}.safetensors")
    inputs(graph, "KSampler").update(steps=3)
    inputs(graph, "VIMFClip").update(width=128, frames=69, fps=16)
    if name == "vace":
        inputs(graph, "VIMFControlVideo").update(width=64, length=69)
    else:
        graph[find(graph, "VAELoader")] = node("TinyVAE")
    saved, tiles = find(graph, "VAEDecodeTiled"), inputs(graph, "VAEDecodeTiled")
    graph["plain"] = node("VAEDecode", samples=tiles["samples"], vae=tiles["vae"])
    graph["chosen"] = node("VAEDecodeTiled", **tiles | {"temporal_size": 60})
    upgraded, plain, chosen = comfyui.values(graph, a=[saved, 0], b=["plain", 0], c=["chosen", 0])
    assert len(plain) == 69 and np.abs(upgraded - plain).max() < 1e-3 < 0.05 < np.ptp(
        chosen - plain
    )


def test_a_graph_without_our_nodes_is_queued_as_it_is(comfyui):
    vae, tiles = ["vae", 0], {"tile_size": 512, "overlap": 64, "temporal_overlap": 8}
    size = {"width": 32, "height": 32, "length": 5, "batch_size": 1, "strength": 1}
    graph = {
        "vae": node("VAELoader", vae_name="wan_2.1_vae.safetensors"),
        "text": node("TinyTextEncoder"),
        "yes": node("CLIPTextEncode", clip=["text", 0], text=""),
        "vace": node("WanVaceToVideo", vae=vae, **PROMPTS, **size),
        "decode": node("VAEDecodeTiled", samples=["vace", 2], vae=vae, temporal_size=64, **tiles),
        "show": node("PreviewImage", images=["decode", 0]),
    }
    queued = comfyui.wait(comfyui.queue(graph))["prompt"][2]
    assert queued["decode"]["inputs"] == graph["decode"]["inputs"]


def test_half_precision_images_give_the_same_videos(comfyui, tmp_path):
    photo = np.random.default_rng(0).integers(256, size=(96, 96, 3), dtype=np.uint8)
    conditioned = test_wan.sampling("half") | {"start": node("LoadImage", image="start.png")}
    graphs = [conditioned]
    for graph in (guided("half 5b"), on_wan_2_1("half 14b", "wan_i2v")):
        graph["half"] = node("AsIntermediate", image=graph["guide"]["inputs"]["draft"])
        graph["guide"]["inputs"]["draft"] = ["half", 0]
        graphs += [split(graph, 1), graph | {"sample": ksampler(0.7)}]
    with running_comfyui(tmp_path, flags=["--fp16-intermediates"]) as half:
        half.run({"1": node("WriteTinyWans")})
        for server in (comfyui, half):
            Image.fromarray(photo).save(server.base / "input" / "start.png")
        assert half.values(conditioned, start=["start", 0])[0].dtype == np.float16
        for graph in graphs:
            assert np.abs(frames(half, graph) - frames(comfyui, graph)).mean() < 1 / 255
