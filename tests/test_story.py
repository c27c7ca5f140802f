"""The sentence for the video prompt says only what the clip shows."""

from dataclasses import replace

import numpy as np
import pytest
import telling
import trimesh
from helpers import body, push, scene, shared
from story_check import false_claims

from vimf_core.direct.colours import object_colours
from vimf_core.direct.story import what_happens
from vimf_core.geometry.shapes import from_mesh
from vimf_core.lift.masks import read_mask
from vimf_core.scene.files import read_photo
from vimf_core.scene.framing import make_clip
from vimf_core.scene.spec import MoveSpec, VideoSpec

NAMES = ("fig", "jar", "kettle", "lamp", "mug", "nut", "pot")
EGG = from_mesh(trimesh.creation.icosphere(2).apply_scale((0.03, 0.024, 0.024)))[0]
THINGS = (
    ("sphere", (0.05, 0.05, 0.05), 0),
    ("box", (0.05, 0.05, 0.05), 0),
    ("box", (0.08, 0.02, 0.06), 0),
    ("box", (0.015, 0.1, 0.04), 0),
    ("cylinder", (0.035, 0.1, 0.035), 0),
    ("cylinder", (0.04, 0.08, 0.04), 90),
    (EGG, None, 0),
)


def random_clip(seed):
    """Things in a row, some stacked or in the air, with one or two pushes and any clip."""
    random, bodies, x = np.random.default_rng(seed), [], -0.2
    for name in NAMES[: random.integers(1, 6)]:
        shape, size, lying = THINGS[random.integers(len(THINGS))]
        thing = body(shape, size, (x, 0, random.normal(-0.8, 0.01)), turn=(lying, 0, 0), name=name)
        foot, under = random.choice([0, 0.1], p=[0.9, 0.1]), bodies[-1] if bodies else None
        if under and under.resting and under.shape.kind == "box" and random.random() < 0.4:
            foot = under.position[1] + under.shape.size[1] / 2
            thing = replace(thing, position=under.position * (1, 0, 1))
        position = thing.position + (0, foot - thing.clearance, 0)
        bodies.append(replace(thing, position=position, resting=foot != 0.1))
        x += random.uniform(0.085, 0.12)
    pushes = []
    for at_s in (0, random.uniform(0.1, 0.6))[: random.integers(1, 3)]:
        action = random.choice(["push", "push", "push", "topple", "throw", "drop", "spin"])
        way = random.choice(["right", "right", "right", "left", "forward", "back"])
        speed = float(np.exp(random.uniform(np.log(0.1), np.log(2))))
        aim = {} if action in ("drop", "spin") else {"direction": way, "speed": speed}
        number = int(random.integers(min(len(bodies), 2))) + 1
        pushes.append({"object": number, "action": action, "at_s": at_s, **aim})
    take = push(scene(*bodies, pitch=random.choice([10, 17, 24])), *pushes, seconds=1.5)
    pace = ("auto", 0.1, 0.3, 1)[random.integers(4)]
    move = MoveSpec(dolly=random.choice([0, 0, 0.3]), pan_deg=random.choice([0, 0, 10]))
    return make_clip(take.rollout, VideoSpec(width=320, frames=37, time_scale=pace), move)


@pytest.mark.parametrize("seed", [*range(40), 115, 232])
def test_every_clause_is_borne_out_by_the_poses(seed):
    clip = random_clip(seed)
    assert not false_claims(what_happens(clip), clip), what_happens(clip)


def test_most_everyday_things_get_their_labelled_colour():
    folders = sorted(path.parent for path in shared("everyday").glob("*/truth.json"))
    named, right = telling.colour_scores(telling.colours(folders))
    assert named >= 0.6 and right >= 0.9


@pytest.mark.parametrize("name", ["sneaker", "sloth"])
def test_a_pale_coloured_thing_is_not_called_white(name):
    folder = shared(f"wishes/{name}")
    photo, labels = read_photo(folder / "photo.jpg"), read_mask(folder / "masks.png")
    assert object_colours(photo, labels, [1]) != ["white"]


@pytest.mark.parametrize("light", [(1, 1, 1), (1, 0.93, 0.8), (0.8, 0.8, 0.85)])
def test_plain_colours_keep_their_names_under_warm_or_dim_light(light):
    paints = {
        "white": (240, 240, 240),
        "black": (18, 18, 20),
        "red": (200, 30, 30),
        "brown": (120, 75, 40),
        "yellow": (240, 215, 30),
        "green": (40, 150, 60),
        "blue": (30, 90, 200),
    }
    photo = np.array([list(paints.values())]) * light
    labels = np.arange(1, len(paints) + 1, dtype=np.uint8)[None]
    assert object_colours(photo.astype(np.uint8), labels, labels[0].tolist()) == list(paints)
