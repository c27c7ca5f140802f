"""Makes a clip of a rollout: chooses its size, crop, length, pace and cameras."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from ..common import InputError
from ..geometry.camera import Camera
from .clip import Box, Clip
from .loops import loop_seconds
from .pace import auto_time_scale
from .rollout import Rollout
from .scene import Scene
from .spec import MAX_FRAMES, MAX_SIDE, MoveSpec, VideoSpec, checked
from .video_models import VIDEO_MODELS, VideoModel

MAX_NAMED = 3
"""So many objects that are too small get a note of their own."""
SAME_PACE = 0.01
"""A time scale that is changed by under this share gets no note."""
FAR_MARGIN, NEAR_MARGIN = 0.88, 0.12
"""A crop keeps the objects between these shares of its sides, if it can."""


def make_clip(
    rollout: Rollout, video: VideoSpec, move: MoveSpec | None = None, snap_frames: bool = True
) -> Clip:
    """Frames a rollout as a clip.

    Its size and length snap to those that the video's model takes.
    """
    scene, model, notes = rollout.scene, VIDEO_MODELS[video.model], []
    width, height = _size(scene.camera, video)
    if (video.width or width, video.height or height) != (width, height):
        notes.append(
            f"The size was snapped to {width}x{height}: sides are multiples of {model.side_step}."
        )
    frames = snapped_frames(video) if snap_frames else video.frames
    if frames != video.frames:
        notes.append(
            f"The length was snapped from {video.frames} to {frames} frames ({model.lengths})."
        )
    crop = _crop(rollout, width / height)
    camera = scene.camera.cropped(crop, width, height)
    lost = ~camera.contains(camera.project(scene.positions)[0])
    lost &= scene.camera.contains(scene.camera.project(scene.positions)[0])
    notes += [f"The crop leaves out {scene.bodies[k].label}." for k in np.flatnonzero(lost)]
    notes += _too_small(rollout, camera, model.cell)

    move = move or MoveSpec()
    cameras = _cameras(scene, camera, move, frames)
    seconds = max(frames - 1, 1) / video.fps
    scale = video.time_scale
    if video.loop:
        scale = _looping_scale(rollout, cameras, video, notes)
    elif scale == "auto":
        scale = auto_time_scale(rollout, (camera, cameras[frames // 2]), seconds)
        if frames > 1 and not rollout.settled:
            scale = min(scale, rollout.duration / seconds)
        if frames > 1 and scale > 1:
            notes.append(
                f"The clip is sped up {scale:.3g} times, to show all that was asked; for real "
                f"time, raise 'frames' to {model.lengths.spanning((frames - 1) * scale)}."
            )
    needed = (frames - 1) / video.fps * scale
    if needed > rollout.duration + 1e-6 and not rollout.settled:
        raise InputError(
            f"The clip shows {needed:.2f} simulated seconds, but things still move when the "
            f"rollout ends at {rollout.duration:.2f}; raise the rollout's 'seconds', or lower "
            "'time_scale'."
        )
    clip = Clip(rollout, crop, video.fps, scale, cameras, tuple(notes), move)
    return replace(clip, shutter_deg=video.shutter_deg, model=model, loops=video.loop)


def _looping_scale(
    rollout: Rollout, cameras: tuple[Camera, ...], video: VideoSpec, notes: list[str]
) -> float:
    """Returns the time scale, near to the wanted one, at which the frames span whole periods."""
    if cameras[-1] is not cameras[0]:
        raise InputError("A clip whose camera moves cannot loop; remove 'loop', or the move.")
    seconds = len(cameras) / video.fps
    auto = video.time_scale == "auto"
    wanted = auto_time_scale(rollout, cameras[:1], seconds) if auto else float(video.time_scale)
    scale = loop_seconds(rollout, cameras[0], len(cameras), wanted * seconds) / seconds
    if not auto and abs(scale / wanted - 1) > SAME_PACE:
        notes.append(f"'time_scale' became {scale:.3g}, so that the clip loops.")
    return scale


def refitted(
    clip: Clip, model: VideoModel, width: int = 0, height: int = 0, frames: int = 0
) -> Clip:
    """Returns the same span of motion at a model's size and rate. 0 takes its usual value."""
    natural = min(round((clip.frames - 1) / clip.fps * model.fps) + 1, model.frames)
    given = {"width": width or None, "height": height or None, "frames": frames or natural}
    video = checked(VideoSpec, given | {"model": model.name}, "The size")
    width, height = _size(clip.cameras[0], video)
    frames, crop = snapped_frames(video), _crop(clip.rollout, width / height)
    cameras = _cameras(
        clip.scene, clip.scene.camera.cropped(crop, width, height), clip.move, frames
    )
    scale = clip.times[-1] * model.fps / max(frames - 1, 1)
    if clip.loops:
        scale = clip.time_scale * clip.frames / clip.fps * model.fps / frames
    return replace(clip, crop=crop, fps=model.fps, time_scale=scale, cameras=cameras, model=model)


