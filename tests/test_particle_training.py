"""The parts that train the paper's network on surface particles."""

import copy
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import G
from scipy.spatial import KDTree

from vimf_core.common import InputError, length
from vimf_core.scene.rollout import rigid_turn
from vimf_core.simulate.paper.graph import RADIUS, STEP, ParticleGraph
from vimf_core.simulate.paper.network import PaperNetwork
from vimf_core.simulate.paper.surface import surface_count, surface_particles
from vimf_core.training import shapes
from vimf_core.training.particles import batches, mistakes
from vimf_core.training.particles.episodes import LAUNCH_FRAME, STRIDE, particle_episode, released
from vimf_core.training.particles.loss import after_step, square_errors
from vimf_core.training.particles.messages import TorchMessages, WarpMessages
from vimf_core.training.particles.network import TrainedNetwork
from vimf_core.training.particles.scenes import training_scene
from vimf_core.training.scenes import ALL_SCENARIOS
from vimf_core.training.settings import TrainSettings
from vimf_core.training.soap import Soap

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def dominoes():
    return particle_episode(0, 0)


@pytest.fixture(scope="module")
def steps(dominoes):
    return batches.batches_of([batches.Moment(dominoes, 40, np.arange(len(dominoes.points)))], 3)


@pytest.fixture(scope="module")
def batch(steps):
    return steps[0]


def random_network(*channels):
    torch.manual_seed(0)
    network = TrainedNetwork(CPU, *channels)
    network.stack.data += 0.01 * torch.randn_like(network.stack)
    return network


@pytest.mark.parametrize("name", ["box", "sphere", "cylinder", "rock", "bowl", "cone", "egg"])
def test_surface_particles_lie_on_the_surface_and_cover_it(name):
    shape = getattr(shapes, name)(np.random.default_rng(1))
    points = surface_particles(shape, 0.5)
    assert np.abs(shape.distance(points / 0.5)).max() < 2e-3
    assert KDTree(points).query(shape.sample_surface(500)[0] * 0.5)[0].max() < 0.75 * RADIUS
    assert len(points) == pytest.approx(surface_count(shape, 0.5), rel=0.4)


def test_the_folded_tensors_give_the_velocities_of_the_trained_form(batch):
    trained, stored = random_network(), PaperNetwork()
    stored.load_state_dict(trained.folded())
    nodes, positions = batch.particles[:, :15], batch.particles[:, 15:18]
    state = (positions.double().numpy(), nodes[:, 12:].double().numpy(), batch.bodies.numpy())
    with torch.no_grad():
        found = trained(nodes, positions, batch.edges)
        expected = stored(ParticleGraph.of(*state, floor_beneath=True))
    assert (found - nodes[:, 12:]).abs().max() > 0.1
    assert (found - expected).abs().max() < 1e-5


def test_unfolding_undoes_folding():
    weights, other = random_network().folded(), TrainedNetwork(CPU)
    other.unfold(weights)
    torch.testing.assert_close(other.folded(), weights)


def test_a_narrow_network_widens_without_a_change_of_motion_and_never_narrows(batch):
    narrow, wide = random_network(32), TrainedNetwork(CPU, 48)
    wide.unfold(narrow.folded())
    inputs = (batch.particles[:, :15], batch.particles[:, 15:18], batch.edges)
    torch.testing.assert_close(wide(*inputs), narrow(*inputs))
    wide(*inputs).sum().backward()
    assert wide.stack.grad[1, :32, 32:48].any()
    with pytest.raises(InputError, match="raise --channels"):
        narrow.unfold(wide.folded())


def test_the_kernels_give_the_sums_and_gradients_that_torch_does(batch):
    count, found = len(batch.bodies), []
    for kind in (TorchMessages, WarpMessages):
        torch.manual_seed(0)
        sizes = (batch.edges.shape[1], count + 1, count)
        of_edge, sent, state = terms = [torch.randn(n, 32, requires_grad=True) for n in sizes]
        summed = kind(batch.edges, of_edge)
        for _ in range(3):
            state = summed(sent, state.tanh())
        found.append([state, *torch.autograd.grad(state.mean(dim=1).sum(), terms)])
    torch.testing.assert_close(*found, rtol=1e-3, atol=1e-3)


def test_the_loss_is_the_error_that_is_left_after_the_rigid_fit(batch):
    now, wanted = batch.particles[:, 15:21].double().numpy().reshape(-1, 2, 3).swapaxes(0, 1)
    found = wanted + np.random.default_rng(0).normal(0, 0.05, wanted.shape)
    fitted, unfitted = square_errors(torch.tensor(found, dtype=torch.float32), batch)
    for body, square in enumerate(fitted):
        own = batch.bodies.numpy() == body
        old, new = now[own], now[own] + STEP * found[own]
        rigid = (old - old.mean(axis=0)) @ rigid_turn(old, new).T + new.mean(axis=0)
        error = (rigid - old) / STEP - wanted[own]
        assert square == pytest.approx(np.mean(length(error) ** 2), rel=0.02)
    assert (fitted < 0.2 * unfitted).all()


def test_a_later_step_starts_where_the_rigid_fits_left_the_bodies(steps):
    random, drawn = np.random.default_rng(0), steps[0]
    bodies, now = drawn.bodies.numpy(), drawn.columns[1].double().numpy()
    for following in steps[1:]:
        found = drawn.columns[2] + torch.tensor(random.normal(0, 0.2, now.shape)).float()
        before, now = now, now + STEP * found.numpy()
        for own in bodies == np.unique(bodies)[:, None]:
            old, new = before[own], now[own]
            now[own] = (old - old.mean(axis=0)) @ rigid_turn(old, new).T + new.mean(axis=0)
        drawn = after_step(found, drawn, following)
        nodes, positions, wanted, _ = (column.numpy() for column in drawn.columns)
        assert (
            np.abs(nodes - ParticleGraph.of(now, (now - before) / STEP, bodies).nodes).max() < 5e-3
        )
        assert np.abs(nodes - following.columns[0].numpy()).max() > 0.03
        assert np.abs(positions - now).max() < 2e-4
        true = following.columns[1] + STEP * following.columns[2]
        assert np.abs(positions + STEP * wanted - true.numpy()).max() < 1e-6


