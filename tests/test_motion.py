from dataclasses import replace

import drawing
import numpy as np
import pytest
from helpers import body, push, scene, shared

from vimf_core.common import InputError, unit
from vimf_core.example.studio import LAMP, nearest_bodies, photograph
from vimf_core.motion.draft import draft_frames, first_frame
from vimf_core.motion.markers import draw_markers, marker_colours, marker_frames
from vimf_core.motion.tracks import emergent_tracks, paper_emergent_tracks, visible_tracks
from vimf_core.motion.visibility import Tracks
from vimf_core.render.passes import Passes
from vimf_core.render.removal import Removal
from vimf_core.scene.clip import Retouch
from vimf_core.scene.framing import make_clip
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
    assert set(tracks.objects) == {0, 1}
    drawn = list(marker_frames(tracks, passing.size))[-1].any(axis=2)
    pose = (part[-1] for part in passing.poses)
    ball = nearest_bodies(passing.cameras[0], passing.scene.shapes, *pose)[0] == 0
    assert drawn[ball].mean() > 0.7


def test_a_still_scene_gives_a_black_emergent_video_and_the_photo_as_draft(passing):
    clip = glide(passing.scene, np.zeros((2, 3)), np.zeros((2, 3)))
    frames = np.array(list(marker_frames(emergent_tracks(clip), clip.size)))
    assert frames.shape == (21, 320, 480, 3) and not frames.any()
    assert all((frame == clip.photo).all() for frame in draft_frames(clip))


def test_markers_have_the_authors_colour_size_and_order():
    xy = np.array([[[10.5, 10], [12, 10], [30, 20], [0, 31], [39.7, 5]]], np.float32)
    depth = np.array([[1, 2, 4, 4, 1]], np.float32)
    tracks = Tracks(xy, depth, np.ones((1, 5), bool), np.zeros(5, int), np.zeros(5, int))
    (frame,) = marker_frames(tracks, (40, 32))
    assert (frame[8:13, 8:13] == (67, 49, 255)).all()
    assert (frame[8:13, 13:15] == (77, 49, 85)).all()
    assert (frame[29:, :3] == (0, 255, 0)).all()
    assert frame.any(axis=2).sum() == 35 + 25 + 9


def test_redrawing_only_what_changed_gives_the_frames_of_drawing_all():
    random = np.random.default_rng(0)
    steps = random.normal(0, 3, (30, 60, 3)) * (random.random((30, 60, 3)) < 0.01)
    places = np.float32(np.abs(random.uniform(0, 30, (60, 3)) + steps.cumsum(axis=0)))
    shown = (places[..., :2] < (40, 32)).all(axis=2) & (random.random((30, 60)) < 0.99)
    tracks = Tracks(places[..., :2], places[..., 2], shown, np.zeros(60, int), np.zeros(60, int))
    for frame, picture in enumerate(marker_frames(tracks, (40, 32))):
        whole = draw_markers(np.zeros_like(picture), tracks, marker_colours(tracks), frame)
        assert (picture == whole).all()


def test_the_visible_video_matches_the_authors_own():
    clip = drawing.authors_clip(shared("authors-scene"))
    expected = np.load(shared("authors-scene-expected/visible.npz"))["arr_0"]
    background, on_objects = drawing.agreement(clip, visible_tracks(clip), expected)
    assert background > 0.985 and on_objects > 0.95


def test_visibility_matches_brute_force_on_coarse_meshes():
    clip = drawing.coarse_clip()
    for choose in (visible_tracks, emergent_tracks):
        assert drawing.wrongly_shown(clip, choose(clip)) < 0.005


def test_what_enters_the_frame_or_is_uncovered_emerges():
    world = with_photo(scene(body("box", 0.1, (-0.29, 0.05, -0.8))))
    clip = glide(world, [(0.3, 0, 0)], [(0, 0, 0)])
    both = [
        list(marker_frames(f(clip), clip.size))[-1].any(axis=2)
        for f in (visible_tracks, emergent_tracks)
    ]
    labels, invented = Passes(clip).labels(20), list(Passes(clip).holds())[20] == -1
    assert 0.3 < invented[labels > 0].mean() < 0.7
    assert both[1][invented].mean() > 0.6 and both[1][clip.labels > 0].mean() > 0.6
    hold = list(Passes(clip).holds())[-1]
    assert (hold[(labels > 0) & ~invented] == 1).all()
    assert (hold[clip.labels > 0] == 1).all() and not hold[:40].any()


