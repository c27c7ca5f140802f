"""Keeps bodies out of each other."""

from dataclasses import replace

import numpy as np

from ...common import UP, Array, InputError, Progress, cancellable, dot, no_progress, unit
from ...scene.scene import Body, Scene
from ...simulate.collision import detect_collisions
from ...simulate.system import SLOP, State, System

DEEPEST_START = 0.3
"""An overlap of more than this share of the smaller body can only be a mistake."""
MAX_SHRINKING = 0.025
SUPPORT_NORMAL, STACKED_NORMAL = 0.5, 0.7
"""A contact supports, and is resolved upward, if the height of its normal is over these values."""
MIN_VISIBILITY = 0.05
"""This is added to the squared sine by which a move away from the camera shows."""
MAX_ITERATIONS, MIN_GAIN = 60, 0.3
"""Bodies are parted in at most this many rounds, each by at most the overlap over the second."""


def _at_rest(scene: Scene) -> tuple[System, State]:
    system = System(scene)
    return system, State.at_start(system, moving=False)


def _overlaps(system: System, state: State) -> tuple[Array, Array, Array]:
    """Returns the overlapping pairs' rows [P,2], depths [P] in metres, and normals [P,3]."""
    near = detect_collisions(system, state)
    deep = np.flatnonzero(near.gap < -system.slop[near.rows[:, 0], near.rows[:, 1]] / 2)
    deep = deep[np.argsort(near.gap[deep])]
    deep = deep[np.unique(np.sort(near.rows[deep], axis=1), axis=0, return_index=True)[1]]
    return near.rows[deep], -near.gap[deep], near.normal[deep]


def supports(scene: Scene) -> list[tuple[int, int]]:
    """Returns the index of each free body that stands on something, and of its support.

    The surroundings have the index -1.
    """
    near = detect_collisions(*_at_rest(scene))
    upright = np.abs(near.normal[:, 1]) > SUPPORT_NORMAL
    pairs = np.where(near.normal[upright, 1:2] > 0, near.rows[upright], near.rows[upright, ::-1])
    count = len(scene.bodies)
    return sorted({(k, under if under < count else -1) for k, under in pairs.tolist() if k < count})


def with_supports(scene: Scene) -> Scene:
    """Fills in `stands_on` from contacts, for plain bodies and for scenes from older files."""
    if all(body.stands_on is not None or body.offset.any() for body in scene.bodies):
        return scene
    under = {k: int(scene.numbers_then_zero[other]) for k, other in supports(_loose(scene))}
    bodies = (
        replace(body, stands_on=under.get(k)) if body.stands_on is None else body
        for k, body in enumerate(scene.bodies)
    )
    return replace(scene, bodies=tuple(bodies))


def _loose(scene: Scene) -> Scene:
    """Frees the bodies that the user fixed, so that their contacts are found too."""
    free = {"fixed": False, "inertia": None}
    bodies = (replace(body, spec=body.spec.model_copy(update=free)) for body in scene.bodies)
    return replace(scene, bodies=tuple(bodies))


def check_apart(scene: Scene) -> None:
    """Refuses bodies that start deep inside each other or the ground."""
    system, state = _at_rest(scene)
    rows, depth, _ = _overlaps(system, state)
    share = depth * SLOP / system.slop[rows[:, 0], rows[:, 1]]
    if share.max(initial=0) > DEEPEST_START:
        first, second = (_names(system)[row] for row in rows[share.argmax()])
        raise InputError(
            f"At the start {first} is deep inside {second}; move it. A position is a centre of "
            "mass, Y is up, and the ground is y = 0."
        )


def deepest_obstacle(scene: Scene, places: Array, rotations: Array) -> str | None:
    """Names what the scene's first body is deep inside in any of its poses [N,3], [N,3,3]."""
    system, count = System(scene), len(places)
    poses = np.tile(scene.positions, (count, 1, 1)), np.tile(scene.rotations, (count, 1, 1, 1))
    poses[0][:, 0], poses[1][:, 0] = places, rotations
    still = np.zeros((count, len(scene.bodies), 6))
    near = detect_collisions(system, State.from_bodies(system, *poses, still))
    pairs = near.rows % system.count
    shares = -near.gap * SLOP / system.slop[pairs[:, 0], pairs[:, 1]]
    if shares.max(initial=0) <= DEEPEST_START:
        return None
    return _names(system)[pairs[shares.argmax()].max()]


