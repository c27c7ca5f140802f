"""The bodies that everyday outlines become, and the materials of standard articles."""

import numpy as np
import pytest
from drawings import FLOWER, SHOE, TEAPOT, drawn, lift_drawing
from helpers import G, body, scene, simulate, velocities
from photos import outline_iou
from test_lift import lifted

from vimf_core.direct.course import tilts
from vimf_core.example.studio import nearest_bodies
from vimf_core.lift.shapes.sheets import Sheet
from vimf_core.simulate.pgds import roll_out

CAN = [("rounded_rectangle", (260, 160, 380, 380), {"radius": 14})]


def shown(found):
    return nearest_bodies(found.camera, found.shapes, found.positions, found.rotations)[0] >= 0


@pytest.mark.parametrize(
    "objects", [{}, {"1": {"shape": "cylinder"}}, {"1": {"material": "full can"}}]
)
@pytest.mark.parametrize("pitch", [0, 6, 14])
def test_a_can_is_a_standing_cylinder(pitch, objects):
    (can,) = lift_drawing(drawn(CAN), pitch, objects=objects).bodies
    assert can.shape.kind == "cylinder" and can.rotation[1, 1] > 0.999
    assert can.shape.size[1] / can.shape.size[0] == pytest.approx(220 / 120, rel=0.15)


@pytest.mark.parametrize("pitch", [3, 15, 30])
@pytest.mark.parametrize("parts", [TEAPOT, SHOE, FLOWER], ids=["teapot", "shoe", "flower"])
def test_a_free_form_keeps_its_outline_and_stands_when_it_is_woken(parts, pitch):
    found = lift_drawing(drawn(parts), pitch)
    assert outline_iou(found)[0] > 0.82
    assert found.shapes[0].size[2] > 0.4 * found.shapes[0].size[:2].min()
    assert np.degrees(tilts(roll_out(found, [[]], 0.7, sleep=False)[0]).max()) < 6


def test_a_teapot_is_round_and_keeps_its_handle_and_spout():
    found = lift_drawing(drawn(TEAPOT), 3)
    width, _, depth = found.shapes[0].size
    assert depth / width == pytest.approx(190 / 330, rel=0.1)
    handle, hole, spout = shown(found)[[278, 278, 245], [160, 200, 465]]
    assert handle and spout and not hole


def test_a_stem_of_two_pixels_stays_whole():
    assert shown(lift_drawing(drawn(FLOWER), 5))[75:415].any(axis=1).all()


@pytest.mark.parametrize("seed", range(10))
def test_a_relief_of_any_mask_is_closed_and_has_its_area(seed):
    random = np.random.default_rng(seed)
    mask = drawn([("polygon", random.uniform(20, 460, 12).tolist())]) > 0
    sheet = Sheet.of(mask, np.zeros(2))
    mesh = sheet.closed(*(np.insert(sheet.pixels * (1, -1), 2, z, axis=1) for z in (1, 0)))
    assert np.abs(mesh.area_faces @ mesh.face_normals).max() < 1e-6
    assert 0.95 * mask.sum() < mesh.volume < 1.05 * mask.sum() + 3000


@pytest.mark.parametrize("thickness", [0.25, 2])
@pytest.mark.parametrize("pitch", [5, 35, 90])
@pytest.mark.parametrize("kind", ["box", "sphere", "cylinder"])
def test_thickness_changes_the_volume_and_never_the_outline(kind, pitch, thickness):
    far, high = 0.8 * np.cos(np.radians(pitch)), 0.8 * np.sin(np.radians(pitch)) + 0.05
    truth = scene(body(kind, 0.1, (0, 0.05, -far), turn=(0, 25, 0)), pitch=pitch, height=high)
    found = lifted(truth, objects={"1": {"thickness": thickness}})
    assert outline_iou(found)[0] > 0.92
    width = found.camera.project(found.positions[0])[1] / 0.8
    assert (found.shapes[0].volume / width**3 > truth.shapes[0].volume) == (thickness > 1)


def test_look_alikes_get_one_size_and_one_mass_and_others_do_not():
    discs = [(60, 60, 78, 78), (300, 230, 319, 248), (500, 100, 540, 140)]
    objects = {str(number): {"shape": "cylinder"} for number in (1, 2, 3)}
    found = lift_drawing(drawn(*([("ellipse", box)] for box in discs)), 90, objects=objects)
    first, second, third = (each.mass for each in found.bodies)
    assert first == second < third / 3


@pytest.mark.parametrize(
    ("material", "shape", "size", "grams"),
    [
        ("tennis ball", "sphere", 0.067, (56, 59.4)),
        ("Table-tennis ball", "sphere", 0.04, (2.67, 2.77)),
        ("football", "sphere", 0.22, (410, 450)),
        ("basketball", "sphere", 0.242, (580, 620)),
        ("puck", "cylinder", (0.0762, 0.0254, 0.0762), (156, 170)),
        ("empty_can", "cylinder", (0.066, 0.115, 0.066), (12, 16)),
        ("full_can", "cylinder", (0.066, 0.115, 0.066), (340, 380)),
    ],
)
def test_standard_articles_weigh_what_their_rules_say(material, shape, size, grams):
    assert grams[0] <= 1000 * body(shape, size, (0, 1, 0), material=material).mass <= grams[1]


@pytest.mark.parametrize(
    ("material", "size", "drop", "rebound"),
    [
        ("tennis_ball", 0.067, 2.54, (1.35, 1.47)),
        ("table_tennis_ball", 0.04, 0.305, (0.24, 0.26)),
        ("basketball", 0.242, 1.8, (1.035, 1.085)),
    ],
)
def test_balls_rebound_as_their_rules_say(material, size, drop, rebound):
    rollout = simulate(body("sphere", size, (0, drop + size / 2, 0), material=material), seconds=2)
    heights = rollout.sample(np.linspace(1.1 * np.sqrt(2 * drop / G), 2, 500))[0][:, 0, 1]
    assert rebound[0] < heights.max() - size / 2 < rebound[1]


def test_a_hollow_ball_settles_into_a_roll_at_three_fifths_of_its_speed():
    ball = body("sphere", 0.22, (0, 0.11, 0), (2, 0, 0), material="football", rolling_friction=0)
    assert velocities(simulate(ball, seconds=1), 0.8)[0, 0] == pytest.approx(1.2, rel=0.01)


def test_an_article_gives_the_scene_its_size_unless_that_is_known():
    labels = drawn([("ellipse", (100, 300, 160, 360))], CAN)
    objects = {"1": {"material": "tennis_ball"}}
    assert lift_drawing(labels, objects=objects).bodies[0].mass == pytest.approx(0.0577)
    assert lift_drawing(labels, objects=objects, size_m=1).shapes[1].size.max() == pytest.approx(1)
