"""How the draft looks: light, labels, edges, blur, shadows and the start of a motion."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from helpers import body, scene, shared
from scipy import ndimage
from test_motion import glide, with_photo

from vimf_core.common import length, no_progress, unit
from vimf_core.direct.shot import filmed
from vimf_core.example.studio import nearest_bodies
from vimf_core.geometry.camera import pixel_centres
from vimf_core.lift.shot import scene_of
from vimf_core.motion.draft import PreparedPhoto, draft_frames, moving_objects
from vimf_core.render.passes import Passes
from vimf_core.scene.clip import Retouch
from vimf_core.scene.files import read_shot
from vimf_core.scene.framing import make_clip
from vimf_core.scene.spec import VideoSpec

GREEN = np.array((30, 160, 40), np.uint8)


def painted(world, paint):
    """The scene with a photo in which its first body, on green, has `paint(points)`."""
    camera = world.camera
    index, depth = nearest_bodies(camera, world.shapes, world.positions, world.rotations)
    on = index == 0
    rays = camera.rays(pixel_centres(*np.nonzero(on)))
    points = camera.position + rays * depth[on, None] - world.positions[0]
    photo = np.tile(GREEN, (*on.shape, 1))
    photo[on] = np.clip(paint(points), 0, 255)
    return replace(world, photo=photo, labels=(index + 1).astype(np.uint8))


def frames(clip, shutter_deg=0):
    plate = Retouch(np.tile(GREEN, (*clip.size[::-1], 1)), np.zeros(clip.size[::-1], np.uint8))
    return np.array(list(draft_frames(replace(clip, shutter_deg=shutter_deg, retouch=plate))), int)


def inside(clip, frame, by=3):
    return ndimage.binary_erosion(Passes(clip).labels(frame) == 1, iterations=by)


def test_a_highlight_and_the_grounds_tint_stay_while_the_ball_turns():
    def glossy(points):
        normals = unit(points)
        shine = 170 * np.clip(normals @ unit(np.array([0.4, 0.6, 0.7])), 0, 1) ** 300
        tint = np.clip(-normals[:, 1:2], 0, 1) ** 2 * (-40, 25, 0)
        return (170, 70, 40) * (0.85 + 0.15 * normals[:, 1:2]) + tint + shine[:, None]

    world = painted(scene(body("sphere", 0.2, (0, 0.1, -0.8))), glossy)
    clip = glide(world, [(0, 0, 0)], [(1.5, 0.5, 3)])
    video, ball = frames(clip), inside(clip, 0)
    for frame in video[5::5]:
        assert np.percentile(np.abs(frame - video[0])[ball].max(axis=1), 99) < 20
        assert frame[ball, 2].max() > 0.8 * video[0][ball, 2].max()


def test_a_prepared_photo_serves_a_take_that_needs_a_finer_mesh():
    world = with_photo(scene(body("sphere", 0.1, (0, 0.05, -0.9)), pitch=5, height=0.08))
    away, nearer = (glide(world, [(0, 0, speed)], [(0, 0, 0)]) for speed in (-0.3, 0.7))
    assert len(away.meshes[0].faces) < len(nearer.meshes[0].faces)
    reused = draft_frames(nearer, prepared=PreparedPhoto(away, no_progress))
    assert np.abs(np.array(list(reused), int) - list(draft_frames(nearer))).mean() < 0.5


def test_a_label_goes_round_a_can_unstretched_and_unmirrored():
    def bars(points):
        """In a band, a wide bar has a narrow one just to its right, every 40 degrees."""
        angle = np.degrees(np.arctan2(points[:, 0], points[:, 2])) % 40
        inked = (np.abs(points[:, 1]) < 0.03) & ((angle < 12) | (np.abs(angle - 19.5) < 2.5))
        return np.where(inked[:, None], 20, (220, 200, 90))

    can = body("cylinder", (0.2, 0.2, 0.2), (0, 0.1, -1.2))
    clip = glide(painted(scene(can, pitch=5, height=0.2), bars), [(0, 0, 0)], [(0, 2 * np.pi, 0)])
    pixels_per_degree = clip.cameras[0].focal[0] * np.radians(1) * 0.1 / 1.1
    for frame in frames(clip)[1:]:
        dark = frame[160, 193:287, 0] < 110
        edges = np.flatnonzero(np.diff(dark))
        runs = np.diff(edges[int(dark[0]) :]) / pixels_per_degree
        widths, gaps = runs[:-1:2], runs[1::2]
        assert widths.max() == pytest.approx(12, abs=3) and (gaps[widths > 9] < 9).all()


def test_a_stripe_goes_all_round_a_ball():
    def striped(points):
        return np.where(np.abs(points[:, 1:2] - points[:, :1] / 2) < 0.02, 240, (200, 30, 30))

    world = painted(scene(body("sphere", 0.2, (0, 0.1, -2)), fov=12, pitch=4), striped)
    clip = glide(world, [(0, 0, 0)], [np.pi * unit(np.array([-0.5, 1, 0]))])
    video, ball = frames(clip), inside(clip, 0, 6)
    white = (video[..., 2] > 130) & ball
    assert all((each & white[0]).sum() > 0.7 * (each | white[0]).sum() for each in white[::5])


@pytest.fixture(scope="module")
def sliding():
    """A red block whose photographed edge is mixed with the green behind it."""
    world = painted(
        scene(body("box", 0.1, (-0.15, 0.05, -0.8), turn=(0, 0, 10))), lambda _: (200, 0, 0)
    )
    soft = ndimage.gaussian_filter(world.photo, (0.6, 0.6, 0))
    return glide(replace(world, photo=soft), [(0.3, 0, 0)], [(0, 0, 0)])


def test_edges_are_smooth_and_have_no_fringe_of_the_old_background(sliding):
    last = list(moving_objects(replace(sliding, shutter_deg=0)))[-1].astype(int)
    alpha = last[..., 3]
    assert ((alpha > 0) & (alpha < 255)).sum() > 150
    assert alpha.sum() / 255 == pytest.approx((Passes(sliding).labels(20) == 1).sum(), rel=0.01)
    assert last[alpha > 100, 1].max() < 16


@pytest.mark.parametrize("shutter_deg", [180, 360])
def test_blur_is_as_long_as_the_way_while_the_shutter_is_open(sliding, shutter_deg):
    layers = list(moving_objects(replace(sliding, shutter_deg=shutter_deg)))
    sharp = list(moving_objects(replace(sliding, shutter_deg=0)))
    pixels = sliding.cameras[0].project(sliding.poses[0][:, 0])[0]
    sweep = length(pixels[11] - pixels[10]) * shutter_deg / 360
    row, was = (each[10][int(pixels[10, 1]), :, 3] / 255 for each in (layers, sharp))
    assert ((row > 0.01) & (row < 0.99)).sum() / 2 == pytest.approx(sweep, abs=2.2)
    assert row.sum() == pytest.approx(was.sum(), abs=1)
    assert np.array_equal(layers[0], sharp[0])
    assert np.array_equal(next(iter(draft_frames(sliding))), sliding.photo)


def test_a_moving_body_shades_a_resting_one():
    ball, slab = (
        body("sphere", 0.06, (-0.2, 0.075, -0.8)),
        body("box", (0.15, 0.04, 0.2), (0.1, 0.02, -0.8)),
    )
    clip = glide(
        with_photo(scene(ball, slab, pitch=20, height=0.35)),
        [(0.3, 0, 0), (0, 0, 0)],
        np.zeros((2, 3)),
    )
    last = list(draft_frames(replace(clip, shutter_deg=0)))[-1].sum(axis=2)
    top = ndimage.binary_erosion(Passes(clip).labels(20) == 2, iterations=2)
    light = (last / clip.photo.sum(axis=2))[top]
    assert light.min() < 0.85 and np.median(light) > 0.9 and light.max() <= 1


@pytest.mark.parametrize("name", ["teapot", "sloth", "can"])
def test_nothing_pops_when_an_object_starts_to_move(name):
    folder = shared(f"wishes/{name}")
    world = scene_of(read_shot(folder / "shot.json"), folder)
    creep = 8 * length(world.positions[0] - world.camera.position) / world.camera.focal[0]
    rollout = glide(world, [(creep * world.camera.width / 480, 0, 0)], [(0, 0, 0)]).rollout
    clip = make_clip(rollout, VideoSpec(width=480, frames=21, fps=20, time_scale=1))
    changes = np.abs(np.diff(np.array(list(draft_frames(clip)), int), axis=0)).sum(axis=(1, 2, 3))
    assert changes.max() < 2.5 * np.median(changes[8:])


def test_a_large_frame_needs_little_more_memory_than_its_pixels():
    folder = shared("photos/pool")
    shot = read_shot(folder / "shot.json")
    shot = shot.model_copy(update={"video": VideoSpec(width=3840, height=2144, frames=5)})
    clip = filmed(shot, scene_of(shot, folder), folder)[1]
    tracemalloc.start()
    sizes = [frame.nbytes for frame in draft_frames(clip)]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * sum(sizes)


def test_a_shape_that_is_larger_than_its_mask_keeps_the_masks_outline():
    world = painted(scene(body("box", 0.1, (-0.05, 0.05, -0.8))), lambda _: (200, 0, 0))
    diagonal = np.indices(world.labels.shape).sum(axis=0)
    notch = diagonal < diagonal[world.labels > 0].min() + 45
    world.labels[notch], world.photo[notch] = 0, GREEN
    clip = replace(glide(world, [(0.04, 0, 0)], [(0, 0, 0)]), shutter_deg=0)
    drawn = list(moving_objects(clip))[-1][..., 3].sum() / 255
    assert drawn == pytest.approx(world.labels.sum(), rel=0.04)
    assert Passes(clip).labels(20).sum() > 1.08 * drawn
