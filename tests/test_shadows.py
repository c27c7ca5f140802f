"""The shadows that moving bodies cast on the ground and on each other."""

import numpy as np
import pytest
from helpers import body, scene

from vimf_core.geometry.frame import at_pixels
from vimf_core.render import shadows as casting
from vimf_core.render.lamp import Lamp
from vimf_core.render.shadows import LONG_SIDE, shadows


@pytest.mark.parametrize("lamp", [None, Lamp((0.2, -0.8), 0.15)])
def test_a_box_darkens_the_ground_at_its_corner_also_with_the_lamp_before_it(lamp):
    box = body("box", (0.2, 0.04, 0.1), (0, 0.02, -0.6))
    world = scene(box, size=(LONG_SIDE, 200), pitch=25)
    ground = shadows(world.camera, world.posed(), np.ones(1), lamp).ground
    corner, away = world.camera.project(np.array([(0.09, 0, -0.555), (0.15, 0, -0.45)]))[0]
    assert at_pixels(ground, corner) > 0.25 and at_pixels(ground, away) < 0.01


@pytest.mark.parametrize("seed", range(8))
def test_leaving_out_the_balls_that_cannot_reach_a_body_changes_no_shade(seed, monkeypatch):
    random = np.random.default_rng(seed)
    places = random.uniform((-0.15, 0.03, -0.8), (0.15, 0.2, -0.55), (6, 3))
    kinds = random.choice(["sphere", "box", "cylinder"], 6)
    world = scene(*(body(str(kind), 0.06, at) for kind, at in zip(kinds, places, strict=True)))
    lamp = Lamp(tuple(random.uniform(-1, 1, 2)), 0.6)
    arguments = world.camera, world.posed(), np.array([1, 1, 0.5, 1, 0, 0]), lamp
    few = shadows(*arguments).bodies
    others = np.array([np.delete(np.arange(6, dtype=np.int32), k) for k in range(6)])
    monkeypatch.setattr(casting, "_neighbours", lambda *_: others)
    assert few.any() and np.abs(shadows(*arguments).bodies - few).max() < 1e-6
