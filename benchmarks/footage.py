"""Rendered clips in which every point's path is known, and the scores of tracks on them."""

from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from vimf_core.common import UP, Array, dot, length, no_progress
from vimf_core.direct.direct import direct
from vimf_core.example.studio import LAMP, PAINTS
from vimf_core.geometry.camera import Camera
from vimf_core.geometry.frame import Frame
from vimf_core.geometry.posed import SurfacePoints
from vimf_core.geometry.rays import cast
from vimf_core.geometry.shapes import primitive
from vimf_core.motion.tracks import EMERGENT_SPACING, pixel_grid
from vimf_core.motion.visibility import Tracks, follow
from vimf_core.render.background import background_points
from vimf_core.scene.clip import Clip
from vimf_core.scene.framing import make_clip
from vimf_core.scene.scene import Body, Scene
from vimf_core.scene.spec import MoveSpec, TakeSpec, VideoSpec

MOVES = {"locked": MoveSpec(), "pan": MoveSpec(pan_deg=9), "dolly": MoveSpec(dolly=0.2, pan_deg=-5)}


def random_clip(seed: int, size: tuple[int, int], frames: int, move: str) -> Clip:
    """Three things that slide, roll or tumble toward the middle."""
    random, bodies = np.random.default_rng(seed), []
    for number, x in enumerate((-0.17, 0.0, 0.17), 1):
        kind = ("box", "sphere", "cylinder")[(number + seed) % 3]
        sides = random.uniform(0.06, 0.11, 3)[
            {"box": [0, 1, 2], "sphere": [0] * 3}.get(kind, [0, 1, 0])
        ]
        thrown = random.random() < 0.35
        turn = Rotation.from_euler("yx", random.uniform(-1, 1, 2) * (3, thrown)).as_matrix()
        body = Body(
            number, primitive(kind, sides), np.array([x, 0, random.uniform(-0.95, -0.7)]), turn
        )
        heading = np.array([-np.sign(x or random.normal()), 0, random.normal(0, 0.4)])
        bodies.append(
            replace(
                body,
                position=body.position + UP * (0.06 * thrown - body.clearance),
                velocity=heading * random.uniform(0.5, 1.1),
                spin=UP * random.normal(0, 5),
            )
        )
    camera = replace(Camera.from_lens(*size, 36).pitched(14), position=0.25 * UP)
    rollout = direct(Scene(camera, tuple(bodies)), TakeSpec(), 0.5).rollout
    video = VideoSpec(width=size[0], height=size[1], frames=frames, time_scale=9.6 / (frames - 1))
    return make_clip(rollout, video, MOVES[move])


class Surfaces(NamedTuple):
    """Under N pixels: bodies [N] or -1, points [N,3] in their axes, world normals [N,3], metres."""

    bodies: Array
    points: Array
    normals: Array
    depth: Array


def surfaces(clip: Clip, frame: int, pixels: Array) -> Surfaces:
    camera = clip.cameras[frame]
    points, rays = background_points(clip, camera, pixels), camera.rays(pixels)
    found = Surfaces(
        np.full(len(pixels), -1),
        points,
        np.where(points[:, 1:2] < 1e-5, UP, -clip.cameras[0].forward),
        (points - camera.position) @ camera.forward,
    )
    for k, shape in enumerate(clip.scene.shapes):
        position, rotation = (part[frame, k] for part in clip.poses)
        hits = cast(shape, position, rotation, camera.position, rays)
        nearer = hits.distance < found.depth[hits.rays]
        values = (
            np.full(len(nearer), k),
            hits.points,
            hits.normals(shape) @ rotation.T,
            hits.distance,
        )
        for part, value in zip(found, values, strict=True):
            part[hits.rays[nearer]] = value[nearer]
    return found


