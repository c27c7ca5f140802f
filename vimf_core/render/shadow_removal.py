"""Measures how much light the objects' shadows take from the ground, so that it can be given back.

In a zone around the objects, each change of the picture is put down to the light or to the ground
itself. Those of the light are integrated from the zone's border, where there is no shadow. Of the
result, only the darkness that hangs together with an object's foot is kept.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.linalg import splu

from ..common import Array
from ..lazy_imports import cv2
from .windows import bounds, closed, distance_to, grown, local_mean

BLACK = 10.0
"""Levels that are added before a logarithm is taken, so that noise in the dark counts little."""
FAINTEST_EDGE, FAINTEST_SHARP_EDGE = 0.006, 0.05
"""The least slopes of an edge and of a sharp one, in log brightness per pixel."""
OVER_GRAIN = 2.5
"""An edge is also this many times as steep as the usual slope around the zone."""
CRISP, SHARP = 1.35, 1.7
"""The slopes of a crisp and of a sharp edge fall by these factors when the picture is blurred."""
MIN_OUTSIDE, STEEPER = 3, 3.0
"""A line leaves the zone if more pixels than the first lie outside. It is followed inside as long
as it is at most the second times as steep."""
MAX_TINT = 0.45
"""The change of hue across a shadow's edge, as a share of the change of brightness."""
NEAR, FAR = 3, 10
"""Pixels from the predicted shadow. Beyond the first, a shadow only gets lighter, and beyond the
second it has no sharp edge."""
ORIENTATIONS = 12
ACROSS_EDGES, UNDER_OBJECTS = 0.03, 0.01
"""How firmly the light is held even across an edge of the ground, and under an object."""
FAINTEST = 0.02
"""Darkness under this, in log brightness, is left as it is."""
BLURS, BLUR_PER_GRAIN = (1.0, 2.5), 30.0
"""The darkness is blurred within this range of pixels, and more on ground with more grain."""
SLACK = 1.3
"""A shadow may be this many times as dark as the lightest place between it and its object."""
DARKEST, MAX_MISSED = 0.9, 0.15
"""Ground is repainted, not relit, if it is darker than the first, or the blur changes its darkness
by the second as a share."""
BAND_PIXELS = 40
"""A part of the picture with fewer pixels tells nothing."""
CLEAR_DIP = 0.05
"""On even ground, this much darkness at an object's foot clearly tells of a shadow."""
LINE_WEIGHT = 0.15
"""A clear line of contact counts as this share of a foot."""
CLUTTER_DOUBT = 1.5
"""The evidence that is needed grows by this times the share of the zone that is edges."""
CORE_WEIGHT = 0.2
"""So much counts a predicted shadow that is darker than its surroundings by the noise."""
BAND_WEIGHT = 0.6
"""So much counts against a shadow that the same rows are as dark on both sides of the foot."""
EXPLAINED = 0.6
"""An edge is a shadow's after all if the darkness around it makes up this share of its step."""
FIRST_EVIDENCE, FURTHER_EVIDENCE = 0.28, 0.05
"""The share of its foot at which one object must show a shadow, and then each neighbour."""
CLEAR_EVIDENCE, DOUBTFUL_REACH = 0.45, (4, 25)
"""With less evidence than the first, a shadow ends within a range of pixels from the foot.

A shadow that hardly shows there is narrow; what is wide is likelier the ground's own darkness."""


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


def _log_colours(picture: Array) -> Array:
    """Returns float32 log brightness for each channel of a uint8 picture."""
    return cv2.LUT(picture, np.log(np.arange(256, dtype=np.float32) + BLACK))


