"""Lifts rendered pictures of known scenes."""

from dataclasses import replace

import lifting
import numpy as np
import pytest
import trimesh
from helpers import body, scene
from scipy.spatial.transform import Rotation
from still_lifes import thing

from vimf_core.common import InputError
from vimf_core.example.studio import nearest_bodies, photograph
from vimf_core.geometry.shapes import from_mesh
from vimf_core.lift.depth import Geometry
from vimf_core.lift.lift import Extras, lift
from vimf_core.lift.preview import numbered_preview, object_colour
from vimf_core.scene.spec import LiftSpec
from vimf_core.simulate.pgds import roll_out


def still_life(seed):
    random = np.random.default_rng(seed)
    pitch = random.uniform(15, 50)
    bodies = []
    for place, kind in enumerate(random.permutation(["box", "sphere", "cylinder"])):
        x, y, z = random.uniform(0.05, 0.1, 3)
        size = {"box": (x, y, z), "sphere": (x, x, x), "cylinder": (x, 1.3 * y, x)}[kind]
        depth = -0.8 * np.cos(np.radians(pitch)) + random.uniform(-0.06, 0.06)
        turn = (0, random.uniform(-45, 45) * (kind == "box"), 0)
        bodies.append(body(kind, size, (0.17 * (place - 1), size[1] / 2, depth), turn=turn))
    return scene(*bodies, pitch=pitch, height=0.8 * np.sin(np.radians(pitch)))


def lifted(truth, with_depth=False, extras=None, **settings):
    photo, labels, depth = photograph(truth, 1)
    camera = {"fov_deg": truth.camera.fov_deg}
    if with_depth:
        noisy = depth * np.random.default_rng(0).normal(1, 0.002, depth.shape)
        return lift(
            photo, labels, Geometry(noisy), LiftSpec(camera=camera, **settings), extras=extras
        )
    camera["pitch_deg"] = truth.camera.pitch_deg
    size = max(shape.size.max() for shape in truth.shapes)
    return lift(
        photo, labels, None, LiftSpec(camera=camera, size_m=size, **settings), extras=extras
    )


def overlap(found):
    index = nearest_bodies(found.camera, found.shapes, found.positions, found.rotations)[0]
    return ((index >= 0) & (found.labels > 0)).sum() / ((index >= 0) | (found.labels > 0)).sum()


@pytest.mark.parametrize("with_depth", [False, True])
@pytest.mark.parametrize("seed", range(8))
def test_shapes_and_places_are_recovered(seed, with_depth):
    truth = still_life(seed)
    found = lifted(truth, with_depth)
    assert [shape.kind for shape in found.shapes] == [shape.kind for shape in truth.shapes]
    assert found.camera.pitch_deg == pytest.approx(truth.camera.pitch_deg, abs=0.3)
    scale = 1 if with_depth else truth.camera.position[1] / found.camera.position[1]
    assert scale == pytest.approx(1, abs=0.06)
    assert scale * found.positions == pytest.approx(truth.positions, abs=0.01)
    assert overlap(found) > 0.95
    assert all(abs(each.clearance) < 1e-6 for each in found.bodies)


def test_gravity_is_the_grounds_normal_under_a_rolled_camera():
    truth = still_life(20)
    rolled = truth.camera.rotation @ Rotation.from_euler("z", 12, degrees=True).as_matrix()
    found = lifted(replace(truth, camera=replace(truth.camera, rotation=rolled)), with_depth=True)
    assert found.camera.rotation[1] == pytest.approx(rolled[1], abs=0.01)
    assert found.camera.position == pytest.approx(truth.camera.position, abs=0.005)


def test_unusable_depth_is_set_aside_with_a_note():
    truth = still_life(1)
    photo, labels, depth = photograph(truth, 1)
    found = lift(photo, labels, Geometry(np.where(labels, depth, np.inf)), LiftSpec())
    assert "no ground" in found.notes[0]
    assert overlap(found) > 0.85
    assert found.camera.pitch_deg == pytest.approx(truth.camera.pitch_deg, abs=3)
    assert found.shapes[0].size.max() == pytest.approx(truth.shapes[0].size.max(), rel=0.1)


