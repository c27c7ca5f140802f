"""Names the guesses of a lift that may well be wrong, each with its cure."""

from collections.abc import Iterable, Mapping

import numpy as np

from ..scene.scene import Body, Scene
from ..scene.spec import GroundSpec
from .camera.viewpoint import Guess
from .outline import Outline
from .placement.arrangement import Arrangement
from .placement.stacking import SUPPORTED, Footings
from .shapes.evidence import OVERHEAD_DEG

NEARLY_SUPPORTED = 0.7 * SUPPORTED
"""An object on the ground with this share of its base on another one may stand on that."""
CAN_PROPORTIONS = (1.15, 3.5)
"""Most cans, jars and glasses are between these many times as high as they are wide."""
SIDE_ON_DEG = 8.0
"""From lower down, the rims of a cylinder are as straight as the edges of a box."""
SAME_SIZE = 0.2
"""Bodies whose sides differ by less than this share look like a set."""


def camera_doubts(guess: Guess) -> list[str]:
    if guess.rival_deg is None:
        return []
    return [
        f"The photo says little of the camera's pitch: it was taken to be "
        f"{guess.camera.pitch_deg:.0f} degrees, but may be near {guess.rival_deg:.0f}. If the grid "
        "does not lie on the ground, set 'pitch_deg' (0 is level, 90 is from above) or add depth."
    ]


def layout_doubts(
    scene: Scene,
    seen: Mapping[int, Outline],
    footings: Footings,
    arrangement: Arrangement,
    ground: GroundSpec,
    measured: bool,
) -> list[str]:
    """Returns doubts about what stands on what, and about shapes. Depth settles most of them."""
    bodies, doubts = scene.bodies, []
    guessed = [body for body in bodies if body.number not in arrangement.stated]
    if not (ground.none or ground.at) and (own := [b for b in guessed if b.stands_on is None]):
        doubts.append(
            f"Nothing was found under {_listed(own)}, so nothing falls there until it is touched. "
            "Set 'airborne' on what should fall at once, or 'stands_on' on what stands."
        )
    if measured:
        return doubts
    if own := [b for b in bodies if b.stands_on == 0 and not scene.surroundings.covers(b.position)]:
        doubts.append(f"'ground.outline' does not reach under {_listed(own)}; widen it.")
    may_fall = not all(getattr(body.spec, "joint_places", ()) for body in bodies)
    unseen = not (ground.none or arrangement.landing_seen)
    if may_fall and unseen and all(b.stands_on != 0 for b in bodies):
        doubts.append(
            "No floor was seen, so what falls leaves the frame. If the photo shows one, set "
            "'ground.at' to the spot on it right below what is in the air."
        )
    if own := [body for body in guessed if body.number in arrangement.unshadowed]:
        doubts.append(
            f"Neither a shadow nor a flat base shows the ground under {_listed(own)}. If there is "
            "none, set 'ground.none'; if it is lower, set 'ground.at' to the spot right below."
        )
    doubts += filter(None, (_stack_doubt(b, seen[b.number], footings) for b in guessed))
    if own := [body for body in bodies if _may_be_a_can(scene, body)]:
        doubts.append(
            f"From the side a box and a cylinder look alike, and a box was chosen for "
            f"{_listed(own)}. Set 'shape' to 'cylinder' on what is round."
        )
    overhead = scene.camera.pitch_deg > OVERHEAD_DEG
    balls = [b for b in bodies if b.shape.kind == "sphere" and not getattr(b.spec, "shape", None)]
    if overhead and balls:
        doubts.append(
            f"From above a ball, a disc and a bowl look alike, and a ball was chosen for "
            f"{_listed(balls)}. Set 'shape' to 'cylinder', 'cup' or 'bowl' on what is none."
        )
    return doubts


def _stack_doubt(body: Body, outline: Outline, footings: Footings) -> str | None:
    under = footings[body.number]
    if body.stands_on:
        if body.stands_on not in outline.in_front:
            return None
        return (
            f"Object {body.number} was put on object {body.stands_on}, but may be behind it; if "
            "so, set its 'stands_on' to 'ground'."
        )
    other = max(under, key=lambda number: under[number].share, default=0)
    if body.stands_on is None or not other or under[other].share < NEARLY_SUPPORTED:
        return None
    return (
        f"Object {body.number} was put on the ground, but may be on object {other}; if so, set "
        f"its 'stands_on' to {other}."
    )


def _may_be_a_can(scene: Scene, body: Body) -> bool:
    width, height, _ = body.shape.size
    alike = (np.allclose(each.shape.size, body.shape.size, SAME_SIZE) for each in scene.bodies)
    return bool(
        body.shape.kind == "box"
        and not getattr(body.spec, "shape", None)
        and CAN_PROPORTIONS[0] < height / width < CAN_PROPORTIONS[1]
        and abs(scene.camera.descent_deg(scene.camera.project(body.position)[0])) < SIDE_ON_DEG
        and sum(alike) < 3
    )


def _listed(bodies: Iterable[Body]) -> str:
    *first, last = (str(body.number) for body in bodies)
    return f"objects {', '.join(first)} and {last}" if first else f"object {last}"
