"""`ground.at`, `ground.outline` and `ground.none`, and floors that a photo does not show."""

import json

import numpy as np
import pytest
from drawings import drawn, lift_drawing, photo_of
from helpers import G, push, read_video
from PIL import Image

from vimf_core.cli import main
from vimf_core.common import InputError
from vimf_core.export.report import take_report
from vimf_core.lift.check_picture import GRID_COLOUR, HORIZON_COLOUR, LONG_SIDE, check_picture
from vimf_core.lift.lift import lift
from vimf_core.lift.preview import object_colour
from vimf_core.scene.saved import read_scene, write_scene
from vimf_core.scene.spec import LiftSpec, Shot, checked, parse_spots

BALL = drawn([("ellipse", (290, 90, 350, 150))])
TWO_BALLS = drawn([("ellipse", (150, 270, 210, 330))], [("ellipse", (260, 280, 320, 340))])
TABLE = [(0.1, 0.55), (0.7, 0.55), (0.75, 0.85), (0.05, 0.85)]
AIRBORNE = {"1": {"airborne": True, "restitution": 0}}


def last_foot(take, index=0):
    """The spot in the photo under a body's centre at the end."""
    camera, end = take.rollout.scene.camera, take.rollout.positions[-1, index]
    return camera.project(end * (1, 0, 1))[0] / (camera.width, camera.height)


@pytest.mark.parametrize("pitch", [None, 0, 20])
@pytest.mark.parametrize("objects", [AIRBORNE, {"1": {"restitution": 0}}])
def test_a_thing_in_the_air_lands_at_the_given_spot(objects, pitch):
    found = lift_drawing(BALL, pitch, objects=objects, ground={"at": (0.5, 0.7)})
    take = push(found, {"object": 1, "action": "drop"})
    assert found.bodies[0].stands_on is None and take.rollout.positions[-1, 0, 1] < 0.051
    assert last_foot(take) == pytest.approx((0.5, 0.7), abs=0.01)


@pytest.mark.parametrize("pitch", [-25, 0, 12])
def test_nothing_lands_in_the_picture_on_a_floor_that_it_does_not_show(pitch):
    found = lift_drawing(BALL, pitch, objects=AIRBORNE)
    end = push(found).rollout.positions[-1, 0] + (0, 0.05, 0)
    assert not found.camera.contains(found.camera.project(end)[0])
    assert "'ground.at'" in found.doubts[0]


def test_a_floor_that_meets_a_wall_is_landed_on():
    photo = photo_of(BALL)
    photo[380:] //= 2
    found = lift(photo, BALL, None, LiftSpec(camera={"pitch_deg": 5}, objects=AIRBORNE))
    assert 380 / 480 < last_foot(push(found))[1] < 1 and not found.doubts


def test_without_a_floor_each_thing_stays_until_it_is_hit_and_then_falls_freely():
    found = lift_drawing(TWO_BALLS, ground={"none": True})
    assert not np.ptp(push(found).rollout.positions, axis=0).any() and not found.doubts
    dropped = push(found, {"object": 1, "action": "drop"}, seconds=3)
    travel = dropped.rollout.positions[-1] - found.positions
    assert travel[:, 1] == pytest.approx([-G * 9 / 2, 0], rel=1e-3)
    report = take_report(dropped)
    assert report["met"] and report["what_happens"].endswith("falls and leaves the frame.")
    assert report["surroundings"]["floor"] is None
    assert [each["stands_on"] for each in report["objects"]] == [None, None]
    hit = push(found, {"object": 1, "velocity": (2, 0, 0)}, seconds=1).rollout
    assert (hit.positions[-1, :, 1] < -2).all()


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (3, 2, 1, 0), (0, 1, 3, 2)])
def test_a_thing_that_is_pushed_past_the_outline_falls(order, tmp_path):
    found = lift_drawing(TWO_BALLS, 25, ground={"outline": [TABLE[k] for k in order]})
    write_scene(found, tmp_path / "table.vimf")
    for each in (found, read_scene(tmp_path / "table.vimf")):
        rollout = push(each, {"object": 2, "direction": "right", "speed": 1}, seconds=2).rollout
        leaves = rollout.positions[(rollout.positions[:, 1, 1] < 0.049).argmax(), 1] * (1, 0, 1)
        assert 0.7 < each.camera.project(leaves)[0][0] / 640 < 0.8
        assert rollout.positions[-1, 1, 1] < -5 and not np.ptp(rollout.positions[:, 0], 0).any()


def test_a_notch_in_the_outline_is_a_gap():
    notched = [
        *TABLE[:2],
        (0.75, 0.85),
        (0.6, 0.85),
        (0.6, 0.6),
        (0.52, 0.6),
        (0.52, 0.85),
        TABLE[3],
    ]
    found = lift_drawing(TWO_BALLS, 25, ground={"outline": notched})
    rays = found.camera.rays(
        np.array([(0.3, 0.8), (0.56, 0.8), (0.56, 0.57), (0.65, 0.8)]) * (640, 480)
    )
    points = found.camera.position - rays * found.camera.position[1] / rays[:, 1:2]
    assert found.surroundings.covers(points).tolist() == [True, False, True, True]


