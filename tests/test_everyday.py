"""Ordinary photos, the wishes made on them, and filmed clips."""

import everyday
import films
import numpy as np
import pytest
from helpers import shared

from vimf_core.common import InputError
from vimf_core.direct.course import TIPPED, tilts
from vimf_core.direct.shot import filmed
from vimf_core.lift.shot import scene_of
from vimf_core.scene.files import read_shot


@pytest.fixture(scope="module")
def results():
    return list(map(everyday.lifted, everyday.photo_folders(shared("everyday"), "tuning")))


def test_the_pitch_beats_a_constant_and_is_doubted_when_it_is_far_off(results):
    offs = np.array([result.off_deg() for result in results])
    doubted = np.array([any("pitch" in d for d in result.scene.doubts) for result in results])
    assert (offs <= 5).mean() >= 0.8 and (offs > 25).mean() <= 0.05
    assert doubted[offs > 25].all()
    assert np.mean([bool(r.scene.doubts) for r in results if r.off_deg() <= 5]) <= 0.5


def test_supports_and_round_things_are_recognised(results):
    objects = [pair for result in results for pair in result.objects]
    supports = [(label["stands_on"], body.stands_on) for label, body in objects]
    assert np.mean([a == b for a, b in supports if a not in (0, "hangs")]) >= 0.8
    assert np.mean([b == 0 for a, b in supports if a == 0]) >= 0.95
    rounds = [
        everyday.is_round(*pair) for pair in objects if pair[0]["form"] in everyday.ROUND_FORMS
    ]
    assert np.mean(rounds) >= 0.85


def test_no_object_is_lost_and_none_moves_unpushed(results):
    for result in results:
        assert set(map(str, result.scene.numbers)) == set(result.truth["objects"])
        assert not everyday.moves_unpushed(result.scene)


def _tips(rollout, side):
    return tilts(rollout)[-1, 0] > TIPPED and side * np.diff(rollout.positions[[0, -1], 0, 0]) > 0


def _stays_upright(rollout):
    return tilts(rollout)[:, 0].max() < TIPPED / 4


WISHES = {
    "teapot": lambda r: _stays_upright(r) and np.abs(r.spins[0, 0]).argmax() == 1,
    "can": lambda r: _stays_upright(r) and r.scene.shapes[0].kind == "cylinder",
    "books": lambda r: r.positions[-1, 0, 1] < r.positions[0, 1, 1] and r.scene.bodies[0].stands_on,
    "apple": lambda r: len(r.scene.bodies) == 1 and r.positions[-1, 0, 1] < -5,
    "sneaker": lambda r: _stays_upright(r) and r.positions[0, 0, 1] > 3 * r.positions[-1, 0, 1],
    "soccer": lambda r: r.falling[0, 0] and r.positions[-1, 0, 0] < r.positions[0, 0, 0] - 0.2,
    "rose": lambda r: _tips(r, 1),
    "vase": lambda r: _tips(r, -1),
}


@pytest.mark.parametrize("name", WISHES)
def test_a_wish_gets_its_event_with_no_hint(name):
    folder = shared(f"wishes/{name}")
    shot = read_shot(folder / "shot.json")
    take = filmed(shot, scene_of(shot, folder), folder)[0]
    assert take.pushes[0]["met"] and WISHES[name](take.rollout)


@pytest.mark.parametrize("name", ["carrom_headon", "cone_ramp", "cylinder_slope"])
def test_a_film_shows_its_event(name):
    fitted = films.results(shared(f"films/{name}"))[1]
    assert films.EVENTS[name](fitted) and fitted.error < 0.7


def fault(name):
    folder = shared(f"faults/{name}")
    return scene_of(read_shot(folder / "shot.json"), folder)


def test_the_failing_inputs():
    can = fault("standing_can").bodies[0]
    assert can.shape.kind == "cylinder" and can.rotation[1, 1] > 0.999
    assert len(fault("paint_bucket").bodies) == 4
    assert [body.stands_on for body in fault("colour_layer").bodies] == [0, 1, 2]
    for name in ("exif_90", "exif_180"):
        with pytest.raises(InputError, match="EXIF"):
            fault(name)
