"""Makes stand-ins for generated videos: drafts of ordinary photos, spoilt as a video model would.

A stand-in is not the check's own draft with noise on it. It has another fill behind the objects and
another shutter angle, and `degraded` then warps, relights, blurs and grains it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from everyday import lifted, photo_folders

from vimf_core.common import Array, InputError, length
from vimf_core.compare.sources import own_places
from vimf_core.direct.direct import direct
from vimf_core.geometry.frame import Frame
from vimf_core.motion.draft import draft_frames
from vimf_core.render.passes import Passes
from vimf_core.render.removal import Removal
from vimf_core.scene.clip import Clip, Retouch
from vimf_core.scene.framing import make_clip
from vimf_core.scene.rollout import Rollout
from vimf_core.scene.scene import Scene
from vimf_core.scene.spec import MoveSpec, Push, TakeSpec, VideoSpec

VIDEO = VideoSpec(megapixels=0.2, frames=25, fps=12)
ACTIONS = ("push", "push", "topple", "throw")
DIRECTIONS = ("left", "right", "forward", "back")
MOVING_CAMERAS = 0.2
"""In this share of the cases the camera dollies and pans."""
LEAST_APART = 0.3
"""Two takes count as different if an object is this many sizes apart in the mean."""
MAX_TRIES = 6
GARBLE_CELL = 3
RIGHT, OTHER, STILL, GHOSTED, VANISHED = "right", "another take", "still", "ghosted", "vanished"


@dataclass(frozen=True, eq=False)
class Case:
    """One photo's clip, and clean videos [T,H,W,3] uint8 of what a model might make of it.

    Attributes:
        pushed: the index of the object that is pushed.
        other: the clip of another take, with the same cameras.
    """

    name: str
    clip: Clip
    other: Clip
    pushed: int
    videos: dict[str, Array]


class Degraded(NamedTuple):
    """Videos [T,H,W,3] uint8: `meant` is only warped and relit, and `video` has lost detail too.

    `places` [T,H,W,2] is where the clean video has each of their pixels.
    """

    meant: Array
    video: Array
    places: Array


def seeded(*words: str) -> np.random.Generator:
    return np.random.default_rng(list(" ".join(words).encode()))


def cases(folder: Path, part: str) -> Iterator[Case]:
    return filter(None, map(case_of, photo_folders(folder, part)))


def case_of(folder: Path) -> Case | None:
    """Returns None if no two of a few random pushes show as different motions."""
    random, scene = seeded(folder.name), lifted(folder).scene
    move = MoveSpec()
    if random.random() < MOVING_CAMERAS:
        move = MoveSpec(dolly=random.uniform(-0.15, 0.15), pan_deg=random.uniform(-4, 4))
    pushed, clips = int(random.integers(len(scene.bodies))), list[Clip]()
    for rollout in _random_takes(scene, pushed, random):
        clip = replace(clips[0], rollout=rollout) if clips else make_clip(rollout, VIDEO, move)
        if all(apart(clip, each, pushed) > LEAST_APART for each in (frozen(clip), *clips)):
            clips.append(clip)
        if len(clips) == 2:
            return Case(
                folder.name, clips[0], clip, pushed, _videos(clips[0], clip, pushed, random)
            )
    return None


def apart(clip: Clip, other: Clip, k: int) -> float:
    """Returns the mean distance in sizes between an object's centres, while either one shows."""
    distances, first = [], clip.cameras[0]
    area = (Frame(first, clip.photographed, only=[k]).nearest.body == k).sum()
    breadth = np.sqrt(4 / np.pi * max(area, 1)) * first.project(clip.scene.photographed[k])[1]
    for t, camera in list(enumerate(clip.cameras))[1:]:
        pixels, depth = camera.project(np.array([clip.poses[0][t, k], other.poses[0][t, k]]))
        if camera.contains(pixels).any() and np.isfinite(pixels).all():
            distances.append(length(pixels[0] - pixels[1]) * depth[0] / breadth)
    return float(np.mean(distances)) if distances else 0.0


def _random_takes(scene: Scene, pushed: int, random: np.random.Generator) -> Iterator[Rollout]:
    directions = np.resize(random.permutation(DIRECTIONS), MAX_TRIES)
    for action, direction in zip(random.choice(ACTIONS, MAX_TRIES), directions, strict=True):
        push = Push(object=scene.bodies[pushed].number, action=action, direction=direction)
        try:
            rollout = direct(scene, TakeSpec(pushes=(push,)), 2, open_ended=True).rollout
        except InputError:
            continue
        yield rollout


def frozen(clip: Clip) -> Clip:
    return replace(clip, rollout=replace(clip.rollout.until(0), settled=True))