def render(clip: Clip, contrast: float, seed: int) -> tuple[Array, Array]:
    """Frames [T,H,W,3] uint8 with shading, shadows and noise, and depth [T,H,W] in metres.

    `contrast` is the deviation of the mottling on every surface, as a share of its brightness.
    """
    random, shape = np.random.default_rng(seed), clip.size[::-1]
    octaves = (random.normal(size=(n, n)).astype(np.float32) for n in (32, 96, 256))
    mottle = sum(cv2.resize(each, (1024, 1024), interpolation=cv2.INTER_CUBIC) for each in octaves)
    pixels, frames, depths = pixel_grid(clip.size, 1), [], []
    for frame, camera in enumerate(clip.cameras):
        bodies, points, normals, depth = surfaces(clip, frame, pixels)
        x, y, z = (1200 * points + 300 * bodies[:, None]).astype(np.float32).T.reshape(3, *shape)
        on_body = (bodies >= 0).reshape(shape)
        places = np.where(on_body, (x + 0.7 * z, y + 0.6 * z), (0.6 * x, 0.5 * y - 0.25 * z))
        pattern = cv2.remap(mottle, *places, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT) / 1.5
        paint = np.where(points[:, 1:2] < 1e-5, (0.52, 0.36, 0.22), (0.5, 0.56, 0.6))
        own = np.flatnonzero(on_body)
        paint[own] = np.where(np.abs(points[own, 1:2]) < 0.009, 0.85, PAINTS[bodies[own]])
        world = camera.position + camera.rays(pixels) * depth[:, None] + 1e-3 * normals
        lit = np.ones(len(pixels), np.float32)
        for k, body in enumerate(clip.scene.shapes):
            position, rotation = (part[frame, k] for part in clip.poses)
            near = np.flatnonzero(length(world - position) < 0.25)
            lit[near[cast(body, position, rotation, world[near], LAMP + 0 * world[near]).rays]] = 0
        lit = cv2.GaussianBlur(lit.reshape(shape), (0, 0), shape[1] / 200).ravel()
        light = (0.6 + 0.45 * lit * dot(normals, LAMP).clip(0)) * np.exp(contrast * pattern.ravel())
        picture = 255 * (paint * light[:, None]).astype(np.float32).clip(0, 1) ** (1 / 2.2)
        picture = cv2.GaussianBlur(picture.reshape(*shape, 3), (0, 0), 0.6)
        noise = 1.5 * random.standard_normal((*shape, 1), np.float32)
        frames.append((picture + noise).clip(0, 255).round().astype(np.uint8))
        depths.append(depth.reshape(shape).astype(np.float32))
    return np.array(frames), np.array(depths)


def points_under(clip: Clip, frame: int, pixels: Array) -> SurfacePoints:
    """Returns the points of the bodies or the background that a frame shows at pixels [N,2]."""
    camera = clip.cameras[frame]
    points = SurfacePoints.fixed(background_points(clip, camera, pixels))
    on_bodies, which = Frame(camera, clip.posed[frame]).points_under(pixels)
    points.put(which, on_bodies)
    return points


def true_tracks(clip: Clip, frames: Array, pixels: Array) -> Tracks:
    """Of what lies under pixels [N,2] in these frames [N]."""
    points = SurfacePoints.fixed(np.zeros((len(frames), 3)))
    for frame in np.unique(frames):
        own = frames == frame
        points.put(own, points_under(clip, frame, pixels[own].astype(float)))
    return follow(clip, points, no_progress)


def _under_way(clip: Clip) -> Array:
    """[T,1+K] bool by object number: it has left its place. What has not is too easy to track."""
    return np.pad(length(clip.poses[0] - clip.poses[0][0]) > 0.005, ((0, 0), (1, 0)))


def scores(clip: Clip, tracks: dict[str, Array]) -> dict[str, Array]:
    """For the arrays of tracks.npz. Each score has one value a sample, so that clips can be pooled.

    Returns:
        error: pixels from the truth, for each shown point of a moving object in each later frame.
        kept: whether such a point is shown, in each frame where it truly shows.
        background: the same as `error`, for the background.
        hidden: whether each emergent point is truly out of frame 0's sight.
        covered: whether a pixel that frame 0 does not show has an emergent point within 6 px.
    """
    xy, shown = tracks["visible_xy"], tracks["visible_shown"][1:]
    truth = true_tracks(clip, np.zeros(xy.shape[1], int), xy[0])
    error, moving = length(xy - truth.xy)[1:], _under_way(clip)[1:, truth.objects]
    xy, emergent = tracks["emergent_xy"], tracks["emergent_shown"]
    births = emergent.argmax(axis=0)
    hidden = ~true_tracks(clip, births, xy[births, np.arange(len(births))]).shown[0]
    pixels, covered = pixel_grid(clip.size, 3), []
    for frame in range(4, clip.frames, 4):
        points = points_under(clip, frame, pixels)
        new = ~follow(clip.every(clip.frames), points, no_progress).shown[0]
        covered.append(KDTree(xy[frame, emergent[frame]]).query(pixels[new])[0] <= EMERGENT_SPACING)
    return {
        "error": error[shown & moving],
        "kept": shown[truth.shown[1:] & moving],
        "background": error[shown & (truth.objects == 0)],
        "hidden": hidden,
        "covered": np.concatenate(covered),
    }
