"""The 144 channels, through core's KSampler and a tiny random Wan."""

import numpy as np
import pytest
from comfyui_server import NodeFailed, node, up_to

RED, BLUE, BLACK = 0xFF0000, 0x0000FF, 0


def video(colour, frames=5, width=64):
    return node("EmptyImage", width=width, height=64, batch_size=frames, color=colour)


def sampling(run, model="wan144", visible=RED, emergent=BLUE):
    """One step with CFG, so that the network runs once for each prompt."""
    graph = {
        "wan": node("VIMFWanLoader", model_name=f"{model}.safetensors", weight_dtype="default"),
        "vae": node("TinyVAE"),
        "text": node("TinyTextEncoder"),
        "yes": node("CLIPTextEncode", clip=["text", 0], text="a ball"),
        "no": node("CLIPTextEncode", clip=["text", 0], text=""),
        "start": video(0x808040, frames=1),
        "visible": video(visible),
        "emergent": video(emergent or BLACK),
        "watch": node("Watch", model=["wan", 0], run=run),
        "save": node("SaveCalls", calls=["watch", 1], latent=["sample", 0], run=run),
    }
    links = {"model": "wan", "positive": "yes", "negative": "no", "start_image": "start"}
    links |= {name: name for name in ["vae", "visible"] + ["emergent"] * (emergent is not None)}
    graph["condition"] = node("VIMFConditioning", **{k: [v, 0] for k, v in links.items()})
    outputs = enumerate(["positive", "negative", "latent_image"])
    graph["sample"] = node(
        "KSampler",
        model=["watch", 0],
        **{name: ["condition", slot] for slot, name in outputs},
        seed=1,
        steps=1,
        cfg=3,
        denoise=1,
        sampler_name="euler",
        scheduler="simple",
    )
    for name in ("visible", "emergent", "start"):
        graph[f"encode {name}"] = node(
            "SaveEncoded", vae=["vae", 0], image=[name, 0], run=run + name
        )
    return graph


def passes(comfyui, graph):
    comfyui.run(graph)
    run, folder = graph["save"]["inputs"]["run"], comfyui.base / "output"
    found = dict(np.load(folder / f"{run}.npz"))
    assert len(set(found["text"])) == len(found["given"]) == 2
    return found | {
        n: np.load(folder / f"{run}{n}.npy")[0] for n in ("visible", "emergent", "start")
    }


@pytest.fixture(scope="module")
def usual(comfyui):
    return passes(comfyui, sampling("usual"))


def test_both_passes_get_the_photo_and_each_stream_in_its_channels(usual):
    for given in usual["given"]:
        assert given[:48, :1] == pytest.approx(usual["start"], abs=1e-4)
        assert given[48:96] == pytest.approx(usual["visible"], abs=1e-4)
        assert given[96:] == pytest.approx(usual["emergent"], abs=1e-4)


@pytest.mark.parametrize(("stream", "group"), [("visible", 1), ("emergent", 2)])
def test_each_stream_changes_both_passes(comfyui, usual, stream, group):
    other = passes(comfyui, sampling(f"other {stream}", **{stream: 0x00FF00}))
    changed = (other["given"] != usual["given"]).reshape(2, 3, -1).any(axis=2)
    assert (changed == (np.arange(3) == group)).all()
    assert (np.abs(other["result"] - usual["result"]).reshape(2, -1).mean(axis=1) > 1e-3).all()


def test_a_missing_emergent_stream_is_black_video(comfyui):
    found = passes(comfyui, sampling("missing", "wan_visible_only", emergent=None))
    assert np.abs(found["emergent"]).mean() > 0.01
    assert found["given"][0, 96:] == pytest.approx(found["emergent"], abs=1e-4)


def test_widening_leaves_the_forward_pass_unchanged(comfyui):
    """The streams are encoded for the trained model, and then given to the widened one."""
    widened, stock = sampling("widened"), sampling("stock")
    widened["other"] = node("VIMFWanLoader", model_name="wan48.safetensors", weight_dtype="default")
    stock["other"] = node("UNETLoader", unet_name="wan48.safetensors", weight_dtype="default")
    for graph in (widened, stock):
        graph["watch"]["inputs"]["model"] = ["other", 0]
        for slot, name in enumerate(["positive", "negative"]):
            graph[f"bare {name}"] = node("WithoutCheck", conditioning=["condition", slot])
            graph["sample"]["inputs"][name] = [f"bare {name}", 0]
    widened, stock = passes(comfyui, widened), passes(comfyui, stock)
    assert (widened["given"].shape[1], stock["given"].shape[1]) == (144, 48)
    assert np.abs(widened["given"][:, 48:]).mean() > 0.1 and stock["result"].std() > 0.1
    assert widened["result"] == pytest.approx(stock["result"], abs=1e-4)