def find_shadows(
    picture: Array, hidden: Array, casters: list[Caster], lines: Array
) -> tuple[Array, Array, Array]:
    """Measures the shadows in a picture [h,w,3] uint8 whose objects are some fifty pixels across.

    Returns their darkness [h,w,3] in log brightness, which goes on where the ground is `hidden`
    [h,w]; where they are too dark or too sharp to be relit [h,w]; and each caster's share [K,h,w].
    `lines` [K] tells from -1 to 1 how clearly the full photo shows each one's line of contact.
    """
    zone = np.any([caster.zone for caster in casters], axis=0)
    nothing = (
        np.zeros(picture.shape, np.float32),
        zone & False,
        np.zeros((len(casters), *zone.shape)),
    )
    if not (zone & ~hidden).any():
        return nothing
    beside = local_mean(picture.astype(np.float32), ~hidden, 1).astype(np.uint8)
    light = _log_colours(cv2.medianBlur(np.where(hidden[..., None], beside, picture), 3))
    seen = ~grown(hidden, 1)
    around = _steepness(light)[seen & ~zone]
    grain = OVER_GRAIN * float(np.median(around)) if len(around) else 0.0
    predicted = np.any([caster.core | caster.foot for caster in casters], axis=0)
    away = (distance_to(predicted) - distance_to(~predicted)).clip(-1e3, 1e3)
    edges = _ground_edges(light, zone, seen, away, max(FAINTEST_EDGE, grain))
    darkness = _integrated(light, zone, hidden, edges)
    casts, evidence = _casting(
        light, darkness.mean(axis=2), casters, lines, zone, hidden, edges, grain
    )
    seeds = np.compress(casts, [caster.foot for caster in casters], axis=0).any(axis=0) & ~hidden
    if not seeds.any():
        return nothing
    if evidence < CLEAR_EVIDENCE:
        reach = np.interp(evidence, (FIRST_EVIDENCE, CLEAR_EVIDENCE), np.log(DOUBTFUL_REACH))
        zone &= distance_to(seeds) < np.exp(reach)
        darkness = _integrated(light, zone, hidden, edges)
    if (mistaken := edges & zone & seen & (away <= FAR) & _explained(light, darkness)).any():
        edges &= ~grown(mistaken, 2)
        darkness = _integrated(light, zone, hidden, edges)
    soft = cv2.GaussianBlur(darkness, (0, 0), float(np.clip(BLUR_PER_GRAIN * grain, *BLURS)))
    grey = soft.mean(axis=2)
    joined = _flooded(grey, seeds)
    kept = np.clip(SLACK * joined / grey.clip(1e-6), 0, 1) * np.clip(joined / FAINTEST - 0.5, 0, 1)
    rough = _too_rough(
        darkness * kept[..., None], soft * kept[..., None], seeds, hidden | edges, grain
    )
    nearness = np.array(
        [
            (found + 1e-9) * (2 + distance_to(caster.core | caster.foot).clip(0, 1e3)) ** -3.0
            for caster, found in zip(casters, casts, strict=True)
        ]
    )
    return soft * kept[..., None], rough, nearness / nearness.sum(axis=0)


def _too_rough(darkness: Array, gain: Array, seeds: Array, unsure: Array, grain: float) -> Array:
    """Returns [h,w] bool: where a smooth `gain` [h,w,3] cannot make up for the `darkness`.

    That is at the foot, in deep shade and along a sharp outline. `unsure` pixels do not count.
    """
    grey, missed = gain.mean(axis=2), np.abs(darkness - gain).mean(axis=2)
    outline = (missed > FAINTEST / 4 + grain + MAX_MISSED * grey) & ~unsure
    rough = outline | (grey > DARKEST) | (seeds & (grey > FAINTEST))
    # Specks are the ground's own pattern, while a shadow's outline leads back to its object.
    pieces = cv2.connectedComponents(grown(rough, 1).view(np.uint8))[1]
    return closed(np.isin(pieces, pieces[seeds & rough]), 2)


def _steepness(light: Array) -> Array:
    """[h,w,C] -> [h,w], the root mean square of the channels' slopes."""
    return np.sqrt(np.square(_slopes(light)).sum(axis=0).mean(axis=2))


def _slopes(light: Array) -> Array:
    """[h,w,C] -> [2,h,w,C] along x and y."""
    return np.array([cv2.Sobel(light, -1, x, 1 - x, scale=1 / 8) for x in (1, 0)])


def _ground_edges(light: Array, zone: Array, seen: Array, away: Array, least: float) -> Array:
    """Returns [h,w] bool: the edges that belong to the ground, and so cannot be a shadow's.

    They run on straight out of the zone, change the hue, or do not suit their distance `away` [h,w]
    from the predicted shadows. An edge is steeper than `least`.
    """
    steepness = _steepness(light)
    edges = seen & (steepness > least)
    blurred = _steepness(cv2.GaussianBlur(light, (0, 0), 2))
    sharp = seen & (steepness > np.maximum(SHARP * blurred, max(FAINTEST_SHARP_EDGE, 2 * least)))
    slopes = _slopes(light)
    dx, dy = slopes.mean(axis=3)
    brightness, (outward_y, outward_x) = np.hypot(dx, dy), np.gradient(away)
    outward = (dx * outward_x + dy * outward_y) / brightness.clip(1e-6)
    # On a strong colour a shadow changes the hue too, but every channel rises at its outline.
    rising = (slopes[0] * dx[..., None] + slopes[1] * dy[..., None]).min(axis=2) > 0
    tinted = (steepness**2 > (1 + MAX_TINT**2) * brightness**2) & ~(
        rising & (outward > np.where(away > NEAR, 0.5, -0.5))
    )
    found = sharp & (tinted | ((outward < -0.5) & (away > NEAR)) | (away > FAR))
    angles, soft = np.arctan2(dy, dx), edges & (steepness < CRISP * blurred)
    crisp = edges & ~soft
    for normal in np.arange(ORIENTATIONS) * np.pi / ORIENTATIONS:
        facing = np.cos(angles - np.float32(normal)) / np.cos(np.pi / ORIENTATIONS)
        x, y = round(3 * np.sin(normal)), round(3 * np.cos(normal))
        stroke = cv2.line(np.zeros((7, 7), np.uint8), (3 - x, 3 + y), (3 + x, 3 - y), (1,))
        # A crisp line goes on past a crossing, where on a chessboard its dark side changes.
        aligned = crisp & (np.abs(facing) > 1)
        found |= _leaving(aligned, cv2.dilate(aligned.view(np.uint8), stroke), zone, steepness)
        for aligned in (soft & (facing > 1), soft & (facing < -1)):
            found |= _leaving(aligned, aligned.view(np.uint8), zone, steepness)
    return grown(found, 1)


