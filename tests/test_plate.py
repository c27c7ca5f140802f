"""What an object leaves behind: the fill, its shadow and its reflection, in the draft's frames."""

from dataclasses import replace

import everyday
import filling
import numpy as np
import pytest
from comfyui_server import find, inputs, node, without, workflow
from helpers import body, scene, shared
from scipy import ndimage

from vimf_core.example.studio import nearest_bodies
from vimf_core.lift.lift import lift
from vimf_core.lift.masks import read_mask
from vimf_core.lift.shot import scene_of
from vimf_core.motion.draft import draft_frames
from vimf_core.render.inpainting import smooth_fill, textured_fill
from vimf_core.render.removal import Removal
from vimf_core.scene.clip import Retouch
from vimf_core.scene.files import read_photo, read_shot
from vimf_core.scene.framing import make_clip
from vimf_core.scene.rollout import Rollout
from vimf_core.scene.spec import LiftSpec, VideoSpec

SIZE = 640, 384
PLACE = 281, 150, 80
Y, X = np.indices(SIZE[::-1])


def ground(kind):
    """[H,W,3] uint8. The patterns lie in perspective, at an angle to the rows."""
    depth = 800 / (Y + 300)
    across = (X - 320) * depth / 800
    u, v = 0.9 * across + 0.44 * depth, 0.9 * depth - 0.44 * across
    noise = np.random.default_rng(0).normal(0, 1, X.shape)
    light = {
        "asphalt": lambda: 0.5 + 0.25 * ndimage.gaussian_filter(noise, 0.8),
        "planks": lambda: np.where(v * 6 % 1 < 0.08, 0.25, 0.7),
        "chessboard": lambda: np.where((np.floor(12 * u) + np.floor(12 * v)) % 2, 0.85, 0.3),
        "edge": lambda: np.where(Y > 170 + 0.25 * (X - 320), 0.8, 0.25),
    }[kind]()
    picture = (ndimage.gaussian_filter(light, 0.6) + 0.012 * noise)[..., None] * (240, 215, 180)
    return picture.clip(0, 255).astype(np.uint8)


def scored(photo, shadow=False):
    return filling.score(filling.leaving(filling.pasted(photo, PLACE, shadow), 0.246), photo)


def last_frame(clip):
    return list(draft_frames(clip))[-1].astype(int)


def shot_clip(name, megapixels=0.4):
    folder = shared(name)
    return filling.leaving(scene_of(read_shot(folder / "shot.json"), folder), megapixels)


@pytest.mark.parametrize(
    ("kind", "most_error"), [("asphalt", 25), ("planks", 10), ("chessboard", 8), ("edge", 6)]
)
def test_the_fill_has_the_grain_and_lines_of_the_ground_and_harms_nothing(kind, most_error):
    found = scored(ground(kind))
    assert found.grain < 0.4 and found.error < most_error and found.harm < 0.03


@pytest.mark.parametrize("kind", ["asphalt", "planks", "chessboard", "edge"])
def test_a_soft_shadow_goes_and_the_ground_under_it_stays(kind):
    assert scored(ground(kind), shadow=True).shadow_left < 0.4


@pytest.mark.parametrize("place", [(319, 365, 85), (396, 382, 85)])
def test_the_dark_corner_between_a_desk_and_a_wall_is_no_shadow(place):
    photo = read_photo(shared("everyday/desk_lamp") / "photo.jpg")
    assert filling.score(filling.leaving(filling.pasted(photo, place)), photo).harm < 0.03


def test_a_dark_screen_behind_a_toy_is_no_shadow():
    folder = shared("everyday/monster_monitor")
    photo, masks = read_photo(folder / "photo.jpg"), read_mask(folder / "masks.png")
    clip = filling.leaving(lift(photo, masks, None, LiftSpec()))
    changed = np.abs(last_frame(clip) - clip.photo).max(axis=2) > filling.HARMED
    assert (changed & (clip.labels == 0)).sum() < 0.3 * np.count_nonzero(clip.labels)


