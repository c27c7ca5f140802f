"""Lifts a masked heap in a bowl or a cup, such as berries, as many small balls."""

from collections.abc import Collection, Mapping

import numpy as np
from PIL import Image
from scipy import ndimage
from scipy.spatial import KDTree

from ..common import UP, Array, InputError, length
from ..geometry.camera import Camera
from ..geometry.frame import at_pixels
from ..geometry.rays import cast
from ..geometry.shapes import from_mesh
from ..lazy_imports import cv2, trimesh
from ..scene.scene import Body, find_object, object_label
from ..scene.spec import MAX_GRAINS, LiftSpec, ObjectSpec

TOUCH = 4
"""A heap is in the vessel that has the most pixels within this many of it."""
GRAIN_SIZES = np.geomspace(0.02, 0.15, 12)
"""The radii that a grain may have, as shares of the heap's width."""
STEEPEST_SINE = 0.5
"""An opening that looks rounder than this does not tell the pitch."""
SPACING = 1.04
"""Grains start this many of their diameters apart, with a little unevenness."""
WALL_POINTS = 8000
FEWEST_GRAINS = 4
LUMP = 0.9
"""In a search's trials the heap is the hull of its grains' centres, scaled by this."""


def vessels_of(labels: Array, specs: Mapping[int, ObjectSpec]) -> dict[int, int]:
    """Returns, for each loose object in `labels`, the number of the object that holds it."""
    if not any(spec.loose for spec in specs.values()):
        return {}
    found, present = {}, [number for number in specs if (labels == number).any()]
    others = [(number, specs[number].name) for number in present if not specs[number].loose]
    for number in (number for number in present if specs[number].loose):
        spec = specs[number]
        around = np.bincount(
            labels[ndimage.binary_dilation(labels == number, iterations=TOUCH)], minlength=256
        )
        touching = [other for other, _ in others if around[other]]
        if spec.stands_on is not None:
            found[number] = others[find_object(spec.stands_on, others, asker="'stands_on'")][0]
        elif touching:
            found[number] = max(touching, key=lambda other: around[other])
        else:
            raise InputError(
                f"Nothing holds {object_label(number, spec.name)}, which is loose; select its bowl "
                "or cup too, or remove 'loose'."
            )
    return found


def as_bowls(specs: Mapping[int, ObjectSpec], vessels: Collection[int]) -> dict[int, ObjectSpec]:
    """Returns the settings with a hollow shape for each vessel that has none."""
    bowls = (number for number in vessels if not specs[number].shape)
    return {**specs, **{n: specs[n].model_copy(update={"shape": "bowl"}) for n in bowls}}


def emptied(labels: Array, vessels: Mapping[int, int]) -> Array:
    """Returns the labels without heaps. A vessel gets what a heap hides within its outline."""
    labels = labels.copy()
    for heap, vessel in vessels.items():
        outline = cv2.convexHull(cv2.findNonZero((labels == vessel).view(np.uint8)))
        within = cv2.fillConvexPoly(np.zeros(labels.shape, np.uint8), outline, (1,))
        labels = np.where(labels == heap, within * np.uint8(vessel), labels)
        labels[ndimage.binary_fill_holes(labels == vessel) & (labels == 0)] = vessel
    return labels


def with_opening_pitch(
    settings: LiftSpec, labels: Array, vessels: Mapping[int, int], notes: list[str]
) -> LiftSpec:
    """Returns the settings with the pitch that a heap shows, unless they have one. It is noted."""
    lens = Camera.from_lens(labels.shape[1], len(labels), settings.camera.fov_deg)
    pitches = (_opening_pitch(labels, heap, vessel, lens) for heap, vessel in vessels.items())
    pitch = next((each for each in pitches if each is not None), None)
    if pitch is None or settings.camera.pitch_deg is not None:
        return settings
    notes.append(f"Took a pitch of {pitch:.0f} degrees from the opening around the heap.")
    return settings.model_copy(
        update={"camera": settings.camera.model_copy(update={"pitch_deg": pitch})}
    )


def _opening_pitch(labels: Array, heap: int, vessel: int, camera: Camera) -> float | None:
    """Returns the pitch in degrees at which a round opening looks as the vessel's does.

    A heap's lower edge is the near rim, unless the view is so steep that the wall shows under it.
    `camera` gives the lens.
    """
    rows, columns = np.nonzero(labels == vessel)
    top, near_rim = rows.min(), np.nonzero(labels == heap)[0].max()
    width = np.ptp(columns[rows <= near_rim]) if near_rim > top else np.inf
    if not 0 < near_rim - top < STEEPEST_SINE * width:
        return None
    below = ((top + near_rim) / 2 - camera.centre[1]) / camera.focal[1]
    return float(np.degrees(np.arcsin((near_rim - top) / width) - np.arctan(below)))


