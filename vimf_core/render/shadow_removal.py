"""Measures how much light the objects' shadows take from the ground, so that it can be given back.

In a zone around the objects, each change of the picture is put down to the light or to the ground
itself. Those of the light are integrated from the zone's border, where there is no shadow. Of the
result, only the darkness that hangs together with an object's foot is kept.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from ..common import Array
from ..lazy_imports import cv2
from .windows import distance_to, grown, local_mean

BLACK = 10.0
"""Levels that are added before a logarithm is taken, so that noise in the dark counts little."""
FAINTEST_EDGE = 0.025
"""The least slope of an edge, in log brightness per pixel."""
OVER_GRAIN = 2.5
"""An edge is also this many times as steep as the usual slope around the zone."""
SHARP = 1.7
"""The slope of a sharp edge falls by this factor when the picture is blurred."""
MOST_TINT = 0.45
"""The change of hue across a shadow's edge, as a share of the change of brightness."""
ORIENTATIONS = 12
ACROSS_EDGES = 0.02
"""How firmly the light is held even across an edge of the ground, and under an object."""
FAINTEST = 0.02
"""Darkness under this, in log brightness, is left as it is."""
LEAST_EVIDENCE = 0.3
DEBUG = []


@dataclass(frozen=True, eq=False)
class Caster:
    """Where one body's shadow is expected. All three are [h,w] bool.

    Attributes:
        zone: as far as the shadow may reach.
        core: the shadow as the body's shape and the lamp predict it.
        foot: where the shadow must show if there is one.
    """

    zone: Array
    core: Array
    foot: Array


def log_colours(picture: Array) -> Array:
    """Returns float32 log brightness for each channel of a uint8 picture."""
    return cv2.LUT(picture, np.log(np.arange(256, dtype=np.float32) + BLACK))


def relit(picture: Array, darkness: Array) -> Array:
    """Returns `picture` [H,W,3] uint8 made brighter by `darkness` [H,W,3] in log brightness."""
    return np.clip((picture + np.float32(BLACK)) * np.exp(darkness) - (BLACK - 0.5), 0, 255).astype(
        np.uint8
    )


def find_shadows(picture: Array, hidden: Array, casters: list[Caster]) -> tuple[Array, Array]:
    """Returns the shadows' darkness [h,w,3] in log brightness, and each caster's share [K,h,w].

    Args:
        picture: [h,w,3] uint8, so small that an object is some fifty pixels across.
        hidden: [h,w] bool, where it does not show the ground. The darkness goes on under there.
    """
    nothing = np.zeros(picture.shape, np.float32), np.zeros((len(casters), *hidden.shape))
    zone = np.any([caster.zone for caster in casters], axis=0)
    if not (zone & ~hidden).any():
        return nothing
    padded = np.where(
        hidden[..., None], local_mean(picture.astype(np.float32), ~hidden, 1), picture
    )
    light = log_colours(cv2.medianBlur(padded.astype(np.uint8), 3))
    away = distance_to(np.any([caster.foot for caster in casters], axis=0))
    darkness = _integrated(light, zone, hidden, _ground_edges(light, zone, hidden, away))
    grey = darkness.mean(axis=2)
    feet = [caster.foot & ~hidden for caster in casters]
    casts = [_evidence(grey, foot, hidden) > LEAST_EVIDENCE for foot in feet]
    if not any(casts):
        return nothing
    soft = cv2.GaussianBlur(darkness, (0, 0), 1.2)
    grey = soft.mean(axis=2)
    joined = _flooded(grey, np.any(np.compress(casts, feet, axis=0), axis=0))
    kept = np.clip(2 * joined / np.maximum(grey, 1e-6), 0, 1) * np.clip(
        joined / FAINTEST - 0.5, 0, 1
    )
    nearness = np.array(
        [
            (found + 1e-9) * (2 + distance_to(caster.core | caster.foot).clip(0, 1e3)) ** -3.0
            for caster, found in zip(casters, casts, strict=True)
        ]
    )
    return soft * kept[..., None], nearness / nearness.sum(axis=0)


def _slopes(light: Array) -> Array:
    """[h,w,C] -> [2,h,w,C] along x and y."""
    return np.array([cv2.Sobel(light, -1, x, 1 - x, scale=1 / 8) for x in (1, 0)])


