"""The workflows for Wan2.2 14B, LTX-2 and MiniMax H3, with tiny models of their architectures."""

import uuid

import av
import numpy as np
import pytest
from comfyui_server import NodeFailed, find, from_example, inputs, node
from helpers import read_video

from vimf_core.scene.video_models import Lengths
from vimf_core.video.layout import LatentLayout

LENGTHS = {"wan_14b": 9, "wan_14b_depth": 9, "ltx_2": 17, "ltx_2_depth": 17, "minimax_h3": 22}
SAMPLERS = ("KSampler", "KSamplerAdvanced", "SamplerCustomAdvanced")


def every(graph, *kinds):
    return [key for key, value in graph.items() if value["class_type"] in kinds]


def tiny(name, entrance=False):
    """A shipped workflow on a small clip, with stand-ins for its files."""
    graph, wan, ltx = from_example(name), name.startswith("wan"), name.startswith("ltx")
    inputs(graph, "VIMFClip").update(width=256 if ltx else 128, height=128 if ltx else 64)
    inputs(graph, "VIMFClip").update(frames=LENGTHS[name], fps=8)
    inputs(graph, "VIMFPush").update(speed=0.5)
    if entrance:
        inputs(graph, "VIMFExample").update(scenario="bottle")
        inputs(graph, "VIMFPush").update(object="2", action="drop", toward="", speed=0)
    model = {"wan_14b": "wan_i2v", "wan_14b_depth": "wan_fun_14b"}.get(name, "minimax")
    for key, each in graph.items():
        kind, given = each["class_type"], each["inputs"]
        if kind in ("CLIPLoader", "LTXAVTextEncoderLoader"):
            graph[key] = node("TinyTextEncoder" if wan else "TinyNarrowTextEncoder")
        elif kind == "LTXVAudioVAELoader" or "audio" in given.get("vae_name", ""):
            graph[key] = node("NoAudioVAE")
        elif kind == "VAELoader" and not wan:
            graph[key] = node("TinyMiniMaxVAE")
        elif kind == "UNETLoader":
            given["unet_name"] = f"{model}.safetensors"
        elif kind == "LoraLoaderModelOnly":
            given["lora_name"] = "ltx.safetensors" if ltx else "style.safetensors"
        elif kind in ("CheckpointLoaderSimple", "LatentUpscaleModelLoader"):
            given[next(iter(given))] = "ltx.safetensors"
    return graph


def latents(comfyui, graph, *links):
    """The parts of each latent. Nothing is decoded."""
    run, graph = uuid.uuid4().hex, dict(graph)
    for key in every(graph, "SaveVideo", "VIMFCheck"):
        del graph[key]
    saving = {
        f"part {i}": node("SaveParts", latent=each, run=f"{run}{i}") for i, each in enumerate(links)
    }
    comfyui.run(graph | saving)
    return [
        list(np.load(comfyui.base / "output" / f"{run}{i}.npz").values()) for i in range(len(links))
    ]


def exact(graph):
    """Gives the guide exact denoisers, and adds the encoded draft. Returns the guide's id."""
    guide = find(graph, "VIMFGuide")
    given = graph[guide]["inputs"]
    for name in given.keys() & {"model", "low_noise_model"}:
        graph[f"exact {name}"] = node("ExactDenoiser", model=given[name])
        given[name] = [f"exact {name}", 0]
    graph["draft"] = node("VAEEncode", pixels=given["draft"], vae=given["vae"])
    return guide


@pytest.mark.parametrize("name", LENGTHS)
def test_each_workflow_makes_a_video_of_the_clips_size(comfyui, name):
    graph = tiny(name)
    outputs, clip = comfyui.run(graph), inputs(graph, "VIMFClip")
    (saved,) = (k for k, v in graph.items() if v["inputs"].get("filename_prefix") == "vimf/video")
    video = read_video(path := comfyui.saved(outputs[saved]))
    assert video.shape == (LENGTHS[name], clip["height"], clip["width"], 3) and video.std() > 1
    with av.open(str(path)) as container:
        assert len(container.streams.audio) == (not name.startswith("wan"))


