"""Trains either network. A run is resumable, and accelerate spreads it over processes."""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

from ..common import InputError, one_blas_thread
from ..scene.files import replacing
from ..simulate.weights_file import read_weights
from .contact import ContactTask
from .paper import PaperTask
from .particles.task import SurfaceTask
from .processes import joined_processes
from .settings import TrainSettings
from .task import TrainingTask

REPORTS = 20
SAVE_SECONDS = 30


@one_blas_thread()
def train(settings: TrainSettings, report: Callable[[str], None] = print) -> None:
    """Writes the weights at the end. Until then, the same command resumes after a kill."""
    accelerator = joined_processes(
        cpu=settings.network == "contact" or not torch.cuda.is_available()
    )
    leads, share = accelerator.is_main_process, accelerator.process_index
    unfinished = settings.output.with_name(f"{settings.output.name}.unfinished")
    saved = _saved_run(unfinished, settings)
    if leads:
        report(f"Preparing the data (processes: {accelerator.num_processes})")
    torch.manual_seed(settings.seed)
    mine = slice(share, None, accelerator.num_processes)
    first = saved.get("step", 0)
    task = _task(settings, mine, accelerator.device, first)
    weights, optimiser = list(task.weights.values()), task.optimiser(settings.rate)
    if saved:
        task.restore(saved["weights"])
        optimiser.load_state_dict(saved["optimiser"])
    elif settings.start:
        task.start_from(read_weights(settings.start))

    last_saved = time.monotonic()
    for step in range(first, settings.steps + 1):
        due = step in (first, settings.steps) or step % max(settings.steps // REPORTS, 1) == 0
        if leads and (due or time.monotonic() - last_saved > SAVE_SECONDS):
            state = {"weights": task.state, "optimiser": optimiser.state_dict()}
            with replacing(unfinished) as temporary:
                torch.save(state | {"step": step, "command": settings.command}, temporary)
            last_saved = time.monotonic()
        if leads and due:
            with torch.no_grad():
                report(f"step {step}: {task.evaluate()}")
        if step < settings.steps:
            optimiser.zero_grad()
            task.backward(np.random.default_rng([settings.seed, step, share]), settings.batch)
            # Clipped before averaging, so that one wild batch cannot outvote the other processes.
            torch.nn.utils.clip_grad_norm_(weights, 1.0)
            for weight in weights:
                assert weight.grad is not None
                weight.grad = accelerator.reduce(weight.grad.nan_to_num(0), "mean")
            optimiser.param_groups[0]["lr"] = settings.rate * _schedule(step / settings.steps)
            optimiser.step()
    if leads:
        task.write(settings.output, settings.command)
        unfinished.unlink()
    accelerator.wait_for_everyone()
    accelerator.end_training()


def _task(settings: TrainSettings, share: slice, device: torch.device, step: int) -> TrainingTask:
    if settings.network == "contact":
        return ContactTask(settings, share, step)
    if settings.on_lattice:
        return PaperTask(settings, share, device)
    return SurfaceTask(settings, share, device, step)


def _schedule(done: float) -> float:
    return float(np.cos(done * np.pi / 2) ** 2)


def _saved_run(path: Path, settings: TrainSettings) -> dict:
    saved = torch.load(path, "cpu", weights_only=True) if path.exists() else {}
    if saved and saved["command"] != settings.command:
        raise InputError(
            f"{path} belongs to the run '{saved['command']}'; repeat that command to resume it, "
            "or choose another --output."
        )
    return dict(saved)
