"""Unseen scenes for the miniature Wan, and how far a video of one is from the truth."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count

import numpy as np
from miniature_codec import SHRINK
from miniature_training import CLIPS
from PIL import Image

from vimf_core.common import Array, InputError, length, no_progress
from vimf_core.example.studio import labels_and_depth
from vimf_core.geometry.camera import pixel_centres
from vimf_core.geometry.frame import Frame
from vimf_core.geometry.posed import SurfacePoints
from vimf_core.lift.depth import Geometry
from vimf_core.lift.lift import lift
from vimf_core.motion.visibility import follow
from vimf_core.scene.scene import Scene
from vimf_core.scene.spec import CameraSpec, GroundSpec, LiftSpec, ObjectSpec
from vimf_core.training.video.filming import Film, Films

MIN_PIXELS = 150
"""Of each object in frame 0, at the clip's size. One that is not seen cannot be lifted."""
PAINTED = 0.45
"""Paints are more saturated than this, and the room is less."""


@dataclass(frozen=True, eq=False)
class Case:
    """One scene. `truth` [T,h,w,3] is from 0 to 1, and `hidden` [T,h,w] is not seen in frame 0."""

    film: Film
    known: Scene
    lifted: Scene
    truth: Array
    hidden: Array


def cases(seed: int) -> Iterator[Case | None]:
    """None for a scene that cannot be lifted. Training has seed 0."""
    films = Films(CLIPS.model_copy(update={"seed": seed, "views": 1}))
    for number in count():
        film = films[number]
        frames = np.array(list(film.frames(CLIPS.samples)))
        labels, depth = labels_and_depth(film.scene_at(0), film.look)
        known = replace(film.clip.scene, photo=frames[0], labels=labels)
        try:
            lifted = _lifted(known, frames[0], labels, depth)
        except InputError:
            yield None
        else:
            hidden = np.array([_hidden_at_first(film, t) for t in range(len(frames))])
            yield Case(film, known, lifted, shrunk(frames / 255), shrunk(hidden) > 0.5)


def shrunk(video: Array) -> Array:
    """[T,H,W,...] at the miniature's size."""
    frames, height, width, *rest = video.shape
    blocks = video.reshape(frames, height // SHRINK, SHRINK, width // SHRINK, SHRINK, *rest)
    return np.asarray(blocks.mean(axis=(2, 4)))


def _lifted(known: Scene, photo: Array, labels: Array, depth: Array) -> Scene:
    """Shapes and places are from frame 0. The materials and the first velocities are given."""
    if min((labels == number).sum() for number in known.numbers) < MIN_PIXELS:
        raise InputError("An object is hardly seen.")
    objects = {
        str(b.number): ObjectSpec(
            **b.spec.model_dump(), airborne=b.clearance > 0.05 * b.shape.radius
        )
        for b in known.bodies
    }
    settings = LiftSpec(
        camera=CameraSpec(fov_deg=known.camera.fov_deg),
        objects=objects,
        ground=GroundSpec(**known.ground.model_dump()),
    )
    scene = lift(photo, labels, Geometry(depth), settings)
    if not np.array_equal(scene.numbers, known.numbers):
        raise InputError("An object was lost.")
    turn = scene.camera.rotation @ known.camera.rotation.T
    bodies = (
        replace(own, velocity=turn @ true.velocity, spin=turn @ true.spin, resting=False)
        for own, true in zip(scene.bodies, known.bodies, strict=True)
    )
    return replace(scene, bodies=tuple(bodies))


def _hidden_at_first(film: Film, frame: int) -> Array:
    """[H,W] bool."""
    scene = film.scene_at(frame)
    labels, depth = labels_and_depth(scene, film.look)
    rays = scene.camera.rays(pixel_centres(*np.indices(labels.shape)))
    world = scene.camera.position + rays * depth[..., None]
    points = SurfacePoints.fixed(world.reshape(-1, 3))
    view = Frame(scene.camera, scene.posed())
    on_bodies, pixels = view.points_shown(np.ones(len(scene.bodies), bool))
    points.put(pixels, on_bodies)
    first = film.clip.every(film.clip.frames)
    return ~follow(first, points, no_progress).shown[0].reshape(labels.shape)


def _hsv(colours: Array) -> Array:
    """RGB [...,3] -> the same in HSV, all from 0 to 1."""
    picture = Image.fromarray((255 * colours.reshape(1, -1, 3)).round().astype(np.uint8))
    return np.asarray(picture.convert("HSV")).reshape(colours.shape) / 255


def places(video: Array, paints: Array) -> Array:
    """[T,K,2] pixels: the middle of what has each paint's hue [K,3], or NaN if under 3 do."""
    hue, saturation, _ = np.moveaxis(_hsv(video), -1, 0)
    off = np.abs((hue[..., None] - _hsv(paints ** (1 / 2.2))[:, 0] + 0.5) % 1 - 0.5)
    own = (off == off.min(axis=-1, keepdims=True)) & (off < 0.1) & (saturation > PAINTED)[..., None]
    counts = own.sum(axis=(1, 2))
    sums = np.einsum("thwk,ihw->tki", own, np.indices(video.shape[1:3]))
    return np.asarray(sums / np.where(counts < 3, np.nan, counts)[..., None])


def errors(case: Case, video: Array) -> Array:
    """[4], after frame 0: position (pixels), objects lost (%), all and hidden pixels (of 255).

    Position is over the objects that move by 2 pixels or more. One that the video has lost counts
    as not having moved. NaN stands for nothing to measure.
    """
    paints = case.film.look.paints[: len(case.known.bodies)]
    true, found = places(case.truth, paints), places(video, paints)[1:]
    moves = (length(true - true[0]) >= 2).any(axis=0)
    counted, lost = moves & ~np.isnan(true[1:, :, 0]), np.isnan(found[..., 0])
    off = length(np.where(lost[..., None], true[0], found) - true[1:])
    wrong = 255 * np.abs(video - case.truth).mean(axis=-1)[1:]
    parts = off[counted], 100 * lost[counted], wrong, wrong[case.hidden[1:]]
    return np.array([part.mean() if part.size else np.nan for part in parts])
