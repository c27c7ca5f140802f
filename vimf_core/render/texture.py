"""Colours the bodies with the photo's own pixels."""

from collections.abc import Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
from scipy import ndimage

from ..common import UP, Array, Progress, cancellable, unit
from ..geometry.frame import Frame, at_pixels
from ..lazy_imports import cv2
from ..lift.preview import object_colour
from ..scene.clip import Clip
from .lighting import separated, usual_light
from .symmetry import Donor, Wrapping, wrapping
from .texels import packed_light, packed_paint
from .windows import distance_to

FRINGE = 1.5
"""The photo's pixels along a mask's edge that are mixed with the background."""
MAX_INSET = 0.3
"""A thin body gives up at most this share of its half width to that."""
FINGER_SHADE = 0.07
"""The share of a held body's size over which the fingers shade it."""
VALID_WITHIN = 4.0
"""Paint is valid up to this many fringes from a trusted pixel, and fades over as many again."""
UNSEEN_BRIGHTNESS = 0.75

_MADE: WeakKeyDictionary[Clip, dict[int, Texture]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Texture:
    """The photo of one body, without its light.

    Attributes:
        paint: [h,w,4] float32: colours from 0 to about 255, and from 0 to 1 how valid they are.
            That falls to -1 where the photo shows background, into which the shape sticks out.
        light: [S,S,4] float32, as `lighting.separated` gives it.
        projection: [3,4] from a point of the shape at rest to its homogeneous place in `paint`.
        eye: [3] the photo's camera, in the shape's axes.
        plain: [3] the commonest colour, for faces that nothing shows well.
    """

    paint: Array
    light: Array
    projection: Array
    eye: Array
    wrapping: Wrapping
    plain: Array


def texels(projection: Array, points: Array) -> Array:
    """Points [...,3] in a shape's axes -> x and y [...,2] in its paint."""
    places = points @ projection[:, :3].T + projection[:, 3]
    return np.asarray(places[..., :2] / np.maximum(places[..., 2:], 1e-9))


def plain_texture(clip: Clip, k: int) -> Texture:
    """Returns one colour, for a body that the photo does not show."""
    colour = UNSEEN_BRIGHTNESS * object_colour(clip.scene.bodies[k].number)
    paint, middle = np.tile(np.append(colour, 1), (2, 2, 1)), np.outer((1, 1, 1), (0, 0, 0, 1))
    light, own = usual_light(clip.cameras[0]), Wrapping([Donor(np.eye(3), UP)])
    return Texture(paint.astype(np.float32), light, middle, UP, own, colour)


def texture_of(clip: Clip, k: int) -> Texture:
    """Returns a body's texture, which is kept as long as the clip, for all of its outputs."""
    made = _MADE.setdefault(clip, {})
    if k not in made:
        made[k] = _from_photo(clip, k)
    return made[k]


def _from_photo(clip: Clip, k: int) -> Texture:
    camera, body = clip.cameras[0], clip.scene.bodies[k]
    view = Frame(camera, clip.photographed, only=[k])
    trusted, fringe = _trusted(clip, view, body.number)
    if clip.photo is None or not trusted.any():
        return plain_texture(clip, k)
    eye = (camera.position - body.photographed) @ body.rotation
    colours, curved = clip.photo[view.window], body.shape.kind != "box"
    paint, light = separated(camera, colours, view.normals(), trusted, curved)
    apart, nearest = ndimage.distance_transform_edt(~trusted, return_indices=True)
    valid = np.clip(2 - apart / (VALID_WITHIN * fringe), 0, 1)
    valid -= (valid + 1) * _clearly_background(clip, view, body.number, fringe)
    plain = np.median(paint[trusted][:: 1 + trusted.sum() // 5000], axis=0)
    paint = np.dstack([paint[tuple(nearest)], valid.astype(np.float32)])
    lens = camera.lens - np.outer((view.window[1].start, view.window[0].start, 0), camera.lens[2])
    pose = np.column_stack([body.rotation, body.photographed - camera.position])
    projection = lens @ pose

    def colours_at(points: Array) -> Array:
        return at_pixels(paint, texels(projection, points))[:, :3]

    ways = wrapping(body.shape, unit(eye), UP @ body.rotation, colours_at)
    return Texture(paint, light, projection, eye, ways, plain)


def _clearly_background(clip: Clip, view: Frame, number: int, fringe: float) -> Array:
    """Returns [h,w] from 0 to 1 in the window. It rises to 1 a fringe away from every mask.

    A dent in the body's own mask may be a twig in front of it, so its convex hull counts.
    """
    assert clip.labels is not None
    labels = clip.labels[view.window]
    outline = cv2.convexHull(cv2.findNonZero((labels == number).view(np.uint8)))
    covered = cv2.fillConvexPoly(labels.copy(), outline, (number,)) > 0
    if clip.front is not None:
        covered |= clip.front[view.window] > 0
    return np.clip(cv2.GaussianBlur(distance_to(covered), (0, 0), fringe) - fringe + 0.5, 0, 1)


def _trusted(clip: Clip, view: Frame, number: int) -> tuple[Array, float]:
    """Returns [h,w] bool the window's pixels that show the body alone, and the fringe's width."""
    fringe = FRINGE * max(clip.size[0] / (clip.crop[2] - clip.crop[0]), 1)
    if clip.labels is None or min(view.nearest.body.shape) < 2:
        return np.zeros((1, 1), bool), fringe
    own = clip.labels[view.window] == number
    inset = distance_to(~np.pad(own, 1))[1:-1, 1:-1] * (view.nearest.body >= 0)
    trusted = inset > min(fringe, MAX_INSET * inset.max())
    if clip.front is not None and clip.front[view.window].any():
        # Fingers shade what they hold, and that shade must not be spread over what they hide.
        clear = trusted & (distance_to(clip.front[view.window] > 0) > FINGER_SHADE * max(own.shape))
        trusted = clear if clear.sum() > 0.2 * trusted.sum() else trusted
    return trusted, fringe


def atlas_of(clip: Clip, drawn: Array, progress: Progress) -> Atlas:
    """Only the bodies that are `drawn` [K] at some time get their textures."""
    bodies = cancellable(enumerate(drawn), progress)
    return Atlas([(texture_of if used else plain_texture)(clip, k) for k, used in bodies])


class Atlas:
    """K textures in flat arrays, in the order in which the shading kernel takes them.

    The first has a row for each: where its paint starts, that one's width and height, where its
    donors start, their number, and whether they are seamless. The second has the packed texels:
    every plain colour, then every light map, then every paint.
    """

    def __init__(self, textures: Sequence[Texture]) -> None:
        def each(parts: Sequence[object]) -> Array:
            return np.array(parts, np.float32)

        sizes = np.array([texture.paint.shape[1::-1] for texture in textures])
        counts = np.array([len(texture.wrapping.donors) for texture in textures])
        areas = sizes.prod(axis=1)
        seamless = [texture.wrapping.seamless for texture in textures]
        plains = packed_paint(each([(*texture.plain, 1) for texture in textures]))
        lights = packed_light(each([texture.light for texture in textures])).ravel()
        starts = len(plains) + len(lights) + areas.cumsum() - areas, counts.cumsum() - counts
        layout = np.column_stack([starts[0], sizes, starts[1], counts, seamless])
        ways = [(texture, donor) for texture in textures for donor in texture.wrapping.donors]
        self.eyes = unit(np.array([texture.eye for texture in textures]))
        self.arrays = (
            layout.astype(np.int32),
            np.concatenate([plains, lights, *(packed_paint(t.paint).ravel() for t in textures)]),
            each([(texture.eye, texture.projection[:, 3]) for texture in textures]),
            each([texture.projection[:, :3] @ donor.turn for texture, donor in ways]),
            each([donor.facing for _, donor in ways]),
        )
