"""Every action with every kind of aim, on odd scenes, ends in a finite take or in a message."""

import json
from dataclasses import replace
from random import Random

import numpy as np
import pytest
import trimesh
from helpers import body, scene

from vimf_core.common import InputError
from vimf_core.direct.direct import direct
from vimf_core.direct.photo_paths import photo_paths
from vimf_core.export.report import shot_report
from vimf_core.geometry.shapes import from_mesh
from vimf_core.scene.framing import make_clip
from vimf_core.scene.spec import SurfaceSpec, TakeSpec, VideoSpec, checked


def pair(shape="box", size=0.1, at=(-0.1, 0.05, -1), other=(0.1, 0.05, -1), view=None, **spec):
    return scene(body(shape, size, at, **spec), body("box", 0.1, other), **view or {})


SCENES = {
    "plain": pair,
    "stacked": lambda: pair(at=(0.1, 0.15, -1)),
    "underneath": lambda: pair("cylinder", other=(-0.1, 0.15, -1)),
    "touching": lambda: pair("sphere", at=(0, 0.05, -1)),
    "held": lambda: pair("sphere", at=(-0.1, 0.3, -1), held=True),
    "flying": lambda: pair(at=(-0.1, 0.3, -1), velocity=(-3, 2, 0), spin=(0, 0, 30)),
    "target overhead": lambda: pair("sphere", other=(0.1, 30, -1)),
    "target far off": lambda: pair(other=(9000, 0.05, -1)),
    "no friction": lambda: pair("sphere", friction=0, rolling_friction=0, restitution=1),
    "no friction, a box": lambda: pair(friction=0),
    "glue": lambda: replace(pair(friction=10, rolling_friction=1), ground=SurfaceSpec(friction=10)),
    "a grain": lambda: pair("sphere", 1e-3, (-0.1, 5e-4, -1)),
    "a house": lambda: pair(size=20, at=(-11, 10, -1)),
    "a sheet": lambda: pair(size=(0.1, 1e-3, 0.1), at=(-0.1, 5e-4, -1)),
    "a log": lambda: pair("cylinder", turn=(0, 0, 90)),
    "a cone": lambda: pair(from_mesh(trimesh.creation.cone(0.05, 0.1, 8))[0]),
    "behind the camera": lambda: pair(at=(-0.1, 0.05, 1)),
    "beside the camera": lambda: pair(at=(-0.3, 0.05, 0), view={"pitch": 0, "height": 0.05}),
    "side on": lambda: pair("sphere", view={"pitch": 0, "height": 0.05}),
    "from above": lambda: pair(at=(0, 0.05, 0), other=(0.2, 0.05, 0), view={"pitch": 90}),
    "looking up": lambda: pair(view={"pitch": -60, "fov": 160, "height": 0}),
}
ACTIONS = ("push", "topple", "drop", "throw", "spin")
AIMS = (
    {},
    {"toward": 2},
    {"direction": "back"},
    {"direction": "right", "distance": 1e-4},
    {"direction": "forward", "distance": 1000},
    {"to": (0.5, 0.5)},
    {"to": (3, -2)},
    {"to": (-2, 3)},
    {"velocity": (0, 0, 0)},
    {"spin": (0, 50, 0)},
)
EXTRAS = ({}, {}, {}, {"speed": 0}, {"speed": 200}, {"at_s": 0.02}, {"at_s": 100})


def aimed(name, action, aim, random):
    """Whether the push was taken."""
    world, push = SCENES[name](), {"object": 1, "action": action} | aim | random.choice(EXTRAS)
    settings = {"pushes": [push] * random.choice([1, 1, 1, 2]), "variation": random.choice([0, 1])}
    print(name, settings)
    try:
        spec = checked(TakeSpec, settings, "The take")
        take = direct(world, spec, random.choice([0, 0.05, 0.05, 0.05]))
        clip = make_clip(take.rollout, VideoSpec(width=64, frames=5))
    except InputError:
        return False
    assert all(np.isfinite(pose).all() for pose in clip.poses)
    json.dumps([shot_report(take, clip), photo_paths(take.rollout)], allow_nan=False)
    return True


@pytest.mark.parametrize("action", ACTIONS)
def test_every_aim_ends_in_a_take_or_a_message(action):
    random = Random(action)
    scenes = random.sample(sorted(SCENES), len(AIMS))
    taken = [aimed(name, action, aim, random) for name, aim in zip(scenes, AIMS, strict=True)]
    assert sum(taken) > len(AIMS) / 2


def test_a_body_beside_the_camera_can_be_sent_to_a_spot():
    spec = TakeSpec(pushes=[{"object": 1, "to": (0.5, 0.5), "at_s": 0.02}])
    assert direct(SCENES["beside the camera"](), spec, 0.05).pushes[0]["velocity"][0] > 0
