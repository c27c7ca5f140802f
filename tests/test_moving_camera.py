"""Camera moves, entrances and things that leave, against closed forms."""

import json
from dataclasses import replace

import numpy as np
import pytest
from helpers import body, push, scene
from scipy.spatial import KDTree

from vimf_core.common import length, no_progress
from vimf_core.example.studio import photograph
from vimf_core.motion.controls import ati_json
from vimf_core.motion.draft import draft_frames
from vimf_core.motion.tracks import emergent_tracks, visible_tracks
from vimf_core.render.background import Background
from vimf_core.render.passes import Passes
from vimf_core.scene.framing import make_clip
from vimf_core.scene.scene import Surroundings
from vimf_core.scene.spec import MoveSpec, VideoSpec

BOX = replace(body("box", 0.08, (-0.1, 0.04, -0.8)), resting=True)
POST = body("box", (0.05, 0.3, 0.02), (0.08, 0.15, -0.55))
MOVE = MoveSpec(dolly=0.3, pan_deg=7)
VIDEO = VideoSpec(width=480, height=320, frames=9, fps=8, time_scale=0.2)


@pytest.fixture(scope="module")
def world():
    """The box can move. The post is part of the background, known only by its depth."""
    truth = scene(BOX, POST)
    photo, labels, _ = photograph(truth, 1)
    depth = photograph(scene(POST), 1)[2].astype(np.float32)
    lifted = replace(truth, bodies=truth.bodies[:1], photo=photo, labels=labels * (labels == 1))
    return replace(lifted, surroundings=Surroundings(depth=depth))


@pytest.fixture(scope="module")
def clip(world):
    slide = {"object": 1, "velocity": [0.6, 0, 0]}
    return make_clip(push(world, slide).rollout, VIDEO, MOVE)


def projected(points, frame):
    """Pixels [N,2] by the definition of the move, from nothing in the pack."""
    time, pitch = frame / 8, np.radians(15)
    share = 3 * time**2 - 2 * time**3
    eye, ahead = np.array([0, 0.25, 0]), np.array([0, -np.sin(pitch), -np.cos(pitch)])
    eye = eye + ahead * share * 0.3 * ((BOX.position - eye) @ ahead)
    cos, sin = np.cos(np.radians(7) * share), np.sin(np.radians(7) * share)
    right = np.array([cos, 0, sin])
    ahead = np.array([-ahead[2] * sin, ahead[1], ahead[2] * cos])
    x, y, z = ((points - eye) @ np.array([right, np.cross(ahead, right), ahead]).T).T
    return (240, 160) + np.stack([x, y], axis=1) / z[:, None] * 240 / np.tan(np.radians(20))


def test_tracks_agree_with_the_closed_form_projection(clip):
    tracks, camera = visible_tracks(clip), clip.cameras[0]
    depth = photograph(scene(BOX, POST), 1)[2]
    x, y = np.minimum(tracks.xy[0], (479, 319)).astype(int).T
    plane = np.abs(depth[y, x] - depth[np.clip(y + 1, 0, 319), np.clip(x + 1, 0, 479)]) < 0.01
    start = camera.position + camera.rays(tracks.xy[0].astype(float)) * depth[y, x, None]
    assert plane.mean() > 0.9 and (tracks.objects[plane] == 1).sum() > 50
    for frame in range(9):
        slid = np.outer(tracks.objects == 1, clip.poses[0][frame, 0] - BOX.position)
        off = length(tracks.xy[frame] - projected(start + slid, frame))
        assert off[plane & tracks.shown[frame]].max() < 0.5


