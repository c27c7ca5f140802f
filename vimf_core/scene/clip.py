"""A rollout as a video: its size, crop, length, pace and cameras."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from PIL import Image

from ..common import Array, InputError, length
from ..geometry.camera import Camera
from ..geometry.detail import mesh_for
from ..geometry.posed import Mesh, Posed
from .rollout import Rollout
from .scene import Scene
from .showing import unshown
from .spec import SHUTTER_DEG, MoveSpec
from .verdict import Verdict
from .video_models import WAN_5B, VideoModel

SHADOW_FADE = 0.3
"""Radii that a body travels while its photographed shadow gives way to a drawn one."""
HOME = 0.1
"""A body within this many radii of its photographed pose is back there."""
FADE_STEPS = 8
STIR_PIXELS = 0.5
"""A body keeps the photo's own pixels until it has moved this far."""

Box = tuple[float, float, float, float]
"""Left, top, right and bottom in the photo's pixels."""


@dataclass(frozen=True, eq=False)
class Retouch:
    """What a user may supply for the draft, framed like the photo or like the clip.

    Attributes:
        plate: [h,w,3] uint8, the picture without its objects.
        shadows: [h,w] uint8, white on the objects' shadows and reflections.
    """

    plate: Array | None = None
    shadows: Array | None = None


