"""A body that bends by a formula reaches every output through `Motion`, as a rigid one does."""

import json
import struct
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from helpers import body, scene
from test_gltf import validated  # noqa: F401

from vimf_core.common import length, no_progress
from vimf_core.example.studio import nearest_bodies, photograph
from vimf_core.export.gltf import glb_bytes
from vimf_core.geometry.posed import Mesh, Posed
from vimf_core.geometry.shapes import from_mesh
from vimf_core.motion.controls import ati_json, wan_move_tracks
from vimf_core.motion.draft import draft_frames, moving_objects
from vimf_core.motion.tracks import emergent_tracks, paper_emergent_tracks, visible_tracks
from vimf_core.render.passes import Passes
from vimf_core.scene.framing import make_clip
from vimf_core.scene.rollout import Rollout
from vimf_core.scene.spec import VideoSpec

HEIGHT = 0.16
POST = from_mesh(trimesh.creation.box((0.05, HEIGHT, 0.05)).subdivide().subdivide().subdivide())[0]
PLACE = np.array([-0.05, HEIGHT / 2, -0.8])


def wrung(points, time):
    """The post's points [N,3] twist and bow more the higher they are. Its pose never changes."""
    up = (points[:, 1] / HEIGHT + 0.5) * time
    cos, sin, (x, y, z) = np.cos(1.5 * up), np.sin(1.5 * up), points.T
    return np.column_stack([x * cos + z * sin + 0.12 * up**2, y, z * cos - x * sin])


class Wringing:
    mesh = Mesh.of(POST)

    def at(self, times):
        rest = self.mesh
        return [Posed(rest.bent(wrung(rest.vertices, t)), PLACE, np.eye(3)) for t in times]


@pytest.fixture(scope="module")
def clip():
    world = scene(body(POST, 0, PLACE), body("sphere", 0.04, (0.06, 0.1, -0.95)))
    photo, labels, _ = photograph(world, 2)
    world = replace(world, photo=photo, labels=labels)
    still = (np.array([each] * 2) for each in (world.positions, world.rotations))
    rollout = replace(Rollout.from_poses(world, np.arange(2.0), *still), deforming={0: Wringing()})
    return make_clip(rollout, VideoSpec(width=480, frames=9, fps=8, time_scale=1, shutter_deg=0))


@pytest.fixture(scope="module")
def truth(clip):
    """Labels and depth of the last frame, by rays at a rigid copy of the bent post."""
    bent = trimesh.Trimesh(wrung(POST.mesh.vertices, 1), POST.mesh.faces, process=False)
    shape, centre = from_mesh(bent)
    world = clip.scene.with_body(
        replace(clip.scene.bodies[0], shape=shape, position=PLACE + centre)
    )
    index, depth = nearest_bodies(clip.cameras[0], world.shapes, world.positions, world.rotations)
    assert ((index == 0) != (clip.labels == 1)).sum() > 0.5 * (clip.labels == 1).sum()
    return index + 1, depth


def overlap(one, other):
    return (one & other).sum() / (one | other).sum()


def test_masks_depth_and_holds_follow_it(clip, truth):
    (labels, depth), passes = truth, Passes(clip)
    assert clip.moves.tolist() == [True, False]
    assert overlap(list(passes.masks([1]))[-1], labels == 1) > 0.999
    assert (passes.labels(8) == 2).sum() < 0.7 * (clip.labels == 2).sum()
    nearness = list(passes.nearness())[-1]
    shown = (labels == 1) & (nearness < 1)
    assert np.corrcoef(nearness[shown], 1 / depth[shown])[0, 1] > 0.999
    assert (list(passes.holds())[-1][labels == 1] == 1).mean() > 0.999


def test_the_draft_and_its_alpha_follow_it(clip, truth):
    first, *_, last = (frame.astype(int) for frame in draft_frames(clip))
    red, was_red = (frame[..., 0] > 1.8 * frame[..., 1] for frame in (last, first))
    assert np.array_equal(first, clip.photo)
    assert (truth[0] == 1)[red].mean() > 0.97 and red.sum() > 0.8 * was_red.sum()
    assert overlap(list(moving_objects(clip))[-1][..., 3] > 127, truth[0] == 1) > 0.98


def test_visible_points_and_exported_tracks_move_by_the_formula(clip, truth):
    camera, depth = clip.cameras[0], photograph(clip.scene, 1)[2]

    def expected(pixels):
        x, y = pixels.astype(int).T
        rest = camera.position + camera.rays(pixels) * depth[y, x, None] - PLACE
        return camera.project(wrung(rest, 1) + PLACE)[0]

    for tracks in (visible_tracks(clip), wan_move_tracks(clip, False, no_progress)):
        xy = tracks.xy[:, tracks.objects == 1].astype(float)
        assert length(xy[-1] - xy[0]).max() > 60
        assert np.median(length(xy[-1] - expected(xy[0]))) < 0.7
    paths = np.array(
        [[[*at.values()] for at in each] for each in json.loads(ati_json(clip, no_progress))]
    )
    moving = paths[length(paths[:, -1] - paths[:, 0]) > 1]
    assert len(moving) >= 2 and np.median(length(moving[:, -1] - expected(moving[:, 0]))) < 1.5


@pytest.mark.parametrize("choose", [emergent_tracks, paper_emergent_tracks])
def test_the_side_that_twists_into_view_emerges(clip, truth, choose):
    tracks = choose(clip)
    shown = tracks.shown[-1] & (tracks.objects == 1)
    x, y = tracks.xy[-1, shown].astype(int).T
    assert shown.sum() > 40 and not tracks.shown[0].any()
    assert (np.abs(tracks.depth[-1, shown] / truth[1][y, x] - 1) < 0.01).mean() > 0.9


def test_gltf_has_a_morph_target_for_each_frame(clip, validated):  # noqa: F811
    data = glb_bytes(clip, data_uris=False)
    faults, found = validated(data)
    assert not faults and found["hasMorphTargets"]
    size = struct.unpack_from("<I", data, 12)[0]
    tree = json.loads(data[20 : 20 + size])

    def points(index):
        accessor = tree["accessors"][index]
        start = 28 + size + tree["bufferViews"][accessor["bufferView"]]["byteOffset"]
        return np.frombuffer(data, "<f4", 3 * accessor["count"], start).reshape(-1, 3)

    post, ball = (mesh["primitives"][0] for mesh in tree["meshes"])
    rest = points(post["attributes"]["POSITION"])
    assert len(post["targets"]) == 9 and "targets" not in ball
    assert rest + points(post["targets"][4]["POSITION"]) == pytest.approx(
        wrung(rest, 0.5), abs=1e-6
    )