def test_the_draft_and_its_depth_have_the_parallax_of_the_true_scene(clip):
    moved = replace(BOX, position=clip.poses[0][-1, 0])
    truth = replace(scene(moved, POST), camera=clip.cameras[-1])
    photo, labels, depth = photograph(truth, 1)
    last = list(draft_frames(clip))[-1].astype(int)
    drawn, true = (
        (p[..., 1] > 1.6 * p[..., 2]) & (p[..., 1] > 0.6 * p[..., 0]) for p in (last, photo)
    )
    assert (drawn & true).sum() / (drawn | true).sum() > 0.85
    off = np.abs(Background(clip, clip.cameras[-1]).depth / depth - 1)
    assert (off[labels != 1] < 0.02).mean() > 0.9
    nearness = list(Passes(clip).nearness())[-1]
    assert np.median(nearness[labels == 2]) > np.median(nearness[labels == 1]) > nearness[0, 0]
    assert ((Passes(clip).labels(8) == 1) == (labels == 1)).mean() > 0.995


def test_what_a_pan_brings_in_joins_the_emergent_stream(world):
    clip = make_clip(push(world).rollout, VIDEO, MoveSpec(pan_deg=10))
    tracks = emergent_tracks(clip)
    assert not tracks.shown[0].any()
    entered = np.mgrid[390:475:10, 10:310:10].reshape(2, -1).T
    assert KDTree(tracks.xy[-1, tracks.shown[-1]]).query(entered)[0].max() < 12


def test_what_passes_behind_the_camera_is_neither_mirrored_nor_infinite():
    ball = body("sphere", 0.06, (0.02, 0.2, -0.8), velocity=(0, 1.2, 4))
    world = scene(ball)
    clip = make_clip(push(world).rollout, VideoSpec(width=256, frames=41, fps=100, time_scale=1))
    behind = clip.poses[0][:, 0, 2] > 0.05
    assert behind.sum() > 10
    for tracks in (visible_tracks(clip), emergent_tracks(clip)):
        assert not tracks.shown[behind][:, tracks.objects == 1].any()
        assert np.nanmax(np.abs(tracks.xy)) <= 30_000 and np.isfinite(tracks.xy[tracks.shown]).all()
    paths = np.array(
        [[list(at.values()) for at in each] for each in json.loads(ati_json(clip, no_progress))]
    )
    paths = paths[np.ptp(paths, axis=1).any(axis=1)]
    assert len(paths) and np.abs(paths).max() <= 512 and (paths[:, -30:] == paths[:, -1:]).all()
    assert not clip.cameras[0].contains(paths[:, -1]).any()
    frames = np.array(list(draft_frames(clip)))[behind].astype(int)
    assert not (frames[..., 0] > frames[..., 2] + 20).any()


@pytest.mark.parametrize("variation", [0, 1])
@pytest.mark.parametrize(
    "things",
    [
        [body("cylinder", (0.04, 0.15, 0.04), (0.05, 0.075, -0.8), material="glass")],
        [body("sphere", 0.05, (0.2, 0.025, -0.9), material="rubber")],
        [
            body("box", 0.04, (0, 0.08, -0.8), turn=(0, 30, 0)),
            body("box", (0.1, 0.06, 0.1), (0, 0.03, -0.8)),
        ],
    ],
    ids=["tall", "bouncy", "on another"],
)
def test_what_is_dropped_starts_off_screen_and_ends_in_its_place(things, variation):
    world = scene(*(replace(each, resting=True) for each in things))
    take = push(world, {"object": 1, "action": "drop"}, variation=variation, seed=1)
    clip = make_clip(take.rollout, VideoSpec(width=256, frames=5, fps=1))
    assert not (Passes(clip).labels(0) == 1).any() and take.pushes[0]["met"]
    off = length(take.rollout.positions[-1, 0] - things[0].position)
    assert off < 0.02 * things[0].shape.size.max()


def test_what_is_moved_aside_and_dropped_ends_in_its_new_place():
    aside = BOX.moved(np.array([0.15, 0, 0]))
    take = push(scene(aside), {"object": 1, "action": "drop"})
    assert take.pushes[0]["met"]
    assert take.rollout.positions[-1, 0] == pytest.approx(aside.position, abs=1e-3)