@dataclass(frozen=True, eq=False)
class Clip:
    """Everything from `motion` on is in this clip's pixels and frames.

    Attributes:
        time_scale: simulated seconds per second of video.
        cameras: one for each of the T frames.
        notes: what was changed from what the user asked for.
        forgiving: a video may be sampled even if a push missed.
        shutter_deg: the draft's motion blur, as the part of 360 for which each frame is exposed.
        model: the video model whose sizes and lengths it keeps to.
        loops: its last frame leads into its first.
    """

    rollout: Rollout
    crop: Box
    fps: float
    time_scale: float
    cameras: tuple[Camera, ...]
    notes: tuple[str, ...] = ()
    move: MoveSpec = MoveSpec()
    retouch: Retouch = Retouch()
    forgiving: bool = False
    shutter_deg: float = SHUTTER_DEG
    model: VideoModel = WAN_5B
    loops: bool = False

    @cached_property
    def verdicts(self) -> tuple[Verdict, ...]:
        """The rollout's, except that a push which these frames do not show is a miss."""
        times, cameras = self.times, self.cameras
        if self.loops:  # The first frame then also shows the end.
            times, cameras = (
                np.append(times, self.frames / self.fps * self.time_scale),
                (*cameras, cameras[0]),
            )
        shown = self.rollout, times, cameras, self.model.lengths
        return tuple(
            replace(each, fault=each.fault or unshown(each, *shown))
            for each in self.rollout.verdicts
        )

    @property
    def objection(self) -> str | None:
        """Why minutes of sampling would be wasted on this take."""
        miss = next((verdict.miss for verdict in self.verdicts if verdict.fault), None)
        if self.forgiving or not miss:
            return None
        return f"{miss} To use the take anyway, set the clip's 'if_missed' to 'go on'."

    def check_met(self) -> None:
        if self.objection:
            raise InputError(self.objection)

    @property
    def scene(self) -> Scene:
        return self.rollout.scene

    @property
    def frames(self) -> int:
        return len(self.cameras)

    @property
    def size(self) -> tuple[int, int]:
        """Width and height."""
        return self.cameras[0].width, self.cameras[0].height

    @property
    def times(self) -> Array:
        """[T] simulated seconds."""
        return np.arange(self.frames) / self.fps * self.time_scale

    @cached_property
    def poses(self) -> tuple[Array, Array]:
        """Centres of mass [T,K,3] in metres, and rotations [T,K,3,3]."""
        return self.rollout.sample(self.times)

    @cached_property
    def posed(self) -> list[tuple[Posed, ...]]:
        """The bodies in each frame. Everything that is drawn or tracked reads these."""
        return self.posed_at(self.times)

    def posed_at(self, times: Array) -> list[tuple[Posed, ...]]:
        motions = self.rollout.motions(self.meshes)
        return list(zip(*(motion.at(times) for motion in motions), strict=True))

    @cached_property
    def photographed(self) -> tuple[Posed, ...]:
        """The bodies as the photo shows them."""
        scene = self.scene
        return tuple(map(Posed, self.meshes, scene.photographed, scene.rotations, strict=True))

    @cached_property
    def meshes(self) -> list[Mesh]:
        """Each body's surface at rest, as fine as its nearest place in view needs.

        They do not depend on which frames the clip has, so `every` keeps them.
        """
        camera, rollout = self.cameras[0], self.rollout
        pixels, depths = camera.project(np.vstack([rollout.positions, [self.scene.photographed]]))
        nearest = np.where(camera.contains(pixels), depths, np.abs(depths[-1])).min(axis=0)
        per_metre = camera.focal[0] / np.maximum(nearest * (1 - max(self.move.dolly, 0)), 1e-9)
        return [
            rollout.deforming[k].mesh
            if k in rollout.deforming
            else mesh_for(shape, shape.radius * per_metre[k])
            for k, shape in enumerate(self.scene.shapes)
        ]

    def changes(self, frame: int) -> Array:
        """Returns [K] bool: the bodies that a frame shows otherwise than the one before it."""
        if not frame or self.cameras[frame] is not self.cameras[frame - 1]:
            return np.ones(len(self.scene.bodies), bool)
        pairs = zip(self.posed[frame], self.posed[frame - 1], strict=True)
        return np.array([now.differs(before) for now, before in pairs])

    def repeats(self, frame: int) -> bool:
        return not self.changes(frame).any()

    @cached_property
    def moves(self) -> Array:
        """[K] bool: the bodies that move at some time."""
        first = self.posed[0]
        ways = zip(*self.posed, strict=True)
        return np.array([any(map(p.differs, way)) for p, way in zip(first, ways, strict=True)])

    @cached_property
    def travel(self) -> Array:
        """[T,K] the most metres that a part of each body is from its photographed place."""
        ways = zip(*self.posed, strict=True)
        return np.column_stack(
            [
                length(np.array([posed.probes for posed in way]) - home.probes).max(axis=1)
                for home, way in zip(self.photographed, ways, strict=True)
            ]
        )

    @property
    def ends_as_photographed(self) -> bool:
        """Whether it loops, or something enters and the last frame shows all as the photo does."""
        scene, camera = self.scene, self.cameras[0]
        if self.loops:
            return not any(body.offset.any() for body in scene.bodies)
        enters = scene.photo is not None and any(body.offset.any() for body in scene.bodies)
        radii = np.array([shape.radius for shape in scene.shapes])
        return (
            enters and self.cameras[-1] is camera and bool((self.travel[-1] < HOME * radii).all())
        )

    def every(self, step: int) -> Clip:
        """Only every `step`th frame."""
        return replace(self, fps=self.fps / step, cameras=self.cameras[::step])

    @cached_property
    def departure(self) -> Array:
        """[T,K]: 0 while a body is as photographed, rising to 1 as it leaves its shadow."""
        scene, first = self.scene, self.cameras[0]
        if scene.photo is None:
            return np.ones((self.frames, len(scene.bodies)))
        radii, travel = np.array([shape.radius for shape in scene.shapes]), self.travel
        pixels = travel * first.focal[0] / length(scene.photographed - first.position)
        steps = np.ceil(FADE_STEPS * np.minimum(travel / (SHADOW_FADE * radii), 1))
        departure = np.where(pixels > STIR_PIXELS, steps / FADE_STEPS, 0)
        # What enters, or ends a loop, gets its own shadow back as it settles into its place.
        settling = np.maximum(np.maximum.accumulate(departure[::-1])[::-1], 1 / FADE_STEPS)
        enters = [body.offset.any() for body in scene.bodies]
        leaving = np.maximum.accumulate(departure)
        return np.where(enters, settling, np.minimum(leaving, settling) if self.loops else leaving)

    @cached_property
    def arrival(self) -> Array:
        """[T,K]: 1, but for a body that enters it rises from 0, so that frame 0 has no shadow."""
        scene, first = self.scene, self.cameras[0]
        arrival = np.ones((self.frames, len(scene.bodies)))
        for k, body in enumerate(scene.bodies):
            if body.offset.any() and not first.contains(first.project(body.position)[0]):
                way = length(self.poses[0][:, k] - body.position) / (2 * body.shape.radius)
                arrival[:, k] = np.maximum.accumulate(np.minimum(way, 1))
        return arrival

    @cached_property
    def far_depth(self) -> float:
        """Metres of depth in frame 0 to the back of the farthest body."""
        radii = [shape.radius for shape in self.scene.shapes]
        return float((np.abs(self.cameras[0].project(self.scene.photographed)[1]) + radii).max())

    @cached_property
    def front(self) -> Array | None:
        """[H,W] uint8, 255 on what stays in front."""
        return None if self.scene.front is None else self.framed(self.scene.front)

    @cached_property
    def front_depth(self) -> float:
        """Metres in frame 0 to what stays in front: just before the held bodies, or all."""
        bodies = [body for body in self.scene.bodies if body.spec.held] or self.scene.bodies
        depths = np.abs(self.cameras[0].project(np.array([b.photographed for b in bodies]))[1])
        return float(np.maximum(depths - [b.shape.radius for b in bodies], depths / 2).min())

    @cached_property
    def photo(self) -> Array | None:
        """[H,W,3] uint8, cropped and resized."""
        return None if self.scene.photo is None else self.framed(self.scene.photo)

    @cached_property
    def labels(self) -> Array | None:
        """[H,W] uint8, the photo's object numbers."""
        return None if self.scene.labels is None else self.framed(self.scene.labels, smooth=False)

    @cached_property
    def backdrop(self) -> Array | None:
        """[H,W] float32 metres in frame 0, beyond which the background hides things, if known."""
        depth = self.scene.surroundings.depth
        return None if depth is None else self.framed(depth, smooth=False)

    def framed(self, picture: Array, smooth: bool = True) -> Array:
        """A picture of the whole photo, at any size, cropped and resized like the clip."""
        source, camera = Image.fromarray(picture), self.scene.camera
        box = np.multiply(
            self.crop, np.tile(np.divide(source.size, (camera.width, camera.height)), 2)
        )
        left, top, right, bottom = np.minimum(box, source.size * 2).tolist()
        resampling = Image.Resampling.BICUBIC if smooth else Image.Resampling.NEAREST
        return np.asarray(source.resize(self.size, resampling, (left, top, right, bottom)))