def test_a_resting_body_overshoots_by_a_fall_and_a_flying_one_not_at_all(dominoes):
    early = LAUNCH_FRAME + 2 * STRIDE
    assert dominoes.overshoots[early, -1] == pytest.approx([0, -G * STEP**2, 0, 0, 0, 0], abs=3e-4)
    assert np.abs(particle_episode(0, 6).overshoots[early, 0, :3]).max() < 3e-4


@pytest.mark.parametrize("number", [0, 7])
def test_an_island_holds_every_body_that_an_edge_reaches_and_no_whole_standing_row(number):
    episode = particle_episode(0, number)
    bodies = np.arange(len(episode.points))
    for frame in range(LAUNCH_FRAME, 120, 5):
        for drawn in batches.batches_of([batches.Moment(episode, frame, bodies)], 3):
            edges = drawn.edges[:, drawn.edges[1] < len(drawn.bodies)]
            assert episode.islands[frame][*drawn.bodies[edges].numpy()].all()
    assert episode.islands[LAUNCH_FRAME, -2].sum() == 1


def test_slow_balls_roll_to_the_stop_that_their_resistance_gives():
    scene = training_scene(0, len(ALL_SCENARIOS))
    episode = particle_episode(0, len(ALL_SCENARIOS))
    speeds = length(np.array([ball.velocity for ball in scene.bodies]))
    slowing = 5 / 7 * scene.ground.rolling_friction * G
    ways = length(episode.positions[-1] - episode.positions[LAUNCH_FRAME])
    assert ways == pytest.approx(speeds**2 / (2 * slowing), rel=0.1, abs=3e-4)


def test_mistakes_sink_what_touches_and_spare_what_flies():
    overshoots = np.zeros((2, 2000, 6))
    overshoots[:, ::2, 1] = -G * STEP**2
    samples, random = np.arange(2000) // 2, np.random.default_rng(0)
    errors = mistakes.mistakes(overshoots, np.full(2000, 0.2), samples, random)
    assert not errors[:, 1::2].any() and errors[1, ::2, 1].mean() < -1e-4
    assert 0.15 < errors[:, ::2].any(axis=(0, 2)).mean() < 1 - mistakes.CLEAN_SHARE


def test_a_batch_depends_on_its_step_alone_and_every_episode_is_used(dominoes, monkeypatch):
    made = []
    monkeypatch.setattr(batches, "FIRST_WINDOW", 2)
    monkeypatch.setattr(batches, "WINDOW", 3)
    monkeypatch.setattr(batches, "LANES", 2)
    monkeypatch.setattr(batches, "particle_episode", lambda _, n: made.append(n) or dominoes)
    settings = TrainSettings(Path("a.safetensors"), "paper", 8, 12, 2, 1e-3, 0)
    whole, resumed = (batches.Batches(settings, slice(0, None, 1)) for _ in range(2))
    drawn = [whole[step] for step in range(12)]
    assert sorted(made) == list(range(8))
    torch.testing.assert_close(resumed[9], drawn[9], rtol=0, atol=0)
    assert not torch.equal(drawn[8][0].particles, drawn[9][0].particles)


def fit(stack, optimiser, steps):
    """Fits matrices to inputs whose variance spans four decades, along oblique axes."""
    random = torch.Generator().manual_seed(0)
    axes = torch.linalg.qr(torch.randn(16, 16, generator=random)).Q
    inputs, wanted = axes * torch.logspace(0, -2, 16), torch.randn(2, 16, 16, generator=random)
    for step in steps:
        optimiser.zero_grad()
        ((stack - wanted) @ inputs).square().sum().backward()
        optimiser.param_groups[0]["lr"] = 0.1 * (1 - step / 200)
        optimiser.step()
    return (stack - wanted).square().mean().item()


def test_soap_beats_adam_on_a_badly_conditioned_fit():
    ours, theirs = (torch.zeros(2, 16, 16, requires_grad=True) for _ in range(2))
    error = fit(ours, Soap(ours, 0.1, 200), range(200))
    assert error < 0.1 * fit(theirs, torch.optim.Adam([theirs]), range(200))


def test_soap_resumes_to_the_same_weights():
    whole = torch.zeros(2, 16, 16, requires_grad=True)
    fit(whole, first := Soap(whole, 0.1, 200), range(40))
    resumed = whole.detach().clone().requires_grad_()
    (second := Soap(resumed, 0.1, 200)).load_state_dict(copy.deepcopy(first.state_dict()))
    assert fit(whole, first, range(40, 70)) == fit(resumed, second, range(40, 70))


def test_a_released_body_falls_freely_above_the_floor(dominoes):
    random = np.random.default_rng(0)
    falls = [released(dominoes, 60, 0, random) for _ in range(20)]
    (drawn,) = batches.batches_of([batches.Moment(fall, STRIDE, np.array([0])) for fall in falls])
    before, now, after = drawn.particles[:, 12:21].numpy().reshape(-1, 3, 3).swapaxes(0, 1)
    assert np.abs(after - before - (0, -G * STEP, 0)).max() < 1e-5
    assert (now + STEP * after)[:, 1].min() > 0 and (length(before) < 1e-6).any()