def test_the_authors_sharded_folder_loads_as_it_is(comfyui, usual):
    offered = comfyui.call("/object_info/VIMFWanLoader")["VIMFWanLoader"]["input"]["required"][
        "model_name"
    ][1]["options"]
    (name,) = (name for name in offered if name.startswith("checkpoint-10500"))
    found = passes(comfyui, sampling("sharded", name.removesuffix(".safetensors")))
    assert np.array_equal(found["result"], usual["result"])


def adapted(name="adapter", dtype="default"):
    stock = node("UNETLoader", unet_name="wan48.safetensors", weight_dtype=dtype)
    return {
        "stock": stock,
        "wan": node("VIMFWanAdapter", model=["stock", 0], adapter_name=f"{name}.safetensors"),
    }


def test_an_adapter_equals_its_merged_checkpoint_and_leaves_the_stock_model_alone(comfyui, usual):
    merged = passes(comfyui, sampling("merged", "merged"))["result"]
    assert np.abs(merged - usual["result"]).mean() > 0.01
    assert passes(comfyui, sampling("adapted") | adapted())["result"] == pytest.approx(
        merged, abs=1e-4
    )
    assert (
        np.abs(
            passes(comfyui, sampling("fp8") | adapted(dtype="fp8_e4m3fn"))["result"] - merged
        ).mean()
        < 0.1
    )
    graph = sampling("stock again") | adapted()
    graph["watch"]["inputs"]["model"] = ["stock", 0]
    graph["sample"]["inputs"].update(positive=["yes", 0], negative=["no", 0])
    assert passes(comfyui, graph)["given"].shape[1] == 48


def test_the_papers_schedule(comfyui):
    (sigmas,) = comfyui.values(
        {"sigmas": node("VIMFPaperSigmas", steps=30, shift=5)}, sigmas=["sigmas", 0]
    )
    assert sigmas[[0, 1, 28, 29, 30]] == pytest.approx([1, 0.99294, 0.16977, 0.02441, 0], abs=1e-5)


@pytest.mark.parametrize("prompt", ["positive", "negative"])
@pytest.mark.parametrize("model", [{}, adapted()], ids=["checkpoint", "adapter"])
def test_a_trained_model_without_the_streams_stops(comfyui, model, prompt):
    graph = sampling("no streams") | model
    graph["sample"]["inputs"][prompt] = ["yes", 0]
    with pytest.raises(NodeFailed, match="KSampler: .*through VIMF Conditioning"):
        comfyui.run(graph)


def test_the_streams_stop_a_stock_model_in_the_sampler(comfyui):
    graph = sampling("other model") | {"stock": adapted()["stock"]}
    graph["watch"]["inputs"]["model"] = ["stock", 0]
    with pytest.raises(NodeFailed, match="KSampler: .*has 48 input channels"):
        comfyui.run(graph)


def loader(kind, name):
    key = "unet_name" if kind == "UNETLoader" else "model_name"
    return {"wan": node(kind, **{key: f"{name}.safetensors"}, weight_dtype="default")}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (loader("VIMFWanLoader", "wan48"), "VIMFConditioning: .*tracking weights are all zero"),
        (loader("UNETLoader", "wan48"), "has 48 input channels"),
        (loader("VIMFWanLoader", "wan_visible_only"), "disconnect 'emergent'"),
        (loader("VIMFWanLoader", "other"), "not a Wan2.2-TI2V-5B"),
        (adapted("style"), "no first layer with 144 channels"),
        (adapted("deeper"), "LoRA does not fit"),
        ({"vae": node("VAELoader", vae_name="wan_2.1_vae.safetensors")}, "load wan2.2_vae"),
        ({"visible": video(RED, frames=6)}, "4n.1 frames"),
        ({"emergent": video(RED, frames=9)}, "differ in size or length"),
        ({"start": video(RED, frames=1, width=128)}, "first_frame"),
    ],
)
def test_what_would_ignore_or_misplace_the_motion_stops_before_sampling(comfyui, change, message):
    with pytest.raises(NodeFailed, match=message):
        comfyui.run(up_to(sampling("refused") | change, "SaveCalls"))