@pytest.mark.parametrize("with_depth", [False, True])
def test_a_stack_is_lifted_as_one_and_stays_still(with_depth):
    sides = np.array([0.09, 0.07, 0.05])
    middles = np.cumsum(sides) - sides / 2
    boxes = [
        body("box", s, (0, y, -0.8), turn=(0, 25, 0)) for s, y in zip(sides, middles, strict=True)
    ]
    truth = scene(*boxes, pitch=8, height=0.22)
    found = lifted(truth, with_depth)
    assert found.positions[:, 1] == pytest.approx(middles, abs=0.015)
    assert np.ptp(found.positions[:, 2]) < 0.03
    assert not found.notes
    assert (roll_out(found, [[]], 5)[0].positions == found.positions).all()


def test_an_irregular_object_gets_a_closed_mesh():
    bottle = trimesh.creation.revolve(
        [(0, 0), (0.035, 0), (0.035, 0.09), (0.01, 0.12), (0.01, 0.18), (0, 0.18)]
    )
    shape, centre = from_mesh(bottle)
    found = lifted(scene(body(shape, 0, (0, centre[2], -0.8), turn=(-90, 0, 0))))
    mesh = found.shapes[0].mesh
    assert found.shapes[0].kind == "mesh" and mesh.is_watertight and mesh.volume > 0
    assert found.shapes[0].size == pytest.approx([0.07, 0.18, 0.07], abs=0.012)
    assert overlap(found) > 0.9
    assert abs(found.bodies[0].clearance) < 1e-6


def test_object_settings_apply():
    truth = scene(body("box", 0.08, (-0.1, 0.04, -0.8)), body("sphere", 0.05, (0.1, 0.16, -0.8)))
    objects = {"1": {"thickness": 0.5, "name": "caisse à vin", "mass": 3}, "2": {"airborne": True}}
    found = lifted(truth, objects=objects)
    crate, ball = found.bodies
    assert crate.shape.size[2] / crate.shape.size[0] == pytest.approx(0.5, rel=0.05)
    assert (crate.mass, found.index("Caisse\u00a0a\u0300 vin")) == (3, 0)
    assert ball.clearance > 0.1
    assert roll_out(found, [[]], 5)[0].positions[-1, 1, 1] < 0.03
    with pytest.raises(InputError, match=r"Choose from object 1, object 2"):
        lifted(truth, objects={"7": {}})


def test_the_preview_marks_each_object():
    found = lifted(still_life(3))
    preview = numbered_preview(found)
    centres = found.camera.project(found.positions)[0] * preview.shape[1] / found.camera.width
    for number, (x, y) in enumerate(centres.astype(int), 1):
        assert preview[y, x - 13] == pytest.approx(object_colour(number), abs=1)
        assert preview[y - 8 : y + 8, x - 6 : x + 6].max(axis=2).min() < 40


def standing(kind, x=0.0, z=-0.7, seed=0):
    shape, _ = thing(np.random.default_rng(seed), kind)
    return body(shape, 0, (x, shape.extent_along(np.array([0, -1.0, 0])), z))


@pytest.mark.parametrize("pitch", [4, 17, 33, 58, 90])
def test_pitch_is_read_from_the_outlines(pitch):
    far, high = 0.8 * np.cos(np.radians(pitch)), 0.8 * np.sin(np.radians(pitch)) + 0.04
    can = body("cylinder", (0.07, 0.11, 0.07), (-0.13, 0.055, -far))
    crate = body("box", (0.1, 0.07, 0.06), (0.12, 0.035, -far), turn=(0, 30, 0))
    truth = scene(can, crate, pitch=pitch, height=high, size=(960, 640))
    photo, labels, _ = photograph(truth, 1)
    found = lift(photo, labels, None, LiftSpec(camera={"fov_deg": 40}))
    assert found.camera.pitch_deg == pytest.approx(pitch, abs=2.5)
    assert f"looks down by {found.camera.pitch_deg:.0f} degrees" in found.notes[0]


