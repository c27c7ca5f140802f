"""Time and memory of Wan2.2 5B with random weights: python benchmarks/video_training.py [--full]

It needs a GPU. With --count it needs none: it adds up the tensors of a step without computing them.
"""

import argparse
import time
import weakref
from collections.abc import Callable
from typing import Any

import torch
from accelerate import init_empty_weights
from common import print_table
from torch._subclasses import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from vimf_core.training.video.batches import Draw
from vimf_core.training.video.data import Example
from vimf_core.training.video.flow_matching import flow_loss, sample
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


class _Tally(TorchDispatchMode):
    """Follows the bytes of all living tensors. Torch's own MemTracker refuses frozen weights."""

    def __init__(self) -> None:
        super().__init__()
        self.living: dict[int, int] = {}
        self.peak = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs or {})
        for storage in (t.untyped_storage() for t in tree_leaves(result) if torch.is_tensor(t)):
            if id(storage) not in self.living:
                self.living[id(storage)] = storage.nbytes()
                weakref.finalize(storage, self.living.pop, id(storage))
                self.peak = max(self.peak, sum(self.living.values()))
        return result


def counted_bytes(settings: VideoSettings, sizes: tuple[int, int, int]) -> int:
    """The most that tensors hold in two steps. A GPU's own workspaces come on top."""
    with init_empty_weights():
        model = _model(settings, sizes)
    with FakeTensorMode(allow_non_fake_inputs=True), _Tally() as tally:
        hollow = {name: torch.empty(w.shape, dtype=w.dtype) for name, w in model.named_parameters()}
        model.load_state_dict(hollow, assign=True)
        draw = _draw(settings, torch.device("cpu"))
        optimiser = torch.optim.AdamW([w for w in model.parameters() if w.requires_grad])
        for _ in range(2):
            with torch.autocast("cpu", torch.bfloat16, settings.precision == "bf16"):
                loss = flow_loss(model, *draw)
            loss.backward()
            optimiser.step()
            optimiser.zero_grad()
    return int(tally.peak)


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
    accelerator = accelerator_for(settings)
    if options.count:
        print(f"Tensors at the peak: {counted_bytes(settings, options.sizes) / 2**30:.2f} GiB")
        return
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
