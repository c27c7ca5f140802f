"""Makes the string or the hinge that a user gives a body, by world points or by spots."""

from dataclasses import replace

import numpy as np
from PIL import Image

from ..common import UP, Array, InputError, cross, length, unit
from ..geometry.camera import Camera
from ..geometry.rays import cast
from ..scene.joints import Hinge, String
from ..scene.scene import Body
from ..scene.spec import JointSpec, ObjectSpec
from .outline import Outline
from .string_tracing import COURSE_POINTS, traced_string

SHORTEST_STRING = 0.05
"""A string is at least this share of its body's size long, or else starts a little inside it."""
PLAIN_WIDTH = 0.02
"""The string of a plain body is this share of the body's size across."""
PLUMB = np.radians(12)
"""What hangs within this angle of the vertical in a photo is taken to hang straight down, and
a hinge to be upright."""
BELOW = 0.5
"""In a photo, a string runs down from its body by at most this share of its length."""
STEEPEST_VIEW = 0.1
"""A line of sight must run ahead by this share of its length, to tell a string's height."""
OFF_THE_BODY = 0.5
"""A hinge passes within this share of its body's size."""
SAME_SPOT = 0.1
"""Two spots within this share of the body's size mark a hinge that points at the camera."""
SURFACE_POINTS = 2000


def tied_in_world(body: Body, spec: JointSpec) -> Body:
    """Returns a plain body with its joint, if it has one. A string is taut."""
    if spec.hinge:
        first, second = np.array(spec.hinge)
        if length(second - first) < 1e-6 * body.shape.radius:
            raise InputError(f"The hinge of {body.label} has no axis; give two different points.")
        return replace(body, joint=_hinge(body, first, unit(second - first)))
    if not spec.hangs_from:
        return body
    anchor = np.array(spec.hangs_from)
    way = anchor - body.position
    # From outside, the first thing that a line to the centre meets is the knot.
    outside = body.position + unit(way + 1e-12) * 2 * body.shape.radius
    hits = cast(body.shape, body.position, body.rotation, outside, (body.position - outside)[None])
    knot = body.placed(hits.points)[0] if len(hits.rays) else body.position
    if length(way) <= length(knot - body.position):
        raise _no_length(body, "point")
    width = PLAIN_WIDTH * float(body.shape.size.max())
    return replace(
        body, joint=_string(body, anchor, np.linspace(anchor, knot, COURSE_POINTS), width)
    )


def tied_as_photographed(
    body: Body, spec: ObjectSpec, camera: Camera, photo: Image.Image, labels: Array
) -> Body:
    """Returns a lifted body with its joint, if it has one. `labels` are in the camera's pixels."""
    pixels = np.reshape(spec.joint_places, (-1, 2)) * (camera.width, camera.height)
    if spec.hinge:
        return replace(body, joint=_photographed_hinge(body, camera, pixels))
    if not spec.hangs_from:
        return body
    if not (traced := traced_string(photo, labels, body.number, pixels[0])):
        raise _no_length(body, "spot")
    # The string lies in the upright plane through the body's centre that faces the camera.
    ahead = unit(camera.forward * (1, 0, 1))
    rays = camera.rays(traced.course)
    if (unit(rays) @ ahead).min() < STEEPEST_VIEW:
        raise InputError(
            f"The camera looks along the string of {body.label}, which hides its length; give a "
            "'pitch_deg' nearer to 0."
        )
    depths = (body.position - camera.position) @ ahead / (rays @ ahead)
    course = camera.position + rays * depths[:, None]
    way = course[0] - body.position
    if unit(way)[1] < -BELOW:
        raise InputError(
            f"'hangs_from' is below {body.label}, which would fall; give the spot above it at "
            "which its string is tied."
        )
    anchor = body.position + UP * way[1] if unit(way)[1] > np.cos(PLUMB) else course[0]
    width = float(traced.width * depths[-1] / camera.focal[0])
    return replace(body, joint=_string(body, anchor, course, width))


def hangs_by_hinge(outline: Outline, spec: ObjectSpec, height: int) -> bool:
    """Tells whether an object's hinge runs along its upper part, in a picture of this height."""
    upper = outline.middle[1] - outline.sides[1] / 4
    return spec.hinge is not None and all(spot[1] * height < upper for spot in spec.hinge)


def _no_length(body: Body, place: str) -> InputError:
    return InputError(
        f"The string of {body.label} has no length; move 'hangs_from' to a {place} outside it, or "
        "give it a 'hinge'."
    )


def _string(body: Body, anchor: Array, course: Array, width: float) -> String:
    """Ties it on the line from its centre to the anchor, so that it hangs as it is turned."""
    way, knot = anchor - body.position, min(length(course[-1] - body.position), body.shape.radius)
    metres = max(length(way) - knot, SHORTEST_STRING * body.shape.size.max())
    point = (way - unit(way) * metres) @ body.rotation
    return String(anchor, point, float(metres), course, width)


def _hinge(body: Body, point: Array, axis: Array) -> Hinge:
    """Returns the hinge through a world point [3], along a unit axis [3]."""
    middle = point + axis * ((body.position - point) @ axis)
    apart = length(cross(_surface(body) - middle, axis)).min()
    if apart > OFF_THE_BODY * body.shape.size.max():
        raise InputError(
            f"The hinge of {body.label} passes {apart:.2g} m beside it; put 'hinge' on its edge, "
            "or use 'hangs_from' for a string."
        )
    anchors = middle + np.outer((-1, 1), axis) * body.shape.radius
    return Hinge(anchors, (anchors - body.position) @ body.rotation)


def _photographed_hinge(body: Body, camera: Camera, pixels: Array) -> Hinge:
    """Each of the `pixels` [2,2] is as deep as the body's surface there, or as its nearest part."""
    rays, surface = camera.rays(pixels), _surface(body)
    misses = length(cross(surface - camera.position, unit(rays)[:, None]))
    depths = camera.project(surface[misses.argmin(axis=1)])[1]
    hits = cast(body.shape, body.position, body.rotation, camera.position, rays)
    depths[hits.rays] = hits.distance
    first, second = camera.position + rays * depths[:, None]
    if length(second - first) < SAME_SPOT * body.shape.size.max():
        return _hinge(body, first, unit(rays[0] * (1, 0, 1)))
    if abs(unit(second - first)[1]) > np.cos(PLUMB):
        return _hinge(body, (first + second) / 2, UP)
    return _hinge(body, first, unit(second - first))


def _surface(body: Body) -> Array:
    """Returns world points [N,3] all over a body."""
    return body.placed(body.shape.sample_surface(SURFACE_POINTS)[0])