def test_blocks_on_everyday_photos():
    folders = everyday.photo_folders(shared("everyday"), "tuning")[::6]
    found = [filling.trial(folder) for folder in folders]
    assert np.mean([each.grain for each in found]) < 0.4
    assert np.median([each.harm for each in found]) < 0.02


@pytest.mark.parametrize("colour", [(200, 200, 200), (245, 105, 70)])
def test_a_hard_shadow_goes_also_from_a_strong_colour(colour):
    ball = body("sphere", 0.1, (0, 0.05, -0.6))
    world = scene(ball, pitch=50, height=0.7, size=SIZE)
    own, cast = (
        nearest_bodies(world.camera, world.shapes, np.array([at]), world.rotations)[0] == 0
        for at in (ball.position, (0.05, 0, -0.6))
    )
    shade = ndimage.gaussian_filter(cast * 1.0, 1)[..., None]
    photo = np.where(own[..., None], (60, 160, 40), colour * (1 - shade * (0.45, 0.65, 0.8)))
    clip = filling.leaving(
        replace(world, photo=photo.astype(np.uint8), labels=own * np.uint8(1)), 0.246
    )
    assert np.percentile(np.abs(last_frame(clip) - colour)[cast & ~own], 98) < 12


@pytest.mark.parametrize("megapixels", [0.15, 0.9])
def test_the_plinth_stays_when_the_teapot_goes(megapixels):
    clip = shot_clip("wishes/teapot", megapixels)
    changed = np.abs(last_frame(clip) - clip.photo).max(axis=2) > filling.HARMED
    assert (changed & (clip.labels == 0)).sum() < 0.1 * (clip.labels > 0).sum()


def test_the_board_stays_when_the_melon_goes():
    clip = shot_clip("photos/melons")
    wood, now = (
        each[..., 0] - each[..., 2] > 40 for each in (clip.photo.astype(int), last_frame(clip))
    )
    wood &= ~ndimage.maximum_filter(clip.labels > 0, 5)
    assert now[wood].mean() > 0.95


@pytest.mark.parametrize("name", ["wishes/sneaker", "wishes/sloth", "wishes/vase", "photos/pool"])
def test_photographed_shadows_go(name):
    clip = shot_clip(name)
    rows, columns = np.nonzero(clip.labels == 1)
    away, low = ndimage.distance_transform_edt(clip.labels == 0), np.zeros(clip.labels.shape, bool)
    low[rows.max() - 4 :, columns.min() : columns.max()] = True
    near, far = low & (away > 0) & (away < 4), low & (away > 25) & (away < 35)
    before, after = (
        1 - each[near].mean() / each[far].mean() for each in (clip.photo, last_frame(clip))
    )
    assert abs(after) < 0.4 * before


@pytest.mark.parametrize("megapixels", [0.15, 0.9])
@pytest.mark.parametrize("name", ["rose", "berries", "can"])
def test_only_the_ice_reflects_and_softly(name, megapixels):
    found = Removal(shot_clip(f"wishes/{name}", megapixels))
    assert (found.gloss > 0.2 and found.gloss_blur > 0.05) if name == "can" else not found.gloss


@pytest.mark.parametrize("blur", [0, 0.08, 0.17])
def test_the_blur_of_a_reflection_is_measured(blur):
    world = scene(body("box", (0.08, 0.12, 0.08), (0, 0.06, -0.9)), size=SIZE)
    own, mirror = (
        nearest_bodies(world.camera, world.shapes, world.positions * flip, world.rotations)[0] == 0
        for flip in (1, (1, -1, 1))
    )
    below = (np.arange(SIZE[1]) - np.nonzero(own)[0].max()).clip(0)
    cover = np.array(
        [
            ndimage.gaussian_filter1d(row * 1.0, blur * far + 0.01)
            for row, far in zip(mirror, below, strict=True)
        ]
    )
    share = np.where(own, 1, 0.4 * cover * (1 - below / 110).clip(0)[:, None])[..., None]
    floor, red = np.array([70, 80, 90]), np.array([220, 60, 40])
    photo = (floor + (red - floor) * share).astype(np.uint8)
    clip = filling.leaving(replace(world, photo=photo, labels=own * np.uint8(1)), 0.246)
    found = Removal(clip)
    assert found.gloss == pytest.approx(0.4, abs=0.1)
    assert found.gloss_blur == pytest.approx(blur, abs=0.045)
    assert np.abs(last_frame(clip) - floor).max() < 12