def heap_in(
    vessel: Body, number: int, spec: ObjectSpec, camera: Camera, photo: Image.Image, labels: Array
) -> Body:
    """Fills a vessel with balls as far as the heap's mask shows. `labels` fit the camera."""
    mask = labels == number
    grey = np.asarray(photo.convert("L").resize(labels.shape[::-1]), np.float32)
    radius = _grain_pixels(grey, mask) * abs(camera.project(vessel.position)[1]) / camera.focal[0]
    while len(centres := _filling(vessel, radius, camera, mask)) > MAX_GRAINS:
        radius *= max((len(centres) / MAX_GRAINS) ** (1 / 3), 1.02)
    if len(centres) < FEWEST_GRAINS:
        raise InputError(
            f"There is no room in {vessel.label} for {object_label(number, spec.name)}; set its "
            "'shape' to 'bowl' or 'cup', and check 'pitch_deg'."
        )
    middle = centres.mean(axis=0)
    grains = np.column_stack([centres - middle, np.full(len(centres), radius)])
    points = (LUMP * grains[:, None, :3] + radius / 2 * np.vstack([np.eye(3), -np.eye(3)])).reshape(
        -1, 3
    )
    hull = trimesh.convex.convex_hull(points / radius).apply_scale(radius)
    return Body(
        number,
        from_mesh(hull)[0],
        middle,
        spec=spec,
        resting=True,
        stands_on=vessel.number,
        grains=grains,
    )


def _grain_pixels(grey: Array, mask: Array) -> float:
    """Returns the radius at which the heap looks most like blobs (a Laplacian's scale)."""
    window = ndimage.find_objects(mask.view(np.uint8))[0]
    own, radii = mask[window], np.maximum(GRAIN_SIZES * mask[window].shape[1], 2)
    picture = np.where(own, grey[window] - np.median(grey[mask]), 0).astype(np.float32)
    # The outline of the mask would pass for one large blob.
    inner = ndimage.distance_transform_edt(np.pad(own, 1))[1:-1, 1:-1]
    inner = inner >= inner.max() / 3
    blurred = (cv2.GaussianBlur(picture, (0, 0), radius / np.sqrt(2)) for radius in radii)
    strengths = [
        np.abs(cv2.Laplacian(each, cv2.CV_32F))[inner].mean() * radius**2
        for each, radius in zip(blurred, radii, strict=True)
    ]
    return float(radii[np.argmax(strengths)])


def _filling(vessel: Body, radius: float, camera: Camera, mask: Array) -> Array:
    """Returns the centres [N,3] of packed balls in a vessel, up to where the photo shows them."""
    wall = vessel.placed(vessel.shape.sample_surface(WALL_POINTS)[0])
    centres, layers = _close_packing(
        wall.min(axis=0), wall.max(axis=0) + UP * vessel.shape.radius / 2, radius
    )
    pose = vessel.shape, vessel.position, vessel.rotation
    below = cast(*pose, centres, np.tile(-UP, (len(centres), 1)))
    floors = below.normals(vessel.shape) @ vessel.rotation[1] > 0
    over = below.rays[floors]
    over = over[KDTree(wall).query(centres[over])[0] > radius]
    centres, layers = centres[over], layers[over]
    sight = cast(*pose, camera.position, centres - camera.position)
    hidden = np.isin(np.arange(len(centres)), sight.rays[sight.distance < 1])
    shown = at_pixels(mask, camera.project(centres + UP * radius / 2)[0])
    # Behind the near wall, the heap is as high as the part of it that shows on the far side.
    far = length(centres - camera.position) > length(vessel.position - camera.position)
    tops = centres[shown & ~hidden & far, 1]
    level = np.percentile(tops, 75) if len(tops) else -np.inf
    allowed = np.where(
        hidden, centres[:, 1] <= level, shown & (centres[:, 1] <= level + 2 * radius)
    )
    return centres[_supported(centres, layers, allowed, radius)]


def _close_packing(low: Array, high: Array, radius: float) -> tuple[Array, Array]:
    """Returns centres [N,3] in hexagonal layers within a box, and the layer [N] of each."""
    pitch = 2 * SPACING * radius * np.array([1, np.sqrt(2 / 3), np.sqrt(3) / 2])
    i, layers, k = np.indices(np.ceil((high - low) / pitch).astype(int) + 1).reshape(3, -1)
    cells = np.column_stack([i + (k + layers) % 2 / 2, layers, k + layers % 2 / 3])
    uneven = np.random.default_rng(0).uniform(-1, 1, cells.shape) * (SPACING - 1) * radius / 2
    return low + cells * pitch + uneven, layers


def _supported(centres: Array, layers: Array, allowed: Array, radius: float) -> Array:
    """Returns [N] bool: the `allowed` balls that have no place left empty right under them."""
    kept = allowed.copy()
    pairs = KDTree(centres).query_pairs(2.3 * radius, output_type="ndarray")
    pairs = np.take_along_axis(pairs, layers[pairs].argsort(axis=1), axis=1)
    lower, upper = pairs[layers[pairs[:, 0]] < layers[pairs[:, 1]]].T
    for layer in np.unique(layers):
        kept[upper[(layers[upper] == layer) & ~kept[lower]]] = False
    return kept
