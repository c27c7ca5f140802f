"""Runs the teacher on random scenes, and notes where each run is worth learning from."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from ...common import GRAVITY, UP, Array, length, matvec
from ...scene.rollout import turned
from ...simulate.paper.graph import RADIUS, STEP
from ...simulate.paper.surface import surface_particles
from ...simulate.teacher import run_teacher
from ..trials import FRAME
from .scenes import training_scene

STRIDE = round(STEP / FRAME)
"""One step of the network spans this many frames."""
LAUNCH_FRAME = 2 * STRIDE
"""The frames before this one run the starting motion backwards, as a launch does in a rollout."""
FRAMES = 160
MAX_STEPS = 3
"""A sample is followed for at most this many steps."""
TEACHER_STEP = 0.006
"""The teacher's step, in its own unit. At twice this, one moving particle in twenty would be off by
more than strict Acc-V allows."""
MOVING = 0.03
"""A body moves if it is faster than this, in m/s."""
USUAL_HIT = 0.2
"""A hit's weight is the change of speed over this many m/s."""
RESTING_WEIGHT, MOVING_WEIGHT, LAUNCH_WEIGHT, MAX_HIT_WEIGHT = 0.08, 0.4, 2.0, 2.0
"""A moment is drawn in proportion to the sum of those of these weights that apply to it."""
USUAL_VOLUME, SIZE_FACTORS = 0.012, (0.6, 1.8)
"""That sum gets the root of the body's volume over this many m³ as a factor, within this range."""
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
        islands: [T,K,K] whether a chain of near bodies links two bodies, then or in a sample's
            later steps.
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
    scene = training_scene(seed, number)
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
    islands = _islands(points, positions, rotations)
    chances = _chances(moves, overshoots, radii, np.array([shape.volume for shape in scene.shapes]))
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


def _islands(points: list[Array], positions: Array, rotations: Array) -> Array:
    """Two bodies count as near unless a face of either's box parts them by an edge's length."""
    low, high = np.array([(own.min(axis=0), own.max(axis=0)) for own in points]).swapaxes(0, 1)
    middles, halves = positions + matvec(rotations, (low + high) / 2), (high - low) / 2
    inverse = rotations.mT[:, :, None]
    offsets = matvec(inverse, middles[:, None] - middles[:, :, None])
    reaches = halves[:, None] + matvec(np.abs(inverse @ rotations[:, None]), halves)
    near = (np.abs(offsets) < reaches + RADIUS).all(axis=-1)
    linked = near & near.mT
    for _ in range(MAX_STEPS - 1):
        linked[:-STRIDE] |= linked[STRIDE:]
    for _ in range(len(points).bit_length()):
        linked = linked @ linked
    return np.asarray(linked)


def _chances(moves: Array, overshoots: Array, radii: Array, volumes: Array) -> Array:
    """Favours the frames before a hit, at which a body neither keeps its speed nor falls freely."""
    speed = travel(moves[:-STRIDE], radii) / STEP
    change = np.minimum(
        travel(moves[STRIDE:] - moves[:-STRIDE], radii), travel(overshoots[STRIDE:], radii)
    )
    weights = RESTING_WEIGHT + MOVING_WEIGHT * (speed > MOVING)
    weights += np.minimum(change / STEP / USUAL_HIT, MAX_HIT_WEIGHT)
    weights[: LAUNCH_FRAME + STRIDE] = weights[len(moves) - MAX_STEPS * STRIDE :] = 0
    weights[LAUNCH_FRAME] = LAUNCH_WEIGHT
    return np.cumsum(weights * np.clip(np.sqrt(volumes / USUAL_VOLUME), *SIZE_FACTORS))