def test_a_body_that_stays_keeps_its_shadow_and_is_taken_out_of_a_given_plate():
    world = scene_of(read_shot(shared("photos/pool/shot.json")), shared("photos/pool"))
    poses = np.stack([world.positions, world.positions + [(-9, 0, 0), (0, 0, 0)]])
    rollout = Rollout.from_poses(world, np.array([0, 1.0]), poses, np.stack([world.rotations] * 2))
    clip = make_clip(rollout, VideoSpec(megapixels=0.4, frames=5, fps=4, time_scale=1))
    rows, columns = np.nonzero(clip.labels == 2)
    under = np.s_[rows.max() - 5 : rows.max() + 8, columns.min() : columns.max()]
    assert np.abs(last_frame(clip) - clip.photo)[under].max() < 4
    mask = Removal(clip).inpainting_mask(4)
    assert mask[clip.labels == 1].all() and not mask[clip.labels == 2].any()
    bare = Removal(replace(clip, retouch=Retouch(smooth_fill(clip.photo, mask)))).bare
    red, green, _ = bare[clip.labels == 2].mean(axis=0)
    assert green > red


@pytest.mark.parametrize(
    "hole", [np.s_[:, :], np.s_[2:, :], np.s_[:40, :50], np.s_[7, 9], np.s_[:, 100:103], np.s_[:0]]
)
@pytest.mark.parametrize("size", [(13, 120), (384, 640)])
def test_any_hole_is_filled_the_same_each_time_and_nothing_else_changes(hole, size):
    photo, mask = ground("asphalt")[: size[0], : size[1]], np.zeros(size, bool)
    mask[hole] = True
    marked = np.where(mask[..., None], np.uint8((0, 0, 255)), photo)
    first, second = (textured_fill(marked, mask, np.zeros(size, bool)) for _ in range(2))
    assert np.array_equal(first, second) and np.array_equal(first[~mask], photo[~mask])
    assert mask.mean() > 0.8 or (first[..., 0] > first[..., 2]).all()


def test_the_inpaint_mask_goes_round_to_the_draft(comfyui):
    graph = without(without(workflow("motion_preview"), "Preview3D"), "SaveVideo")
    inputs(graph, "VIMFClip").update(width=320, frames=9, fps=4)
    clip = [find(graph, "VIMFClip"), 0]
    graph |= {
        "mask": node("VIMFInpaintMask", clip=clip, grow=2),
        "objects": node("VIMFMasks", clip=clip, objects=""),
        "blue": node("EmptyImage", width=64, height=64, batch_size=1, color=0x0000FF),
        "plate": node(
            "ImageCompositeMasked",
            destination=["mask", 0],
            source=["blue", 0],
            mask=["mask", 1],
            x=0,
            y=0,
            resize_source=True,
        ),
        "filled": node("VIMFDraft", clip=clip, clean_plate=["plate", 0]),
    }
    photo, (mask,), objects, draft = comfyui.values(
        graph, photo=["mask", 0], mask=["mask", 1], objects=["objects", 0], draft=["filled", 0]
    )
    left = (objects[0] > 0.5) & (objects[-1] == 0)
    assert np.array_equal(photo[0], draft[0]) and mask[objects[0] > 0.5].all()
    assert 1.2 * (objects[0] > 0.5).mean() < mask.mean() < 0.4
    assert left.any() and np.median(draft[-1, left, 2]) > 0.5 > np.median(draft[-1, left, 0])
