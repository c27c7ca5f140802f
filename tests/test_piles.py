"""Piles, and the manifolds through which convex bodies touch."""

from itertools import combinations_with_replacement

import numpy as np
import pytest
import stability
import trimesh
from engines import poured, shards, wall
from helpers import body, scene, simulate, velocities
from scipy.spatial.transform import Rotation

from vimf_core.common import length, spread_directions, unit
from vimf_core.geometry.shapes import from_mesh, primitive
from vimf_core.simulate.collision import survey
from vimf_core.simulate.pgds import roll_out
from vimf_core.simulate.system import PILE, SLOP, State, System
from vimf_core.simulate.weights_file import shipped_network
from vimf_core.simulate.world import World

SHAPES = {kind: primitive(kind, np.array([1, 0.7, 1])) for kind in ("box", "cylinder")}
SHAPES["hull"] = from_mesh(trimesh.creation.icosahedron().apply_scale((0.6, 0.3, 0.5)))[0]


def extents(shape, ways):
    if shape.kind == "cylinder":
        return (shape.size[0] * length(ways[:, ::2]) + shape.size[1] * np.abs(ways[:, 1])) / 2
    return (ways @ shape.mesh.vertices.T).max(axis=1)


def true_gap(shapes, turns, offset, random):
    """The widest gap along any direction, and that direction, by brute force."""
    ways = spread_directions(3000)
    for spread in 0.1 * 0.6 ** np.arange(16):
        gaps = ways @ offset - extents(shapes[0], -ways @ turns[0])
        gaps -= extents(shapes[1], ways @ turns[1])
        best = ways[gaps.argmax()]
        ways = unit(np.vstack([best, best + random.normal(0, spread, (200, 3))]))
    return gaps.max(), best


@pytest.mark.parametrize("kinds", list(combinations_with_replacement(SHAPES, 2)))
def test_a_manifold_has_the_true_depth_in_any_pose(kinds):
    shapes, random = [SHAPES[kind] for kind in kinds], np.random.default_rng(0)
    system = System(scene(*(body(shape, 0, (0, 9, 0)) for shape in shapes)))
    world = World(system, shipped_network())
    for depth in np.linspace(-0.01, 0.01, 12):
        turns, offset = Rotation.random(2, rng=random).as_matrix(), unit(random.normal(size=3))
        gap, way = true_gap(shapes, turns, 1.5 * offset, random)
        offset = 1.5 * offset - way * (gap + depth)
        places = np.array([[offset, 0 * offset]]) + (0, 9, 0)
        state = State.from_bodies(system, places, turns[None], np.zeros((1, 2, 6)))
        world.reset(*state.copy_number(0, system), system.free)
        world["bodies"]["in_pile"] = True
        world.run("survey")
        true = true_gap(shapes, turns, offset, random)[0]
        assert world.used("near")["gap"].min() == pytest.approx(true, abs=SLOP)


def test_a_cylinder_and_a_box_do_not_cross_between_their_particles():
    """In this random scene they overlapped by 3.5% when they met through particles."""
    assert stability.measure(788)[0] < 0.01


def test_a_box_lies_on_another_on_four_points():
    pile = scene(body("box", 0.1, (0, 9, 0)), body("box", 0.1, (0.02, 9.1, 0), turn=(0, 30, 0)))
    system = System(pile)
    world = World(system, shipped_network())
    still = np.zeros((1, 2, 6))
    survey(world, State.from_bodies(system, pile.positions[None], pile.rotations[None], still), 0)
    assert world.used("near")["gap"] == pytest.approx([0] * 4, abs=1e-9)


@pytest.mark.parametrize(
    ("shape", "sides", "top_mass"),
    [
        ("box", (1, 1, 1), 1),
        ("box", (1, 1, 1), 30),
        ("box", (1, 0.15, 0.7), 1),
        ("cylinder", (1, 0.3, 1), 1),
    ],
)
def test_a_tall_stack_stands(shape, sides, top_mass):
    """Sweeps alone would let such a stack buckle."""
    sides, masses = 0.1 * np.array(sides), [1] * 15 + [top_mass]
    stack = [
        body(shape, sides, (0.003 * np.sin(k), (k + 0.5) * sides[1], 0), mass=mass)
        for k, mass in enumerate(masses)
    ]
    positions = simulate(*stack, sleep=False).positions
    assert length(positions - positions[0]).max() < (0.005 if top_mass > 1 else 0.001)


def test_a_hit_runs_through_a_row_that_is_a_pile():
    row = [body("box", 0.05, (0.05 * k, 9, 0), restitution=1) for k in range(PILE + 2)]
    striker = body("box", 0.05, (-0.2, 9, 0), (2, 0, 0), restitution=1)
    after = velocities(simulate(striker, *row, seconds=0.3), 0.2)[:, 0]
    assert after.sum() == pytest.approx(2) and after[-1] > 1.8


def test_a_slow_pile_glides_on():
    icy = {"velocity": (0.003, 0, 0), "friction": 0}
    row = [body("box", 0.1, (0.1 * k, 0.05, 0), **icy) for k in range(PILE)]
    assert simulate(*row, seconds=2).positions[-1, 0, 0] == pytest.approx(0.006, rel=0.01)


@pytest.mark.parametrize(
    "pile", [lambda: poured(100), shards, wall], ids=["bowl", "shards", "wall"]
)
def test_a_pile_stays_sound(pile):
    rollout = roll_out(pile(), [[]], 0.4)[0]
    assert stability.deepest_overlap(rollout) < 0.03 and stability.energy_rise(rollout) < 0.01
    assert any(contact.other for contact in rollout.contacts)


def test_what_is_poured_into_a_bowl_rests_in_it_in_the_same_way_on_every_run():
    first, second = (roll_out(poured(75), [[]], 5)[0] for _ in range(2))
    assert first.settled and np.array_equal(first.positions, second.positions)
    assert length(first.positions[-1, :-1] - (0, 0.18, 0)).max() < 0.94 * 0.18
