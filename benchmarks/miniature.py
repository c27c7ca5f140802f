"""Trains a miniature Wan, and samples it in real ComfyUI: python benchmarks/miniature.py DIR

It goes on where it stopped. The picture is DIR/miniature.png.
"""

import argparse
import importlib
import shutil
import sys
import tempfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import miniature_codec
import numpy as np
from common import print_table
from miniature_scores import Case, cases, errors, shrunk
from miniature_training import CLIPS, train_all
from PIL import Image, ImageDraw

from vimf_core.common import Array
from vimf_core.scene.saved import write_scene
from vimf_core.video.guidance import PUBLISHED_LEVELS

sys.path.append(str(Path(__file__).parents[1] / "tests"))
server = importlib.import_module("comfyui_server")
node = server.node

STILL, DRAFT, FREE = "Frame 0, repeated", "Draft, lifted", "No control"
VISIBLE, BOTH = "Visible stream", "Both streams"
Graph = dict[str, Any]


def _sampled(
    name: str, model: list[Any], prompts: list[Any], latent: list[Any], seed: int
) -> Graph:
    """The authors' sampler, without CFG since there are no captions."""
    return {
        f"{name} shift": node("ModelSamplingSD3", model=model, shift=5),
        f"{name} sample": node(
            "KSampler",
            model=[f"{name} shift", 0],
            positive=prompts,
            negative=prompts,
            latent_image=latent,
            seed=seed,
            steps=30,
            cfg=1,
            denoise=1,
            sampler_name="euler",
            scheduler="simple",
        ),
        name: node("VAEDecode", samples=[f"{name} sample", 0], vae=["parts", 0]),
    }


def _clip(scene: str, case: Case, number: int) -> Graph:
    """From the file of the "known" or the "lifted" scene to its streams and its draft."""
    clip, own = case.film.clip, {"clip": [f"{scene} clip", 0]}
    size = CLIPS.model_dump(include={"width", "height", "frames"})
    pace = {"fps": clip.fps, "time_scale": clip.time_scale}
    seconds = clip.rollout.duration + 0.1
    return {
        scene: node("VIMFLoadScene", file=f"{scene}{number}.vimf"),
        f"{scene} rollout": node(
            "PGDSRollout", scene=[scene, 0], seconds=seconds, variation=0, seed=0
        ),
        f"{scene} clip": node("VIMFClip", rollout=[f"{scene} rollout", 0], **size, **pace),
        f"{scene} visible": node("VisibleTracks", **own),
        f"{scene} emergent": node("EmergentTracks", **own),
        f"{scene} draft": node("VIMFDraft", **own),
    }


def _controlled(name: str, scene: str, streams: str, seed: int) -> Graph:
    given = ("visible", "emergent") if streams == "both" else ("visible",)
    condition = node(
        "VIMFConditioning",
        model=[streams, 0],
        positive=["parts", 1],
        negative=["parts", 1],
        vae=["parts", 0],
        start_image=[f"{scene} clip", 1],
        **{stream: [f"{scene} {stream}", 0] for stream in given},
    )
    key = f"{name} condition"
    return {key: condition} | _sampled(name, [streams, 0], [key, 0], [key, 2], seed)


def _guided(name: str, scene: str, levels: dict[str, float], seed: int) -> Graph:
    links = {"clip": [f"{scene} clip", 0], "draft": [f"{scene} draft", 0]}
    guide = node("VIMFGuide", model=["none", 0], vae=["parts", 0], **links, **levels)
    key = f"{name} guide"
    return {key: guide} | _sampled(name, [key, 0], ["parts", 1], [key, 1], seed)


def videos(comfyui: Any, case: Case, number: int, more_levels: list[Any]) -> dict[str, Array]:
    """[T,h,w,3] for each method, all from the same noise."""
    for scene in ("known", "lifted"):
        write_scene(getattr(case, scene), comfyui.base / "input" / f"{scene}{number}.vimf")
    inputs = comfyui.call("/object_info/VIMFGuide")["VIMFGuide"]["input"]["required"]
    shipped = {k: inputs[k][1]["default"] for k in ("start_level", "hold_level", "background")}
    guided, first_frame = "Guided, lifted", [f"{BOTH}, lifted condition", 2]
    methods = {
        FREE: _sampled(FREE, ["none", 0], ["parts", 1], first_frame, number),
        guided: _guided(guided, "lifted", shipped, number),
    }
    for start, hold in (PUBLISHED_LEVELS, *more_levels):
        name, levels = (
            f"{guided}, at {start} and {hold}",
            {"start_level": start, "hold_level": hold},
        )
        methods[name] = _guided(name, "lifted", shipped | levels, number)
    name = "Guided"
    methods[name] = _guided(name, "known", shipped, number)
    for name, scene, streams in (
        (VISIBLE, "known", "visible"),
        (BOTH, "known", "both"),
        (f"{BOTH}, lifted", "lifted", "both"),
    ):
        methods[name] = _controlled(name, scene, streams, number)
    graph = {
        "parts": node("MiniatureParts"),
        "none": node("UNETLoader", unet_name="none.safetensors", weight_dtype="default"),
        **{
            name: node("VIMFWanLoader", model_name=f"{name}.safetensors", weight_dtype="default")
            for name in ("visible", "both")
        },
        **_clip("known", case, number),
        **_clip("lifted", case, number),
        **{key: value for part in methods.values() for key, value in part.items()},
    }
    links = {str(i): [name, 0] for i, name in enumerate(["lifted draft", *methods])}
    draft, *made = comfyui.values(graph, **links)
    plain = {STILL: case.truth[[0] * len(draft)], DRAFT: shrunk(draft)}
    return plain | dict(zip(methods, made, strict=True))


