"""Measures the picture around the objects: its focus, its shadows, its grain and its edges."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from PIL import Image
from scipy import ndimage

from ..common import Array, length, subsample
from ..geometry.camera import fitted_size, resampled
from .insets import inset_of
from .line_segments import line_segments
from .outline import Outline

LONG_SIDE = 384
BLACK_LEVEL = 25.0
"""This is added to brightness before its logarithm, so that noise in the dark is no texture."""
FINE_NOISE, COARSE_NOISE = 0.001, 0.003
"""Even a plain surface has these changes of log brightness, at the fine and the coarse scale."""
STRONG_EDGE = 0.03
"""An edge counts as no stronger than this, in log brightness per pixel."""
FAINT_EDGE = 0.0005
UPRIGHT_TOLERANCE = 0.08
"""An edge counts as upright within this many radians."""
LOOK_TOLERANCES = np.array([22, 6, 6, 0.4])
"""Two patches of one surface differ by about this much, in Y, Cb, Cr and the log of their grain."""
EVEN = 1.22
"""A colour of an even surface is within this many `LOOK_TOLERANCES` of its median."""
FLAT_FILL = 0.95
"""A background with this share of exactly one brightness was filled in."""
MIN_PIXELS = 20
EDGE_BLUR = 1.5
"""The picture is smoothed over this many pixels before its edges are measured."""
FOOT_MARGIN, FOOT_FRONT = 0.4, 0.2
"""The ground at a foot extends these shares of the object's size beside it and in front of it."""
FOOT_BACK, SHADOW_BACK = 0.08, 0.2
"""That ground, and the contact shadow, begin these shares of the object's height above its foot."""
SHADOW_START, SHADOW_END, SHADOW_GROWTH = 1.5, 2.5, 0.02
"""A contact shadow lies between these pixels from the mask, plus this share of the object's
size."""
LIT_START, LIT_END = 0.1, 0.2
"""The lit ground that it is compared with lies between these shares of the object's size."""


