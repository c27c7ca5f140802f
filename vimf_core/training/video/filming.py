"""Films a random physics scene: a camera that frames the action, a room, and a caption."""

import colorsys
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from ...common import Array, length, unit
from ...example.studio import Look, render
from ...geometry.camera import Camera
from ...render.background import background_points
from ...render.parallel import each_frame
from ...scene.clip import Clip
from ...scene.framing import make_clip
from ...scene.rollout import Rollout
from ...scene.scene import Scene
from ...scene.spec import MoveSpec, VideoSpec
from ...simulate.pgds import roll_out
from ..scenes import random_scene
from .settings import ACTIONS, PairSettings

SCALES = (0.1, 0.2)
"""The scenes' bodies become 3 to 20 cm long."""
FPS = 24
HUES = {"red": 0, "orange": 22, "yellow": 52, "green": 120, "cyan": 180, "blue": 228, "purple": 275}
NOUNS = {"sphere": "ball", "box": "block", "cylinder": "can"}


@dataclass(frozen=True, eq=False)
class Film:
    """A clip whose every pixel and track is known."""

    clip: Clip
    look: Look
    caption: str

    def scene_at(self, frame: int) -> Scene:
        poses = zip(self.clip.scene.bodies, *(part[frame] for part in self.clip.poses), strict=True)
        bodies = tuple(replace(body, position=at, rotation=turn) for body, at, turn in poses)
        return Scene(self.clip.cameras[frame], bodies)

    def frames(self, samples: int) -> Iterator[Array]:
        """Yields the frames [H,W,3] uint8, with `samples` rays for each pixel."""
        blur = max(min(self.clip.size) / 160, 1.5)
        return each_frame(self.clip, lambda t: render(self.scene_at(t), self.look, samples, blur))


class Films:
    """An endless series. Each simulation is filmed `settings.views` times in a row."""

    def __init__(self, settings: PairSettings) -> None:
        self.settings = settings
        self._last: tuple[int, Rollout, float] | None = None

    def __getitem__(self, number: int) -> Film:
        settings = self.settings
        episode, view = divmod(number, settings.views)
        scenario = settings.scenarios[episode % len(settings.scenarios)]
        if not self._last or self._last[0] != episode:
            random = np.random.default_rng([settings.seed, episode])
            self._last = episode, *_simulated(random, scenario, settings.frames)
        _, rollout, scale = self._last
        random = np.random.default_rng([settings.seed, episode, view + 1])
        clip = _clip(random, rollout, scale, settings)
        look, colours = _look(random, clip)
        things = ", ".join(
            f"{'an' if colour == 'orange' else 'a'} {colour} {NOUNS.get(body.shape.kind, 'object')}"
            for colour, body in zip(colours, clip.scene.bodies, strict=False)
        )
        return Film(clip, look, f"A slow-motion 3D render of {things}. {ACTIONS[scenario]}")


def _lingering(frames: int) -> float:
    """Returns the factor by which a clip outlasts its framed action, so that things also leave."""
    return 1 + frames / 120


def _simulated(random: Generator, scenario: str, frames: int) -> tuple[Rollout, float]:
    """Returns a rollout in which something moves by half its size or more, and its scale."""
    while True:
        scale = random.uniform(*SCALES)
        scene = random_scene(random, scenario, scale=scale)
        (rollout,) = roll_out(scene, [[]], 1.2 * scale**0.5 * _lingering(frames))
        radii = np.array([shape.radius for shape in scene.shapes])
        if (length(rollout.positions - scene.positions) > radii).any():
            return rollout, scale


def _clip(random: Generator, rollout: Rollout, scale: float, settings: PairSettings) -> Clip:
    travel = length(rollout.positions - rollout.positions[0]).max(axis=1)
    framed_travel = min(scale * random.uniform(1.2, 2.4), 0.98 * travel.max())
    framed = rollout.times[np.argmax(travel > framed_travel)]
    seconds = min(framed * _lingering(settings.frames), rollout.duration)
    size = settings.width, settings.height
    camera = _camera(random, rollout, framed, size)
    move = MoveSpec(dolly=random.uniform(-0.3, 0.3), pan_deg=random.uniform(-8, 8))
    video = VideoSpec(
        width=size[0],
        height=size[1],
        frames=settings.frames,
        fps=FPS,
        time_scale=seconds * FPS / (settings.frames - 1),
    )
    rollout = replace(rollout, scene=replace(rollout.scene, camera=camera))
    return make_clip(rollout, video, move if random.random() < settings.moving_cameras else None)


def _camera(random: Generator, rollout: Rollout, until: float, size: tuple[int, int]) -> Camera:
    """Places a camera on either side of the action along X, near enough to be filled by it."""
    camera = Camera.from_lens(*size, long_side_deg=random.uniform(28, 55))
    yaw = Rotation.from_euler("y", random.uniform(-0.7, 0.7) + np.pi * random.integers(2))
    rotation = yaw.as_matrix() @ camera.pitched(random.uniform(8, 40)).rotation
    centres = rollout.sample(np.linspace(0, until, 5))[0] @ rotation
    radii = 0.8 * np.array([shape.radius for shape in rollout.scene.shapes])[:, None]
    points = np.concatenate([centres - radii, centres + radii]).reshape(-1, 3)
    middle = (points.min(axis=0) + points.max(axis=0)) / 2
    local = points - middle
    far = (np.abs(local[:, :2]) * camera.focal / camera.centre + local[:, 2:]).max()
    aside = random.uniform(-0.08, 0.08, 2) * camera.centre / camera.focal
    position = rotation @ (middle + far * np.append(aside, random.uniform(0.9, 1.1)))
    return replace(camera, rotation=rotation, position=position)


def _look(random: Generator, clip: Clip) -> tuple[Look, list[str]]:
    """Returns a random room, and the names of the bodies' colours."""

    def colour(
        degrees: float, saturation: tuple[float, float], value: tuple[float, float]
    ) -> Array:
        shades = random.uniform(*saturation), random.uniform(*value)
        return np.array(colorsys.hsv_to_rgb(degrees / 360 % 1, *shades)) ** 2.2

    names = random.permutation(list(HUES)).tolist()
    paints = [colour(HUES[name] + random.uniform(-7, 7), (0.7, 0.9), (0.7, 0.95)) for name in names]
    table, wall = (colour(random.uniform(0, 360), (0, 0.25), (0.45, 0.8)) for _ in range(2))
    # The wall stands where the tracks take it to be, so they are exact when the camera moves.
    camera = clip.cameras[0]
    far_above = np.array([camera.centre[0], -10.0 * camera.focal[1]])
    look = Look(
        lamp=unit(np.array([random.normal(0, 0.5), 1, random.normal(0, 0.5)])),
        paints=np.array(paints),
        table=table,
        wall=wall,
        wall_point=background_points(clip, camera, far_above),
        wall_normal=-camera.forward,
        grain=random.uniform(0, 0.1),
        pattern=random.uniform(0, 0.2),
    )
    return look, names
