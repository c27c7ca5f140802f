"""Prescribes a body's motion for a turn or a move, as launches that the simulator keeps to."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from ..common import UP, Array, InputError, length
from ..lift.placement.overlap import deepest_obstacle
from ..scene.scene import Body, Scene
from ..scene.spec import MAX_SPEED, Push
from ..simulate.launch import Launch
from .intent import LEVEL, Intent

PIECES, MAX_PIECES = 120, 3600
"""A drive is cut into at least the first number of even motions, and at most the second."""
DEGREES_IN_A_PIECE = 10
CURVE_POINTS = 2000
"""A path's length is measured over this many points."""
FOOT_HEIGHT = 0.03
"""A body's foot is this lowest share of its height."""


def check_drives(scene: Scene, pushes: Sequence[Push]) -> None:
    """Refuses a turn or a move that starts together with another push of its body."""
    for drive in (push for push in pushes if push.driven):
        index = scene.index(drive.object, "a push's 'object'")
        others = (push for push in pushes if push is not drive and push.at_s == drive.at_s)
        if any(scene.index(push.object, "a push's 'object'") == index for push in others):
            raise InputError(
                f"The {drive.action} of {scene.bodies[index].label} starts together with another "
                "of its pushes; give one a later 'at_s', or give a move 'degrees' to turn by."
            )


def drive(intent: Intent) -> Launch:
    """Returns the first launch of a turn or a move. The body's next push cuts it short."""
    push, degrees = intent.push, _degrees(intent.push)
    count = int(np.clip(abs(degrees) / DEGREES_IN_A_PIECE, PIECES, MAX_PIECES))
    times = np.linspace(push.at_s, push.end_s, count + 1)
    places, yaws = (_turning if push.action == "turn" else _moving)(
        intent, count, np.radians(degrees)
    )
    velocities = np.diff(places, axis=0) / np.diff(times)[:, None]
    spins = np.outer(np.diff(yaws) / np.diff(times), UP)
    if (length(velocities) + length(spins) * intent.body.shape.radius).max() > MAX_SPEED:
        raise InputError(
            f"The {push.action} of {intent.body.label} would pass {MAX_SPEED:g} m/s; raise its "
            "'duration_s'."
        )
    pieces = [
        Launch(intent.index, *each, driven=True)
        for each in zip(times, velocities, spins, strict=False)
    ]
    # A move is eased to a stop, and a turn is even to its end.
    last = pieces[-1] if push.action == "turn" else Launch(intent.index, 0, 0 * UP, 0 * UP)
    pieces.append(last._replace(time=push.end_s, driven=False))
    return pieces[0]._replace(following=tuple(p for p in pieces[1:] if p.time < intent.until))


def _degrees(push: Push) -> float:
    """Returns the turn from above, against the clock. That takes the front to the right."""
    if push.action == "move":
        return push.degrees or 0
    return (push.degrees or 360) * (-1 if push.direction == "left" else 1)


def _turning(intent: Intent, count: int, angle: float) -> tuple[Array, Array]:
    """Returns the centres [N,3] and the angles [N] of an even turn, about the body's foot."""
    body, yaws = intent.body, np.linspace(0, angle, count + 1)
    arm = body.position - (body.position if body.joint else _foot(body))
    return body.position - arm + Rotation.from_rotvec(np.outer(yaws, UP)).apply(arm), yaws


def _foot(body: Body) -> Array:
    """Returns the middle [3] of a body's base, if it stands on that, and else its centre."""
    outer = body.placed(body.shape.outer_particles.points)
    base = outer[outer[:, 1] <= outer[:, 1].min() + FOOT_HEIGHT * np.ptp(outer[:, 1])]
    middle, half = (base.max(axis=0) + base.min(axis=0)) / 2, np.ptp(base, axis=0) / 2
    return middle if (np.abs(body.position - middle) <= half)[::2].all() else body.position


def _moving(intent: Intent, count: int, angle: float) -> tuple[Array, Array]:
    """Returns the centres [N,3] and the angles [N] along a smooth curve, eased at both ends."""
    from scipy.interpolate import Akima1DInterpolator  # It is slow to import.

    assert intent.path is not None
    knots = np.append(0, np.cumsum(length(np.diff(intent.path, axis=0))))
    curve = Akima1DInterpolator(knots, intent.path, method="makima")
    fine = np.linspace(0, knots[-1], CURVE_POINTS)
    covered = np.append(0, np.cumsum(length(np.diff(curve(fine), axis=0))))
    time = np.linspace(0, 1, count + 1)
    eased = time * time * (3 - 2 * time)
    along = np.interp(eased * covered[-1], covered, fine)
    places, yaws = curve(along), eased * angle
    places[:, 1] = np.maximum(places[:, 1], intent.path[:, 1].min())
    if intent.push.face_path:
        x, _, z = (curve(along, 1) * LEVEL).T
        yaws += np.unwrap(np.arctan2(x, z)) - np.arctan2(x[0], z[0])
    _check_clear(intent, places, yaws)
    return places, yaws


def _check_clear(intent: Intent, places: Array, yaws: Array) -> None:
    body = intent.body
    turns = Rotation.from_rotvec(np.outer(yaws, UP)).as_matrix() @ body.rotation
    fixed = (other for other in intent.scene.bodies if other.spec.fixed)
    if name := deepest_obstacle(replace(intent.scene, bodies=(body, *fixed)), places, turns):
        raise InputError(
            f"The path of {body.label} runs through {name}, which is fixed; draw it around that."
        )
