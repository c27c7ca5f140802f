"""A small path tracer for pictures whose true scene is known: the example, and tests."""

import sys

import numpy as np
from PIL import Image

from ..common import UP, Array, dot, length, unit
from ..scene.camera import Camera, pixel_centres
from ..scene.rays import cast, ground_distance, nearest_bodies
from ..scene.scene import Scene
from .scenarios import SCENARIOS

LAMP = unit(np.array([-0.35, 1.0, 0.45]))
WALL_Z = -1.25
PAINTS = np.array(
    [(0.8, 0.07, 0.05), (0.9, 0.55, 0.04), (0.06, 0.45, 0.2), (0.05, 0.25, 0.7), (0.4, 0.1, 0.5)]
)


def photograph(scene: Scene, samples: int = 2) -> tuple[Array, Array, Array]:
    """The picture [H,W,3] and its labels [H,W], both uint8, and depth [H,W] in metres."""
    camera, random = scene.camera, np.random.default_rng(0)
    pixels = pixel_centres(*np.indices((camera.height, camera.width)))
    light = np.zeros((camera.height * camera.width, 3))
    for _ in range(samples):
        jittered = pixels.reshape(-1, 2) + random.uniform(-0.5, 0.5, (len(light), 2))
        light += _trace(scene, camera.rays(jittered), random) / samples
    picture = (255 * np.clip(light, 0, 1) ** (1 / 2.2)).reshape(*pixels.shape[:2], 3)
    index, depth = nearest_bodies(camera, scene.shapes, scene.positions, scene.rotations)
    labels = scene.numbers_then_zero[index]
    depth = np.minimum(depth, _room_distance(camera, camera.rays(pixels)))
    return picture.round().astype(np.uint8), labels.astype(np.uint8), depth


def _room_distance(camera: Camera, rays: Array) -> Array:
    wall = (camera.position[2] - WALL_Z) / np.maximum(-rays[..., 2], 1e-9)
    return np.minimum(ground_distance(camera, rays), wall)


def _trace(scene: Scene, rays: Array, random: np.random.Generator) -> Array:
    """Linear light [N,3] along the camera's rays [N,3], from one lamp and the sky."""
    eye = scene.camera.position
    distance = _room_distance(scene.camera, rays)
    x, y, z = (eye + rays * distance[:, None]).T
    on_table = (y < 1e-6)[:, None]
    grain = np.sin(260 * z + 3 * np.sin(5 * x + 9 * z)) + 0.6 * np.sin(710 * z + 4 * np.sin(3 * x))
    colour = np.where(on_table, np.outer(1 + 0.05 * grain, (0.52, 0.36, 0.22)), (0.5, 0.56, 0.6))
    normal = np.where(on_table, UP, (0.0, 0.0, 1.0))
    for body in scene.bodies:
        hits = cast(body.shape, body.position, body.rotation, eye, rays)
        nearer = hits.distance < distance[hits.rays]
        won, points = hits.rays[nearer], hits.points[nearer]
        distance[won] = hits.distance[nearer]
        normal[won] = hits.normals(body.shape)[nearer] @ body.rotation.T
        stripe = np.abs(points[:, 1:2]) < 0.1 * body.shape.size[1]
        colour[won] = np.where(stripe, 0.85, PAINTS[(body.number - 1) % len(PAINTS)])
    start = eye + rays * distance[:, None] + 1e-4 * normal

    def open_along(directions: Array) -> Array:
        clear = np.ones(len(start))
        for body in scene.bodies:
            clear[cast(body.shape, body.position, body.rotation, start, directions).rays] = 0
        return clear

    lamp = unit(LAMP + 0.16 * random.normal(size=start.shape))
    sky = normal + 0.999 * unit(random.normal(size=start.shape))
    direct = np.maximum(dot(normal, lamp), 0) * open_along(lamp)
    ambient = open_along(sky) * (0.75 + 0.25 * sky[:, 1] / length(sky))
    return colour * (0.1 + 0.45 * direct + 0.6 * ambient)[:, None]


if __name__ == "__main__":
    for name in sys.argv[1:] or SCENARIOS:
        photo, masks, _ = photograph(SCENARIOS[name].scene(), samples=64)
        Image.fromarray(photo).save(SCENARIOS[name].shot.with_name("photo.jpg"), quality=92)
        Image.fromarray(masks).save(SCENARIOS[name].shot.with_name("masks.png"))
