"""Splits a photographed body's colours into its paint and the light on it.

The light is kept as a map over the world's normals (a matcap). Shading, the ground's tint and
highlights then stay where they are while the paint turns.
"""

from functools import lru_cache

import numpy as np

from ..common import Array, length, unit
from ..geometry.camera import Camera
from ..lazy_imports import cv2

MAP_SIDE = 128
"""A light map covers all normals in an equal-area disc, whose middle faces the camera."""
FITTED_PIXELS = 5000
USUAL_LIGHT = np.outer([-0.08, 0.3, 0.1, 0, 0, 0], np.ones(3))
"""Light from above, as factors of `_terms`. It fills in what the photo cannot tell."""
RIDGE, PATTERN = 0.004, 0.3
"""The fit's pull to `USUAL_LIGHT`, and the log contrast from which a pixel counts as print."""
DIMMEST, BRIGHTEST, MAX_TINT = -1.5, 1.25, 0.5
"""The least log light, the most light over the median, and the most log tint of an underside."""
SLIGHT_TINT, OTHER_HUES = 0.08, (0.005, 0.02)
"""The limit of the tint falls to this as the share of other hues rises over that range."""
BEYOND_WHITE = 320.0
"""No paint is brighter than this level, under its body's usual light."""
BLACK = 10.0
"""Added to colours before their logarithm, so that noise in the dark does not count."""
DETAIL_BLUR, DETAIL_CONTRAST, DETAIL_ROUNDS = 2.5, 0.2, 4
"""On a curved body, what is smooth over so many cells and under this log contrast is light."""
DETAIL_SUPPORT = 0.15
"""That counts by half where only this share of the pixels agrees with it."""
HIGHLIGHT_SPAN = 0.14
"""A highlight is narrower than this share of the root of its body's area."""
HIGHLIGHT_PEAK, HIGHLIGHT_RIM = 35, 8
"""The levels of white that a highlight adds: at least, and where it ends."""
MAX_HIGHLIGHT, MAX_PLATEAU = 0.06, 0.4
"""White is print if it covers more of the body than this, or is near its peak in more of itself."""


def map_axes(camera: Camera) -> Array:
    """Returns [3,3] the matrix that takes world normals into the axes of the light maps."""
    return np.asarray(camera.rotation.T, np.float32)


@lru_cache(1)
def usual_light(camera: Camera) -> Array:
    """Returns the light map of a body that the photo does not show."""
    return _light_map(_map_terms(camera) @ USUAL_LIGHT, np.zeros((MAP_SIDE,) * 2))


