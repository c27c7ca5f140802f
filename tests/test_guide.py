"""Guidance from the draft, through core's samplers and tiny random Wans."""

import numpy as np
import pytest
from comfyui_server import NodeFailed, find, from_example, inputs, node, up_to

from vimf_core.common import InputError
from vimf_core.video.guidance import Levels, Phase

START, HOLD, FREE = Phase


def guided(run, steps=6, sampler="euler", model="wan48", dtype="default"):
    graph = up_to(from_example("guided_5b"), "VIMFDraft")
    inputs(graph, "VIMFClip").update(width=256, frames=9, fps=2)
    inputs(graph, "VIMFPush").update(speed=0.5)
    clip, draft = ([find(graph, name), 0] for name in ("VIMFClip", "VIMFDraft"))
    levels = {"start_level": 0.98, "hold_level": 0.95, "background": 0.3}
    return graph | {
        "wan": node("UNETLoader", unet_name=f"{model}.safetensors", weight_dtype=dtype),
        "shift": node("ModelSamplingSD3", model=["wan", 0], shift=5),
        "watch": node("Watch", model=["shift", 0], run=run),
        "vae": node("TinyVAE"),
        "text": node("TinyTextEncoder"),
        "yes": node("CLIPTextEncode", clip=["text", 0], text="a ball"),
        "guide": node(
            "VIMFGuide", model=["watch", 0], vae=["vae", 0], clip=clip, draft=draft, **levels
        ),
        "sample": sampling(steps, sampler),
        "save": node("SaveCalls", calls=["watch", 1], latent=["sample", 0], run=run),
        "encode": node("SaveEncoded", vae=["vae", 0], image=draft, run=f"{run} draft"),
    }


def sampling(
    steps,
    sampler="euler",
    first=0,
    last=99,
    model=("guide", 0),
    latent=("guide", 1),
    prompt=("yes", 0),
):
    return node(
        "KSamplerAdvanced",
        model=list(model),
        latent_image=list(latent),
        positive=list(prompt),
        negative=list(prompt),
        add_noise="disable" if first else "enable",
        return_with_leftover_noise="enable",
        noise_seed=1,
        steps=steps,
        start_at_step=first,
        end_at_step=last,
        cfg=1,
        sampler_name=sampler,
        scheduler="simple",
    )


def calls(comfyui, graph):
    comfyui.run(graph)
    return dict(np.load(comfyui.base / "output" / f"{graph['save']['inputs']['run']}.npz"))


def on_draft(comfyui, graph):
    """[steps,t-1,h,w] bool: where the network's input is the noised draft."""
    found = calls(comfyui, graph)
    draft = np.load(comfyui.base / "output" / f"{graph['save']['inputs']['run']} draft.npy")
    assert found["given"][:, :, 0] == pytest.approx(
        draft[[0] * len(found["given"]), :, 0], abs=1e-4
    )
    level, given = found["level"].reshape(-1, 1, 1, 1, 1), found["given"]
    return np.abs(given - level * given[0] - (1 - level) * draft).max(axis=1)[:, 1:] < 1e-4


@pytest.mark.parametrize(
    ("steps", "started", "held"), [(4, 1, 1), (6, 1, 1), (8, 1, 1), (30, 3, 3)]
)
@pytest.mark.parametrize("sampler", ["euler", "uni_pc", "dpmpp_2m"])
def test_every_schedule_starts_from_the_draft_and_holds_the_motion(
    comfyui, sampler, steps, started, held
):
    same = on_draft(comfyui, guided(f"{sampler}{steps}", steps, sampler))[1:]
    share = same.mean(axis=(1, 2, 3))
    assert (share[:started] == 1).all() and (share[started + held :] == 0).all()
    assert ((share[started:][:held] > 0.05) & (share[started:][:held] < 0.6)).all()
    # In the last frame: where the ball was, and not the wall.
    assert same[started, -1, 4, 2] and not same[started, -1, 0].any()


def test_by_default_a_small_clip_is_guided_for_longer(comfyui):
    graph = guided("default levels", 30)
    graph["guide"]["inputs"].update(start_level=0, hold_level=0)
    share = on_draft(comfyui, graph)[1:].mean(axis=(1, 2, 3))
    assert ((share == 1).sum(), (share > 0).sum()) == (13, 20)


