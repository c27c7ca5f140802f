"""Measures how well a body agrees with an outline and with measured points."""

from dataclasses import replace

import numpy as np

from ...common import Array
from ...geometry.frame import Frame
from ...geometry.posed import Posed
from ...geometry.rays import Hits, cast
from ...scene.scene import Body
from .evidence import Evidence

EDGE_ALLOWANCE = 0.3
"""This many wrong pixels are forgiven for each pixel of the outline's edge."""
MAX_DEPTH_GAP = 0.2
"""No measured point counts as further off than this share of the object's size."""


def silhouette(evidence: Evidence, body: Body, step: int) -> Array:
    """Returns where the body shows, as bool, in every `step`th pixel of the outline's window."""
    rows, columns = (range(side.start, side.stop, step) for side in evidence.outline.window)
    left, top = columns.start + (1 - step) / 2, rows.start + (1 - step) / 2
    box = left, top, left + step * len(columns), top + step * len(rows)
    camera = evidence.camera.cropped(box, len(columns), len(rows))
    return Frame(camera, [Posed.rigid(body.shape, body.position, body.rotation)]).index() >= 0


def outline_error(evidence: Evidence, body: Body, rays_across: int = 72) -> float:
    """Returns the area in which body and mask differ, over the mask's.

    Half a pixel of edge is forgiven.
    """
    outline = evidence.outline
    step = max(round(outline.size / rays_across), 1)
    mask, hidden = outline.mask[::step, ::step], outline.hidden[::step, ::step]
    wrong = ((silhouette(evidence, body, step) ^ mask) & ~hidden).sum() / max(mask.sum(), 1)
    return float(max(wrong - EDGE_ALLOWANCE * len(outline.edge) / outline.mask.sum(), 0))


def point_hits(evidence: Evidence, body: Body) -> Hits:
    """Casts rays to the measured points.

    A distance under 1 meets the body in front of its point.
    """
    eye = evidence.camera.position
    return cast(body.shape, body.position, body.rotation, eye, evidence.points - eye)


def depth_gaps(evidence: Evidence, hits: Hits) -> Array:
    """Returns how far [H] behind the body's surface each point lies, in sizes of the object."""
    return (1 - hits.distance) * evidence.depth / evidence.scale


def depth_error(evidence: Evidence, body: Body) -> float:
    """Returns the mean of the `depth_gaps`, each up to `MAX_DEPTH_GAP`; 0 without points."""
    if not len(evidence.points):
        return 0.0
    gaps = depth_gaps(evidence, point_hits(evidence, body))
    return float(np.abs(gaps).clip(0, MAX_DEPTH_GAP).mean()) if len(gaps) else MAX_DEPTH_GAP


def at_measured_depth(evidence: Evidence, body: Body) -> Body:
    """Scales a body about the eye, which keeps its outline, until it meets the measured points."""
    distance = point_hits(evidence, body).distance if len(evidence.points) else ()
    return (
        scaled_about_eye(body, evidence.camera.position, 1 / np.median(distance))
        if len(distance)
        else body
    )


def scaled_about_eye(body: Body, eye: Array, scale: float) -> Body:
    return replace(
        body, shape=body.shape.scaled(scale), position=eye + (body.position - eye) * scale
    )