class Appearance:
    """Measures a small copy of the photo. Each measure is computed when it is first needed."""

    def __init__(self, photo: Image.Image, labels: Array) -> None:
        size = fitted_size(*photo.size, LONG_SIDE)
        small = photo.resize(size, Image.Resampling.LANCZOS)
        self.colours = np.asarray(small.convert("YCbCr"), np.float32)
        self.light = np.log(self.colours[..., 0] + BLACK_LEVEL)
        self.labels, self.scale = resampled(labels, *size), size[0] / labels.shape[1]
        self.background = ndimage.maximum_filter(self.labels, 7) == 0
        self.rows, self.columns = np.ogrid[: size[1], : size[0]]
        self.photo = photo

    @cached_property
    def segments(self) -> Array:
        """[N,2,2] the ends of its straight edges, in shares of its long side."""
        return line_segments(self.photo)

    @cached_property
    def _detail(self) -> tuple[Array, Array]:
        """The size [h,w] of the fine changes of brightness, and of the coarse ones."""
        first, second, third = (ndimage.gaussian_filter(self.light, blur) for blur in (1, 2, 5))
        return np.abs(self.light - first), np.abs(second - third)

    @cached_property
    def _edges(self) -> tuple[Array, Array]:
        """The strength [h,w] of edges, and the radians [h,w] by which they are not upright."""
        down, across = (
            ndimage.gaussian_filter(self.light, EDGE_BLUR, order) for order in ((1, 0), (0, 1))
        )
        return np.minimum(np.hypot(across, down), STRONG_EDGE), np.arctan2(down, across)

    def _around_foot(self, outline: Outline) -> Array:
        """Returns [h,w] bool, the background beside and in front of an object's lowest part."""
        (x, y), (width, height) = outline.foot * self.scale, outline.sides * self.scale
        size = max(width, height)
        beside = np.abs(self.columns - x) < width / 2 + FOOT_MARGIN * size + 5
        level = (self.rows > y - FOOT_BACK * height) & (self.rows < y + FOOT_FRONT * size + 6)
        return np.asarray(beside & level & self.background)

    def ground_sharpness(self, outline: Outline) -> float:
        """Returns the log of fine over coarse detail around an object's foot; NaN if unseen."""
        fine, coarse = self._detail_at_foot(outline)
        return float(np.log((fine + FINE_NOISE) / (coarse + COARSE_NOISE)))

    def clutter(self, outline: Outline) -> float:
        """Returns the coarse detail around an object's foot, in log brightness; NaN if unseen."""
        return self._detail_at_foot(outline)[1]

    def _detail_at_foot(self, outline: Outline) -> list[float]:
        where = self._around_foot(outline)
        seen = where.sum() >= MIN_PIXELS
        return [float(each[where].mean()) if seen else np.nan for each in self._detail]

    def contact_shadow(self, outline: Outline) -> float:
        """Returns how much darker, as a log, the ground is at an object's foot than further out."""
        own, size = self.labels == outline.number, outline.size * self.scale
        top = (outline.foot[1] - SHADOW_BACK * outline.sides[1]) * self.scale
        low, apart = (self.rows > top) & (self.labels == 0), inset_of(~own)
        near = low & (apart > SHADOW_START) & (apart < SHADOW_END + SHADOW_GROWTH * size)
        far = low & (apart > 3 + LIT_START * size) & (apart < 6 + LIT_END * size)
        if min(near.sum(), far.sum()) < MIN_PIXELS:
            return np.nan
        return float(self.light[far].mean() - self.light[near].mean())

    def ground_at_top(self, outlines: Sequence[Outline]) -> float:
        """Returns the share of the picture's top quarter that looks like the ground at the feet."""
        grain = self._detail[0][..., None]
        weight = self.background[..., None].astype(np.float32)
        sums = ndimage.uniform_filter(
            np.dstack([self.colours, grain, weight**0]) * weight, (9, 9, 0)
        )
        looks = sums[..., :4] / np.maximum(sums[..., 4:], 1e-4)
        looks[..., 3] = np.log(looks[..., 3].clip(0) + 4 * FINE_NOISE)
        ground = looks[np.any([self._around_foot(outline) for outline in outlines], axis=0)]
        top = looks[self.background & (self.rows < len(looks) / 4)]
        if min(len(ground), len(top)) < MIN_PIXELS:
            return np.nan
        ground, top = subsample(ground, 60), subsample(top, 2000)
        unlike = (((top[:, None] - ground) / LOOK_TOLERANCES) ** 2).sum(axis=2).min(axis=1)
        return float(np.exp(-unlike / 2).mean())

    def is_cut_out(self) -> bool:
        """Tells whether the background is one flat fill, which no real surface is."""
        light = self.light[self.background]
        return not len(light) or bool((light == np.median(light)).mean() > FLAT_FILL)

    def even_background(self) -> float:
        """Returns the share of the background that has its commonest colour; NaN without any."""
        colours = ndimage.gaussian_filter(self.colours, (2, 2, 0))[self.background][::7]
        if len(colours) < MIN_PIXELS:
            return np.nan
        apart = (colours - np.median(colours, axis=0)) / LOOK_TOLERANCES[:3]
        return float((length(apart) < EVEN).mean())

    def upright_edges(self) -> float:
        """Returns the share of the background's edges that are upright, beyond chance."""
        strength, angle = self._edges
        upright = np.exp(-((np.sin(angle) / UPRIGHT_TOLERANCE) ** 2))
        beyond_chance = upright - UPRIGHT_TOLERANCE / np.sqrt(np.pi)
        total = ((strength + FAINT_EDGE) * self.background).sum()
        return float((strength * beyond_chance * self.background).sum() / max(total, FAINT_EDGE))

    def square_edges(self) -> float:
        """Returns 1 if all edges are upright or level in the picture, and 0 if they run any way."""
        strength, angle = self._edges
        return float((strength * np.cos(4 * angle)).sum() / (strength + FAINT_EDGE).sum())