def test_default_levels_keep_the_signal_in_an_object():
    full, quarter = (Levels.for_latent(16 * 21 * 60 * 104 // n) for n in (1, 4))
    assert full == Levels.for_latent(48 * 31 * 44 * 80) == Levels(0.98, 0.95)
    assert 1 / quarter.hold - 1 == pytest.approx(2 * (1 / full.hold - 1))
    assert Levels.for_latent(1, 0.97, 0.9) == Levels(0.97, 0.9)
    assert Levels.for_latent(1, hold=0.9) == Levels(0.9, 0.9)
    assert Levels.for_latent(10**7, start=0.9) == Levels(0.9, 0.9)


def test_the_background_is_held_lightly(comfyui):
    ends = []
    for share in (0, 0.3, 1):
        graph = guided(f"background{share}", 4)
        graph["guide"]["inputs"]["background"] = share
        ends.append(calls(comfyui, graph)["given"][2, :, 1:, 0])
    assert np.abs(ends[2] - ends[0]).mean() > 0.01
    assert ends[1] == pytest.approx(0.7 * ends[0] + 0.3 * ends[2], abs=1e-4)


def test_it_works_with_a_lora_on_fp8_weights(comfyui):
    plain, graph = guided("fp8", dtype="fp8_e4m3fn"), guided("lora", dtype="fp8_e4m3fn")
    graph["lora"] = node(
        "LoraLoaderModelOnly", model=["guide", 0], lora_name="style.safetensors", strength_model=1
    )
    graph["sample"] = sampling(6, model=("lora", 0))
    assert on_draft(comfyui, graph)[1].all()
    assert np.abs(calls(comfyui, graph)["sampled"] - calls(comfyui, plain)["sampled"]).mean() > 0.01


def split(graph, at, steps=8, second=("guide", 0), **more):
    halves = {"first": sampling(steps, last=at, **more)}
    return (
        graph
        | halves
        | {"sample": sampling(steps, first=at, model=second, **more | {"latent": ("first", 0)})}
    )


@pytest.mark.parametrize("at", [1, 2, 4])
def test_split_sampling_equals_one_sampler(comfyui, at):
    whole = calls(comfyui, guided("whole", 8))["sampled"]
    assert calls(comfyui, split(guided(f"split{at}"), at))["sampled"] == pytest.approx(
        whole, abs=2e-3
    )


def test_the_two_experts_of_14b_are_guided(comfyui):
    graph = guided("14b", model="wan_i2v")
    del graph["encode"]
    clip = find(graph, "VIMFClip")
    graph["vae"] = node("VAELoader", vae_name="wan_2.1_vae.safetensors")
    sizes = {name: [clip, slot] for slot, name in enumerate(["width", "height", "length"], 4)}
    graph["i2v"] = node(
        "WanImageToVideo",
        positive=["yes", 0],
        negative=["yes", 0],
        vae=["vae", 0],
        start_image=[clip, 1],
        batch_size=1,
        **sizes,
    )
    graph["guide"]["inputs"]["low_noise_model"] = ["watch", 0]
    graph = split(graph, 1, second=("guide", 2), latent=("i2v", 2), prompt=("i2v", 0))
    found = calls(comfyui, graph)
    given, level = found["given"][:, :16], found["level"].reshape(-1, 1, 1, 1, 1)
    assert given.shape == (8, 16, 3, 16, 32)
    # What is left after the noise is the draft in both steps, wherever it was held.
    clean = (given[1:3] - level[1:3] * given[0]) / (1 - level[1:3])
    assert 0.05 < (np.abs(clean[1] - clean[0]).max(axis=0) < 5e-3).mean() < 0.6


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"vae": node("VAELoader", vae_name="wan_2.1_vae.safetensors")}, "load wan2.2_vae"),
        (
            {"wan": node("UNETLoader", unet_name="wan_i2v.safetensors", weight_dtype="default")},
            "load wan_2.1_vae",
        ),
        ({"sample": sampling(2)}, "at least 3 steps"),
        (
            {
                "first": sampling(8, last=4, model=("watch", 0)),
                "sample": sampling(8, first=4, latent=("first", 0)),
            },
            "first sampler too",
        ),
        (
            {
                "other": node(
                    "Wan22ImageToVideoLatent",
                    vae=["vae", 0],
                    width=64,
                    height=64,
                    length=9,
                    batch_size=1,
                ),
                "sample": sampling(4, latent=("other", 0)),
            },
            "differs from the draft",
        ),
    ],
)
def test_guidance_never_misses_in_silence(comfyui, change, message):
    graph = guided("refused") | change
    del graph["encode"]
    with pytest.raises(NodeFailed, match=message):
        comfyui.run(graph)


def test_phases_come_in_order_for_any_schedule_and_split():
    random = np.random.default_rng(0)
    for _ in range(300):
        shift, even = (
            random.uniform(1, 12),
            np.linspace(random.choice([1, 0.7]), 0, random.integers(4, 50)),
        )
        sigmas = (shift * even / (1 + (shift - 1) * even)).tolist()
        levels = Levels(*sorted(random.uniform(0.85, 1, 2), reverse=True))
        phases, at = levels.phases(sigmas, None), random.integers(1, len(sigmas) - 1)
        assert phases == sorted(phases, key=list(Phase).index) and set(phases) == {
            START,
            HOLD,
            FREE,
        }
        assert phases[at:] == levels.phases(sigmas[at:], phases[at - 1])
    with pytest.raises(InputError, match="no higher than the start"):
        Levels(0.9, 0.95)


def test_default_levels_leave_the_last_step_free_however_few_there_are():
    phases = Levels.for_latent(1000).phases([1, 0.95, 0.9, 0], None)
    assert phases == [Phase.START, Phase.HOLD, Phase.FREE]