def sampled_cases(
    checkpoints: dict[str, Path], chosen: list[Case], more_levels: list[Any]
) -> Iterator[dict[str, Array]]:
    with tempfile.TemporaryDirectory() as name:
        base = Path(name)
        (base / "custom_nodes").mkdir()
        shutil.copy(miniature_codec.__file__, base / "custom_nodes")
        with server.running_comfyui(base) as comfyui:
            for streams, path in checkpoints.items():
                shutil.copy(path, base / "models" / "diffusion_models" / f"{streams}.safetensors")
            for number, case in enumerate(chosen):
                yield videos(comfyui, case, number, more_levels)


def _interval(values: Array, over: Array | None = None) -> str:
    """The mean over the scenes [N], or a ratio of means, with a 95% bootstrap interval."""
    over = np.ones(len(values)) if over is None else over
    known = np.flatnonzero(~np.isnan(values + over))
    if not len(known):
        return "-"
    draws = np.random.default_rng(0).choice(known, (2000, len(known)))
    low, high = np.percentile(values[draws].sum(1) / over[draws].sum(1), [2.5, 97.5])
    return f"{values[known].sum() / over[known].sum():.2f} ({low:.2f} to {high:.2f})"


def print_scores(scores: dict[str, Array]) -> None:
    """`scores` are [N,4] from `errors`."""
    columns = ["Position, px", "Cut by", "Objects lost, %", "All pixels", "Hidden pixels"]
    rows = (
        [name, _interval(own[:, 0]), _interval(scores[FREE][:, 0], own[:, 0])]
        + [f"{np.nanmean(own[:, 1]):.0f}", _interval(own[:, 2]), _interval(own[:, 3])]
        for name, own in scores.items()
    )
    print_table(["Method", *columns], rows)
    change = scores[BOTH] - scores[VISIBLE]
    print_table(
        ["Paired", "Position, px", "All pixels", "Hidden pixels"],
        [["Both minus visible", *(_interval(change[:, i]) for i in (0, 2, 3))]],
    )


def picture(chosen: list[Case], made: list[dict[str, Array]]) -> Image.Image:
    """A row for each method, with the middle and the last frame of each scene."""
    rows = {"Truth": [case.truth for case in chosen]}
    rows |= {name: [each[name] for each in made] for name in made[0]}
    gap = ((0, 1), (0, 2), (0, 0))
    strips = [
        np.hstack([np.pad(np.hstack([v[2], v[-1]]), gap, constant_values=1) for v in row])
        for row in rows.values()
    ]
    pixels = (255 * np.vstack(strips)).round().astype(np.uint8).repeat(2, 0).repeat(2, 1)
    result = Image.fromarray(np.pad(pixels, ((0, 0), (130, 0), (0, 0)), constant_values=255))
    for place, name in enumerate(rows):
        corner = 4, (place + 0.3) * result.height / len(rows)
        ImageDraw.Draw(result).text(corner, name.replace(", at", "\nat"), "black", font_size=13)
    return result


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--clips", type=int, default=CLIPS.count)
    parser.add_argument("--steps", type=int, nargs=2, default=(4000, 2400))
    parser.add_argument("--scenes", type=int, default=100)
    parser.add_argument("--seed", type=int, default=2, help="settings were chosen on seed 1")
    parser.add_argument(
        "--levels", type=float, nargs=2, action="append", default=[], help="more for the guide"
    )
    options = parser.parse_args(arguments)
    checkpoints = train_all(options.folder, options.steps[0], options.steps[1], options.clips)
    offered = list(islice(cases(options.seed), options.scenes))
    chosen = [case for case in offered if case]
    print(f"{len(chosen)} of {len(offered)} scenes could be lifted.")
    made = list(sampled_cases(checkpoints, chosen, options.levels))
    pairs = list(zip(chosen, made, strict=True))
    print_scores({name: np.array([errors(c, m[name]) for c, m in pairs]) for name in made[0]})
    picture(chosen[:5], made[:5]).save(options.folder / "miniature.png")


if __name__ == "__main__":
    main()
