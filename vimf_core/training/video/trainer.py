"""Fine-tunes Wan2.2 on clips and their motion videos, in any number of processes."""

import math
import warnings
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, nullcontext
from datetime import timedelta
from pathlib import Path

import torch
from accelerate import Accelerator, InitProcessGroupKwargs

from ...common import InputError
from ...export.folder_lock import locked_folder
from ..processes import joined_processes
from .batches import Draw, training_draw
from .checkpoint import Checkpoint, weights_path
from .data import Latents
from .encoders import Encoders, WanEncoders
from .flow_matching import flow_loss
from .model import trainable_model
from .monitor import Monitor
from .settings import VideoSettings

GRADIENT_LIMIT = 0.5
WEIGHT_DECAY = 0.03
"""This is the authors' weight decay."""


def accelerator_for(settings: VideoSettings) -> Accelerator:
    # Float32 norm weights meet bf16 activations on purpose.
    warnings.filterwarnings("ignore", "Mismatch dtype between input and weight")
    # Processes wait for each other while they encode, sample or write a checkpoint.
    patient = InitProcessGroupKwargs(backend=None, timeout=timedelta(hours=24))
    return joined_processes(
        mixed_precision="bf16" if settings.precision == "bf16" else "no",
        cpu=not torch.accelerator.is_available(),
        kwargs_handlers=[patient],
    )


class Learner:
    """Holds a model with its optimiser, which has the authors' settings."""

    def __init__(
        self, model: torch.nn.Module, settings: VideoSettings, accelerator: Accelerator
    ) -> None:
        self.accelerator, self.settings = accelerator, settings
        trained = {name: w for name, w in model.named_parameters() if w.requires_grad}
        groups = [
            {"params": [w for name, w in trained.items() if name.startswith("patch_") == first]}
            for first in (False, True)
        ]
        self.optimiser = torch.optim.AdamW(groups, eps=1e-10, weight_decay=WEIGHT_DECAY, fused=True)
        self.model, self._stepping = accelerator.prepare(model, self.optimiser)

    def step(self, draws: Iterable[Draw], share: float) -> tuple[float, float]:
        """Takes a step at this `share` of the rates, and returns the loss and the gradient norm."""
        settings, accelerator = self.settings, self.accelerator
        total = torch.zeros((), device=accelerator.device)
        for draw in draws:
            loss = flow_loss(self.model, *draw) / settings.accumulate
            accelerator.backward(loss)
            total += loss.detach()
        norm = float(accelerator.clip_grad_norm_(self.model.parameters(), GRADIENT_LIMIT))
        if not math.isfinite(norm):
            raise InputError(
                "The gradient is no longer finite, and the last checkpoint is kept; begin again "
                "with a lower --rate and --patch-rate."
            )
        rates = settings.block_rate, settings.patch_rate
        for group, rate in zip(self.optimiser.param_groups, rates, strict=True):
            group["lr"] = share * rate
        self._stepping.step()
        self._stepping.zero_grad()
        return float(accelerator.reduce(total, "mean")), norm


def train(
    lists: Sequence[Path],
    folder: Path,
    settings: VideoSettings,
    report: Callable[[str], None] = print,
    encoders: Encoders | None = None,
) -> Path:
    """Returns the file for ComfyUI. The same call goes on from the last checkpoint in `folder`."""
    accelerator = accelerator_for(settings)
    with locked_folder(folder) if accelerator.is_main_process else nullcontext():
        _train(lists, folder, settings, accelerator, encoders, report)
    return weights_path(folder, settings)


def _train(
    lists: Sequence[Path],
    folder: Path,
    settings: VideoSettings,
    accelerator: Accelerator,
    encoders: Encoders | None,
    report: Callable[[str], None],
) -> None:
    report = accelerator.on_main_process(report)
    cache = settings.cache or folder / "cache"
    data = Latents(lists, cache, settings, encoders or WanEncoders(settings.base))
    total = settings.batch * settings.accumulate * accelerator.num_processes
    checkpoint = Checkpoint(folder, settings, data.fingerprint, total)
    model = trainable_model(settings)
    count = sum(weight.numel() for weight in model.parameters() if weight.requires_grad)
    folder.mkdir(parents=True, exist_ok=True)
    data.fill(accelerator, report)
    learner = Learner(model, settings, accelerator)
    if checkpoint.step:
        checkpoint.restore(learner.model, learner.optimiser)
    report(
        f"Training {count:,} weights on {accelerator.device.type} from step {checkpoint.step}, "
        f"with {total} clips in a step"
    )
    if checkpoint.step >= settings.steps:
        # A kill may have come between the checkpoint's two files.
        checkpoint.save(
            learner.model, learner.optimiser, checkpoint.step, accelerator.is_main_process
        )
    with closing(Monitor(folder, data, accelerator, checkpoint.step, report)) as monitor:
        for step in range(checkpoint.step + 1, settings.steps + 1):
            _advance(step, learner, data, checkpoint, monitor)
    accelerator.wait_for_everyone()
    accelerator.end_training()


def _advance(
    step: int, learner: Learner, data: Latents, checkpoint: Checkpoint, monitor: Monitor
) -> None:
    settings, accelerator = learner.settings, learner.accelerator
    own, batch = settings.batch * settings.accumulate, settings.batch
    total, first = own * accelerator.num_processes, own * accelerator.process_index
    draws = (
        training_draw(data, step - 1, range(slot, slot + batch), total, accelerator.device)
        for slot in range(first, first + own, batch)
    )
    left = settings.steps + 1 - step
    share = min(1, step / max(settings.warmup, 1), left / max(settings.cooldown, 1))
    monitor.stepped(step, *learner.step(draws, share), share * settings.block_rate)
    if left == 1 or step % settings.save_every == 0:
        checkpoint.save(learner.model, learner.optimiser, step, accelerator.is_main_process)
        monitor.evaluate(learner.model, step)
    if settings.sample_every and (left == 1 or step % settings.sample_every == 0):
        monitor.show_samples(learner.model, step)