def without(clip: Clip, k: int, frame: int) -> Clip:
    """Returns the clip with an object far behind the camera from this frame on."""
    positions, camera = clip.poses[0].copy(), clip.cameras[0]
    positions[frame:, k] = camera.position + (0, 1e3, 1e3) - 1e3 * camera.forward
    # Each pose is held for a moment, so that the jump leaves no streak.
    step = clip.times[1]
    times = np.maximum(clip.times[:, None] + (-0.49 * step, 0.49 * step), 0).ravel()
    shown = clip.rollout.sample(times)
    shown[0][2 * frame :, k] = positions[frame, k]
    return replace(clip, rollout=Rollout.from_poses(clip.scene, times, *shown))


def _videos(clip: Clip, other: Clip, k: int, random: np.random.Generator) -> dict[str, Array]:
    assert clip.photo is not None
    shutter = random.uniform(90, 330)

    def retouched(take: Clip) -> Clip:
        hole = Removal(take).inpainting_mask(2).view(np.uint8)
        plate = cv2.inpaint(clip.photo, hole, 3, cv2.INPAINT_TELEA)
        return replace(take, retouch=Retouch(plate), shutter_deg=shutter)

    own = retouched(clip)
    takes = {RIGHT: own, OTHER: retouched(other), STILL: frozen(own)}
    takes[VANISHED] = without(own, k, int(random.integers(2, clip.frames // 2)))
    videos = {name: np.array(list(draft_frames(take))) for name, take in takes.items()}
    number = [clip.scene.bodies[k].number]
    at_home, moving = (np.array(list(Passes(takes[n]).masks(number))) for n in (STILL, RIGHT))
    opacity = np.float32(random.uniform(0.5, 1)) * (at_home & ~moving)[..., None]
    ghosted = videos[RIGHT] + opacity * (videos[STILL] - videos[RIGHT].astype(np.float32))
    return videos | {GHOSTED: ghosted.round().astype(np.uint8)}


def degraded(
    video: Array, random: np.random.Generator, grain: float = 1, garble: float = 0
) -> Degraded:
    """Spoils a video [T,H,W,3] uint8, the more the later the frame, as a model drifts.

    The warp has a deviation of 0.4% of the long side, and the whole picture drifts by 1%. Each
    channel's gain is off by 8%, and the light varies by 8% across the picture. The blur's sigma is
    1 to 2 pixels, and the noise is 3 to 8 levels times `grain`. `garble` is the deviation in pixels
    of a fine warp that changes with every frame, as a VAE scrambles lettering.
    """
    frames, height, width = video.shape[:3]

    def field(rows: int, columns: int, channels: int) -> Array:
        knots = random.normal(0, 1, (rows, columns, channels)).astype(np.float32)
        return np.atleast_3d(cv2.resize(knots, (width, height), interpolation=cv2.INTER_CUBIC))

    long_side, grid = max(width, height), own_places((width, height))
    warps = [0.004 * long_side * field(6, 6, 2) for _ in range(2)]
    drift = np.float32(random.normal(0, 0.01 * long_side, 2))
    light = 0.08 * field(3, 3, 1) + np.float32(random.normal(0, 0.08, 3))
    tint, saturation = np.float32(random.normal(0, 6, 3)), random.normal(0, 0.15)
    sigma, level = random.uniform(1, 2), grain * random.uniform(3, 8)
    noise = random.standard_normal((2 * height, width, 3), np.float32) * np.float32(level)
    meant, spoilt = np.empty((2, *video.shape), np.uint8)
    result = Degraded(meant, spoilt, np.empty((frames, *grid.shape), "f"))
    for t, frame in enumerate(video):
        share = t / max(frames - 1, 1)
        grown, angle = min(4 * share, 1), np.pi * share
        warp = grown * (float(np.cos(angle)) * warps[0] + float(np.sin(angle)) * warps[1])
        result.places[t] = grid + warp + share * drift
        mixing = np.eye(3) + grown * saturation * (np.eye(3) - 1 / 3)
        picture = cv2.transform(_warped(frame, result.places[t]).astype(np.float32), mixing)
        picture = picture * (1 + grown * light) + grown * tint
        result.meant[t] = np.clip(picture + 0.5, 0, 255)
        if garble:
            fine = field(height // GARBLE_CELL, width // GARBLE_CELL, 2)
            picture = _warped(picture, grid + garble * fine)
        picture = cv2.GaussianBlur(picture, (0, 0), sigma)
        result.video[t] = np.clip(picture + noise[random.integers(height) :][:height] + 0.5, 0, 255)
    return result


def _warped(picture: Array, places: Array) -> Array:
    return np.asarray(cv2.remap(picture, places, None, cv2.INTER_CUBIC, None, cv2.BORDER_REFLECT))