@pytest.mark.parametrize(
    "form",
    [
        lambda depth: Geometry(7 * depth, unit="unknown"),
        lambda depth: Geometry(np.round(200 * depth.min() / depth + 9), unit="relative"),
        lambda depth: Geometry(1.1 - depth / depth.max(), unit="relative"),
        lambda depth: Geometry(depth - 0.9 * depth.min(), unit="relative"),
        lambda depth: Geometry(30 / depth),
    ],
    ids=["scaled", "8-bit disparity", "near is bright", "near is dark", "unmarked disparity"],
)
def test_depth_of_unknown_scale(form):
    truth = still_life(2)
    photo, labels, depth = photograph(truth, 1)
    size = max(shape.size.max() for shape in truth.shapes)
    found = lift(photo, labels, form(depth), LiftSpec(camera={"fov_deg": 40}, size_m=size))
    assert found.camera.pitch_deg == pytest.approx(truth.camera.pitch_deg, abs=2)
    assert found.positions == pytest.approx(truth.positions, abs=0.035)
    assert found.surroundings.depth is not None


@pytest.mark.parametrize("with_depth", [False, True])
@pytest.mark.parametrize("kind", ["cup", "bowl"])
def test_cups_and_bowls_are_hollow_and_hold_a_ball(kind, with_depth):
    truth = scene(standing(kind, z=-0.5), pitch=28, height=0.3, size=(800, 600))
    found = lifted(truth, with_depth)
    cup = found.bodies[0]
    assert cup.shape.size[0] == pytest.approx(truth.shapes[0].size[0], rel=0.1)
    ball = body("sphere", 0.02, cup.position * (1, 0, 1) + (0, 0.12, 0), restitution=0.1)
    end = roll_out(replace(found, bodies=(cup, replace(ball, number=2))), [[]], 2)[0].positions[-1]
    assert 0.01 < end[1, 1] < 0.03 and np.abs(end[1] - end[0])[::2].max() < 0.05


@pytest.mark.parametrize("with_depth", [False, True])
def test_what_is_hidden_or_cut_by_the_frame_is_completed(with_depth):
    places = [(-0.03, 0.05, -0.9), (0.02, 0.04, -0.7), (0.295, 0.05, -0.8)]
    truth = scene(*(body("sphere", 2 * place[1], place) for place in places), pitch=8, height=0.15)
    found = lifted(truth, with_depth)
    assert [shape.kind for shape in found.shapes] == ["sphere"] * 3
    assert np.median(lifting.volume_iou(truth, found)) > 0.75


def boot():
    parts = [((0.04, 0.12, 0.045), (-0.03, 0.06, 0)), ((0.06, 0.04, 0.045), (0.02, 0.02, 0))]
    return trimesh.util.concatenate(
        [trimesh.creation.box(s).apply_translation(at) for s, at in parts]
    )


def booted(turn=35):
    shape, centre = from_mesh(boot())
    return scene(
        body(shape, 0, (0.03, centre[1], -0.6), turn=(0, turn, 0)), pitch=20, size=(640, 480)
    )


@pytest.mark.parametrize("with_depth", [False, True])
def test_a_free_form_is_closed_and_matches_its_outline(with_depth):
    found = lifted(booted(), with_depth)
    assert found.shapes[0].mesh.volume == pytest.approx(found.shapes[0].volume, rel=1e-3)
    assert overlap(found) > 0.92 and abs(found.bodies[0].clearance) < 1e-6


def leaky(mesh):
    for _ in range(6):
        mesh = mesh.subdivide()
    kept = np.random.default_rng(0).random(len(mesh.faces)) > 0.1
    return trimesh.Trimesh(mesh.vertices, mesh.faces[kept & (mesh.triangles_center[:, 1] > 1e-4)])


