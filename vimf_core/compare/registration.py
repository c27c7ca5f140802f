"""Undoes what a video model changes in the whole picture: a drift of the view, colour and light."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..common import Array
from ..geometry.camera import fitted_size
from ..lazy_imports import cv2
from ..render.windows import grown
from .expectation import Expectation
from .pairing import Pairing, Video, frame_pairs, looked_through, onto_clip
from .resizing import resized

CORNERS, CORNER_QUALITY, CORNER_SPACING = 80, 0.02, 0.04
"""The background is tracked at so many corners, which lie this share of the long side apart."""
TRACKING_WINDOW = 15
INLIER_SHARE, LEAST_INLIERS = 0.008, 10
"""A drift needs so many corners that agree with it to within this share of the long side."""
COLOUR_SIDE = 48
"""Colours are fitted on pictures with this long side."""
COLOUR_ROUNDS, COLOUR_OUTLIER = 4, 0.03
"""In each round, a pixel that is off by this share of white has its weight cut to a quarter."""
DISPUTED_WEIGHT = 0.05
"""Where objects are or were, a pixel has at most this weight, and in the first round its cube."""
COLOUR_PRIOR = 1e-3
"""This weight pulls the fit toward no change, so that a grey room leaves a red ball red."""


class Registered(NamedTuple):
    """A frame of the video, laid on the draft.

    Attributes:
        sample: the index of the draft in the expectation.
        frame: its number in the video.
        picture: [h,w,3] float32 levels, in the draft's place and colours.
        shown: [h,w] bool, where the video reaches. Elsewhere the picture is the draft's.
        matrix: [2,3] from the draft's pixels to shares of the video's picture.
    """

    sample: int
    frame: int
    picture: Array
    shown: Array
    matrix: Array


def registered(expected: Expectation, video: Video, pairing: Pairing) -> Iterator[Registered]:
    size, drift = expected.silhouettes.size, np.eye(3)
    for index, frame in frame_pairs(expected, len(video), pairing.pace):
        draft = expected.drafts[index]
        scaled, framing = onto_clip(video[frame], pairing.box, size)
        if not index or expected.plate is None:
            corners = _corners(expected, index)
        guess = looked_through(scaled, framing @ drift, size)
        drift = drift @ _drift(draft, guess, corners)
        matrix = framing @ drift
        picture = looked_through(scaled, matrix, size)
        ones = np.ones(scaled.shape[:2], np.uint8)
        shown = cv2.warpAffine(ones, matrix, size, None, cv2.WARP_INVERSE_MAP).view(bool)
        picture = _recoloured(picture, draft, expected.covered[[0, index]].any(axis=0) | ~shown)
        picture[~shown] = draft[~shown]
        matrix[:, 2] += 0.5 - matrix[:, :2].sum(axis=1) / 2
        sides = np.reshape(scaled.shape[1::-1], (2, 1))
        yield Registered(index, frame, picture, shown, matrix / sides)


def _corners(expected: Expectation, index: int) -> Array:
    """Returns [N,2] float32 corners of a draft, away from what moves."""
    covered = expected.covered[[0, index]] if expected.plate is None else expected.covered
    free = ~grown(covered.any(axis=0), TRACKING_WINDOW // 2)
    grey = cv2.cvtColor(expected.drafts[index], cv2.COLOR_RGB2GRAY)
    spacing = CORNER_SPACING * max(grey.shape)
    found = cv2.goodFeaturesToTrack(
        grey, CORNERS, CORNER_QUALITY, spacing, mask=free.view(np.uint8)
    )
    return np.zeros((0, 2), np.float32) if found is None else found.reshape(-1, 2)


def _drift(draft: Array, picture: Array, corners: Array) -> Array:
    """Returns the similarity [3,3] from the draft to the picture, or none if that is unsure."""
    if len(corners) < LEAST_INLIERS:
        return np.eye(3)
    before, after = (_local_contrast(each) for each in (draft, picture))
    window = (TRACKING_WINDOW,) * 2
    moved, found, _ = cv2.calcOpticalFlowPyrLK(before, after, corners, None, winSize=window)
    found = found.ravel().astype(bool)
    if found.sum() < LEAST_INLIERS:
        return np.eye(3)
    matrix, inliers = cv2.estimateAffinePartial2D(
        corners[found], moved[found], ransacReprojThreshold=INLIER_SHARE * max(before.shape)
    )
    if matrix is None or inliers.sum() < max(LEAST_INLIERS, len(corners) / 2):
        return np.eye(3)
    return np.vstack([matrix, (0, 0, 1)])


def _local_contrast(picture: Array) -> Array:
    """Returns [h,w] uint8 the brightness less its local mean, which a change of light leaves."""
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
    return np.asarray(cv2.addWeighted(grey, 1, cv2.blur(grey, (2 * TRACKING_WINDOW,) * 2), -1, 128))


def _recoloured(picture: Array, draft: Array, disputed: Array) -> Array:
    """Returns [h,w,3] float32, after a colour matrix and a gain that is quadratic in the place.

    The `disputed` pixels [h,w] bool hardly count, or the fit would paint a missing object in.
    """
    size = fitted_size(draft.shape[1], len(draft), COLOUR_SIDE)
    own, wanted = (resized(each, size).reshape(-1, 3) / 255 for each in (picture, draft))
    x, y = (each.ravel() for each in np.meshgrid(*(np.linspace(-1, 1, side) for side in size)))
    waves = np.column_stack([x, y, x * y, x * x - 1 / 3, y * y - 1 / 3])
    free = resized(disputed.astype(np.float32), size).ravel() == 0
    trust = np.where(free, 1, DISPUTED_WEIGHT)
    colours, weights = np.column_stack([own, np.ones(len(own))]), trust**3
    gain = np.ones((len(own), 1))
    for _ in range(COLOUR_ROUNDS):
        change = _ridge(colours * gain, wanted - own * gain, weights)
        fitted = own + colours @ change
        terms = (fitted[..., None] * waves[:, None]).reshape(-1, waves.shape[1])
        gain = 1 + waves @ _ridge(terms, (wanted - fitted).reshape(-1, 1), weights.repeat(3))
        misses = np.square(fitted * gain - wanted).mean(axis=1)
        weights = trust / np.square(
            1 + misses / (COLOUR_OUTLIER**2 + np.median(misses[trust == trust.max()]))
        )
    matrix = (np.eye(4, 3) + change).T * (1, 1, 1, 255)
    gains = np.repeat(gain.astype(np.float32), 3).reshape(size[1], size[0], 3)
    recoloured = cv2.transform(picture.astype(np.float32), matrix)
    return np.asarray(recoloured * resized(gains, draft.shape[1::-1]))


def _ridge(terms: Array, targets: Array, weights: Array) -> Array:
    """Returns the small [F,C] for which terms [N,F] come closest to targets [N,C]."""
    weighted = terms.T * (weights / weights.sum())
    normal = weighted @ terms + COLOUR_PRIOR * np.eye(terms.shape[1])
    return np.asarray(np.linalg.solve(normal, weighted @ targets))
