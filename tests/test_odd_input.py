"""Random masks, depth and settings that no photo would give end in a scene or in a message."""

import numpy as np
import pytest
from PIL import Image, ImageDraw

from vimf_core.common import InputError
from vimf_core.direct.direct import direct
from vimf_core.export.gltf import glb_bytes
from vimf_core.lift.check_picture import check_picture
from vimf_core.lift.depth import Geometry
from vimf_core.lift.lift import lift
from vimf_core.motion.draft import draft_frames
from vimf_core.motion.tracks import emergent_tracks, paper_emergent_tracks, visible_tracks
from vimf_core.render.passes import Passes
from vimf_core.scene.framing import make_clip
from vimf_core.scene.saved import read_scene, write_scene
from vimf_core.scene.spec import OBJECT_SHAPES, LiftSpec, MoveSpec, TakeSpec, VideoSpec


def scribbles(random):
    size = random.integers(24, 400, 2)
    picture = Image.new("L", tuple(size))
    draw = ImageDraw.Draw(picture)
    for number in range(1, random.integers(2, 6)):
        points = (
            random.random(2) + random.normal(0, random.choice([0.01, 0.1, 0.25]), (5, 2))
        ) * size
        box = [*points.min(axis=0), *points.max(axis=0)]
        kind = random.integers(4)
        if kind < 2:
            (draw.ellipse, draw.rectangle)[kind](box, number)
        else:
            (draw.polygon, draw.line)[kind - 2](points.ravel().tolist(), number)
    return np.array(picture)


def odd_depth(random, labels):
    rows = np.linspace(0, 1, len(labels))[:, None] + 0 * labels
    ground = 1 / (random.uniform(0.05, 1) + random.uniform(0, 2) * rows)
    choices = [
        ground * (1 - 0.1 * (labels > 0)),
        ground + (rows < 0.4),
        random.random(labels.shape),
        0 * ground + 1,
        0 * ground,
    ]
    return Geometry(
        choices[random.integers(5)], unit=random.choice(["metres", "unknown", "relative"])
    )


@pytest.mark.parametrize("seed", range(25))
def test_it_ends_in_a_video_or_a_message(seed, tmp_path):
    random = np.random.default_rng(seed)
    labels = scribbles(random)
    geometry = odd_depth(random, labels) if random.random() < 0.6 else None
    settings = {
        "shape": random.choice([None, None, *OBJECT_SHAPES]),
        "airborne": random.random() < 0.2,
        "thickness": random.choice([None, None, 0.1, 3]),
    }
    camera = {
        "pitch_deg": random.choice([None, None, -20, 0, 45, 90]),
        "fov_deg": random.choice([None, 5, 120]),
    }
    ground = [
        {},
        {},
        {"none": True},
        {"at": random.random(2).tolist()},
        {"outline": random.uniform((0, 0.5), 1, (random.integers(3, 9), 2)).tolist()},
    ][random.integers(5)]
    if not settings["airborne"]:
        settings["stands_on"] = random.choice([None, None, "ground", 2])
    spec = LiftSpec(camera=camera, objects={"1": settings}, ground=ground)
    photo = random.integers(256, size=(*labels.shape, 3), dtype=np.uint8)
    try:
        scene = lift(photo, labels, geometry, spec)
    except InputError:
        return
    assert check_picture(scene).any()
    write_scene(scene, tmp_path / "odd.vimf")
    scene = read_scene(tmp_path / "odd.vimf")
    push = {"object": int(scene.numbers[0]), "velocity": (scene.shapes[0].radius, 0, 0)}
    rollout = direct(scene, TakeSpec(pushes=[push]), 0.01).rollout
    assert np.isfinite(rollout.positions).all()
    clip = make_clip(
        rollout, VideoSpec(width=96, height=96, frames=5), MoveSpec(dolly=0.5 * (seed % 2))
    )
    assert len(list(draft_frames(clip))) == len(list(Passes(clip).nearness())) == 5
    assert all(
        len(f(clip).xy) == 5 for f in (visible_tracks, emergent_tracks, paper_emergent_tracks)
    )
    assert glb_bytes(clip, with_set=True).startswith(b"glTF")