def test_the_papers_rule_keeps_one_point_for_each_cell(passing):
    tracks = paper_emergent_tracks(passing)
    cells = tracks.xy[tracks.births, np.arange(len(tracks.births))] // 4
    assert len(np.unique(cells, axis=0)) > 0.99 * len(cells) > 50
    assert set(tracks.objects) == {1} and tracks.births.min() > 0


def test_the_lamp_is_found_and_the_shadow_goes_with_its_object():
    can = body("cylinder", (0.05, 0.16, 0.05), (-0.15, 0.08, -0.7))
    world = scene(can, pitch=35, height=0.5, size=(480, 320))
    photo, labels, _ = photograph(world, 12)
    clip = glide(replace(world, photo=photo, labels=labels), [(0.3, 0, 0)], [(0, 0, 0)])
    assert unit(np.array(Removal(clip).lamp.slant)) @ unit(-LAMP[::2]) > 0.9
    moved = replace(world, bodies=(world.bodies[0].moved(np.array([0.3, 0, 0])),))
    truth, now, _ = photograph(moved, 12)
    empty = photograph(replace(world, bodies=(world.bodies[0].moved(np.array([9.0, 0, 0])),)), 2)[
        0
    ].astype(int)
    last = list(draft_frames(clip))[-1].astype(int)
    old, new = ((empty - each).mean(axis=2) > 15 for each in (photo, truth))
    assert (empty - last)[old & (labels == 0)].mean() < 0.35 * (empty - photo)[
        old & (labels == 0)
    ].mean()
    assert (empty - last)[new & (now == 0)].mean() > 10


def test_a_reflection_goes_with_its_object():
    world = with_photo(scene(body("box", (0.08, 0.12, 0.08), (-0.15, 0.06, -0.8))))
    matt = glide(world, [(0.3, 0, 0)], [(0, 0, 0)])
    below = replace(world.bodies[0], position=world.positions[0] * (1, -1, 1))
    mirrored = (
        nearest_bodies(world.camera, world.shapes, below.position[None], world.rotations)[0] == 0
    )
    mirrored &= world.labels == 0
    photo = world.photo.copy()
    photo[mirrored] = 0.7 * photo[mirrored] + 0.3 * np.median(photo[world.labels == 1], axis=0)
    clip = glide(replace(world, photo=photo), [(0.3, 0, 0)], [(0, 0, 0)])
    assert Removal(matt).gloss == 0 and 0.2 < Removal(clip).gloss < 0.7
    glossy, plain = (list(draft_frames(each))[-1].astype(int) for each in (clip, matt))
    assert np.abs((glossy - plain)[mirrored].mean(axis=0)).max() < 3
    assert (plain - glossy)[:, 240:, 1].max() > 15


def test_a_shadow_mask_and_a_clean_plate_override_the_estimates(passing):
    stain = np.zeros(passing.labels.shape, np.uint8)
    stain[260:300, 20:60] = 255
    stained = replace(passing.scene, photo=np.where(stain[..., None], 0, passing.photo))
    clip = glide(stained, [(0.3, 0, 0), (0, 0, 0)], np.zeros((2, 3)))
    assert list(draft_frames(clip))[-1][stain > 0].max() == 0
    assert (
        list(draft_frames(replace(clip, retouch=Retouch(shadows=stain))))[-1][stain > 0].min() > 60
    )
    plate = np.where((passing.labels == 1)[..., None], np.uint8((0, 0, 255)), clip.photo)
    assert (
        list(draft_frames(replace(clip, retouch=Retouch(plate))))[-1][passing.labels == 1]
        == (0, 0, 255)
    ).all()
    with pytest.raises(InputError, match="framed like neither"):
        draft_frames(replace(clip, retouch=Retouch(plate[:100])))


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