def _ground_edges(light: Array, zone: Array, hidden: Array, away: Array) -> Array:
    """Returns [h,w] bool: the edges that belong to the ground, and so cannot be a shadow's.

    They run on straight out of the zone, change the hue, or get darker `away` from the objects.
    """
    slopes, seen = _slopes(light), ~grown(hidden, 1)
    steepness = np.sqrt(np.square(slopes).sum(axis=0).mean(axis=2))
    around = steepness[seen & ~zone]
    least = max(FAINTEST_EDGE, OVER_GRAIN * float(np.median(around)) if len(around) else 0)
    edges = seen & (steepness > least)
    blurred = np.square(_slopes(cv2.GaussianBlur(light, (0, 0), 2))).sum(axis=0).mean(axis=2)
    sharp = edges & (steepness > SHARP * np.sqrt(blurred))
    dx, dy = slopes.mean(axis=3)
    brightness = np.hypot(dx, dy)
    tinted = steepness**2 > (1 + MOST_TINT**2) * brightness**2
    outward_y, outward_x = np.gradient(away)
    found = sharp & (tinted | (dx * outward_x + dy * outward_y < -0.5 * brightness))
    angles, outside = np.arctan2(dy, dx), ~zone
    for normal in np.arange(ORIENTATIONS) * np.pi / ORIENTATIONS:
        aligned = edges & (np.abs(np.sin(angles - normal)) < np.sin(np.pi / ORIENTATIONS))
        x, y = round(3 * np.sin(normal)), round(3 * np.cos(normal))
        stroke = cv2.line(np.zeros((7, 7), np.uint8), (3 - x, 3 + y), (3 + x, 3 - y), (1,))
        count, lines = cv2.connectedComponents(cv2.dilate(aligned.view(np.uint8), stroke))
        leaves = np.bincount(lines[aligned & outside], minlength=count) > 3
        found |= aligned & leaves[lines]
    return grown(found, 1)


def _integrated(light: Array, zone: Array, hidden: Array, edges: Array) -> Array:
    """Returns the darkness [h,w,3], 0 outside `zone`, whose slopes undo those of `light`."""
    count = np.count_nonzero(zone)
    number = np.full(zone.shape, count)
    number[zone] = np.arange(count)
    pairs, weights, steps = [], [], []
    for a, b in ((np.s_[:, :-1], np.s_[:, 1:]), (np.s_[:-1], np.s_[1:])):
        used = zone[a] | zone[b]
        covered, crossed = (hidden[a] | hidden[b])[used], (edges[a] | edges[b])[used]
        pairs.append([number[a][used], number[b][used]])
        weights.append(np.where(covered, ACROSS_EDGES, np.where(crossed, 10 * ACROSS_EDGES, 1)))
        steps.append((light[b][used] - light[a][used]) * ~(covered | crossed)[:, None])
    ends, weight = np.concatenate(pairs, axis=1), np.concatenate(weights)
    signs, links = np.repeat([1.0, -1], len(weight)), np.tile(np.arange(len(weight)), 2)
    differences = sparse.csc_array((signs, (links, ends.ravel())), (len(weight), count + 1))
    differences = differences[:, :count]
    weighted = differences.T @ sparse.diags_array(weight)
    # The faint pull toward 0 keeps this solvable when the zone fills the picture.
    system = (weighted @ differences + 1e-6 * sparse.eye_array(count)).tocsc()
    solver = splu(system, "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
    darkness = np.zeros_like(light)
    darkness[zone] = solver.solve(weighted @ np.concatenate(steps).astype(float))
    return darkness


def _evidence(darkness: Array, foot: Array, hidden: Array) -> float:
    if not foot.any():
        return 0.0
    further = ~hidden & ~grown(foot, 2)
    beside = local_mean(darkness[..., None], further, 3)[..., 0]
    a, b = darkness[foot], (darkness - beside)[foot]
    DEBUG.append(
        [
            *np.percentile(a, (25, 50, 75)),
            *np.percentile(b, (25, 50, 75)),
            np.tanh(a / 0.15).mean(),
            np.tanh(b / 0.08).mean(),
        ]
    )
    return float(min(DEBUG[-1][-2:]))


def _flooded(darkness: Array, seeds: Array) -> Array:
    """Returns [h,w]: for each pixel, the least darkness on the darkest path from the seeds."""
    level, square = np.where(seeds, darkness, 0).clip(0), np.ones((3, 3), np.uint8)
    limit = darkness.clip(0)
    while ((higher := np.minimum(cv2.dilate(level, square), limit)) > level).any():
        level = higher
    return level