@pytest.mark.parametrize("with_depth", [False, True])
@pytest.mark.parametrize(
    "change",
    [
        lambda mesh: mesh.apply_scale(17).apply_translation((3, 4, 5)),
        lambda mesh: mesh.apply_transform(trimesh.transformations.euler_matrix(np.pi / 2, 0, 0)),
        lambda mesh: mesh.apply_transform(trimesh.transformations.euler_matrix(0.6, 2.1, -0.9)),
        leaky,
    ],
    ids=["scaled", "z up", "any pose", "dense and leaky"],
)
def test_a_supplied_mesh_is_registered(change, with_depth):
    truth = booted(140)
    mesh = change(boot())
    found = lifted(truth, with_depth, Extras({1: mesh}))
    assert overlap(found) > 0.9 and abs(found.bodies[0].clearance) < 1e-6
    if not with_depth:
        found = replace(
            found,
            bodies=(found.bodies[0].scaled(truth.camera.position[1] / found.camera.position[1]),),
        )
    points = found.bodies[0].placed(found.shapes[0].sample_surface(300)[0])
    true = truth.bodies[0]
    assert np.percentile(true.shape.distance((points - true.position) @ true.rotation), 90) < 0.012


@pytest.mark.parametrize("slant", [0, 0.6])
def test_a_row_in_the_photo_is_a_row_in_3d(slant):
    places = [(0.06 * i, 0.05, -0.9 + 0.06 * slant * i) for i in range(-2, 3)]
    truth = scene(*(body("box", (0.015, 0.1, 0.04), p) for p in places), pitch=3, height=0.07)
    x, _, z = lifted(truth).positions.T
    assert np.abs(z - np.polyval(np.polyfit(x, z, 1), x)).max() < 0.002


def test_overlaps_go_without_moving_outlines():
    truth = scene(
        *(body("sphere", 0.1, (0.097 * i, 0.05, -0.8)) for i in (-1, 0, 1)), size=(960, 640)
    )
    found = lifted(truth)
    radii = np.array([shape.radius for shape in found.shapes])
    assert (
        np.linalg.norm(np.diff(found.positions, axis=0), axis=1) > 0.997 * (radii[1:] + radii[:-1])
    ).all()
    assert overlap(found) > 0.93


def test_a_thin_object_keeps_its_number_and_gets_a_thickness():
    photo, labels, _ = photograph(still_life(4), 1)
    labels[150:260, 20] = 9
    found = lift(photo, labels, None, LiftSpec())
    assert found.numbers.tolist() == [1, 2, 3, 9]
    assert found.shapes[3].size.min() > 0.025 * found.shapes[3].size.max()


def test_picking_and_dropping_keep_the_numbers():
    truth = still_life(5)
    assert lifted(truth, drop=[2]).numbers.tolist() == [1, 3]
    assert lifted(truth, pick=[3, 2], drop=[2], objects={"1": {}}).numbers.tolist() == [3]
    with pytest.raises(InputError, match="no object 4, which '(pick|drop)' asks for"):
        lifted(truth, pick=[4])


def test_glass_can_ignore_its_depth():
    truth = still_life(6)
    photo, labels, depth = photograph(truth, 1)
    through = np.where(
        labels == 2, photograph(replace(truth, bodies=truth.bodies[:1]), 1)[2], depth
    )
    settings = LiftSpec(camera={"fov_deg": 40}, objects={"2": {"ignore_depth": True}})
    found = lift(photo, labels, Geometry(through), settings)
    assert found.positions == pytest.approx(truth.positions, abs=0.01)


def test_unseen_noisy_scenes_are_recovered():
    """The first scenes of benchmarks/lifting.py."""
    results = [lifting.measure(number) for number in range(6)]
    with_depth, without, _ = zip(*results, strict=True)
    assert np.median([angle for angle, _, _ in with_depth]) < 1
    assert np.median(np.concatenate([overlaps for _, overlaps, _ in with_depth])) > 0.85
    assert np.median([angle for angle, _, _ in without]) < 2
