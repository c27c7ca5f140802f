from dataclasses import replace

import numpy as np
import pytest
from helpers import body, push, scene, shared

from vimf_core.example.studio import photograph
from vimf_core.motion.draft import draft_frames, first_frame
from vimf_core.motion.markers import marker_frames
from vimf_core.motion.tracks import emergent_tracks, visible_tracks
from vimf_core.motion.visibility import Tracks
from vimf_core.scene.authors import read_authors_folder
from vimf_core.scene.clip import make_clip
from vimf_core.scene.rays import nearest_bodies
from vimf_core.scene.rollout import Rollout, turned
from vimf_core.scene.spec import MoveSpec, VideoSpec

VIDEO = VideoSpec(width=480, height=320, frames=21, fps=20, time_scale=1)
RADIUS = 0.05


def with_photo(world):
    photo, labels, _ = photograph(world, 2)
    return replace(world, photo=photo, labels=labels)


def glide(world, velocities, spins, move=None):
    """A clip of one second at constant velocities [K,3] and spins [K,3]."""
    times = np.linspace(0, 1, 21)
    t = times[:, None, None]
    rotations = turned(np.tile(world.rotations, (21, 1, 1, 1)), t * np.array(spins, float))
    rollout = Rollout.from_poses(world, times, world.positions + t * velocities, rotations)
    return make_clip(rollout, VIDEO, move)


@pytest.fixture(scope="module")
def passing():
    """A spinning ball passes behind one that rests."""
    places = [(-0.15, RADIUS, -0.95), (0, RADIUS, -0.75)]
    world = with_photo(scene(*(body("sphere", 2 * RADIUS, p) for p in places), pitch=6, height=0.1))
    return glide(world, [(0.3, 0, 0), (0, 0, 0)], [(0, 3, 0), (0, 0, 0)])


@pytest.mark.parametrize("choose", [visible_tracks, emergent_tracks])
def test_visibility_matches_the_closed_form_for_spheres(passing, choose):
    tracks, camera = choose(passing), passing.cameras[0]
    tracks = tracks.select(np.flatnonzero(tracks.objects))
    rays = camera.rays(tracks.xy.astype(float))
    square = (rays**2).sum(axis=2)
    hidden, doubtful = np.zeros((2, *tracks.shown.shape), bool)
    for k in range(2):
        to_centre = passing.poses[0][:, k, None] - camera.position
        closest = (rays * to_centre).sum(axis=2) / square
        inside = RADIUS**2 - (to_centre**2).sum(axis=2) + closest**2 * square
        entry = closest - np.sqrt(np.maximum(inside, 0) / square)
        hidden |= (inside > 0) & (entry < tracks.depth - 0.03 * RADIUS)
        doubtful |= np.abs(inside) < 0.02 * RADIUS**2
    assert 0.1 < hidden.mean() < 0.9 and doubtful.mean() < 0.2
    assert (tracks.shown == ~hidden)[~doubtful].all()


def test_visible_points_start_on_the_grid_and_the_background_stays(passing):
    tracks = visible_tracks(passing)
    grid = np.stack(np.meshgrid(np.linspace(7, 473, 70), np.linspace(7, 313, 70)), axis=-1)
    assert tracks.xy[0] == pytest.approx(grid.reshape(-1, 2), abs=2)
    assert tracks.shown[0].all()
    background = tracks.objects == 0
    assert (tracks.xy[:, background] == tracks.xy[0, background]).all()
    assert not tracks.shown[-1, background].all()


def test_emergent_points_cover_what_turns_into_view(passing):
    tracks = emergent_tracks(passing)
    assert not tracks.shown[0].any() and tracks.shown.any(axis=0).all()
    assert set(tracks.objects) == {1}
    drawn = list(marker_frames(tracks, passing.size, emergent=True))[-1].any(axis=2)
    pose = (part[-1] for part in passing.poses)
    ball = nearest_bodies(passing.cameras[0], passing.scene.shapes, *pose)[0] == 0
    assert drawn[ball].mean() > 0.7


def test_a_still_scene_gives_a_black_emergent_video_and_the_photo_as_draft(passing):
    clip = glide(passing.scene, np.zeros((2, 3)), np.zeros((2, 3)))
    frames = np.array(list(marker_frames(emergent_tracks(clip), clip.size, emergent=True)))
    assert frames.shape == (21, 320, 480, 3) and not frames.any()
    assert all((frame == clip.photo).all() for frame in draft_frames(clip))


def test_markers_have_the_authors_colour_size_and_order():
    xy = np.array([[[10.5, 10], [12, 10], [30, 20], [0, 31], [39.7, 5]]], np.float32)
    depth = np.array([[1, 2, 4, 4, 1]], np.float32)
    tracks = Tracks(xy, depth, np.ones((1, 5), bool), np.zeros(5, int))
    (frame,) = marker_frames(tracks, (40, 32), emergent=False)
    assert (frame[8:13, 8:13] == (67, 49, 255)).all()
    assert (frame[8:13, 13:15] == (77, 49, 85)).all()
    assert (frame[29:, :3] == (0, 255, 0)).all()
    assert frame.any(axis=2).sum() == 35 + 25 + 9


def test_the_visible_video_matches_the_authors_own():
    rollout = read_authors_folder(shared("authors-scene"))
    clip = make_clip(rollout, VideoSpec(time_scale=rollout.duration / 5))
    expected = np.load(shared("authors-scene-expected/visible.npz"))["arr_0"]
    frames = marker_frames(visible_tracks(clip), clip.size, emergent=False)
    for ours, theirs in list(zip(frames, expected, strict=True))[::10]:
        mine, other = ours.any(axis=2), theirs.any(axis=2)
        assert (mine & other).sum() / (mine | other).sum() > 0.93
        assert (np.abs(ours.astype(int) - theirs)[mine & other] <= 3).mean() > 0.99


def test_the_draft_moves_the_object_and_leaves_no_trace(passing):
    frames = list(draft_frames(passing))
    assert (frames[0] == passing.photo).all()
    last = replace(passing.scene.bodies[0], position=passing.poses[0][-1, 0])
    truth, labels, _ = photograph(replace(passing.scene, bodies=(last, passing.scene.bodies[1])), 8)
    for region in (passing.labels == 1, labels == 1):
        assert np.median(np.abs(frames[-1].astype(int) - truth)[region]) < 15
    assert (frames[10] == passing.photo)[passing.labels == 2].all()


def test_tracks_and_draft_follow_a_moving_camera(passing):
    clip = glide(passing.scene, np.zeros((2, 3)), np.zeros((2, 3)), MoveSpec(pan_deg=6))
    tracks = visible_tracks(clip)
    shift = np.median(tracks.xy[-1, :, 0] - tracks.xy[0, :, 0])
    assert shift == pytest.approx(-clip.cameras[0].focal[0] * np.radians(6), rel=0.08)
    x, y = clip.cameras[-1].project(clip.scene.positions[0])[0].astype(int)
    red, green, _ = list(draft_frames(clip))[-1][y - 15, x].astype(int)
    assert red > 2 * green


def test_an_object_that_starts_elsewhere_is_not_in_its_place_in_frame_0(passing):
    take = push(passing.scene, {"object": 1, "action": "drop"}, seconds=1)
    clip = make_clip(take.rollout, VIDEO)
    difference = np.abs(first_frame(clip).astype(int) - clip.photo).max(axis=2)
    assert np.median(difference[clip.labels == 1]) > 50
    assert not difference[clip.labels == 2].any()
