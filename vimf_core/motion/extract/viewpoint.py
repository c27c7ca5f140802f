"""Estimates the camera's motion, to map still points of a later frame back to frame 0."""

import numpy as np

from ...common import Array, length

MIN_POINTS = 30
MAX_POINTS = 1500
ROUNDS = 6
MIN_AHEAD = 1e-3
"""A point is behind the camera if its homogeneous coordinate is under this."""
PIXEL_NOISE, DEPTH_NOISE, DEPTH_WEIGHT = 0.2, 1e-3, 0.01
"""These are the least scales of errors in pixels and in inverse depth, and the latter's weight."""
OUTLIER_SCALE, USUAL_PERCENTILE = 1.5, 40
"""An error gets half weight at this many times this percentile of all errors."""


class Viewpoint:
    """A projective map of a pixel and its inverse depth into frame 0.

    That holds for any camera move and lens, and for depth whose scale changes from frame to frame.
    Where inverse depth is the same everywhere, it is a homography.
    """

    def __init__(self, size: tuple[int, int]) -> None:
        self._centre = np.array([size[0] / 2, size[1] / 2, 1])
        self._unit = np.array([max(size) / 2, max(size) / 2, 1])
        self._map = np.eye(4)

    def to_first(self, places: Array) -> Array:
        """Maps x, y and inverse depth [N,3] to frame 0, or to NaN behind its camera."""
        mapped = self._lifted(places) @ self._map.T
        ahead = np.where(mapped[:, 3:] > MIN_AHEAD, mapped[:, 3:], np.nan)
        return mapped[:, :3] / ahead * self._unit + self._centre

    def fit(self, places: Array, first: Array) -> None:
        """Fits the map to points at `places` [N,3] that were at `first`.

        Most must have stood still.
        """
        known = np.flatnonzero(np.isfinite(places + first).all(axis=1))
        if len(known) < MIN_POINTS:
            return
        known = np.random.default_rng(0).permutation(known)[:MAX_POINTS]
        source, target = self._lifted(places[known]), self._lifted(first[known])[:, :3]
        for _ in range(ROUNDS):
            mapped = source @ self._map.T
            scale = mapped[:, 3:].clip(MIN_AHEAD)
            misses = mapped[:, :3] / scale - target
            slopes = np.zeros((len(source), 3, 4, 4))
            slopes[:, range(3), range(3)] = (source / scale)[:, None]
            slopes[:, :, 3] = -(mapped[:, :3] / scale**2)[..., None] * source[:, None]
            across, along = length(misses[:, :2]) * self._unit[0], np.abs(misses[:, 2])
            trust = _trust(across, PIXEL_NOISE)
            weights = np.column_stack(
                [trust, trust, DEPTH_WEIGHT * trust * _trust(along, DEPTH_NOISE)]
            )
            system = (slopes * weights[..., None, None]).reshape(-1, 16)
            # The added term leaves alone what the points leave open, as a flat scene does.
            normal = system.T @ system + 1e-6 * np.eye(16)
            change = np.linalg.solve(normal, system.T @ (misses * weights).ravel())
            self._map -= change.reshape(4, 4)

    def _lifted(self, places: Array) -> Array:
        return np.column_stack([(places - self._centre) / self._unit, np.ones(len(places))])


def _trust(misses: Array, least: float) -> Array:
    """Returns Cauchy weights [N], near 0 for errors well above both the usual one and `least`."""
    return 1 / (
        1 + np.square(misses / max(OUTLIER_SCALE * np.percentile(misses, USUAL_PERCENTILE), least))
    )
