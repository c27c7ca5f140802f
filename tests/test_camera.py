"""The camera, as one photo tells it."""

import json

import numpy as np
import pytest
from drawings import SHOE, SIZE, drawn, photo_of
from helpers import body, scene
from PIL import ExifTags, Image, ImageDraw
from scipy.interpolate import PchipInterpolator
from scipy.spatial.transform import Rotation

from vimf_core.cli import main
from vimf_core.example.studio import photograph
from vimf_core.geometry.camera import Camera
from vimf_core.lift.camera.interpolation import monotone_cubic
from vimf_core.lift.camera.rims import rim_scores
from vimf_core.lift.depth import Geometry
from vimf_core.lift.lift import lift
from vimf_core.lift.outline import outlines
from vimf_core.scene.spec import LiftSpec


def crates(pitch, seed):
    """The edges of boxes that share one yaw, all around the middle of the view."""
    random, camera = np.random.default_rng(seed), Camera.from_lens(*SIZE, 55).pitched(pitch)
    yaw = random.uniform(0.3, 1.2)
    axes = np.array([(np.cos(yaw), 0, np.sin(yaw)), (0, 1, 0), (-np.sin(yaw), 0, np.cos(yaw))])
    picture = Image.new("RGB", (4 * SIZE[0], 4 * SIZE[1]), "grey")
    for corner in camera.rays(random.random((14, 2)) * SIZE):
        for axis in axes:
            ends = 4 * camera.project(np.array([corner, corner + 0.3 * axis]))[0]
            ImageDraw.Draw(picture).line(ends.ravel().tolist(), "black", 12)
    return np.array(picture.reduce(4))


@pytest.mark.parametrize("pitch", [-22, 0, 24, 45])
@pytest.mark.parametrize("seed", range(2))
def test_vanishing_lines_give_the_pitch_and_the_lens(pitch, seed):
    top = 390 if pitch >= 0 else 200
    labels = drawn([("ellipse", (290, top, 350, top + 60))])
    photo = np.where(labels[..., None], photo_of(labels), crates(pitch, seed))
    found = lift(photo, labels, None, LiftSpec())
    assert found.camera.pitch_deg == pytest.approx(pitch, abs=6)
    assert not pitch or found.camera.fov_deg == pytest.approx(55, abs=8)
    assert found.bodies[0].stands_on == (None if pitch < -20 else 0)
    assert ("looks up" in found.notes[0]) == (round(found.camera.pitch_deg) < 0)


@pytest.mark.parametrize("seed", range(6))
def test_a_free_form_leaves_the_camera_at_the_usual_view(seed):
    random = np.random.default_rng(seed)
    angles = np.linspace(0, 2 * np.pi, 14, endpoint=False)
    radii = random.uniform(0.7, 1.3, 14) * np.resize((130, 60), 14)
    star = (320, 260) + radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    labels = drawn([("polygon", star.ravel().tolist())])
    assert -5 < lift(0 * photo_of(labels), labels, None, LiftSpec()).camera.pitch_deg < 20


def test_balls_that_are_strewn_at_one_size_are_seen_from_above():
    places = np.mgrid[-0.2:0.3:0.2, -0.14:0.2:0.14].reshape(2, -1).T
    places += np.random.default_rng(0).uniform(-0.02, 0.02, places.shape)
    balls = (body("sphere", 0.06, (x, 0.03, z)) for x, z in places)
    photo, labels, _ = photograph(scene(*balls, pitch=90, height=0.9, size=SIZE), 1)
    assert lift(photo, labels, None, LiftSpec()).camera.pitch_deg > 70


@pytest.mark.parametrize(("millimetres", "fov"), [(26, 65.3), (100, 18.9)])
def test_exif_gives_the_lens_unless_the_shot_does(millimetres, fov, tmp_path):
    labels, exif = drawn(SHOE), Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLengthIn35mmFilm] = millimetres
    Image.fromarray(photo_of(labels)).save(tmp_path / "photo.jpg", exif=exif)
    Image.fromarray(labels).save(tmp_path / "masks.png")
    for camera, wanted in (({}, fov), ({"fov_deg": 30}, 30)):
        shot = {"image": "photo.jpg", "masks": "masks.png", "camera": camera}
        (tmp_path / "shot.json").write_text(json.dumps(shot))
        assert main(["simulate", str(tmp_path / "shot.json"), "-o", str(tmp_path)]) == 0
        report = json.loads((tmp_path / "report.json").read_text())
        assert report["camera"]["fov_deg"] == pytest.approx(wanted, abs=0.3)


@pytest.mark.parametrize("fov", [40, 55, 70])
def test_upright_walls_give_the_lens_of_measured_depth(fov):
    blocks = (
        body("box", (0.2, 0.12, 0.1), (x, 0.06, -0.6), turn=(0, 40 * x, 0)) for x in (-0.12, 0.12)
    )
    truth = scene(*blocks, fov=fov, pitch=40, height=0.55, size=SIZE)
    photo, labels, depth = photograph(truth, 1)
    found = lift(photo, labels, Geometry(depth), LiftSpec())
    assert found.camera.fov_deg == pytest.approx(fov, abs=4)
    assert found.camera.pitch_deg == pytest.approx(40, abs=3)


@pytest.mark.parametrize("descent", [30, 50, 80])
def test_a_rim_within_a_mask_tells_the_angle_of_view(descent):
    labels = drawn([("rectangle", (220, 130, 420, 350))])
    photo, half = Image.fromarray(photo_of(labels)), 80 * np.sin(np.radians(descent))
    ImageDraw.Draw(photo).ellipse((240, 240 - half, 400, 240 + half), "black")
    pitches = np.arange(0, 91, 2)
    cameras = [Camera.from_lens(*SIZE).pitched(pitch) for pitch in pitches]
    scores = rim_scores(photo, outlines(labels), cameras)
    assert scores[descent // 2] > scores.max() - 0.1 and scores[descent // 2] > scores[0] + 3
    assert np.abs(pitches[scores > scores.max() - 0.1] - descent).max() < 25


def test_scores_are_interpolated_as_scipy_does():
    random = np.random.default_rng(0)
    knots, values = np.sort(random.random(10)), random.normal(size=(200, 10))
    values[:50] = values[:50].round()
    at = np.linspace(knots[0], knots[-1], 99)
    expected = PchipInterpolator(knots, values, axis=1)(at)
    assert monotone_cubic(knots, values, at) == pytest.approx(expected)


def test_a_camera_is_rolled_and_then_pitched():
    turn = Rotation.from_euler("zx", (-7, -33), degrees=True).as_matrix()
    assert Camera.from_lens(*SIZE).pitched(33, 7).rotation == pytest.approx(turn)
