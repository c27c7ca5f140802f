"""Defines the options of `vimf train-pgds`."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from ..common import InputError

DEFAULTS: dict[str, dict[str, Any]] = {
    "contact": {"episodes": 500, "steps": 16_000, "batch": 32, "rate": 5e-3},
    "paper": {"episodes": 24_000, "steps": 120_000, "batch": 64, "rate": 1e-3},
}
LATTICE_DEFAULTS = {"episodes": 1600, "steps": 100_000, "batch": 32, "rate": 1e-4}
MEASURED_STEPS = 150
CHANNEL_GROUP = 16
"""`--channels` is a multiple of this, since a CPU sums this many channels at a time."""
MIN_CHANNELS = 2 * CHANNEL_GROUP
"""A layer must be at least as wide as an edge's inputs."""


@dataclass(frozen=True)
class TrainSettings:
    """Holds the command's options of the same names; `batch` is for each process."""

    output: Path
    network: str
    episodes: int
    steps: int
    batch: int
    rate: float
    seed: int
    data: Path | None = None
    start: Path | None = None
    channels: int | None = None
    measured: bool = False
    on_lattice: bool = False

    @classmethod
    def with_defaults(cls, **given: Any) -> TrainSettings:
        """Fills in the options that were not given.

        Data with a shot.json counts as measurements, and any other as Physion's. The paper's
        network keeps to the authors' lattice for Physion's data, and for weights that began on it.
        """
        measured = "data" in given and (given["data"] / "shot.json").is_file()
        if measured and given["network"] != "contact":
            raise InputError("Only the contact network can be tuned on measurements.")
        on_lattice = given["network"] == "paper" and (
            "data" in given or ("start" in given and _began_on_lattice(given["start"]))
        )
        defaults = LATTICE_DEFAULTS if on_lattice else DEFAULTS[given["network"]]
        defaults = defaults | ({"steps": MEASURED_STEPS} if measured else {})
        values: dict[str, Any] = defaults | given
        settings = cls(**values, measured=measured, on_lattice=on_lattice)
        counts = (settings.episodes, settings.steps, settings.batch, settings.seed + 1)
        if min(counts) < 1 or not 0 < settings.rate <= 1:
            raise InputError(
                "--episodes, --steps, --batch and --rate must be above 0; --seed may be 0."
            )
        if settings.output.suffix != ".safetensors":
            raise InputError(f"The output {settings.output} must end in .safetensors.")
        settings._check_channels()
        return settings

    def _check_channels(self) -> None:
        if self.channels is None:
            return
        if self.network != "paper" or self.on_lattice:
            raise InputError("--channels is for --network paper on generated scenes; leave it out.")
        if self.channels < MIN_CHANNELS or self.channels % CHANNEL_GROUP:
            raise InputError(
                f"--channels must be a multiple of {CHANNEL_GROUP}, and at least {MIN_CHANNELS}."
            )

    @property
    def held_out(self) -> int:
        """How many further episodes are made to be evaluated on."""
        return min(max(self.episodes // 8, 2), 64)

    @property
    def command(self) -> str:
        """The command line of this run.

        It has file names in place of paths, since it is stored in weights that get shared.
        """
        unused = [
            "measured",
            "on_lattice",
            *(["episodes"] * bool(self.data)),
            *(["batch", "rate"] * self.measured),
        ]
        values = ((f.name, getattr(self, f.name)) for f in fields(self) if f.name not in unused)
        words = (
            f"--{k} {v.name if isinstance(v, Path) else v}" for k, v in values if v is not None
        )
        return " ".join(["vimf train-pgds", *words])


def _began_on_lattice(path: Path) -> bool:
    # These imports are slow, and every command loads this module.
    from ..simulate.paper.layouts import LATTICE, layout_of
    from ..simulate.weights_file import read_weights

    read_weights(path)  # It explains a missing or damaged file.
    return layout_of(path) is LATTICE
