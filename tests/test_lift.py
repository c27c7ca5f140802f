"""Lifts rendered pictures of known scenes."""

from dataclasses import replace

import numpy as np
import pytest
import trimesh
from helpers import body, scene
from scipy.spatial.transform import Rotation

from vimf_core.common import InputError
from vimf_core.example.studio import photograph
from vimf_core.lift.ground import Geometry
from vimf_core.lift.lift import lift
from vimf_core.lift.preview import numbered_preview, object_colour
from vimf_core.scene.rays import nearest_bodies
from vimf_core.scene.shape import from_mesh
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


def lifted(truth, with_depth=False, **settings):
    photo, labels, depth = photograph(truth, 1)
    camera = {"fov_deg": truth.camera.fov_deg}
    if with_depth:
        noisy = depth * np.random.default_rng(0).normal(1, 0.002, depth.shape)
        return lift(photo, labels, Geometry(noisy), LiftSpec(camera=camera, **settings))
    camera["pitch_deg"] = truth.camera.pitch_deg
    size = max(shape.size.max() for shape in truth.shapes)
    return lift(photo, labels, None, LiftSpec(camera=camera, size_m=size, **settings))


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
    zoom = 1 if with_depth else truth.camera.position[1] / found.camera.position[1]
    assert zoom == pytest.approx(1, abs=0.06)
    assert zoom * found.positions == pytest.approx(truth.positions, abs=0.01)
    assert overlap(found) > 0.95
    assert all(abs(each.clearance) < 1e-6 for each in found.bodies)


def test_gravity_is_the_grounds_normal_under_a_rolled_camera():
    truth = still_life(20)
    rolled = truth.camera.rotation @ Rotation.from_euler("z", 12, degrees=True).as_matrix()
    found = lifted(replace(truth, camera=replace(truth.camera, rotation=rolled)), with_depth=True)
    assert found.camera.rotation[1] == pytest.approx(rolled[1], abs=0.01)
    assert found.camera.position == pytest.approx(truth.camera.position, abs=0.005)


def test_unusable_depth_is_set_aside_with_a_note():
    photo, labels, depth = photograph(still_life(1), 1)
    found = lift(photo, labels, Geometry(np.where(labels, depth, np.inf)), LiftSpec())
    assert "no ground" in found.notes[0]
    assert overlap(found) > 0.85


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
    with pytest.raises(InputError, match="hold only 1, 2"):
        lifted(truth, objects={"7": {}})


def test_the_preview_marks_each_object():
    found = lifted(still_life(3))
    preview = numbered_preview(found)
    centres = found.camera.project(found.positions)[0] * preview.shape[1] / found.camera.width
    for number, (x, y) in enumerate(centres.astype(int), 1):
        assert preview[y, x - 13] == pytest.approx(object_colour(number), abs=1)
        assert preview[y - 8 : y + 8, x - 6 : x + 6].max(axis=2).min() < 40