def separated(
    camera: Camera, colours: Array, normals: Array, trusted: Array, curved: bool
) -> tuple[Array, Array]:
    """Returns the paint [h,w,3] float32, and the light map [S,S,4]: three gains and a highlight.

    Args:
        colours: [h,w,3] uint8.
        normals: [h,w,3] in the world.
        trusted: [h,w] bool, the pixels that surely show the body. Only their paint is valid.
        curved: the body shows its light on many normals, and can have highlights.
    """
    places = _map_places(normals @ map_axes(camera).T)
    paint, shine = colours.astype(np.float32), np.zeros((MAP_SIDE,) * 2, np.float32)
    if curved:
        paint, shine = _without_highlights(colours, places, trusted)
    rows, columns = (each[:: 1 + trusted.sum() // FITTED_PIXELS] for each in np.nonzero(trusted))
    logs, terms = np.log(paint[rows, columns] + BLACK), _terms(normals[rows, columns])
    factors = _fitted(terms, logs)
    light = _map_terms(camera) @ factors
    if curved:
        light += _detail(places[rows, columns], logs - terms @ factors)
    light = light.astype(np.float32)
    fitted = _looked_up(light, places[rows, columns][None])[0]
    light_map = _light_map(_less_tinted(light - np.median(fitted, axis=0), logs - fitted), shine)
    # A pale part in what the fit takes for deep shade shows that the shade is not so deep.
    levels, gains = paint[rows, columns].max(axis=1), np.exp(fitted - np.median(fitted, axis=0))
    too_pale = levels > BEYOND_WHITE * gains.mean(axis=1)
    if too_pale.mean() > OTHER_HUES[0]:
        light_map[..., :3] = np.maximum(light_map[..., :3], np.median(levels[too_pale]) / 255)
    return paint / _looked_up(light_map, places)[..., :3], light_map


def _less_tinted(light: Array, paints: Array) -> Array:
    """Limits the hue of log light [S,S,3] if the log paints [N,3] have other hues to spoil.

    A strong colour tells little of the light in its weak channels, which other colours need.
    """
    hues = paints - paints.mean(axis=1, keepdims=True)
    others = np.mean(np.abs(hues - np.median(hues, axis=0)).max(axis=1) > PATTERN)
    limit = np.interp(others, OTHER_HUES, (MAX_TINT, SLIGHT_TINT))
    strength = np.exp(np.median(paints, axis=0))
    grey = (light @ (strength / strength.sum()))[..., None]
    return np.asarray(grey + np.clip(light - grey, -limit, limit))


def _light_map(logs: Array, shine: Array) -> Array:
    gains = np.exp(np.clip(logs, DIMMEST, np.log(BRIGHTEST)))
    return np.dstack([gains, shine]).astype(np.float32)


def _map_places(normals: Array) -> Array:
    """Normals [...,3] in the maps' axes -> x and y [...,2] float32, whole at the cells' centres."""
    disc = normals[..., :2] / np.sqrt(2 * np.maximum(1 + normals[..., 2:], 1e-6))
    return np.asarray((disc + 1) * (MAP_SIDE - 1) / 2, np.float32)


def _map_terms(camera: Camera) -> Array:
    """Returns [S,S,6] the terms of each cell's normal."""
    disc = np.stack(np.meshgrid(*[np.linspace(-1, 1, MAP_SIDE)] * 2), axis=-1)
    square = np.minimum(length(disc) ** 2, 1)[..., None]
    normals = np.dstack([2 * disc * np.sqrt(1 - square), 1 - 2 * square])
    return _terms(unit(normals) @ map_axes(camera))


def _looked_up(light_map: Array, places: Array) -> Array:
    return np.asarray(cv2.remap(light_map, places, None, cv2.INTER_LINEAR))


def _gathered(places: Array, values: Array, blur: float) -> Array:
    """Returns the map [S,S,C] float32 of the blurred sums of values [N,C] at places [N,2]."""
    x, y = np.rint(places).astype(int).T
    sums = np.dstack([np.bincount(y * MAP_SIDE + x, each, MAP_SIDE**2) for each in values.T])
    sums = sums.reshape(MAP_SIDE, MAP_SIDE, -1).astype(np.float32)
    return cv2.GaussianBlur(sums, (0, 0), blur).reshape(sums.shape)


def _terms(normals: Array) -> Array:
    """[...,3] -> [...,6]: x, y, z, x², y², and how far it faces the ground, which tints it."""
    x, y, z = np.moveaxis(normals, -1, 0)
    return np.stack([x, y, z, x * x, y * y, np.square(np.minimum(y, 0))], axis=-1)


def _fitted(terms: Array, logs: Array) -> Array:
    """Returns [6,3] by ridge regression of log colours [N,3]; one flat face gives `USUAL_LIGHT`."""
    terms = terms - terms.mean(axis=0)
    unexplained = logs - terms @ USUAL_LIGHT
    grey = unexplained.mean(axis=1, keepdims=True)

    def fit(inputs: Array, outputs: Array) -> Array:
        """Stripes and print are not light, so what lies far off counts less."""
        weights = np.ones((len(inputs), 1))
        for _ in range(3):
            weighted = (inputs * weights).T
            ridge = RIDGE * weights.sum() * np.eye(inputs.shape[1])
            middle = np.average(outputs, 0, weights[:, 0])
            factors = np.linalg.solve(weighted @ inputs + ridge, weighted @ (outputs - middle))
            misses = np.square(outputs - middle - inputs @ factors).mean(axis=1, keepdims=True)
            weights = 1 / (1 + misses / PATTERN**2)
        return factors

    # Only the underside gets a tint of its own; elsewhere a change of hue is the object's pattern.
    light = USUAL_LIGHT + fit(terms, grey)
    light[-1] += np.clip(fit(terms[:, -1:], unexplained - grey)[0], -MAX_TINT, MAX_TINT)
    return light


def _detail(places: Array, residuals: Array) -> Array:
    """Returns [S,S,3] the smooth part of what the fit left [N,3]. Print differs too much for it."""
    residuals = residuals - np.median(residuals, axis=0)
    density = _gathered(places, np.ones((len(places), 1)), DETAIL_BLUR)
    support = DETAIL_SUPPORT * density + 1e-4 * density.max()
    smooth = np.zeros((MAP_SIDE, MAP_SIDE, 3), np.float32)
    for _ in range(DETAIL_ROUNDS):
        left = residuals - _looked_up(smooth, places[None])[0]
        weights = np.exp(-np.square(left).mean(axis=1, keepdims=True) / DETAIL_CONTRAST**2)
        sums = _gathered(places, np.hstack([left * weights, weights]), DETAIL_BLUR)
        smooth += sums[..., :3] / (sums[..., 3:] + support)
    return smooth


def _without_highlights(colours: Array, places: Array, trusted: Array) -> tuple[Array, Array]:
    """Returns the colours [h,w,3] float32 under the highlights, and their map [S,S].

    A highlight moves a colour toward white by the map's share.
    """
    side = 2 * round(HIGHLIGHT_SPAN * np.sqrt(trusted.sum()) / 2) + 3
    under = cv2.morphologyEx(colours, cv2.MORPH_OPEN, np.ones((side, side), np.uint8))
    floor = under.min(axis=2)
    white = (colours.min(axis=2) - floor) * trusted
    count, spots = cv2.connectedComponents((white > HIGHLIGHT_RIM).view(np.uint8))
    spot, levels, peaks = spots[spots > 0], white[spots > 0], np.zeros(count, np.uint8)
    np.maximum.at(peaks, spot, levels)
    areas, plateaus = (np.bincount(spot, w, count) for w in (None, levels > 0.75 * peaks[spot]))
    chosen = (peaks > HIGHLIGHT_PEAK) & (plateaus < MAX_PLATEAU * areas)
    if not 0 < areas[chosen].sum() < MAX_HIGHLIGHT * trusted.sum():
        return colours.astype(np.float32), np.zeros((MAP_SIDE,) * 2, np.float32)
    shares = (white * chosen[spots] / (256.0 - floor)).astype(np.float32)
    sums = _gathered(places[trusted], np.column_stack([shares[trusted], trusted[trusted]]), 0.5)
    shine = sums[..., 0] / (sums[..., 1] + 1e-3 * np.median(sums[sums[..., 1] > 0, 1]))
    # What other pixels of the same normal lack is not light, and stays in the paint.
    removed = np.minimum(3 * _looked_up(shine, places) / np.maximum(shares, 1e-3), 1)
    paint = colours.astype(np.float32)
    return paint + (under - paint) * (removed * chosen[spots])[..., None], shine
