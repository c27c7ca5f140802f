"""Makes an upright body of revolution of an outline, and keeps its handles, spouts and stems."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ...common import Array
from ...geometry.camera import pixel_centres, resampled
from ...geometry.shapes import from_mesh
from ...lazy_imports import trimesh
from ...scene.scene import Body
from ..insets import inset_of
from .evidence import Evidence
from .fit import fit
from .fit_scores import depth_gaps, point_hits, silhouette
from .forms import FORMS
from .inflate import appendages
from .revolve import Axis, flares, revolved, traced_profile

CELLS = 110
"""Masks are compared in about this many cells along their longer side."""
CORE_WIDTH = 0.45
"""A part that is thinner than this share of the thickest one may be a handle or a spout."""
APPENDAGE_LENGTH = 0.06
"""A part that reaches less than this share of the object's size past the round body is noise."""
APPENDAGE_ROOT = 0.04
"""A handle goes on into the round body by this share of the object's size."""
OPEN_DEPTH = 0.12
"""A body is open if the measured points lie this share of its size under its top."""
APPENDAGE_GAP = 1.5
"""A pixel may belong to a handle if it lies this many cells outside the round body."""
TOP_NORMAL, MIN_TOP_POINTS = 0.95, 10
"""A top has normals at least this high, and is judged only from this many points or more."""


class Round(NamedTuple):
    """A body of revolution, and how well it explains the outline.

    Attributes:
        core_error: the share of the outline's thick part that the round body leaves out.
        appended: the share of the outline that is in handles, spouts and stems.
        cone_error: the error of the cone that fits the outline's hull.
    """

    body: Body
    core_error: float
    appended: float
    cone_error: float


def round_body(evidence: Evidence, body: Body) -> Round | None:
    """Traces the outline, and returns `body` with that shape; None if the outline is too thin."""
    outline = evidence.outline
    if evidence.supported:
        # It goes on behind what it supports, but does not grow up into that.
        outline = replace(outline, hidden=outline.hidden & outline.hull_mask)
        evidence = replace(evidence, outline=outline)
    step = max(round(outline.size / CELLS), 1)
    mask = outline.completed[::step, ::step]
    inset = inset_of(np.pad(mask, 1))[1:-1, 1:-1]
    if not inset.any():
        return None
    radius = CORE_WIDTH * inset.max()
    core = inset_of(inset < radius) < radius
    pixels = pixel_centres(*np.multiply(np.nonzero(core), step)) + outline.corner
    cone = fit([evidence], FORMS["cone"])[0]
    if not (traced := traced_profile(evidence, cone, pixels)):
        return None
    body = turned(evidence, body, *traced)

    beyond = inset_of(~silhouette(evidence, body, step)) * step
    pieces = ndimage.label(
        outline.mask[::step, ::step] & (beyond > APPENDAGE_GAP * step), np.ones((3, 3))
    )[0]
    far = np.unique(pieces[beyond > APPENDAGE_LENGTH * outline.size])
    parts = np.isin(pieces, far[far > 0])
    # Only a thin stem may have been lost between the cells.
    apart = resampled(beyond, *outline.mask.shape[::-1]) > APPENDAGE_LENGTH * outline.size
    core_error, appended = (beyond[core] > step).mean(), parts.sum() / mask.sum()
    found = Round(body, float(core_error), float(appended), cone.error)
    if not parts.any():
        return found
    rooted = inset_of(~parts) * step < APPENDAGE_ROOT * outline.size
    whole = outline.mask & (resampled(rooted, *outline.mask.shape[::-1]) | apart)
    return found._replace(body=_with_parts(body, appendages(evidence, whole, body.position)))


def _with_parts(body: Body, parts: trimesh.Trimesh) -> Body:
    """Adds a mesh in the world to an upright body, and keeps it above that body's base."""
    vertices = np.maximum(parts.vertices, (-np.inf, body.clearance, -np.inf)) - body.position
    parts = trimesh.Trimesh(vertices, parts.faces, process=False)
    shape, centre = from_mesh(trimesh.util.concatenate([body.shape.mesh, parts]))
    return replace(body, shape=shape, position=body.position + centre)


def turned(evidence: Evidence, body: Body, axis: Axis, profile: Array) -> Body:
    """Returns `body` with this profile [n,2] about `axis`, hollow if asked or seen to be."""
    filled_to = -np.inf
    if evidence.supported and not len(evidence.points):
        filled_to = evidence.seats(axis.at(profile[:, 1].mean()))[0].min()

    def made(hollow: bool) -> Body:
        shape, centre = revolved(axis, profile, hollow, filled_to)
        return replace(body, shape=shape, position=centre, rotation=np.eye(3))

    asked = getattr(body.spec, "shape", None)
    if asked in ("cup", "bowl"):
        return made(True)
    solid = made(False)
    shown = is_open(evidence, solid)
    return made(True) if not asked and (flares(profile) if shown is None else shown) else solid


def is_open(evidence: Evidence, body: Body) -> bool | None:
    """Tells whether measured points lie well under an upright body's top; None if none hit it."""
    if not len(evidence.points) or getattr(body.spec, "shape", None):
        return None
    hits = point_hits(evidence, body)
    on_top = hits.normals(body.shape)[:, 1] > TOP_NORMAL
    if on_top.sum() < MIN_TOP_POINTS:
        return None
    return bool(np.median(depth_gaps(evidence, hits)[on_top]) > OPEN_DEPTH)
