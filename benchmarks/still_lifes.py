"""Random tabletop scenes whose truth is known, with masks and depth as imperfect as real ones."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator
from PIL import Image
from scipy import ndimage
from scipy.spatial.transform import Rotation

from vimf_core.common import UP, Array, length
from vimf_core.example.studio import nearest_bodies
from vimf_core.geometry.camera import Camera
from vimf_core.geometry.rays import ground_distance, window_rays
from vimf_core.geometry.shapes import Shape, from_mesh, lathe, primitive, rounded_box
from vimf_core.scene.scene import Body, Scene

KINDS = ("box", "soft box", "ball", "can", "log", "bottle", "cup", "bowl", "egg")
SHARES = np.array([3, 2, 3, 3, 1, 2, 1.5, 1, 1])
LAYOUTS = ("scattered", "scattered", "stack", "dominoes")


def thing(random: Generator, kind: str) -> tuple[Shape, Array]:
    """A shape of 5 to 20 cm, and a rotation [3,3] in which it rests."""
    x, y, z = random.uniform(0.05, 0.12, 3)
    turn = Rotation.from_euler("y", random.uniform(-np.pi, np.pi))
    neck, base = random.uniform(0.3, 0.5), random.uniform(0.6, 0.8)
    profiles = {
        "bottle": (
            [(0, 0), (1, 0), (1, 0.6), (neck, 0.78), (neck, 1), (0, 1)],
            (0.3 * x, 0.08 + y),
        ),
        "cup": (
            [(0, 0), (base, 0), (1, 1), (0.93, 1), (base - 0.06, 0.06), (0, 0.06)],
            (0.02 + x / 4, 0.04 + y / 2),
        ),
        "bowl": (
            [(0, 0), (0.5, 0), (0.85, 0.45), (1, 1), (0.93, 1), (0.79, 0.5), (0.47, 0.1), (0, 0.1)],
            (0.03 + x / 2, 0.03 + y / 3),
        ),
    }
    if kind in profiles:
        return from_mesh(lathe(np.multiply(*profiles[kind]), 40))[0], turn.as_matrix()
    if kind == "soft box":
        return rounded_box(np.array([x, y, z]), 0.12 * min(x, y, z)), turn.as_matrix()
    if kind == "log":
        turn = turn * Rotation.from_euler("z", np.pi / 2)
    name, size = {
        "box": ("box", (x, y, z)),
        "ball": ("sphere", (x, x, x)),
        "egg": ("sphere", (1.3 * x, x, x)),
        "can": ("cylinder", (0.8 * x, 1.2 * y, 0.8 * x)),
        "log": ("cylinder", (0.6 * x, 0.05 + y, 0.6 * x)),
    }[kind]
    return primitive(name, np.array(size)), turn.as_matrix()


def _stood(shape: Shape, rotation: Array, x: float, z: float, floor: float = 0) -> Body:
    body = Body(0, shape, np.array([x, 0, z]), rotation, resting=True)
    return replace(body, position=body.position + UP * (floor - body.clearance))


def _layout(random: Generator, layout: str, count: int) -> list[Body]:
    """The first is to be pushed at the second."""
    bodies = [_stood(*thing(random, random.choice(["ball", "ball", "box", "can"])), -0.2, 0)]
    if layout == "dominoes":
        size, gap = (
            np.array([0.02, 0.11, 0.055]) * random.uniform(0.85, 1.15, 3),
            random.uniform(0.05, 0.08),
        )
        bodies += [
            _stood(primitive("box", size), np.eye(3), gap * i - 0.03, 0) for i in range(count - 1)
        ]
    elif layout == "stack":
        top = 0.0
        for level in range(min(count - 1, 3)):
            shape, turn = thing(random, random.choice(["box", "soft box", "can"]))
            shape = shape.scaled(
                (0.11 - 0.025 * level)
                / shape.size[::2].max()
                * min(1, shape.size[::2].max() * 1.2 / shape.size[1])
            )
            bodies.append(
                _stood(shape, turn, 0.02 + random.normal(0, 0.004), random.normal(0, 0.004), top)
            )
            top += shape.size[1]
    spread = 0.09 * np.sqrt(count)
    while len(bodies) < count:
        place = random.uniform(-spread, spread, 2) + (0.06, 0) if bodies[1:] else (0.0, 0.0)
        new = _stood(*thing(random, random.choice(KINDS, p=SHARES / SHARES.sum())), *place)
        if all(
            length((new.position - b.position)[::2]) > 0.85 * (new.shape.radius + b.shape.radius)
            for b in bodies
        ):
            bodies.append(new)
        spread *= 1.005
    turn = Rotation.from_euler(
        "y", random.uniform(-0.6, 0.6) + np.pi * random.integers(2)
    ).as_matrix()
    return [
        replace(b, number=n, position=turn @ b.position, rotation=turn @ b.rotation)
        for n, b in enumerate(bodies, 1)
    ]


def still_life(
    seed: int, number: int, count: int = 0, size: tuple[int, int] | None = None
) -> Scene:
    """Every third one is a portrait. Unless `count` is given, half of each object shows."""
    random = np.random.default_rng([seed, number])
    size = size or ((704, 1280) if number % 3 == 2 else (1280, 704))
    while True:
        bodies = _layout(
            random, LAYOUTS[number % len(LAYOUTS)], count or int(random.integers(3, 6))
        )
        pitch = random.uniform(8, 60) if random.random() < 0.9 else random.uniform(60, 90)
        camera = Camera.from_lens(*size, long_side_deg=random.uniform(28, 62)).pitched(pitch)
        corners = np.concatenate([body.placed(body.shape.bounds) for body in bodies])
        middle = (corners.min(axis=0) + corners.max(axis=0)) / 2
        local = (corners - middle) @ camera.rotation
        far = (np.abs(local[:, :2]) * camera.focal / camera.centre + local[:, 2:]).max()
        camera = replace(camera, position=middle - camera.forward * far * random.uniform(1.0, 1.5))
        scene = Scene(camera, tuple(bodies))
        if count or _least_shown(scene) > 0.5:
            return scene


def _least_shown(scene: Scene) -> float:
    camera = scene.camera.resized(scene.camera.width // 4, scene.camera.height // 4)
    index = nearest_bodies(camera, scene.shapes, scene.positions, scene.rotations)[0]
    alone = [
        nearest_bodies(camera, [b.shape], b.position[None], b.rotation[None])[0]
        for b in scene.bodies
    ]
    return min(
        int((index == k).sum()) / max(int((own == 0).sum()), 1) for k, own in enumerate(alone)
    )


def observed(scene: Scene, random: Generator) -> tuple[Array, Array]:
    """Labels [H,W] and depth [H,W] in metres, in front of a wall.

    The labels' edges wander by a pixel, and there are specks and holes. The depth is bent by 0.3%,
    has 0.15% of noise, is smeared over edges, and is missing in a twentieth of the picture.
    """
    camera = scene.camera
    shape = camera.height, camera.width
    index, depth = nearest_bodies(camera, scene.shapes, scene.positions, scene.rotations)
    rays = window_rays(camera, np.s_[0 : shape[0], 0 : shape[1]])
    wall = (camera.position[2] - scene.positions[:, 2].min() + 0.7) / np.maximum(
        -rays[..., 2], 1e-9
    )
    depth = np.minimum(depth, np.minimum(ground_distance(camera, rays), wall))

    def waves(pixels: int) -> Array:
        coarse = random.normal(size=(shape[0] // pixels + 2, shape[1] // pixels + 2))
        return np.asarray(
            Image.fromarray(coarse.astype(np.float32)).resize(shape[::-1], Image.Resampling.BICUBIC)
        )

    rows, columns = (
        np.clip(np.rint(at + 0.8 * waves(24)), 0, side - 1).astype(int)
        for at, side in zip(np.indices(shape), shape, strict=True)
    )
    labels = scene.numbers_then_zero[index][rows, columns].astype(np.uint8)
    for number in (*scene.numbers, *[0] * 150):
        row, column = random.integers(shape)
        labels[row : row + 2, column : column + 3] = number
    depth = ndimage.gaussian_filter(depth, 1.2) * (1 + 0.003 * waves(300) + 0.0015 * waves(3))
    return labels, np.where(waves(16) > 1.5, 0, depth)
