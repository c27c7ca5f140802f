"""Writes and reads a run's two files: its state for resuming, and the weights for ComfyUI."""

import json
import os
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch.distributed.checkpoint.state_dict import (
    StateDictOptions,
    get_state_dict,
    set_state_dict,
)

from ...common import InputError
from ...scene.files import replacing
from .model import State, for_comfyui
from .settings import VideoSettings, check_same_run

RESUME = "resume.safetensors"
_FREE_TO_CHANGE = {"steps", "save_every", "sample_every", "keep_activations", "cache", "root"}


def weights_path(folder: Path, settings: VideoSettings) -> Path:
    return folder / ("model.safetensors" if settings.full else "adapter.safetensors")


class Checkpoint:
    """Saves and restores whole tensors, however many processes share the model."""

    def __init__(self, folder: Path, settings: VideoSettings, clips: str, total: int) -> None:
        """Reads an earlier run, if there is one.

        `clips` is the data's fingerprint, and `total` the clips in one step.
        """
        self.folder, self.settings = folder, settings
        own = settings.model_dump(mode="json", exclude=_FREE_TO_CHANGE | {"batch", "accumulate"})
        self.run: dict[str, Any] = {"settings": own, "clips": clips, "total": total}
        self.saved = self._read()
        self.step: int = self.saved.get("step", 0)

    def _read(self) -> dict[str, Any]:
        path, weights = self.folder / RESUME, weights_path(self.folder, self.settings)
        if not path.exists():
            if weights.exists():
                raise InputError(f"{weights} would be overwritten; choose another -o.")
            return {}
        try:
            with safe_open(path, "pt") as file:
                saved = dict(json.loads(file.metadata()["run"]))
        except SafetensorError, KeyError, TypeError, ValueError:
            raise InputError(f"{path} is damaged or not ours; choose another -o.") from None
        check_same_run(saved["settings"], self.run["settings"], self.folder)
        if saved["clips"] != self.run["clips"]:
            raise InputError(
                f"{self.folder} was begun with other clips or captions; choose another -o."
            )
        if saved["total"] != self.run["total"]:
            raise InputError(
                f"{self.folder} was begun with {saved['total']} clips in a step; keep the product "
                "of --batch, --accumulate and the processes, or choose another -o."
            )
        return saved

    def restore(self, model: torch.nn.Module, optimiser: torch.optim.Optimizer) -> None:
        weights: dict[str, Any] = {}
        moments: dict[str, Any] = {}
        for key, value in load_file(self.folder / RESUME).items():
            kind, name = key.split("/")
            if kind == "weight":
                weights[name] = value
            else:
                moments.setdefault(name, {})[kind] = value.clone()
        set_state_dict(
            model,
            optimiser,
            model_state_dict=weights,
            optim_state_dict={"state": moments, "param_groups": self.saved["groups"]},
            options=StateDictOptions(full_state_dict=True, strict=False),
        )

    def save(
        self, model: torch.nn.Module, optimiser: torch.optim.Optimizer, step: int, writes: bool
    ) -> None:
        """Saves the run. Every process must call this, and only one `writes`."""
        whole = StateDictOptions(full_state_dict=True, cpu_offload=True, ignore_frozen_params=True)
        weights: Any
        adam: Any
        weights, adam = get_state_dict(model, optimiser, options=whole)
        if writes:
            tensors = {f"weight/{name}": value for name, value in weights.items()}
            for name, moments in adam["state"].items():
                tensors |= {f"{kind}/{name}": value for kind, value in moments.items()}
            run = self.run | {"step": step, "groups": adam["param_groups"]}
            _write(self.folder / RESUME, tensors, {"run": json.dumps(run)})
            path = weights_path(self.folder, self.settings)
            _write(path, for_comfyui(weights, self.settings), {"step": str(step)})


def _write(path: Path, tensors: State, about: dict[str, str]) -> None:
    with replacing(path) as temporary:
        try:
            save_file(tensors, temporary, about)
        except SafetensorError as error:
            raise InputError(f"Cannot write {path} ({error}); make room on the disk.") from None
        with temporary.open("r+b") as file:
            os.fsync(file.fileno())