@pytest.mark.parametrize("name", ["wan_14b", "wan_14b_depth", "ltx_2_depth", "minimax_h3"])
def test_the_guide_equals_sampling_on_from_the_noised_draft_and_leaves_the_sound(comfyui, name):
    graph = tiny(name)
    guide, first = exact(graph), graph[every(graph, *SAMPLERS)[0]]["inputs"]
    graph[guide]["inputs"].update(start_level=0.9, hold_level=0.9)
    prompt = first.get("positive") or inputs(graph, "BasicGuider")["conditioning"]
    graph["noise"] = node("RandomNoise", noise_seed=3)
    graph["euler"] = node("KSamplerSelect", sampler_name="euler")
    graph["drafted"] = node("WithVideo", latent=first["latent_image"], video=["draft", 0])
    later = "0.9, 0.7, 0.4, 0"
    runs = {
        "guided": (guide, first["latent_image"], f"1, 0.96, {later}"),
        "unguided": ("exact model", first["latent_image"], f"1, 0.96, {later}"),
        "from the draft": ("exact model", ["drafted", 0], later),
    }
    for run, (model, latent, sigmas) in runs.items():
        graph[f"{run} guider"] = node("BasicGuider", model=[model, 0], conditioning=prompt)
        graph[f"{run} sigmas"] = node("ManualSigmas", sigmas=sigmas)
        given = {key: [f"{run} {key}", 0] for key in ("guider", "sigmas")}
        graph[run] = node(
            SAMPLERS[2], noise=["noise", 0], sampler=["euler", 0], latent_image=latent, **given
        )
    if name == "ltx_2_depth":
        # The guide's own latent may only reach guided samplers.
        empty = node("EmptyLTXVLatentVideo", width=256, height=128, length=17, batch_size=1)
        picture = {"vae": graph[guide]["inputs"]["vae"], "image": [find(graph, "VIMFClip"), 1]}
        photo = node(
            "LTXVImgToVideoInplace", latent=["empty", 0], strength=1, bypass=False, **picture
        )
        graph |= {"empty": empty, "photo": photo}
        inputs(graph, "LTXVAddGuide").update(latent=["photo", 0])
    guided, unguided, expected = latents(comfyui, graph, *([run, 0] for run in runs))
    frames = np.s_[:, :, : 7 if name == "minimax_h3" else 3]  # LTX's depth comes after these.
    assert guided[0][frames] == pytest.approx(expected[0][frames], abs=1e-4)
    assert np.abs(guided[0] - unguided[0])[frames].max() > 0.02
    assert len(guided) == 1 + (not name.startswith("wan"))
    assert all(map(np.array_equal, guided[1:], unguided[1:], strict=True))


def test_four_steps_of_14b_hold_nothing_below_the_hold_level(comfyui):
    graph = tiny("wan_14b")
    graph[guide := exact(graph)]["inputs"].update(start_level=0.98, hold_level=0.95)
    high, low = every(graph, *SAMPLERS)
    graph["one"] = node(SAMPLERS[1], **graph[high]["inputs"] | {"end_at_step": 1})
    rest = {"model": ["exact model", 0], "latent_image": ["one", 0], "start_at_step": 1}
    graph["rest"] = node(SAMPLERS[1], **graph[low]["inputs"] | rest)
    assert graph[low]["inputs"]["model"] == [guide, 2]
    (shipped,), (freed,) = latents(comfyui, graph, [low, 0], ["rest", 0])
    assert shipped == pytest.approx(freed, abs=1e-4)


def test_the_first_stage_follows_a_smaller_draft_and_the_second_only_refines(comfyui):
    graph = tiny("ltx_2")
    graph[guide := exact(graph)]["inputs"].update(start_level=0.98, hold_level=0.95, background=1)
    first, second = every(graph, *SAMPLERS)
    given, plain = (
        graph[guide]["inputs"],
        inputs(graph, "CFGGuider") | {"model": ["exact model", 0]},
    )
    half = {"upscale_method": "area", "scale_by": 0.5}
    graph["half"] = node("ImageScaleBy", image=given["draft"], **half)
    graph["draft"]["inputs"]["pixels"] = ["half", 0]
    graph["start"] = node("ManualSigmas", sigmas="1, 0.99")
    graph["started"] = node(SAMPLERS[2], **graph[first]["inputs"] | {"sigmas": ["start", 0]})
    graph["plain"] = node("CFGGuider", **plain)
    graph["refined"] = node(SAMPLERS[2], **graph[second]["inputs"] | {"guider": ["plain", 0]})
    links = ["started", 1], ["draft", 0], [second, 0], ["refined", 0]
    (guess, _), (draft,), shipped, unguided = latents(comfyui, graph, *links)
    assert guess.shape == draft.shape == (1, 128, 3, 2, 4)
    assert np.abs(guess - draft)[:, :, 1:].mean() < 0.15 * draft.std()
    assert shipped[0].shape == (1, 128, 3, 4, 8)
    assert all(map(np.array_equal, shipped, unguided, strict=True))