def _leaving(pixels: Array, joined: Array, zone: Array, steepness: Array) -> Array:
    """Returns the `pixels` [h,w] whose piece of `joined` [h,w] uint8 is as steep outside `zone`."""
    count, pieces = cv2.connectedComponents(joined)
    outside = pixels & ~zone
    counts, sums = (
        np.bincount(pieces[outside], each, count) for each in (None, steepness[outside])
    )
    limits = np.where(counts > MIN_OUTSIDE, STEEPER * sums / counts.clip(1), 0)
    return np.asarray(pixels & (steepness < limits[pieces]))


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
        weights.append(np.where(covered, UNDER_OBJECTS, np.where(crossed, ACROSS_EDGES, 1)))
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


def _explained(light: Array, darkness: Array) -> Array:
    """Returns [h,w] bool: the strong edges of `light` [h,w,3] that `darkness` shares."""
    steps, gains = (
        _slopes(cv2.GaussianBlur(each, (0, 0), 1.5)).mean(axis=3) for each in (light, -darkness)
    )
    squares = np.square(steps).sum(axis=0)
    undone = (steps * gains).sum(axis=0) > EXPLAINED * squares
    return np.asarray(undone & (squares > FAINTEST_SHARP_EDGE**2))


def _casting(
    light: Array,
    darkness: Array,
    casters: list[Caster],
    lines: Array,
    zone: Array,
    hidden: Array,
    edges: Array,
    grain: float,
) -> tuple[Array, float]:
    """Returns [K] bool: the casters that have a shadow, and the strongest evidence of any."""
    seen = zone & ~hidden
    noise = CLEAR_DIP + 2 * (grain + float(np.median(np.abs(darkness[seen]))))
    doubt = 1 + CLUTTER_DOUBT * edges[seen].mean()
    soft = np.array([_evidence(darkness, each.foot & ~hidden, hidden, noise) for each in casters])
    contrasts = np.array([_core_contrast(darkness, each.core, hidden) for each in casters])
    bands = np.array([_band(-light.mean(axis=2), each.foot, hidden, noise) for each in casters])
    dark = soft - BAND_WEIGHT * bands + CORE_WEIGHT * contrasts.clip(0) / noise
    evidence = dark / doubt + LINE_WEIGHT * lines
    sure = evidence > FIRST_EVIDENCE
    return sure | (sure.any() & (soft > FURTHER_EVIDENCE)), float(evidence.max())


def _evidence(darkness: Array, foot: Array, hidden: Array, noise: float) -> float:
    """Returns about the share of a foot where the ground is dark, and gets lighter further out."""
    if not foot.any():
        return 0.0
    dip = np.minimum(darkness[foot], _dips(darkness, foot, hidden))
    return float(np.tanh(dip.clip(0) / noise).mean())


def _dips(darkness: Array, foot: Array, hidden: Array) -> Array:
    """Returns [N] for each pixel of a foot: twice how much darker it is than the ground near it."""
    beside = local_mean(darkness[..., None], ~hidden & ~grown(foot, 2), 3)[..., 0]
    return np.asarray(2 * (darkness - beside)[foot])


def _band(darkness: Array, foot: Array, hidden: Array, noise: float) -> float:
    """Returns the lesser evidence that a foot would find to its left and to its right.

    What is dark there too runs on past the object, like the corner where a table meets a wall. The
    light parts of a pattern cancel its dark ones.
    """
    columns, foot, found = bounds(foot, 0)[1], foot & ~hidden, []
    for shift in np.array([-1, 1]) * (columns.stop - columns.start + 4):
        moved, body = (ndimage.shift(each, (0, shift), order=0) for each in (foot, hidden))
        moved &= ~hidden
        if np.count_nonzero(moved) <= np.count_nonzero(foot) / 3:
            return 0.0
        found.append(float(np.tanh(_dips(darkness, moved, hidden | body) / noise).mean()))
    return max(min(found), 0.0)


def _core_contrast(darkness: Array, core: Array, hidden: Array) -> float:
    """Returns how much darker most of a predicted shadow is than most of the ground around it.

    This tells a hard shadow, which is no darker at the foot than further out.
    """
    inner, outer = core & ~hidden, grown(core, 5) & ~grown(core, 2) & ~hidden
    if min(inner.sum(), outer.sum()) < BAND_PIXELS:
        return 0.0
    return float(np.percentile(darkness[inner], 30) - max(np.percentile(darkness[outer], 70), 0))


def _flooded(darkness: Array, seeds: Array) -> Array:
    """Returns [h,w]: for each pixel, the least darkness on the darkest path from the seeds."""
    level, square = np.where(seeds, darkness, 0).clip(0), np.ones((3, 3), np.uint8)
    limit = darkness.clip(0)
    while ((higher := np.minimum(cv2.dilate(level, square), limit)) > level).any():
        level = higher
    return level
