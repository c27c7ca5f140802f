"""Simulation speed against the paper's network in its plain form, all in one run.

It needs torch and torch-scatter: pip install --no-build-isolation torch-scatter
"""

import time
import tracemalloc
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from common import print_table
from plain_paper import plain_velocities
from scipy.spatial.transform import Rotation

from vimf_core.common import UP
from vimf_core.geometry.camera import Camera
from vimf_core.scene.scene import Body, Scene
from vimf_core.simulate.launch import Launch
from vimf_core.simulate.paper.graph import SPACING, STEP, ParticleGraph
from vimf_core.simulate.paper.network import PaperNetwork
from vimf_core.simulate.pgds import roll_out
from vimf_core.training.shapes import UNSEEN, Maker, box, cylinder, sphere

STEPS = 167
SCENES = 8
MESHES, PRIMITIVES = UNSEEN.solids, (box, sphere, cylinder)


def timed(work: Callable[..., Any], *arguments: Any, repeats: int = 1) -> float:
    """The median, in seconds."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work(*arguments)
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def paper_steps() -> tuple[dict[str, float], float]:
    """Seconds for a step of five blocks of 600 particles, and how far the outputs differ."""
    from torch_scatter import scatter_add

    block = (np.indices((10, 6, 10)).reshape(3, -1).T + 0.5) * SPACING
    positions = np.concatenate([block + (0.52 * i, 0, 0) for i in range(5)])
    velocities = np.random.default_rng(0).normal(size=positions.shape)
    state = positions, velocities, np.repeat(np.arange(5), len(block))
    torch.manual_seed(0)
    network = PaperNetwork()
    weights = {key: value.clone() for key, value in network.state_dict().items()}

    def plain() -> torch.Tensor:
        return plain_velocities(
            weights, *state, lambda v, rows, n: scatter_add(v, rows, 0, None, n)
        )

    def ours() -> torch.Tensor:
        return torch.Tensor.cpu(network(ParticleGraph.of(*state)))

    with torch.inference_mode():
        expected = plain()
        difference = float((ours() - expected).abs().max() / expected.abs().max())
        return {"plain": timed(plain, repeats=5), "ours": timed(ours, repeats=15)}, difference


def thrown(makers: tuple[Maker, ...], seed: int, count: int) -> Scene:
    """Groups of five, of which one is thrown at the other four. A mesh has 600 particles."""
    random, bodies = np.random.default_rng([3000, seed]), []
    for number in range(count):
        group, place = divmod(number, 5)
        shape = makers[random.integers(len(makers))](random).scaled(0.7)
        position = np.array([0.85 * place, 0, 2.0 * group + random.normal(0, 0.1)])
        body = Body(
            number + 1, shape, position, Rotation.from_euler("y", random.normal()).as_matrix()
        )
        body = replace(body, position=position - UP * body.clearance)
        if place == 0:
            body = replace(body, velocity=np.array([4.5, 1.5, 0]), spin=random.normal(0, 2, 3))
        bodies.append(body)
    return Scene(Camera.from_lens(64, 64), tuple(bodies))


def contact_seconds(makers: tuple[Maker, ...], count: int, variants: int = 1) -> list[float]:
    """For each of the scenes, with the making of its particles."""
    speeds = np.linspace(4.5, 3, variants)
    launches = [[Launch(0, 0, np.array([speed, 1.5, 0]), np.zeros(3))] for speed in speeds]
    scenes = (thrown(makers, seed, count) for seed in range(SCENES))
    return [timed(roll_out, scene, launches, STEPS * STEP) for scene in scenes]


if __name__ == "__main__":
    step, difference = paper_steps()
    rows = {
        "Paper's network, plain, with torch-scatter": [STEPS * step["plain"]],
        "Paper's network, ours": [STEPS * step["ours"]],
        "Contact network, 5 meshes": contact_seconds(MESHES, 5),
        "Contact network, 50 meshes": contact_seconds(MESHES, 50),
        "Contact network, 5 primitives": contact_seconds(PRIMITIVES, 5),
        "Contact network, 50 primitives": contact_seconds(PRIMITIVES, 50),
        "5 primitives, each of 16 variants": [t / 16 for t in contact_seconds(PRIMITIVES, 5, 16)],
    }
    print_table(
        ["5 s of motion", "Median, s", "Slowest, s"],
        ([name, f"{np.median(s):.2f}", f"{max(s):.2f}"] for name, s in rows.items()),
    )
    tracemalloc.start()
    roll_out(thrown(MESHES, 0, 50), [[]], STEPS * STEP)
    print(f"\nPeak of arrays with 50 bodies: {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB")
    print(f"The paper's network runs {step['plain'] / step['ours']:.1f} times as fast in our form.")
    print(f"Largest difference of the paper's network from its plain form: {difference:.0e}")
