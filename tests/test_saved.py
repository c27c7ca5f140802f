"""Scene files. Those in tests/stored were written by released versions, and must always open."""

import json
from pathlib import Path

import numpy as np
import pytest
from helpers import push
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from vimf_core.cli import main
from vimf_core.common import InputError
from vimf_core.example import EXAMPLE_SHOT
from vimf_core.scene.saved import read_scene, write_scene

STORED = Path(__file__).with_name("stored") / "version_1.vimf"
SLIDE = {"object": "crate", "direction": "right", "speed": 1.5}


def test_version_1_opens_whole_and_saves_again(tmp_path):
    first = read_scene(STORED)
    assert [shape.kind for shape in first.shapes] == ["box", "mesh"]
    assert first.bodies[0].spec.material == "wood" and first.ground.friction == 0.3
    write_scene(first, tmp_path / "again.vimf")
    second = read_scene(tmp_path / "again.vimf")
    for name in ("photo", "labels", "positions", "rotations", "notes"):
        assert np.array_equal(getattr(first, name), getattr(second, name))
    assert np.array_equal(first.surroundings.depth, second.surroundings.depth)
    before, after = (push(each, SLIDE).rollout.positions[-1] for each in (first, second))
    assert before[0, 1] < -0.2 and before == pytest.approx(after, abs=1e-6)


def test_version_2_opens_with_its_held_body_and_its_front():
    scene = read_scene(STORED.with_name("version_2.vimf"))
    assert [body.spec.held for body in scene.bodies] == [True, False]
    assert scene.front.shape == scene.labels.shape and scene.front.max() == 255
    assert not np.ptp(push(scene).rollout.positions, axis=0).any()


def test_version_3_opens_with_its_supports_its_doubts_and_no_floor():
    scene = read_scene(STORED.with_name("version_3.vimf"))
    assert [body.stands_on for body in scene.bodies] == [2, 0]
    assert "cylinder" in scene.doubts[0] and not scene.surroundings.has_floor
    assert scene.bodies[0].spec.material == "empty_can" and len(scene.surroundings.slabs) == 1


def test_version_4_opens_with_its_string_its_hinge_and_its_heap():
    hanging, door, heap = read_scene(STORED.with_name("version_4.vimf")).bodies
    assert (
        hanging.spec.breaks
        and hanging.joint.width
        and hanging.joint.anchor[1] > hanging.position[1]
    )
    assert door.joint.axis == pytest.approx((0, 1, 0)) and heap.grains.shape == (4, 4)


def test_a_shot_can_start_from_a_saved_scene(tmp_path):
    assert main(["lift", str(EXAMPLE_SHOT), "-o", str(tmp_path / "table.vimf")]) == 0
    (tmp_path / "shot.json").write_text(
        '{"scene": "table.vimf", "pushes": [{"object": 1, "toward": 2}]}'
    )
    for shot, name in ((EXAMPLE_SHOT, "lifted"), (tmp_path / "shot.json", "saved")):
        assert main(["simulate", str(shot), "-o", str(tmp_path / name)]) == 0
    lifted, saved = (
        np.load(tmp_path / name / "rollout.npz")["positions"] for name in ("lifted", "saved")
    )
    assert lifted[:30] == pytest.approx(saved[:30], abs=1e-6)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda arrays, meta, scene: meta.update(vimf_scene="5"), "newer release"),
        (lambda arrays, meta, scene: meta.pop("vimf_scene"), "no scene file"),
        (lambda arrays, meta, scene: arrays.pop("1.faces"), "damaged"),
        (lambda arrays, meta, scene: arrays["1.faces"].fill(10**6), "damaged"),
        (lambda arrays, meta, scene: arrays.update(photo=arrays["photo"][1:]), "does not fit"),
        (lambda arrays, meta, scene: scene["bodies"][1].update(number=1), "numbered"),
        (lambda arrays, meta, scene: scene["camera"].update(rotation=[[1, 1, 1]] * 3), "rotation"),
    ],
)
def test_a_damaged_file_gets_a_message(change, message, tmp_path):
    with safe_open(STORED, "numpy") as file:
        meta = file.metadata()
    arrays, scene = load_file(STORED), json.loads(meta["scene"])
    change(arrays, meta, scene)
    save_file(arrays, tmp_path / "bad.vimf", meta | {"scene": json.dumps(scene)})
    with pytest.raises(InputError, match=message):
        read_scene(tmp_path / "bad.vimf")


def test_a_cut_off_file_gets_a_message(tmp_path):
    (tmp_path / "cut.vimf").write_bytes(STORED.read_bytes()[:-100])
    with pytest.raises(InputError, match="damaged"):
        read_scene(tmp_path / "cut.vimf")
