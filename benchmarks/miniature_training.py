"""Trains the miniature Wan: once from nothing, and then three ways on the same budget."""

import sys
from pathlib import Path

import torch
from miniature_codec import PixelEncoders
from safetensors.torch import save_file

from vimf_core.training.video.model import sized_wan, wan_state
from vimf_core.training.video.pairs import write_pairs
from vimf_core.training.video.settings import PairSettings, VideoSettings
from vimf_core.training.video.trainer import train

CLIPS = PairSettings(
    width=256,
    height=160,
    frames=5,
    count=2000,
    views=2,
    samples=1,
    moving_cameras=0,
    scenarios=("collide", "roll", "drop", "collide"),
)
STREAMS = ("both", "none", "visible")


def train_all(folder: Path, first: int, then: int, clips: int = CLIPS.count) -> dict[str, Path]:
    """The checkpoints by their streams. `first` and `then` are steps. What is done is kept."""
    metadata = write_pairs(CLIPS.model_copy(update={"count": clips}), folder / "pairs", _say)
    torch.manual_seed(0)
    random = folder / "random.safetensors"
    save_file(wan_state(sized_wan(256, 512, 3)), random)
    shared = VideoSettings(
        **CLIPS.model_dump(include={"width", "height", "frames"}),
        full=True,
        batch=8,
        keep_activations=True,
        held_out=min(16, clips // 2),
        cache=folder / "cache",
    )

    def run(name: str, **own: object) -> Path:
        _say(f"Training {name}")
        return train(
            [metadata], folder / name, shared.model_copy(update=own), _say, PixelEncoders()
        )

    base = run("base", start=random, streams="none", steps=first, rate=1e-3, patch_rate=5e-4)
    tuning = {"start": base, "steps": then, "cooldown": then // 2, "seed": 1}
    return {s: run(s, streams=s, rate=8e-4, patch_rate=3e-4, **tuning) for s in STREAMS}


def _say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)