def test_an_entrance_ends_on_the_photo(comfyui):
    graph = tiny("ltx_2", entrance=True)
    exact(graph)
    (video, _), (draft,) = latents(comfyui, graph, [every(graph, *SAMPLERS)[1], 0], ["draft", 0])
    assert video[:, :, -1] == pytest.approx(draft[:, :, -1], abs=1e-4)
    assert np.abs(video - draft)[:, :, 1].mean() > 0.05


@pytest.mark.parametrize("name", ["wan_14b", "minimax_h3"])
@pytest.mark.parametrize("entrance", [False, True])
def test_only_an_entrance_gives_the_model_a_last_frame(comfyui, name, entrance):
    graph = tiny(name, entrance)
    sampled = [every(graph, *SAMPLERS)[-1], 0]
    ((shipped, *_),) = latents(comfyui, graph, sampled)
    for each in graph.values():
        each["inputs"] = {
            k: v for k, v in each["inputs"].items() if k not in ("end_image", "last_frame")
        }
    ((without, *_),) = latents(comfyui, graph, sampled)
    assert np.array_equal(shipped, without) != entrance


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("Wan2.2 5B", (1280, 704, 121, 24)),
        ("Wan 14B", (848, 464, 81, 16)),
        ("LTX-2", (1280, 704, 121, 25)),
        ("MiniMax H3", (1280, 704, 124, 24)),
    ],
)
def test_a_clip_takes_its_size_length_and_rate_from_the_model(comfyui, model, expected):
    graph = tiny("minimax_h3")
    clip = find(graph, "VIMFClip")
    for key in every(graph, "SaveVideo", "VIMFCheck"):
        del graph[key]
    graph[clip]["inputs"].update(model=model, width=0, height=0, frames=0, fps=0)
    slots = {"width": 4, "height": 5, "frames": 6, "fps": 2}
    found = comfyui.values(graph, **{key: [clip, slot] for key, slot in slots.items()})
    assert tuple(map(float, found)) == expected


@pytest.mark.parametrize(("name", "lengths"), [("ltx_2", r"8n\+1"), ("minimax_h3", r"17n\+5")])
def test_a_clip_for_another_model_is_refused_with_the_cure(comfyui, name, lengths):
    graph = tiny(name)
    model = inputs(graph, "VIMFClip")["model"]
    inputs(graph, "VIMFClip").update(model="Wan2.2 5B", frames=21)
    with pytest.raises(
        NodeFailed, match=f"{lengths} frames; set the Clip node's 'model' to {model}"
    ):
        comfyui.run(graph)


def test_minimax_stops_without_the_photo_or_without_its_sound(comfyui):
    graph = tiny("minimax_h3")
    del inputs(graph, "MiniMaxH3ImageToVideo")["first_frame"]
    with pytest.raises(NodeFailed, match="without the photo.*MiniMaxH3ImageToVideo"):
        comfyui.run(graph)
    graph = tiny("minimax_h3")
    inputs(graph, SAMPLERS[2]).update(latent_image=[find(graph, "VIMFGuide"), 1])
    with pytest.raises(NodeFailed, match="also makes sound"):
        comfyui.run(graph)


@pytest.mark.parametrize(
    ("name", "layout"),
    [
        ("wan_14b", LatentLayout(Lengths(4, 1), 4, 8)),
        ("ltx_2", LatentLayout(Lengths(8, 1), 8, 32)),
        ("minimax_h3", LatentLayout(Lengths(17, 5), 4, 16)),
    ],
)
def test_a_frame_first_shows_in_the_latent_frame_that_the_layout_names(comfyui, name, layout):
    graph, count = tiny(name), LENGTHS[name]
    frames = [count, 1, 4, 5, 8, count - 5, count - 4, count - 1]
    for frame in frames:
        size = {"width": 64, "height": 64}
        graph[f"dark {frame}"] = node("EmptyImage", batch_size=frame, color=0, **size)
        video = [f"dark {frame}", 0]
        if frame < count:
            graph[f"light {frame}"] = node(
                "EmptyImage", batch_size=count - frame, color=255, **size
            )
            graph[f"both {frame}"] = node("ImageBatch", image1=video, image2=[f"light {frame}", 0])
            video = [f"both {frame}", 0]
        graph[f"encoded {frame}"] = node(
            "VAEEncode", pixels=video, vae=inputs(graph, "VIMFGuide")["vae"]
        )
    (dark,), *others = latents(comfyui, graph, *([f"encoded {frame}", 0] for frame in frames))
    assert dark.shape[2:] == layout.cells(count, 64, 64)
    changed = [np.abs(each - dark).max(axis=(0, 1, 3, 4)) > 1e-6 for (each,) in others]
    assert [each.argmax() for each in changed] == list(map(layout.cell_of, frames[1:]))
