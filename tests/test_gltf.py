"""The exported glTF, against Khronos' validator and against the clip's own camera."""

import json
import shutil
import struct
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from helpers import body, scene, simulate
from scipy.spatial.transform import Rotation

from vimf_core.example import EXAMPLE_SHOT
from vimf_core.export.gltf import glb_bytes
from vimf_core.geometry.camera import Camera
from vimf_core.lift.shot import scene_of
from vimf_core.scene.files import read_shot
from vimf_core.scene.framing import make_clip
from vimf_core.scene.spec import MoveSpec, VideoSpec
from vimf_core.simulate.pgds import roll_out

VALIDATOR = "gltf-validator@2.0.0-dev.3.10"
VALIDATE = """
require("gltf-validator")
  .validateBytes(new Uint8Array(require("fs").readFileSync("model.glb")), { maxIssues: 0 })
  .then((report) => console.log(JSON.stringify(report)));
"""


@pytest.fixture(scope="module")
def validated(tmp_path_factory):
    """Gives the codes of a file's errors and warnings, and what the validator found in it."""
    if not (npm := shutil.which("npm")):
        pytest.skip("needs npm on the path")
    folder = tmp_path_factory.mktemp("validator")
    install = [npm, "install", "--prefix", folder, "--ignore-scripts", "--no-audit", VALIDATOR]
    subprocess.run(install, check=True)

    def run(data):
        (folder / "model.glb").write_bytes(data)
        report = json.loads(subprocess.check_output(["node", "-e", VALIDATE], cwd=folder))
        grave = {each["code"] for each in report["issues"]["messages"] if each["severity"] < 2}
        return grave, report["info"]

    return run


def tumbling():
    return simulate(
        body("box", 0.1, (0, 0.3, -1), spin=(9, 20, 5), name="Würfel 骰子"),
        *(body("sphere", 0.05, (0.1 * k, 0.025, -1.4)) for k in range(-7, 8)),
        seconds=0.5,
    )


def photographed():
    path = EXAMPLE_SHOT.parent / "cups" / "shot.json"
    return roll_out(scene_of(read_shot(path), path.parent), [[]], 0.5)[0]


def with_surroundings():
    world = scene(body("cylinder", 0.1, (0, 0.05, -1)))
    slab = body("box", (0.1, 0.4, 2), (0.2, 0.2, -1))
    world = replace(world, surroundings=replace(world.surroundings, slabs=(slab,)))
    return roll_out(world, [[]], 0.5)[0]


@pytest.mark.parametrize(
    ("rollout", "frames"), [(tumbling, 9), (photographed, 9), (with_surroundings, 1)]
)
def test_khronos_validator_accepts_it(validated, rollout, frames):
    video = VideoSpec(width=320, height=480, frames=frames)
    clip = make_clip(rollout(), video, MoveSpec(dolly=0.2, pan_deg=5))
    faults, found = validated(glb_bytes(clip, data_uris=False))
    assert not faults
    assert found["animationCount"] == 1 and found["hasTextures"]
    assert found["drawCallCount"] == len(clip.scene.bodies)
    faults, found = validated(glb_bytes(clip, with_set=True))
    assert faults == {"DATA_URI_GLB"}
    assert found["drawCallCount"] == len(clip.scene.bodies) + 1


@pytest.mark.parametrize(("x", "pixels"), [(0, 0.01), (0.3, 5)], ids=["centred", "to one side"])
def test_the_camera_frames_what_the_video_does(x, pixels):
    rollout = simulate(body("box", 0.1, (x, 0.05, -1)), seconds=0.1)
    clip = make_clip(rollout, VideoSpec(width=288, height=512, frames=1))
    data = glb_bytes(clip)
    tree = json.loads(data[20 : 20 + struct.unpack_from("<I", data, 12)[0]])
    (node,) = (each for each in tree["nodes"] if "camera" in each)
    lens = tree["cameras"][0]["perspective"]
    fov = np.degrees(2 * np.arctan(lens["aspectRatio"] * np.tan(lens["yfov"] / 2)))
    camera = replace(
        Camera.from_lens(*clip.size, fov),
        position=np.array(node["translation"]),
        rotation=Rotation.from_quat(node["rotation"]).as_matrix(),
    )
    box = clip.scene.bodies[0]
    corners = box.placed(box.shape.mesh.vertices)
    expected = clip.cameras[0].project(corners)[0]
    assert camera.project(corners)[0] == pytest.approx(expected, abs=pixels)
