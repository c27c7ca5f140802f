"""The paper's network and the teacher engine, behind the interface of the contact network."""

import os
import zipfile
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import G, body, push, scene, velocities
from plain_paper import plain_velocities

from vimf_core.common import InputError, no_progress
from vimf_core.direct.direct import direct
from vimf_core.scene.spec import TakeSpec
from vimf_core.simulate.launch import Launch
from vimf_core.simulate.paper import rollout as paper
from vimf_core.simulate.paper.graph import STEP, ParticleGraph, voxel_particles
from vimf_core.simulate.paper.layouts import SURFACE
from vimf_core.simulate.paper.network import PaperNetwork
from vimf_core.simulate.simulators import load_simulator
from vimf_core.simulate.weights_file import SHIPPED_WEIGHTS, write_weights

LAYERS = {
    "particle_encoder.model.0": (200, 15),
    "particle_encoder.model.2": (200, 200),
    "relation_encoder.model.0": (300, 23),
    "relation_encoder.model.2": (300, 300),
    "relation_encoder.model.4": (300, 300),
    "relation_propagator.mlp": (200, 700),
    "particle_propagator.mlp": (200, 400),
    "particle_predictor.linear_0": (200, 200),
    "particle_predictor.linear_1": (200, 200),
    "particle_predictor.linear_2": (3, 200),
}


def random_weights():
    torch.manual_seed(0)
    weights = {f"{key}.weight": 0.5 * torch.randn(s) / s[1] ** 0.5 for key, s in LAYERS.items()}
    return weights | {f"{key}.bias": 0.1 * torch.randn(s[0]) for key, s in LAYERS.items()}


def particles(seed):
    random = np.random.default_rng(seed)
    count = random.integers(1, 400)
    positions = random.uniform(0, 0.35, (count, 3))
    return positions, random.normal(size=(count, 3)), random.integers(3, size=count)


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("device", ["cpu", *["cuda"] * torch.cuda.is_available()])
def test_the_paper_network_equals_its_plain_form(device, training):
    weights, network = random_weights(), PaperNetwork()
    network.load_state_dict(weights)
    assert sum(value.numel() for value in network.parameters()) == 532_603
    states = [particles(seed) for seed in range(4)]
    expected = torch.cat([plain_velocities(weights, *state) for state in states])
    with torch.set_grad_enabled(training):
        found = network.to(device)(ParticleGraph.join([ParticleGraph.of(*s) for s in states]))
    assert (found.cpu() - expected).abs().max() < 1e-5 * expected.abs().max()


def save_like_the_authors(path, **more):
    """With NumPy 1's name for a scalar, whichever NumPy is installed."""
    torch.save({"model_state_dict": random_weights(), "train_loss": np.float64(0.02), **more}, path)
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in parts.items():
            archive.writestr(name, data.replace(b"numpy._core", b"numpy.core"))


def test_the_authors_checkpoint_is_recognised_and_runs(tmp_path):
    save_like_the_authors(tmp_path / "best_model.pth", epoch=718, scenarios=["Dominoes"])
    world = scene(body("box", 0.05, (0, 0.025, -1)), body("box", 0.05, (9, 0.025, -1), fixed=True))
    take = direct(world, TakeSpec(), 0.05, simulator=load_simulator(tmp_path / "best_model.pth"))
    moved = (take.rollout.positions[-1] != world.positions).any(axis=1)
    assert take.simulator == "best_model.pth" and moved.tolist() == [True, False]


def test_a_checkpoint_cannot_run_code(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    save_like_the_authors(tmp_path / "best_model.pth", extra=MakesAFolder())
    with pytest.raises(InputError, match="more than weights"):
        load_simulator(tmp_path / "best_model.pth")
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    "name", ["other.pth", "cut.pth", "cut.safetensors", "missing.pth", "techer"]
)
def test_other_files_are_refused(name, tmp_path):
    torch.save({"layer.weight": torch.zeros(2)}, tmp_path / "other.pth")
    (tmp_path / "cut.pth").write_bytes((tmp_path / "other.pth").read_bytes()[:200])
    (tmp_path / "cut.safetensors").write_bytes(SHIPPED_WEIGHTS.read_bytes()[:200])
    with pytest.raises(InputError, match=name):
        load_simulator(tmp_path / name)


@pytest.mark.parametrize("size", [0.01, 0.3, 3.0])
def test_the_paper_network_works_at_its_own_scale_and_the_result_is_true(size):
    """A network that has learned free fall in its own frame must give free fall in ours."""
    seen = []

    def falling(graph):
        seen.append(graph)
        return torch.from_numpy(graph.nodes[:, 12:] - (0, G * STEP, 0))

    velocity, spin = np.array([-1, 2, 3]) * size**0.5, np.array([0, 0.2 / size**0.5, 0])
    world = scene(body("sphere", size, (5, 40 * size, -7)))
    launches = [[Launch(0, 0, velocity, spin)]]
    (rollout,) = paper.roll_out(falling, world, launches, 0.5 * size**0.5, no_progress)
    first, t = seen[0], rollout.times[-1]
    assert 20 <= len(first.nodes) < 1000 and np.abs(first.positions[:, ::2]).max() < 0.3
    assert first.nodes[:, 12].mean() > 0 and abs(first.nodes[:, 14].mean()) < 1e-4
    expected = velocity * t - (0, G * t * (t + rollout.times[1]) / 2, 0)
    assert rollout.positions[-1, 0] - world.positions[0] == pytest.approx(expected, rel=1e-3)
    assert rollout.spins[0, 0] == pytest.approx(spin, abs=0.01 * spin[1])


