"""Decides what each object stands on, and keeps bodies out of each other."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy import ndimage

from ..common import UP, Array, InputError, Progress, dot
from ..scene.camera import Camera
from ..scene.rays import ground_distance
from ..scene.scene import Scene
from ..scene.spec import ObjectSpec
from ..simulate.neighbours import find_neighbours
from ..simulate.system import SLOP, State, System
from .fit import Evidence, Solid, best_solid
from .ground import points_at
from .outline import Outline

STEEPEST_STACK_VIEW = 35.0
"""Degrees of pitch. From higher up, an object just above another in the photo is behind it."""
ROW_TOLERANCE = 0.02
"""The share of its size by which an object may move in the photo to join a row."""
DEEPEST_START = 0.3
"""An overlap, as a share of the smaller body, that can only be a mistake."""

Placed = dict[int, tuple[Evidence, Solid]]


def place(
    camera: Camera,
    outlines: list[Outline],
    specs: Mapping[int, ObjectSpec],
    depth: Array | None,
    progress: Progress,
) -> Placed:
    """A solid for each outline, by number. Those that others may stand on are fitted first."""
    placed: Placed = {}
    for outline in sorted(outlines, key=lambda o: (specs[o.number].airborne, -o.foot[1])):
        progress(len(placed) / len(outlines))
        spec = specs[outline.number]
        points = np.zeros((0, 3))
        if depth is not None and not spec.ignore_depth:
            where = np.zeros(depth.shape, bool)
            where[outline.window] = ndimage.binary_erosion(outline.mask, iterations=2)
            points = points_at(camera, depth, where, 150)
        if len(points) >= 20:
            floor, distance = _by_depth(camera, outline, points, placed)
        else:
            points = points[:0]
            floor, distance = _by_outline(camera, outline, spec.airborne, placed)
        floor = None if spec.airborne else floor
        evidence = Evidence(camera, outline, floor, distance, points, spec.thickness)
        placed[outline.number] = evidence, best_solid(evidence, spec.shape)
    return dict(sorted(placed.items()))


def _by_depth(
    camera: Camera, outline: Outline, points: Array, placed: Placed
) -> tuple[float | None, float]:
    """The floor that an object stands on, if any, and its depth, from its points [N,3]."""
    distance = float(np.median(camera.project(points)[1]))
    size = outline.size * distance / camera.focal[0]
    low, middle = np.percentile(points[:, 1], 3), np.median(points, axis=0)
    for _, solid in sorted(placed.values(), key=lambda pair: -pair[1].top):
        on_top = np.array([middle[0], solid.top, middle[2]])
        if abs(low - solid.top) < 0.25 * size and solid.distance(on_top) < 0.15 * size:
            return solid.top, distance
    hidden_foot = outline.below or outline.cut[8] or camera.pitch_deg > 50
    return 0.0 if low < (1.5 if hidden_foot else 0.5) * size else None, distance


def _by_outline(
    camera: Camera, outline: Outline, airborne: bool, placed: Placed
) -> tuple[float | None, float]:
    """The same without depth: it stands where its foot meets the ground or the object below."""

    def depth_of(solid: Solid) -> float:
        return float(camera.project(solid.centre)[1])

    if outline.below in placed and camera.pitch_deg < STEEPEST_STACK_VIEW and not airborne:
        support = placed[outline.below][1]
        if support.form != "sphere":
            # A top that is seen edge-on does not tell how far away the object on it stands.
            return None, depth_of(support)
    standing = float(ground_distance(camera, camera.rays(outline.foot)))
    if standing < 200 * camera.position[1] and not airborne:
        return 0.0, standing
    bottom = np.array([camera.width / 2, 0.9 * camera.height])
    usual = [depth_of(solid) for _, solid in placed.values()] or [
        min(float(ground_distance(camera, camera.rays(bottom))), 10 * camera.position[1])
    ]
    return None, min(float(np.median(usual)), 0.9 * standing)


def in_rows(placed: Placed) -> Placed:
    """Gives one distance to objects whose feet differ by no more than a mask's usual error.

    Near the horizon one pixel is a long way, and a row of dominoes would miss each other.
    """
    standing = {n: pair for n, pair in placed.items() if pair[0].floor == 0}
    rows: list[list[int]] = []
    for number in sorted(standing, key=lambda n: standing[n][0].outline.foot[1]):
        outline = standing[number][0].outline
        first = standing[rows[-1][0]][0].outline if rows else None
        if first and outline.foot[1] - first.foot[1] < 2 * ROW_TOLERANCE * outline.size:
            rows[-1].append(number)
        else:
            rows.append([number])
    placed = dict(placed)
    for row in rows:
        z = np.median([standing[number][1].centre[2] for number in row])
        for number in row:
            evidence, solid = standing[number]
            eye = evidence.camera.position
            zoom = z / solid.centre[2] if solid.centre[2] < -eye[1] else 1.0
            centre, half = eye + (solid.centre - eye) * zoom, solid.half * zoom
            if abs(centre[1] - half[1]) < 4 * ROW_TOLERANCE * half.max():
                centre[1] = half[1]
                placed[number] = evidence, replace(solid, centre=centre, half=half)
    return placed


def stacked(placed: Placed) -> Placed:
    """Sets what was seen on top of another object exactly onto it, from the bottom up."""
    placed = dict(placed)
    for number in sorted(placed, key=lambda n: placed[n][1].centre[1]):
        evidence, solid = placed[number]
        if evidence.floor is None and evidence.outline.below:
            top = placed[evidence.outline.below][1].top
            rise = top + solid.half[1] - solid.centre[1]
            if abs(rise) < 0.5 * solid.half.max():
                solid = replace(solid, centre=solid.centre + UP * rise)
                placed[number] = replace(evidence, floor=top), solid
    return placed


def _at_rest(scene: Scene) -> tuple[System, State]:
    system, still = System(scene), np.zeros((1, len(scene.bodies), 6))
    return system, State.from_bodies(system, scene.positions[None], scene.rotations[None], still)


def check_apart(scene: Scene) -> None:
    """Refuses bodies that start deep inside each other or the ground."""
    system, state = _at_rest(scene)
    near = find_neighbours(system, state)
    depth = -near.gap * SLOP / system.slop[near.rows[:, 0], near.rows[:, 1]]
    if depth.max(initial=0) > DEEPEST_START:
        names = [*(body.label for body in scene.bodies), "the ground"]
        first, second = (names[row] for row in near.rows[depth.argmax()])
        raise InputError(
            f"At the start {first} is deep inside {second}; move it. A position is a centre of "
            "mass, Y is up, and the ground is y = 0."
        )


def separated(scene: Scene) -> Scene:
    """Moves overlapping bodies apart by as little as it takes."""
    system, state = _at_rest(scene)
    for _ in range(100):
        near = find_neighbours(system, state)
        deep = np.flatnonzero(near.gap < -system.slop[near.rows[:, 0], near.rows[:, 1]] / 2)
        if not len(deep):
            break
        deep = deep[np.argsort(near.gap[deep])]
        deep = deep[np.unique(np.sort(near.rows[deep], axis=1), axis=0, return_index=True)[1]]
        moves = (near.normal[deep] * -near.gap[deep, None])[:, None] * np.array([[1], [-1]])
        # Side by side, both give way along the ground. One above the other, the upper one rises.
        rising = dot(near.normal[deep], UP)[:, None] * (1, -1)
        beside = np.abs(rising) < 0.7
        moves *= np.where(beside[..., None], (0.5, 0, 0.5), UP * (rising > 0)[..., None])
        np.add.at(state.position, near.rows[deep], moves * system.free[near.rows[deep], None])
    bodies = zip(scene.bodies, state.position, strict=False)
    return replace(scene, bodies=tuple(replace(body, position=at) for body, at in bodies))
