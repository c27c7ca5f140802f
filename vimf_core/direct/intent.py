"""Works out what a push asks for: which body, which way, and to what target or spot."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..common import GRAVITY, UP, Array, InputError, length, unit
from ..scene.joints import Hinge
from ..scene.scene import Body, Scene
from ..scene.showing import in_view
from ..scene.spec import Push
from .far_edge import beyond_the_ground

HEADINGS = {"left": (-1, 0, 0), "right": (1, 0, 0), "forward": (0, 0, -1), "back": (0, 0, 1)}
LEVEL = np.array([1.0, 0.0, 1.0])
SIDE_ON = 0.07
"""Seen at a lower angle than this, in radians, a place in the picture says nothing of depth."""
FARTHEST = 4.0
"""A spot on the ground beyond this many times the object's depth is taken to be in the air."""
SAME_PLACE = 0.01
"""A goal within this share of the body's radius gives no heading."""
USUAL_MOVE = 3.0
"""A move in a direction goes this many of the body's radii, unless it has a distance."""


@dataclass(frozen=True, eq=False)
class Intent:
    """A push in a scene as it is when the push starts.

    Attributes:
        index: of the pushed body in the scene.
        target: of the body to reach, if any.
        heading: [3] a level unit vector, or zero.
        spot: [3] metres, where the body's centre is to get, if anywhere.
        entrance: it falls into the frame, and `spot` is where it was photographed.
        grounded: the spot is on the ground, and not in the air.
        until: the second of the body's next push, which ends this one.
        path: [N,3] the places through which a move takes the body's centre, from where it is.
    """

    push: Push
    scene: Scene
    index: int
    target: int | None
    heading: Array
    spot: Array | None = None
    entrance: bool = False
    grounded: bool = True
    until: float = math.inf
    path: Array | None = None

    @classmethod
    def of(cls, push: Push, scene: Scene) -> Intent:
        index = scene.index(push.object, "a push's 'object'")
        body = scene.bodies[index]
        _check_movable(body, push)
        if push.action == "move":
            return cls._along_path(push, scene, index)
        flies = push.action in ("drop", "throw")
        height = body.extent_along(-UP) if flies else body.position[1]
        if push.to is not None:
            reached = push.action != "topple" and push.speed is None
            place, grounded = _under(scene, body, push.to, height, reached)
            way = (place - body.position) * LEVEL
            if length(way) < SAME_PLACE * body.shape.radius and not flies and grounded:
                raise InputError(f"A push sends {body.label} to where it is; choose another spot.")
            spot = place if reached else None
            return cls(push, scene, index, None, unit(way), spot, grounded=grounded)
        if push.toward is None:
            heading = np.array(HEADINGS[push.direction] if push.direction else (0, 0, 0), float)
            spot = body.position * LEVEL + UP * height + heading * (push.distance or 0)
            return cls(push, scene, index, None, heading, spot if push.distance else None)
        target = scene.index(push.toward, "a push's 'toward'")
        if target == index:
            raise InputError(f"A push sends {body.label} toward itself; name another object.")
        way = (scene.bodies[target].position - body.position) * LEVEL
        if length(way) < SAME_PLACE * body.shape.radius and push.action in ("push", "topple"):
            raise InputError(
                f"The target of {body.label} is straight above or below it; aim it to one side."
            )
        return cls(push, scene, index, target, unit(way))

    @classmethod
    def _along_path(cls, push: Push, scene: Scene, index: int) -> Intent:
        """A move goes through its places, or up to its target, or some way in its direction."""
        body, target = scene.bodies[index], None
        if given := push.path or (push.to and [push.to]):
            places = [
                np.array(place)
                if len(place) == 3
                else _under(scene, body, place, body.position[1], True)[0]
                for place in given
            ]
        else:
            aimed = cls.of(push.model_copy(update={"action": "push"}), scene)
            far, target = push.distance or USUAL_MOVE * body.shape.radius, aimed.target
            if other := aimed.other:
                far = length((other.position - body.position) * LEVEL)
                far -= other.extent_along(-aimed.heading)
            places = [body.position + aimed.heading * far]
        path = np.array([body.position, *places])
        path = path[np.append(True, length(np.diff(path, axis=0)) > SAME_PLACE * body.shape.radius)]
        if len(path) < 2:
            raise InputError(f"A move sends {body.label} to where it is; choose another spot.")
        heading = unit((path[1] - path[0]) * LEVEL)
        return cls(push, scene, index, target, heading, path[-1], path=path)

    @property
    def body(self) -> Body:
        return self.scene.bodies[self.index]

    @property
    def other(self) -> Body | None:
        """The body to reach, if there is one."""
        return None if self.target is None else self.scene.bodies[self.target]

    @property
    def goal(self) -> Array | None:
        """The point [3] to reach: the spot, or the target's centre."""
        return self.other.position if self.other else self.spot

    @property
    def slides(self) -> bool:
        """Whether it is to stay on what it stands on."""
        return self.push.action in ("push", "spin")

    @property
    def swings(self) -> bool:
        """Whether it is to be set swinging on its string or its hinge."""
        push, joint = self.push, self.body.joint
        asked = push.aimed or (push.action == "spin" and isinstance(joint, Hinge))
        return bool(joint and asked and not (push.outright or push.driven))

    @property
    def spot_off_screen(self) -> bool:
        camera, radius = self.scene.camera, self.body.shape.radius
        return self.spot is not None and not in_view(camera, self.spot, radius)

    @property
    def leaves_photo(self) -> bool:
        """Whether it is sent to a spot outside the photo, which asks that it leave that way."""
        return self.push.to is not None and self.spot_off_screen

    @property
    def time_unit(self) -> float:
        """The time scale in seconds: sqrt(size / g) of the larger of the body and its target."""
        size = max(body.shape.size.max() for body in (self.body, self.other or self.body))
        return float(np.sqrt(size / GRAVITY))


def _check_movable(body: Body, push: Push) -> None:
    if body.spec.fixed:
        raise InputError(f"A push names {body.label}, which is fixed; remove one of the two.")
    if body.grains is not None:
        raise InputError(f"A push names {body.label}, which is loose; push what holds it.")
    if (push.action == "move" and body.joint) or (push.driven and isinstance(body.joint, Hinge)):
        raise InputError(
            f"A {push.action} would tear {body.label} off its joint; push it instead, or remove "
            "its 'hangs_from' or 'hinge'."
        )


def _under(
    scene: Scene, body: Body, shares: Sequence[float], height: float, reached: bool
) -> tuple[Array, bool]:
    """Returns the place [3] at this height that the photo shows there, and that it is grounded.

    Where the photo shows no ground, the place is in the air, as deep as the body. A place that is
    not to be `reached` only gives a heading, for which the ground may as well go on.
    """
    camera = scene.camera
    ray = camera.rays(np.multiply(shares, (camera.width, camera.height)))
    depth, below = abs(float(camera.project(body.position)[1])), camera.position[1] - height
    if abs(below) > SIDE_ON * depth and -ray[1] / below * FARTHEST * depth > 1:
        place = camera.position - ray * below / ray[1]
        if not (reached and beyond_the_ground(scene, place * LEVEL)):
            return place, True
    place = camera.position + ray * depth
    if abs(below) <= SIDE_ON * depth and place[1] < height + body.shape.radius:
        return place * LEVEL + UP * height, True
    return place, False