def sliding(graph):
    """Stands in for a network: it halves every level velocity, and adds a slow creep."""
    return torch.from_numpy(graph.nodes[:, 12:] * (0.5, 0, 0.5) + (0.002, 0, 0))


def test_what_has_come_to_rest_is_held_until_a_launch_and_then_the_rollout_ends():
    world = scene(body("box", 0.36, (0, 0.18, 0)), body("box", 0.36, (3, 0.18, 0)))
    launches = [[Launch(1, 1.5, np.array([1.0, 0, 0]), np.zeros(3))]]
    (held,) = paper.roll_out(sliding, world, launches, 20, no_progress, SURFACE)
    assert held.settled and 2 < held.duration < 2.3
    (rested, _), (later, launched) = held.sample(np.array([0.6, 3]))[0][..., 0]
    assert 0 < rested == later < paper.SLEEP_REACH and launched == pytest.approx(3.033, abs=0.003)
    (awake,) = paper.roll_out(sliding, world, [[]], 0.9, no_progress, SURFACE, sleep=False)
    assert not awake.settled and awake.positions[-1, 0, 0] > 1.5 * rested


@pytest.mark.parametrize("sleep", [True, False])
def test_a_resting_body_is_stepped_only_without_sleep(sleep):
    world = scene(replace(body("box", 0.36, (0, 0.18, 0)), resting=True))
    (rollout,) = paper.roll_out(sliding, world, [[]], 0.3, no_progress, SURFACE, sleep)
    assert (rollout.positions[-1] == world.positions).all() == sleep


def test_a_still_body_stays_awake_beside_a_moving_one_and_a_landing_is_a_contact():
    sinking = replace(body("box", 0.36, (0.41, 0.27, 0)), velocity=np.array([0, -0.1, 0]))
    world = scene(replace(body("box", 0.36, (0, 0.18, 0)), resting=True), sinking)

    def coasting(graph):
        return torch.from_numpy(graph.nodes[:, 12:] + np.array([0, 0, 1e-5]))

    (rollout,) = paper.roll_out(coasting, world, [[]], 0.9, no_progress, SURFACE)
    assert (np.diff(rollout.positions[:, 0, 2]) > 0).all() and not rollout.settled
    (landing,) = (each for each in rollout.contacts if (each.object, each.other) == (2, 0))
    assert (landing.time, landing.speed) == pytest.approx((0.69, 0.1), abs=0.005)


def test_weights_for_surface_particles_get_them_wherever_the_scene_is(tmp_path):
    weights = {key: value.numpy() for key, value in random_weights().items()}
    write_weights(tmp_path / "surface.safetensors", weights, "", layout="surface")
    write_weights(tmp_path / "lattice.safetensors", weights, "")

    def first_step(layout, apart):
        world = scene(*(body("box", 0.3, (x, 0.15, 0)) for x in (0, apart)))
        simulator = load_simulator(tmp_path / f"{layout}.safetensors")
        return np.diff(simulator.roll_out(world, [[]], 0.01, no_progress)[0].positions[:2, 0].T)

    assert first_step("surface", 2) == pytest.approx(first_step("surface", 9), abs=1e-7)
    assert first_step("lattice", 2) != pytest.approx(first_step("lattice", 9), abs=1e-5)


def test_particles_fill_a_body_at_the_trained_spacing():
    assert len(voxel_particles(body("box", (0.5, 0.25, 0.01), (0, 0, 0)).shape)) == 10 * 5
    ball = voxel_particles(body("sphere", 0.5, (0, 0, 0)).shape)
    assert len(ball) == pytest.approx(4 / 3 * np.pi * 5.5**3, rel=0.06)


@pytest.mark.parametrize("size", [0.02, 2.0])
def test_the_teacher_and_the_network_tell_the_same_story(size):
    places = [(0, size / 2, 0), (3 * size, size / 2, 0)]
    world = scene(*(replace(body("sphere", size, p), resting=True) for p in places))
    unit = (size / G) ** 0.5
    hit = {"object": 1, "toward": 2, "speed": size / unit, "at_s": unit}
    taught = direct(world, TakeSpec(pushes=[hit]), 8 * unit, simulator=load_simulator("teacher"))
    learned = push(world, hit, seconds=8 * unit).rollout
    assert taught.pushes[0]["met"]
    assert taught.rollout.contacts[0].time == pytest.approx(learned.contacts[0].time, rel=0.02)
    theirs, ours = (velocities(r, 7 * unit)[1] for r in (taught.rollout, learned))
    assert ours == pytest.approx(theirs, abs=0.05 * size / unit)


@pytest.mark.parametrize("choice", ["contact", "teacher"])
def test_a_resting_box_falls_when_its_support_is_pushed_away(choice):
    boxes = [replace(body("box", 0.1, (0, y, 0)), resting=True) for y in (0.05, 0.1501)]
    away = TakeSpec(pushes=[{"object": 1, "direction": "left", "speed": 3}])
    rollout = direct(scene(*boxes), away, 1, simulator=load_simulator(choice)).rollout
    assert rollout.positions[-1, 1, 1] == pytest.approx(0.05, abs=0.002)


def test_under_the_shipped_paper_weights_a_box_falls_and_lands():
    world = scene(body("box", 0.3, (0, 0.45, 0)))
    rollout = load_simulator("paper").roll_out(world, [[]], 20, no_progress)[0]
    assert rollout.settled and rollout.duration < 1.5
    assert rollout.positions[-3:, 0, 1] == pytest.approx(0.15, abs=0.01)
