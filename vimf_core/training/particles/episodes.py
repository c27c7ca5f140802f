"""Runs the teacher on random scenes, and notes where each run is worth learning from."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from ...common import GRAVITY, UP, Array, length
from ...scene.rollout import turned
from ...simulate.paper.graph import RADIUS, STEP
from ...simulate.paper.surface import surface_particles
from ...simulate.teacher import run_teacher
from ..scenes import ALL_SCENARIOS, random_scene
from ..trials import FRAME, of_one_material

STRIDE = round(STEP / FRAME)
"""One step of the network spans this many frames."""
LAUNCH_FRAME = 2 * STRIDE
"""The frames before this one run the starting motion backwards, as a launch does in a rollout."""
FRAMES = 180
MAX_STEPS = 3
"""A sample is followed for at most this many steps."""
SCALES = (0.33, 0.62)
"""A scene's scale lies in this range."""
GENTLE_SHARE, GENTLEST = 0.4, 0.2
"""This share of the scenes starts more slowly, by a factor down to the second number."""
TEACHER_STEP = 0.012
"""The teacher's step, in its own unit. Three times its usual one gives three times the scenes."""
MOVING = 0.03
"""A body moves if it is faster than this, in m/s."""
USUAL_HIT = 0.2
"""A hit's weight is the change of speed over this many m/s."""
RESTING_WEIGHT, MOVING_WEIGHT, LAUNCH_WEIGHT, MAX_HIT_WEIGHT = 0.1, 0.6, 3.0, 2.0
"""A moment is drawn in proportion to the sum of those of these weights that apply to it."""
RELEASE_GAPS = (0.005, 0.5)
"""A released body stays above the floor by a log-uniform number of metres in this range."""
RELEASE_SPEED = 0.15
"""Half of the released bodies start at rest, and the others with this deviation in m/s."""


@dataclass(frozen=True, eq=False)
class Episode:
    """T frames of K bodies.

    Attributes:
        points: each body's particles [P,3] in its own axes, in metres.
        radii: [K] metres.
        positions: [T,K,3] metres.
        rotations: [T,K,3,3].
        overshoots: [T,K,6] the shift (m) and turn (rad) from each pose to where the body would be
            if nothing had touched it in the step before.
        islands: [T,K,K] whether a chain of near bodies links two bodies.
        chances: [T*K] the running sum of the weights by which each frame of each body is drawn.
    """

    points: list[Array]
    radii: Array
    positions: Array
    rotations: Array
    overshoots: Array
    islands: Array
    chances: Array


def particle_episode(seed: int, number: int) -> Episode:
    random = np.random.default_rng([seed, number, 1])
    scenario = list(ALL_SCENARIOS)[number % len(ALL_SCENARIOS)]
    scene = of_one_material(random_scene(random, scenario, scale=random.uniform(*SCALES)))
    pace = random.uniform(GENTLEST, 1) if random.random() < GENTLE_SHARE else 1
    bodies = tuple(replace(b, velocity=b.velocity * pace, spin=b.spin * pace) for b in scene.bodies)
    scene = replace(scene, bodies=bodies)
    times = np.arange(FRAMES) * FRAME
    run = run_teacher(scene, times[-1], step=TEACHER_STEP)
    positions, rotations = run.rollout(scene).sample(times)

    earlier = np.arange(-LAUNCH_FRAME, 0)[:, None, None] * FRAME * run.twist[0]
    first = np.tile(rotations[0], (LAUNCH_FRAME, 1, 1, 1))
    positions = np.concatenate([positions[0] + earlier[..., :3], positions])
    rotations = np.concatenate([turned(first, earlier[..., 3:]), rotations])
    radii = np.array([shape.radius for shape in scene.shapes])
    moves = _moves(positions, rotations)
    overshoots = np.zeros_like(moves)
    overshoots[STRIDE:] = moves[:-STRIDE] - moves[STRIDE:]
    overshoots[..., :3] -= UP * GRAVITY * STEP**2
    overshoots[: LAUNCH_FRAME + STRIDE + 1] = 0
    points = [surface_particles(shape) for shape in scene.shapes]
    islands, chances = _islands(positions, radii), _chances(moves, overshoots, radii)
    return Episode(points, radii, positions, rotations, overshoots, islands, chances)


def released(source: Episode, frame: int, body: int, random: Generator, steps: int = 1) -> Episode:
    """Returns a step of free fall and `steps` more, for one body as it is turned in a frame.

    Nearly every still body in the teacher's runs has a support. From those alone, a network learns
    that whatever is still stays so, and leaves a dropped body hanging in the air.
    """
    times = np.arange(-STRIDE, steps * STRIDE + 1)[:, None, None] * FRAME
    velocity = random.normal(0, RELEASE_SPEED, 3) * random.integers(2)
    positions = velocity * times - UP * GRAVITY * times * (times + STEP) / 2
    points, rotation = source.points[body], source.rotations[frame, body]
    lowest = positions[..., 1].min() + (points @ rotation[1]).min()
    return replace(
        source,
        points=[points],
        radii=source.radii[[body]],
        positions=positions + UP * (np.exp(random.uniform(*np.log(RELEASE_GAPS))) - lowest),
        rotations=np.tile(rotation, (len(times), 1, 1, 1)),
        overshoots=np.zeros((len(times), 1, 6)),
    )


def travel(moves: Array, radii: Array) -> Array:
    """Returns about how far [...] shifts and turns [...,6] take bodies' particles, in metres."""
    return length(moves[..., :3]) + length(moves[..., 3:]) * radii / 2


def _moves(positions: Array, rotations: Array) -> Array:
    """Returns the shift and the turn [T,K,6] over the step that ends at each frame."""
    moves = np.zeros((*positions.shape[:2], 6))
    turns = (rotations[STRIDE:] @ rotations[:-STRIDE].mT).reshape(-1, 3, 3)
    moves[STRIDE:, :, :3] = positions[STRIDE:] - positions[:-STRIDE]
    moves[STRIDE:, :, 3:] = Rotation.from_matrix(turns).as_rotvec().reshape(-1, moves.shape[1], 3)
    return moves


def _islands(positions: Array, radii: Array) -> Array:
    linked = length(positions[:, :, None] - positions[:, None]) < radii + radii[:, None] + RADIUS
    for _ in range(len(radii).bit_length()):
        linked = linked @ linked
    return linked


def _chances(moves: Array, overshoots: Array, radii: Array) -> Array:
    """Favours the frames before a hit, at which a body neither keeps its speed nor falls freely."""
    speed = travel(moves[:-STRIDE], radii) / STEP
    change = np.minimum(
        travel(moves[STRIDE:] - moves[:-STRIDE], radii), travel(overshoots[STRIDE:], radii)
    )
    weights = RESTING_WEIGHT + MOVING_WEIGHT * (speed > MOVING)
    weights += np.minimum(change / STEP / USUAL_HIT, MAX_HIT_WEIGHT)
    weights[: LAUNCH_FRAME + STRIDE] = weights[len(moves) - MAX_STEPS * STRIDE :] = 0
    weights[LAUNCH_FRAME] = LAUNCH_WEIGHT
    return np.cumsum(weights)
