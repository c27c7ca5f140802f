"""Finds how far one body must go back along the line of sight, to get out of another."""

import numpy as np

from ...common import UP, Array, dot, length
from ...scene.scene import Body

PROBES = 400
DEEP_SHARE = 0.04
"""With this share of its surface inside another body, a body is too deep to be nudged out."""
STEPS = np.linspace(0, 1, 21)
"""A body is tried at these shares of the way to where the two cannot touch."""
SEARCH_DISTANCE = 1.5
"""A body is moved back by at most this many times the sum of the two radii."""
_PROBE_WAY = np.array([0.13, 0.98, 0.15])


def clearing_scale(rear: Body, front: Body, eye: Array, keeps_height: bool, hidden: bool) -> float:
    """Returns the least scale about the eye that frees `rear`; 1 unless it is deep in `front`.

    Args:
        keeps_height: its bottom stays at its height as it goes back.
        hidden: the photo shows it behind the other, so that the two need not touch at all.
    """
    apart = rear.shape.radius + front.shape.radius
    if length(rear.position - front.position) > apart:
        return 1.0
    own, other = (body.placed(_probes(body)) for body in (rear, front))
    way = length((rear.position - eye)[::2] if keeps_height else rear.position - eye)
    for scale in 1 + STEPS * min(SEARCH_DISTANCE * apart / max(float(way), 1e-9), 1):
        rise = UP * rise_to_keep_height(rear, eye, scale) * keeps_height
        shares = (
            _share_inside(front, eye + (own - eye) * scale + rise),
            _share_inside(rear, eye + (other - rise - eye) / scale),
        )
        if max(shares) <= DEEP_SHARE * (scale == 1 and not hidden):
            return float(scale)
    return 1.0


def rise_to_keep_height(body: Body, eye: Array, scale: float) -> float:
    """Returns how far a body that is scaled about the eye must rise, to be as high as before."""
    return float((scale - 1) * (eye[1] - body.clearance))


def _probes(body: Body) -> Array:
    return body.shape.sample_surface(PROBES)[0]


def _share_inside(body: Body, points: Array) -> float:
    """Returns the share of world points [N,3] from which a ray first meets the body from within."""
    local, ways = (points - body.position) @ body.rotation, np.tile(_PROBE_WAY, (len(points), 1))
    return float(np.mean(dot(body.shape.surface.first_faces(local, ways)[1], ways) > 0))
