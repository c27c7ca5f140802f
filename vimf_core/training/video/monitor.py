"""Reports on a running training: lines of text, TensorBoard curves and sample clips."""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator

from ...export.mp4 import write_mp4
from ...scene.files import replacing
from ...video.noise_levels import paper_sigmas
from .batches import held_out_draw
from .data import Latents
from .event_log import EventLog
from .flow_matching import flow_loss, sample

QUANTILES = (0.125, 0.375, 0.625, 0.875)
"""The held-out loss is taken at these quantiles of the noise levels."""
SAMPLES = 2
SAMPLE_STEPS = 20
LINE_SECONDS = 30


class Monitor:
    """Evaluates a run.

    Every process runs the model, as a sharded one needs, and the first one writes.
    """

    def __init__(
        self,
        folder: Path,
        data: Latents,
        accelerator: Accelerator,
        step: int,
        report: Callable[[str], None],
    ) -> None:
        self.folder, self.data, self.device, self.report = folder, data, accelerator.device, report
        self.board = EventLog(folder / "logs", step + 1) if accelerator.is_main_process else None
        self._losses: list[float] = []
        self._since = time.monotonic()

    def stepped(self, step: int, loss: float, norm: float, rate: float) -> None:
        if self.board:
            for name, value in (("loss", loss), ("gradient norm", norm), ("rate", rate)):
                self.board.add_scalar(f"training/{name}", value, step)
        self._losses.append(loss)
        if (seconds := time.monotonic() - self._since) > LINE_SECONDS:
            mean, pace = np.mean(self._losses), seconds / len(self._losses)
            self.report(f"step {step}: loss {mean:.4f}, {pace:.2f} s a step")
            self._losses, self._since = [], time.monotonic()

    @torch.no_grad()
    def evaluate(self, model: torch.nn.Module, step: int) -> None:
        losses = [
            float(flow_loss(model, *held_out_draw(self.data, number, quantile, self.device)))
            for number in range(self.data.settings.held_out)
            for quantile in QUANTILES
        ]
        if self.board and losses:
            self.board.add_scalar("held out/loss", float(np.mean(losses)), step)
            self.report(f"step {step}: held-out loss {np.mean(losses):.4f}")

    def show_samples(self, model: torch.nn.Module, step: int) -> None:
        """Writes held-out clips as the model makes them, each above the true one."""
        settings, encoders = self.data.settings, self.data.encoders
        for number in range(min(settings.held_out, SAMPLES)):
            batch, noise, _ = held_out_draw(self.data, number, 1, self.device)
            made = sample(model, batch, noise, paper_sigmas(SAMPLE_STEPS, settings.shift))
            if self.board:
                frames = np.hstack([encoders.decode(video[0]) for video in (made, batch.video)])
                encoders.rest()
                path = self.folder / "samples" / f"{step:06}-{number + 1}.mp4"
                path.parent.mkdir(exist_ok=True)
                with replacing(path) as temporary:
                    write_mp4(temporary, frames, (frames.shape[2], frames.shape[1]), 24)
                strip = np.hstack(list(frames[:: (len(frames) - 1) // 4]))
                self.board.add_image(f"samples/{number + 1}", strip, step)

    def close(self) -> None:
        if self.board:
            self.board.close()
