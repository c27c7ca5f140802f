"""Time and memory of Wan2.2 5B with random weights: python benchmarks/video_training.py [--full]

It needs a GPU. With --count it needs none: it adds up the tensors of a step without computing them.
"""

import argparse
import time
from collections.abc import Callable
from typing import Any

import torch
from common import print_table
from torch._subclasses import FakeTensorMode
from torch.distributed._tools.mem_tracker import MemTracker

from vimf_core.training.video.data import Example
from vimf_core.training.video.draws import Draw
from vimf_core.training.video.flow import flow_loss, sample
from vimf_core.training.video.model import from_state, prepared, sized_wan, wan_state
from vimf_core.training.video.settings import VideoSettings, add_options, from_options
from vimf_core.training.video.trainer import Learner, accelerator_for
from vimf_core.video.channels import INPUT_CHANNELS, LATENT_CHANNELS


def _model(settings: VideoSettings, sizes: tuple[int, int, int]) -> Any:
    return prepared(from_state(wan_state(sized_wan(*sizes, INPUT_CHANNELS)), settings), settings)


def _draw(settings: VideoSettings, device: torch.device) -> Draw:
    cells = (settings.frames + 3) // 4, settings.height // 16, settings.width // 16
    video, streams, text = (
        torch.randn(settings.batch, *shape, device=device)
        for shape in ((LATENT_CHANNELS, *cells), (2 * LATENT_CHANNELS, *cells), (512, 4096))
    )
    levels = torch.rand(settings.batch, device=device)
    return Draw(Example(video, streams, text), torch.randn_like(video[:, :, 1:]), levels)


def counted_bytes(settings: VideoSettings, sizes: tuple[int, int, int]) -> int:
    """The most that tensors hold in the second step. A GPU's own workspaces come on top."""
    with FakeTensorMode():
        model, draw = _model(settings, sizes), _draw(settings, torch.device("cpu"))
        optimiser = torch.optim.AdamW([w for w in model.parameters() if w.requires_grad])
        tracker = MemTracker()
        tracker.track_external(model, optimiser, *draw.batch, draw.noise)
        with tracker:
            for _ in range(2):
                with torch.autocast("cpu", torch.bfloat16, settings.precision == "bf16"):
                    loss = flow_loss(model, *draw)
                loss.backward()
                optimiser.step()
                optimiser.zero_grad()
                tracker.reset_mod_stats()
    return int(tracker.get_tracker_snapshot("peak")[torch.device("cpu")]["Total"])


def _measured(work: Callable[[], object], device: torch.device) -> list[str]:
    """Seconds and GiB of the third call. `work` must wait for its result."""
    work(), work()
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats()
    start = time.perf_counter()
    work()
    peak = f"{torch.cuda.max_memory_allocated() / 2**30:.1f}" if device.type == "cuda" else "-"
    return [f"{time.perf_counter() - start:.3f}", peak]


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", action="store_true")
    parser.add_argument("--sizes", type=int, nargs=3, default=(3072, 14336, 30))
    add_options(parser, VideoSettings)
    options = parser.parse_args(arguments)
    settings = from_options(options, VideoSettings)
    if options.count:
        print(f"Tensors at the peak: {counted_bytes(settings, options.sizes) / 2**30:.2f} GiB")
        return
    accelerator = accelerator_for(settings)
    learner = Learner(_model(settings, options.sizes), settings, accelerator)
    draw, sigmas = _draw(settings, accelerator.device), torch.tensor([1.0, 0.0])
    steps = {
        "Training": lambda: learner.step([draw], 1),
        "Sampling": lambda: float(sample(learner.model, draw.batch, draw.noise, sigmas).sum()),
    }
    rows = ([name, *_measured(work, accelerator.device)] for name, work in steps.items())
    print_table([f"Step on {accelerator.device.type}", "Seconds", "Peak GiB"], rows)


if __name__ == "__main__":
    main()