def test_what_falls_behind_the_table_is_hidden_by_it(tmp_path):
    Image.fromarray(photo_of(TWO_BALLS)).save(tmp_path / "photo.png")
    Image.fromarray(TWO_BALLS).save(tmp_path / "masks.png")
    shot = {
        "image": "photo.png",
        "masks": "masks.png",
        "camera": {"pitch_deg": 25},
        "ground": {"outline": [(-1, 0.55), (2, 0.55), (2, 1.5), (-1, 1.5)]},
        "pushes": [{"object": 1, "direction": "forward", "speed": 0.5}],
        "video": {"width": 320, "frames": 25, "time_scale": 1.5},
    }
    (tmp_path / "shot.json").write_text(json.dumps(shot))
    assert main(["run", str(tmp_path / "shot.json"), "-o", str(tmp_path / "out")]) == 0
    draft = read_video(tmp_path / "out" / "draft.mp4").astype(int)
    red = (draft[..., 0] > 1.6 * draft[..., 1]).sum(axis=(1, 2))
    arrays = np.load(tmp_path / "out" / "rollout.npz")
    under = (arrays["positions"][:, 0, 1] < -0.08) & (arrays["pixels"][:, 0, 1] < 224)
    assert red[0] > 500 and under.any() and not red[under].any()
    assert Image.open(tmp_path / "out" / "check.png").width > LONG_SIDE


@pytest.mark.parametrize("simulator", ["contact", "teacher"])
@pytest.mark.parametrize(
    "ground",
    [{"none": True}, {"outline": [[-0.3, 0, -1], [0.3, 0, -1], [0.3, 0, 1], [-0.3, 0, 1]]}],
)
def test_plain_bodies_take_the_same_keys(ground, simulator, tmp_path):
    ball = {"shape": "sphere", "size": [0.1] * 3}
    bodies = [
        ball | {"position": [0, 0.05, z], "velocity": [v, 0, 0]} for z, v in ((0, 1), (0.5, 0))
    ]
    shot = {"bodies": bodies, "ground": ground, "video": {"frames": 49, "time_scale": 1}}
    (tmp_path / "shot.json").write_text(json.dumps(shot))
    arguments = ["simulate", str(tmp_path / "shot.json"), "-o", str(tmp_path)]
    assert main([*arguments, "--simulator", simulator]) == 0
    heights = np.load(tmp_path / "rollout.npz")["positions"][-1, :, 1]
    assert heights[0] < -5 and heights[1] == pytest.approx(0.05, abs=1e-3)


@pytest.mark.parametrize(
    ("ground", "message"),
    [
        ({"none": True, "at": [0.5, 0.9]}, "no ground"),
        ({"endless": True, "outline": TABLE}, "no 'outline'"),
        ({"outline": TABLE[:2]}, "at least 3"),
        ({"at": [320, 400]}, "shares of the photo"),
        ({"at": [0.5, 0, 0.9]}, "spots"),
    ],
)
def test_keys_that_cannot_be_meant_are_refused(ground, message):
    with pytest.raises(InputError, match=message):
        checked(Shot, {"image": "a.png", "masks": "b.png", "ground": ground}, "The shot")


def test_spots_that_show_no_ground_are_refused():
    with pytest.raises(InputError, match="above the horizon"):
        lift_drawing(BALL, 0, ground={"at": (0.5, 0.4)})
    with pytest.raises(InputError, match="its foot is above the horizon"):
        lift_drawing(BALL, 0, objects={"1": {"stands_on": "ground"}})
    with pytest.raises(InputError, match="no area"):
        lift_drawing(TWO_BALLS, ground={"outline": [(0.1, 0.8), (0.5, 0.8), (0.9, 0.8)]})


@pytest.mark.parametrize(
    "text", ["0.1, 0.9, .8, 1", "[[0.1,0.9], [0.8,1]]", "0.1 0.9;\n0.8\u00a01"]
)
def test_spots_as_people_type_them(text):
    assert parse_spots(text, "spots") == [(0.1, 0.9), (0.8, 1)]
    with pytest.raises(InputError, match="two shares"):
        parse_spots(text + " 3", "spots")


def test_the_check_picture_shows_the_horizon_the_ground_and_both_views():
    def near(picture, colour):
        return np.abs(picture.astype(int) - colour).max(axis=2) < 70

    found = lift_drawing(TWO_BALLS, 10)
    picture, scale = check_picture(found), LONG_SIDE / 640
    front, side = picture[:, :LONG_SIDE], picture[:, LONG_SIDE:]
    horizon = scale * (240 - found.camera.focal[1] * np.tan(np.radians(10)))
    assert near(front, HORIZON_COLOUR).sum(axis=1).argmax() == pytest.approx(horizon, abs=2)
    assert np.nonzero(near(front, GRID_COLOUR))[0].min() > horizon
    assert near(side, 0.8 * object_colour(2)).sum() > 2000
    floorless = check_picture(lift_drawing(TWO_BALLS, 10, ground={"none": True}))
    assert not near(floorless, GRID_COLOUR).any()
    assert len(check_picture(lift_drawing(BALL, 10, objects=AIRBORNE))) > len(floorless)
