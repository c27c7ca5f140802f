"""Trains the contact network on single steps of the teacher engine."""

from collections.abc import Callable
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.numpy import save

from ..scene.files import replacing
from ..simulate.coupling import Coupling
from ..simulate.network import SETTLED, Backend, ContactNetwork, untrained_weights
from .samples import Samples, episode_samples, join
from .scenes import SCENARIOS, random_scene

LEARNING_RATE = 6e-3
ROUNDS = 8
REPORT_EVERY = 100


class _Respond(torch.autograd.Function):
    """The coupling's solve, differentiable in the stiffness and the impulses."""

    @staticmethod
    def forward(
        context: Any, coupling: Coupling, stiffness: torch.Tensor, impulse: torch.Tensor
    ) -> torch.Tensor:
        context.coupling, context.factor = coupling, coupling.factor(stiffness.detach().numpy())
        context.change = coupling.solve(context.factor, impulse.detach().numpy())
        return torch.from_numpy(context.change)

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor) -> tuple[None, torch.Tensor, torch.Tensor]:
        adjoint = context.coupling.solve(context.factor, gradients[0].numpy())
        return None, torch.from_numpy(-adjoint * context.change), torch.from_numpy(adjoint)


def _add_rows(values: torch.Tensor, rows: torch.Tensor, count: int) -> torch.Tensor:
    return values.new_zeros(count, values.shape[1]).index_add_(0, rows, values)


TORCH = Backend(torch, torch.from_numpy, torch.Tensor.detach, _add_rows, _Respond.apply)


def make_episodes(count: int, seed: int) -> list[Samples]:
    """Samples from `count` runs of the teacher, the scenarios in turn."""
    episodes = []
    for number, scenario in enumerate(islice(cycle(SCENARIOS), count)):
        random = np.random.default_rng([seed, number])
        episodes.append(episode_samples(random_scene(random, scenario), random))
    return episodes


def step_errors(network: ContactNetwork, samples: Samples) -> tuple[torch.Tensor, torch.Tensor]:
    """How wrong each step is after each round: [R,W'] against the teacher, and [R,W] by itself.

    The first is a share of what the teacher's contacts did to the twists. The second is the
    network's own measure, which goes on falling below the teacher's roughness.
    """
    graph = samples.graph
    rows, response, metric, world, wanted = map(
        torch.from_numpy,
        (graph.rows, graph.response, samples.metric, samples.world, samples.twist - graph.twist),
    )
    worlds = int(samples.world[-1]) + 1
    usable = _add_rows(metric[:, 0, :1], world, worlds)[:, 0] > 0
    weight = torch.from_numpy(1 / np.bincount(graph.pair)[graph.pair, None])
    errors, own = [], []
    start = torch.zeros(len(rows), 6, dtype=torch.float64)
    for impulse, unsettled in islice(network.rounds(graph, start), ROUNDS):
        changes = torch.einsum("eij,ej->ei", response, impulse).reshape(-1, 6)
        miss = _add_rows(changes, rows.reshape(-1), len(wanted)) - wanted
        energy = torch.einsum("ni,nij,nj->n", miss, metric, miss)[:, None]
        errors.append((_add_rows(energy, world, worlds)[usable, 0] + 1e-8).sqrt())
        own.append(_add_rows(unsettled * weight, world[rows[:, 0]], worlds)[:, 0])
    return torch.stack(errors), torch.stack(own)


def train(
    output: Path,
    episodes: int,
    steps: int,
    batch: int,
    seed: int,
    report: Callable[[str], None] = print,
) -> None:
    """Writes weights to `output`, also along the way, with the command that makes them."""
    command = (
        f"vimf train-pgds -o {output.name} --episodes {episodes} --steps {steps} "
        f"--batch {batch} --seed {seed}"
    )
    report(f"Running the teacher on {episodes} scenes")
    data = make_episodes(episodes, seed)
    held_out = join(make_episodes(max(episodes // 20, len(SCENARIOS)), seed + 1))
    weights = {k: torch.from_numpy(v).requires_grad_() for k, v in untrained_weights(seed).items()}
    network = ContactNetwork(weights, TORCH)
    optimiser = torch.optim.Adam(weights.values(), LEARNING_RATE)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    random = np.random.default_rng(seed)
    for step in range(steps + 1):
        if step % REPORT_EVERY == 0 or step == steps:
            with torch.no_grad():
                errors, own = step_errors(network, held_out)
            report(
                f"step {step}: median held-out error {errors[-1].median():.2%}; settled "
                f"{(own[3] < SETTLED).double().mean():.0%} by round 4, "
                f"{(own[-1] < SETTLED).double().mean():.0%} by round {ROUNDS}"
            )
            arrays = {key: value.detach().float().numpy() for key, value in weights.items()}
            with replacing(output) as temporary:
                temporary.write_bytes(save(arrays, {"command": command}))
        if step < steps:
            samples = join([data[index] for index in random.integers(episodes, size=batch)])
            optimiser.zero_grad()
            # The logarithm keeps steps at which the teacher itself is rough from taking over.
            errors, own = step_errors(network, samples)
            torch.log(errors[ROUNDS // 2 :] + 0.02).mean().backward(retain_graph=True)
            # Only the teacher may shape the law; less friction would be easier to settle.
            speed = 0.3 * torch.log(own[1:] + SETTLED / 3).mean()
            speed.backward(inputs=[v for key, v in weights.items() if key.startswith("round")])
            if torch.nn.utils.clip_grad_norm_(weights.values(), 1.0).isfinite():
                optimiser.step()
            schedule.step()
