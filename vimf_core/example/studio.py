"""Path-traces pictures whose true scene is known, for examples, tests and training clips."""

import sys
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

from ..common import UP, Array, dot, length, unit
from ..geometry.camera import Camera, pixel_centres
from ..geometry.rays import cast, ground_distance, window_around, window_rays
from ..geometry.shapes import Shape
from ..scene.scene import Scene
from .scenarios import EXAMPLES

LAMP = unit(np.array([-0.35, 1.0, 0.45]))
WALL_Z = -1.25
PAINTS = np.array(
    [(0.8, 0.07, 0.05), (0.9, 0.55, 0.04), (0.06, 0.45, 0.2), (0.05, 0.25, 0.7), (0.4, 0.1, 0.5)]
)


class Look(NamedTuple):
    """The room and the paint. Colours are linear RGB.

    Attributes:
        lamp: [3] toward the light.
        paints: [P,3] for the bodies, in turn.
        wall_point: [3] metres, anywhere on the wall.
        wall_normal: [3] toward the camera.
        grain: how much the table's colour varies.
        pattern: the same for the wall's.
    """

    lamp: Array = LAMP
    paints: Array = PAINTS
    table: Array = np.array([0.52, 0.36, 0.22])
    wall: Array = np.array([0.5, 0.56, 0.6])
    wall_point: Array = np.array([0.0, 0.0, WALL_Z])
    wall_normal: Array = np.array([0.0, 0.0, 1.0])
    grain: float = 0.05
    pattern: float = 0.0


STUDIO = Look()


def photograph(scene: Scene, samples: int = 2) -> tuple[Array, Array, Array]:
    """Returns the picture [H,W,3] and its labels [H,W], both uint8, and depth [H,W] in metres."""
    return render(scene, STUDIO, samples), *labels_and_depth(scene, STUDIO)


def render(scene: Scene, look: Look, samples: int, blur: float = 0) -> Array:
    """Renders a scene to [H,W,3] uint8.

    `blur`, in pixels, smooths the shadows' noise within each surface.
    """
    camera, random = scene.camera, np.random.default_rng(0)
    pixels = pixel_centres(*np.indices((camera.height, camera.width)))
    light = np.zeros((camera.height * camera.width, 3))
    for _ in range(samples):
        jittered = pixels.reshape(-1, 2) + random.uniform(-0.5, 0.5, (len(light), 2))
        light += _trace(scene, look, camera.rays(jittered), random, blur) / samples
    picture = (255 * np.clip(light, 0, 1) ** (1 / 2.2)).reshape(*pixels.shape[:2], 3)
    return np.asarray(picture.round().astype(np.uint8))


def labels_and_depth(scene: Scene, look: Look) -> tuple[Array, Array]:
    """Returns each pixel's object number [H,W] uint8, and its depth [H,W] in metres."""
    camera = scene.camera
    rays = camera.rays(pixel_centres(*np.indices((camera.height, camera.width))))
    index, depth = nearest_bodies(camera, scene.shapes, scene.positions, scene.rotations)
    labels = scene.numbers_then_zero[index]
    return labels.astype(np.uint8), np.minimum(depth, _room_distance(camera, look, rays))


def nearest_bodies(
    camera: Camera, shapes: Sequence[Shape], positions: Array, rotations: Array
) -> tuple[Array, Array]:
    """Returns for each pixel [H,W] the index of the nearest shape or -1, and its depth or inf.

    It casts rays, and shares nothing with `Frame`, which the tests hold to it.
    """
    index = np.full((camera.height, camera.width), -1)
    depth = np.full(index.shape, np.inf)
    for k, (shape, position, rotation) in enumerate(zip(shapes, positions, rotations, strict=True)):
        window = window_around(camera, shape.bounds @ rotation.T + position)
        rays = window_rays(camera, window).reshape(-1, 3)
        hits = cast(shape, position, rotation, camera.position, rays)
        own = np.full(depth[window].shape, np.inf)
        own.flat[hits.rays] = hits.distance
        index[window][own < depth[window]] = k
        depth[window] = np.minimum(own, depth[window])
    return index, depth


def _room_distance(camera: Camera, look: Look, rays: Array) -> Array:
    away = (camera.position - look.wall_point) @ look.wall_normal
    wall = away / np.maximum(-rays @ look.wall_normal, 1e-9)
    return np.minimum(ground_distance(camera, rays), wall)


def _trace(
    scene: Scene, look: Look, rays: Array, random: np.random.Generator, blur: float
) -> Array:
    """Returns linear light [N,3] along the camera's rays [N,3], from one lamp and the sky."""
    eye = scene.camera.position
    distance = _room_distance(scene.camera, look, rays)
    x, y, z = (eye + rays * distance[:, None]).T
    surface = (y < 1e-6).astype(int)
    grain = np.sin(260 * z + 3 * np.sin(5 * x + 9 * z)) + 0.6 * np.sin(710 * z + 4 * np.sin(3 * x))
    shade = np.where(surface, look.grain * grain, look.pattern * np.sin(30 * x) * np.sin(30 * y))
    colour = np.array([look.wall, look.table])[surface] * (1 + shade)[:, None]
    normal = np.array([look.wall_normal, UP])[surface]
    for k, body in enumerate(scene.bodies):
        hits = cast(body.shape, body.position, body.rotation, eye, rays)
        nearer = hits.distance < distance[hits.rays]
        won, points = hits.rays[nearer], hits.points[nearer]
        distance[won], surface[won] = hits.distance[nearer], 2 + k
        normal[won] = hits.normals(body.shape)[nearer] @ body.rotation.T
        stripe = np.abs(points[:, 1:2]) < 0.1 * body.shape.size[1]
        colour[won] = np.where(stripe, 0.85, look.paints[(body.number - 1) % len(look.paints)])
    start = eye + rays * distance[:, None] + 1e-4 * normal

    def open_along(directions: Array) -> Array:
        clear = np.ones(len(start))
        for body in scene.bodies:
            clear[cast(body.shape, body.position, body.rotation, start, directions).rays] = 0
        return clear

    lamp = unit(look.lamp + 0.16 * random.normal(size=start.shape))
    sky = normal + 0.999 * unit(random.normal(size=start.shape))
    direct = np.maximum(dot(normal, lamp), 0) * open_along(lamp)
    ambient = open_along(sky) * (0.75 + 0.25 * sky[:, 1] / length(sky))
    light = 0.1 + 0.45 * direct + 0.6 * ambient
    if blur:
        rows = scene.camera.height
        light = _smoothed(light.reshape(rows, -1), surface.reshape(rows, -1), blur)
    return colour * light.reshape(-1, 1)


def _smoothed(light: Array, surface: Array, blur: float) -> Array:
    """Blurs `light` [H,W] so that none passes from one `surface` [H,W] to another."""
    result = np.empty_like(light)
    for index, window in enumerate(ndimage.find_objects(surface + 1)):
        if window:
            own = surface[window] == index
            both = np.stack([light[window] * own, own])
            total, weight = ndimage.gaussian_filter(both, (0, blur, blur), truncate=2.5)
            result[window][own] = total[own] / weight[own]
    return result


if __name__ == "__main__":
    for name in sys.argv[1:] or EXAMPLES:
        photo, masks, _ = photograph(EXAMPLES[name].scene(), samples=64)
        Image.fromarray(photo).save(EXAMPLES[name].shot.with_name("photo.jpg"), quality=92)
        Image.fromarray(masks).save(EXAMPLES[name].shot.with_name("masks.png"))