def snapped_frames(video: VideoSpec) -> int:
    if video.frames > MAX_FRAMES:
        raise InputError(
            f"A video has at most {MAX_FRAMES} frames, not {video.frames}; lower 'frames'."
        )
    lengths = VIDEO_MODELS[video.model].lengths
    return min(lengths.nearest(video.frames), lengths.within(MAX_FRAMES))


def _size(camera: Camera, video: VideoSpec) -> tuple[int, int]:
    area, step = 1e6 * video.megapixels, VIDEO_MODELS[video.model].side_step
    aspect = camera.width / camera.height
    width = video.width or (video.height * aspect if video.height else np.sqrt(area * aspect))
    sides = np.array([width, video.height or width / aspect])
    snapped = np.ceil(sides / step - 0.5).astype(int) * step
    width, height = np.clip(snapped, step, MAX_SIDE).tolist()
    return width, height


def _crop(rollout: Rollout, aspect: float) -> Box:
    """Returns the largest box of this aspect, as central as the objects and their goals allow."""
    scene, camera = rollout.scene, rollout.scene.camera
    whole = np.array([camera.width, camera.height], float)
    size = np.minimum(whole, (whole[1] * aspect, whole[0] / aspect))
    corners = [b.shape.bounds @ b.rotation.T + b.photographed for b in scene.bodies]
    for verdict in rollout.verdicts:
        (places,), (turns,) = rollout.sample(np.array([verdict.key_time]))
        k = scene.index(verdict.body.number)
        corners.append(verdict.body.shape.bounds @ turns[k].T + places[k])
    pixels = camera.project(np.concatenate(corners))[0]
    pixels = np.clip(pixels[~np.isnan(pixels[:, 0])], 0, whole)
    start = (whole - size) / 2
    if len(pixels) and scene.photo is not None:
        first, last = (
            pixels.max(axis=0) - FAR_MARGIN * size,
            pixels.min(axis=0) - NEAR_MARGIN * size,
        )
        start = np.where(first < last, np.clip(start, first, last), (first + last) / 2)
    start = np.clip(start, 0, whole - size)
    left, top, right, bottom = np.concatenate([start, np.minimum(start + size, whole)]).tolist()
    return left, top, right, bottom


def _too_small(rollout: Rollout, camera: Camera, cell: int) -> list[str]:
    """Returns a note for each moving body that is under two cells long or half a cell wide.

    Those past `MAX_NAMED` are only counted.
    """
    notes, moves = [], np.ptp(rollout.positions, axis=0).any(axis=1)
    for body in (body for body, moved in zip(rollout.scene.bodies, moves, strict=True) if moved):
        pixels = camera.project(body.placed(body.shape.mesh.vertices) - body.offset)[0]
        sides = np.ptp(pixels, axis=0)
        if sides.min() < cell / 2 or sides.max() < 2 * cell:
            notes.append(
                f"At {sides[0]:.0f}x{sides[1]:.0f} pixels, {body.label} is too small for the video "
                f"model, whose latent has cells of {cell}; crop the photo closer, or make "
                "the video larger."
            )
    if len(notes) > MAX_NAMED + 1:
        notes[MAX_NAMED:] = [f"{len(notes) - MAX_NAMED} more objects are too small as well."]
    return notes


def _cameras(scene: Scene, camera: Camera, move: MoveSpec, frames: int) -> tuple[Camera, ...]:
    """Returns each frame's camera.

    A locked camera is the same object in every frame. A move starts and ends gently.
    """
    if not (move.dolly or move.pan_deg):
        return (camera,) * frames
    distance = abs(np.mean(camera.project(scene.photographed)[1]))
    time = np.linspace(0, 1, frames)[1:]
    moved = (
        replace(
            camera,
            position=camera.position + camera.forward * (share * move.dolly * distance),
            rotation=Rotation.from_euler("y", -share * move.pan_deg, True).as_matrix()
            @ camera.rotation,
        )
        for share in time * time * (3 - 2 * time)
    )
    return (camera, *moved)
