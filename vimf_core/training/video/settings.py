"""Defines the options of `vimf pairs` and `vimf train-video`, one for each field."""

import argparse
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from ...common import InputError
from ...scene.spec import MAX_FRAMES, MAX_SIDE, Spec, checked, suggest

ACTIONS = {
    "dominoes": "A row of blocks topples, one after another.",
    "collide": "One object runs into the next.",
    "support": "A stack of objects is hit, or falls by itself.",
    "link": "Rings fall around a post.",
    "contain": "Objects fall into a container.",
    "roll": "An object rolls or slides along.",
    "drop": "An object falls and lands.",
    "composition": "A thrown object hits another, next to a row of blocks.",
}
"""Each scenario's caption ends with this sentence."""
STOCK_WAN = "Wan-AI/Wan2.2-TI2V-5B-Diffusers"


def _four_n_plus_one(frames: int) -> int:
    if frames % 4 != 1:
        raise ValueError(f"Wan needs 4n+1 frames, such as {frames // 4 * 4 + 1}")
    return frames


def _scenario(name: str) -> str:
    if name not in ACTIONS:
        raise ValueError(f"unknown scenario {name!r}; {suggest(name, list(ACTIONS))}")
    return name


Count = Annotated[int, Field(ge=1, le=1_000_000)]
Whole = Annotated[int, Field(ge=0, le=2**31)]
Chance = Annotated[float, Field(ge=0, le=1)]
Rate = Annotated[float, Field(gt=0, le=1)]
Side = Annotated[int, Field(ge=32, le=MAX_SIDE, multiple_of=32)]


class ClipSettings(Spec):
    width: Side = Field(default=832, description="pixels, a multiple of 32")
    height: Side = Field(default=480, description="pixels, a multiple of 32")
    frames: Annotated[int, AfterValidator(_four_n_plus_one)] = Field(
        default=121, ge=5, le=MAX_FRAMES, description="4n+1"
    )
    seed: Whole = Field(default=0, description="for all that is random")


class PairSettings(ClipSettings):
    width: Side = Field(default=1280, description="pixels; markers are 5 wide at any size")
    height: Side = Field(default=704, description="pixels")
    count: Count = Field(default=100, description="clips")
    scenarios: tuple[Annotated[str, AfterValidator(_scenario)], ...] = Field(
        default=tuple(ACTIONS), min_length=1, description="taken in turn"
    )
    views: Count = Field(default=1, description="clips of each simulation, in other rooms")
    moving_cameras: Chance = Field(default=0.3, description="the share of clips with one")
    samples: int = Field(default=2, ge=1, le=256, description="rays for each pixel")
    workers: int = Field(default=1, ge=1, le=60, description="processes")


class VideoSettings(ClipSettings):
    base: str = Field(default=STOCK_WAN, description="a diffusers folder, or its name on the hub")
    start: Path | None = Field(
        default=None, description="a checkpoint that ComfyUI loads, in place of the base's weights"
    )
    full: bool = Field(default=False, description="train every weight, in place of a LoRA")
    rank: int = Field(default=64, ge=1, le=1024, description="of the LoRA")
    streams: Literal["both", "visible", "none"] = Field(
        default="both", description="the motion videos that the model gets"
    )
    steps: Count = Field(default=10_500, description="optimiser steps")
    batch: int = Field(default=1, ge=1, le=4096, description="clips at once in each process")
    accumulate: int = Field(default=1, ge=1, le=4096, description="batches in a step")
    rate: Rate | None = Field(default=None, description="by default 1e-4, and 2e-5 with --full")
    patch_rate: Rate = Field(default=2e-4, description="the rate of the first layer")
    warmup: Whole = Field(default=100, description="steps in which the rates rise")
    cooldown: Whole = Field(default=0, description="last steps, in which they fall to 0")
    shift: float = Field(default=5, ge=0.1, le=100, description="toward high noise levels")
    control_dropout: Chance = Field(default=0.1, description="how often each stream is black")
    text_dropout: Chance = Field(default=0.3, description="how often the caption is empty")
    precision: Literal["bf16", "fp32"] = Field(default="bf16", description="of the arithmetic")
    keep_activations: bool = Field(
        default=False, description="no gradient checkpointing: faster, in far more memory"
    )
    held_out: Whole = Field(default=2, description="last clips, for samples and not for training")
    save_every: Count = Field(default=250, description="steps")
    sample_every: Whole = Field(default=1000, description="steps; 0 makes no samples")
    root: Path | None = Field(
        default=None, description="where the list's paths start; by default its own folder"
    )
    cache: Path | None = Field(default=None, description="for latents; by default DIR/cache")

    @model_validator(mode="after")
    def _can_be_loaded(self) -> Self:
        if self.streams == "none" and not self.full:
            raise ValueError("an adapter needs a stream; add --full, or choose other --streams")
        if self.control_dropout == 1:
            raise ValueError("--control-dropout 1 hides all motion; lower it")
        return self

    @property
    def block_rate(self) -> float:
        """The learning rate of all but the first layer."""
        return self.rate or (2e-5 if self.full else 1e-4)

    @property
    def stream_count(self) -> int:
        return ("none", "visible", "both").index(self.streams)


def option_name(field: str) -> str:
    return "--" + field.replace("_", "-")


def add_options(command: argparse.ArgumentParser, kind: type[Spec]) -> None:
    for name, field in kind.model_fields.items():
        default, text = field.default, field.description
        if default is False:
            command.add_argument(option_name(name), action="store_true", help=text)
        else:
            several = isinstance(default, tuple)
            shown = " ".join(default) if several else default
            text = text if default is None else f"{text} (default: {shown})"
            command.add_argument(option_name(name), nargs="+" if several else None, help=text)


def from_options[S: Spec](options: argparse.Namespace, kind: type[S]) -> S:
    try:
        return checked(kind, {name: getattr(options, name) for name in kind.model_fields}, "")
    except InputError as error:
        named = re.sub(r"^(\w+)\S*:", lambda field: f"{option_name(field[1])}:", str(error))
        raise InputError(named) from None


def check_same_run(saved: dict[str, Any], asked: dict[str, Any], folder: Path) -> None:
    """Refuses to go on with other settings than `folder` was begun with."""
    for key, value in asked.items():
        if saved.get(key) != value:
            raise InputError(
                f"{folder} was begun with {option_name(key)} {saved.get(key)}, not {value}; repeat "
                "the first command to go on with it, or choose another -o."
            )
