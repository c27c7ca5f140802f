"""Poses and scales a supplied mesh so that it matches its mask and depth."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.spatial import ConvexHull, KDTree
from scipy.spatial.transform import Rotation

from ...common import UP, Array, spread_directions
from ...geometry.remeshing import solid_mesh
from ...geometry.shapes import Shape, from_mesh
from ...lazy_imports import trimesh
from ...scene.scene import Body
from ...scene.spec import ObjectSpec
from ...threads import side_by_side
from .evidence import Evidence, Solid
from .fit_scores import at_measured_depth, depth_error, outline_error, point_hits
from .forms import Family, Form
from .least_squares import all_fits

YAWS = 12
FINALISTS = 40
NOT_UPRIGHT = 0.01
"""Standing a mesh on anything but its own -Y adds this to its outline error."""

_CAMERA_AXES = [np.diag(signs) for signs in ((1.0, 1, 1), (1.0, -1, -1), (-1.0, 1, -1))]
"""These turn the axes in which tools pose a mesh (glTF, OpenCV, PyTorch3D) into our camera's."""
HULL_DIRECTIONS, TRIAL_RAYS = 200, 40
"""A mesh is fitted by its extent in this many directions, then judged by this many rays across."""
NOT_UPRIGHT_FIT = 0.002
"""Standing a mesh on anything but its own -Y adds this to the error of its first fit."""
COPLANAR, SAME_SIDE = 0.995, 0.97
"""Faces with these cosines between them form one flat face, and count as the same way down."""
MIN_BASE_AREA = 0.02
"""A mesh can stand on a flat face that has this share of its hull's area."""
MAX_STANCES = 14
"""At most this many ways up are tried."""


def registered(
    evidence: Evidence, mesh: trimesh.Trimesh, spec: ObjectSpec, tick: Callable[[], None]
) -> Body:
    """Tries every likely way up at every yaw, first by the outline's extents and then by rays.

    `tick` is called often, and may cancel.
    """
    shape = from_mesh(solid_mesh(mesh))[0]
    shape = shape.scaled(1 / shape.radius)
    points = shape.outer_particles.points
    points = points[np.unique((spread_directions(HULL_DIRECTIONS) @ points.T).argmax(axis=1))]
    outline_only = replace(evidence, points=evidence.points[:0], floor=None, thickness=None)
    stances = _stances(evidence, shape, spec.airborne)
    yaws = side_by_side(lambda up: _yaws(outline_only, points @ up.T), stances, lambda _: tick())
    fits = [
        (solid.error + NOT_UPRIGHT_FIT * (place > 0), place, stance, solid)
        for place, (stance, solids) in enumerate(zip(stances, yaws, strict=True))
        for solid in solids
    ]
    eye, tried = evidence.camera.position, []
    for _, place, stance, solid in sorted(fits, key=lambda each: each[0])[:FINALISTS]:
        tick()
        # One shape serves all tries: it is moved to where its own size is the right one.
        position = eye + (solid.centre - eye) / solid.half[0]
        body = Body(
            evidence.outline.number,
            shape,
            position,
            solid.rotation @ stance,
            spec,
            resting=not spec.airborne,
        )
        miss = outline_error(evidence, body, TRIAL_RAYS) + NOT_UPRIGHT * (place > 0)
        tried.append((miss + _depth_spread(evidence, body), body))
    return at_measured_depth(evidence, min(tried, key=lambda each: each[0])[1])


def _depth_spread(evidence: Evidence, body: Body) -> float:
    """Returns twice the `depth_error` that the body would have at the measured depth."""
    if not len(evidence.points):
        return 0.0
    eye = evidence.camera.position
    distance = point_hits(evidence, body).distance
    scale = float(np.median(distance)) if len(distance) else 1.0
    return 2 * depth_error(replace(evidence, points=eye + (evidence.points - eye) * scale), body)


def _yaws(evidence: Evidence, points: Array) -> list[Solid]:
    starts = tuple(np.linspace(-np.pi, np.pi, YAWS, endpoint=False))
    corners = points.astype(np.float32)
    form = Form(Family.HULL, (0, 0, 0, 0), starts, faces_camera=False, corners=corners)
    return all_fits([evidence], form)


def _stances(evidence: Evidence, shape: Shape, airborne: bool) -> list[Array]:
    """Returns rotations [3,3] that may stand the mesh up; the first leaves it as it is."""
    hull = ConvexHull(shape.outer_particles.points)
    normals, corners = hull.equations[:, :3], hull.points[hull.simplices]
    areas = trimesh.triangles.area(corners)
    pairs = KDTree(normals).query_pairs(np.sqrt(2 - 2 * COPLANAR), output_type="ndarray")
    flatness = areas + np.bincount(pairs.ravel(), areas[pairs[:, ::-1]].ravel(), len(areas))

    def steady(down: Array) -> Array:
        """Returns the broadest face that is about this way."""
        near = normals @ down > SAME_SIDE
        best = (flatness * near).argmax()
        return (
            normals[best]
            if near.any() and flatness[best] > MIN_BASE_AREA * hull.area and not airborne
            else down
        )

    posed = [-UP @ evidence.camera.rotation @ axes for axes in _CAMERA_AXES]
    downs = [steady(down) for down in (-UP, *posed, UP, *np.eye(3)[::2], *-np.eye(3)[::2])]
    for face in np.argsort(-flatness):
        if len(downs) < MAX_STANCES and (np.array(downs) @ normals[face]).max() < SAME_SIDE:
            downs.append(normals[face])
    return [Rotation.align_vectors([-UP], [down])[0].as_matrix() for down in downs]