def _names(system: System) -> list[str]:
    return [*(body.label for body in system.bodies), "the ground"]


def separated(scene: Scene, bearing: set[int], progress: Progress = no_progress) -> Scene:
    """Parts overlapping bodies in the way that shows least in the photo.

    Args:
        bearing: the numbers of the bodies that others stand on, which must keep their height.
    """
    # Bodies that the user fixed are still lifted ones, and may be in each other.
    for body in cancellable(scene.bodies, progress, 1):
        _ = body.shape.particles, body.shape.outer_particles  # Slow, and kept once they are made.
    loose = _loose(scene).bodies
    system, state = _at_rest(replace(scene, bodies=loose))
    progress(1)
    rows, depth, normal = _overlaps(system, state)
    progress(1)
    if not len(rows):
        return scene
    sight = unit(state.position - scene.camera.position)
    across = (np.abs(normal[:, 1]) < STACKED_NORMAL) * (1 - dot(normal, sight[rows[:, 0]]) ** 2)
    squeeze = np.zeros(system.count)
    np.maximum.at(squeeze, rows, (depth * across)[:, None])
    loose = _shrunk(loose, squeeze, bearing)
    system, state = _at_rest(replace(scene, bodies=loose))
    # Moves away from the camera show by the sine of the angle from which they are seen.
    away = unit(sight * (1, 0, 1))
    ease = 1 / (sight[:, 1] ** 2 + MIN_VISIBILITY) - 1
    numbers = np.array(system.numbers)
    supporters = np.array([body.stands_on or -1 for body in system.bodies] + [-1])
    grounded = np.array([body.stands_on == 0 for body in system.bodies] + [False])
    for _ in cancellable(range(MAX_ITERATIONS), progress, 1):
        rows, depth, normal = _overlaps(system, state)
        if not len(rows):
            break
        out = normal[:, None] * np.array([[1], [-1]]) * system.free[rows, None]
        # Side by side, both give way along the ground. One above the other, the upper one rises.
        level = out * (1, 0, 1) + away[rows] * (ease[rows] * dot(out, away[rows]))[..., None]
        rises = (out[..., 1] > 0) & ~(grounded[rows] & system.free[rows[:, ::-1]])
        ways = np.where(np.abs(normal[:, None, 1:2]) < STACKED_NORMAL, level, UP * rises[..., None])
        # What is sunk into its own supporter can only come out at the top.
        supported = supporters[rows] == numbers[rows[:, ::-1]]
        ways = np.where(supported.any(axis=1)[:, None, None], UP * supported[..., None], ways)
        gain = np.maximum(dot(ways, out).sum(axis=1), MIN_GAIN)
        np.add.at(state.position, rows, ways * (depth / gain)[:, None, None])
    parted = zip(loose, scene.bodies, state.position, strict=False)
    return replace(
        scene, bodies=tuple(replace(new, spec=old.spec, position=at) for new, old, at in parted)
    )


def _shrunk(bodies: tuple[Body, ...], overlaps: Array, bearing: set[int]) -> tuple[Body, ...]:
    """Makes bodies smaller by their half of `overlaps` [K] in metres, each on the same floor.

    Bodies that share a shape shrink alike, by at most `MAX_SHRINKING`.
    """
    shrunk = list(bodies)
    for shape in dict.fromkeys(body.shape for body in bodies):
        twins = [k for k, body in enumerate(bodies) if body.shape is shape]
        share = np.minimum(overlaps[twins] / shape.size.min(), MAX_SHRINKING).mean()
        if share and not bearing.intersection(bodies[k].number for k in twins):
            smaller = shape.scaled(1 - share)
            for k in twins:
                position = bodies[k].position - UP * (share * bodies[k].extent_along(-UP))
                shrunk[k] = replace(bodies[k], shape=smaller, position=position)
    return tuple(shrunk)
