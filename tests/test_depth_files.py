"""Depth as sensors, models and renderers save it, by the command line and by the nodes."""

import json
import uuid
import zipfile
from functools import cache

import av
import depth_forms
import numpy as np
import pytest
from comfyui_server import NodeFailed, node
from depth_forms import FORMS, levels, rgb, save
from helpers import body, scene, shared
from PIL import Image
from test_pictures import turned

from vimf_core.cli import main
from vimf_core.example.studio import photograph
from vimf_core.lift.depth_files import read_depth
from vimf_core.lift.lift import ASSUMED_SIZE
from vimf_core.motion.extract.depth import WHOLE, read_clip_depth
from vimf_core.motion.extract.footage import Footage
from vimf_core.scene.saved import read_scene

TALL, FOV, PITCH = 0.22, 50, 35
TRUTH = scene(
    body("cylinder", (0.1, TALL, 0.1), (-0.1, TALL / 2, -0.7)),
    body("box", (0.12, 0.08, 0.1), (0.13, 0.04, -0.65), turn=(0, 30, 0)),
    fov=FOV,
    pitch=PITCH,
    height=0.55,
    size=(322, 240),
)
AMBIGUOUS = ("max-only to 60000.png", "centimetres.npy")
UNTELLABLE = ("fifths of a millimetre.png", *(name for name in FORMS if "0.2 to 0.9" in name))
UNSCALED = [n for n in FORMS if n not in (*depth_forms.METRIC, *AMBIGUOUS, *UNTELLABLE)]
LOADABLE = [
    n for n in depth_forms.METRIC if n.startswith("milli") and "npy" not in n and "alpha" not in n
]
"""Load Image reads no arrays, and hands on alpha apart."""


@cache
def pictures():
    """The photo, its labels, and millimetres with a hole."""
    photo, labels, depth = photograph(TRUTH, 1)
    depth = 1000 * depth.astype(float)
    depth[20:40, 30:60] = np.nan
    return photo, labels, depth


def written(folder, name, values=None):
    photo, labels, depth = pictures()
    Image.fromarray(photo).save(folder / "still.png")
    Image.fromarray(labels).save(folder / "still labels.png")
    if not (folder / name).exists():
        save(folder / name, FORMS[name](depth) if values is None else values)
    files = {"image": "still.png", "masks": "still labels.png", "depth": name}
    return files | {"camera": {"fov_deg": FOV}}


def lifted(folder, name, values=None, **settings):
    """The scene, or None if the command refuses."""
    (folder / "shot.json").write_text(json.dumps(written(folder, name, values) | settings))
    status = main(["lift", str(folder / "shot.json"), "-o", str(folder / "scene.vimf")])
    assert status in (0, 2)
    return None if status else read_scene(folder / "scene.vimf")


def lifted_by_nodes(comfyui, name, geometry=None, values=None, size_m=0):
    written(comfyui.base / "input", name, values)
    graph = {
        "photo": node("LoadImage", image="still.png"),
        "masks": node("MasksFromLabels", name="still labels.png"),
        "file": node("LoadImage", image=name),
        **(geometry or {}),
    }
    links = {"image": ["photo", 0], "masks": ["masks", 0]}
    links["geometry"] = ["depth" if geometry else "file", 0]
    graph["lift"] = node("Lift3D", **links, fov_deg=FOV, pitch_deg="auto", size_m=size_m)
    graph["save"] = node("VIMFSaveScene", scene=["lift", 0], filename_prefix=uuid.uuid4().hex)
    saved = comfyui.run(graph)["save"]["scenes"][0]["filename"]
    return read_scene(comfyui.base / "output" / saved)


def check(found, tall):
    """The scene is the true one, with a can of this height."""
    assert found.shapes[0].size[1] == pytest.approx(tall, rel=0.03)
    assert found.positions * TALL / tall == pytest.approx(TRUTH.positions, abs=0.04)
    assert (ASSUMED_SIZE in found.notes) == (tall == 0.1)
    assert found.surroundings.depth is not None and not found.doubts


@pytest.mark.parametrize("name", depth_forms.METRIC)
def test_distances_keep_their_scale(name, tmp_path):
    check(lifted(tmp_path, name), TALL)


@pytest.mark.parametrize("name", UNSCALED)
def test_relative_depth_gains_no_scale(name, tmp_path):
    check(lifted(tmp_path, name), 0.1)


@pytest.mark.parametrize("name", AMBIGUOUS)
def test_an_unclear_unit_stops_with_cures_that_work(name, tmp_path, capsys):
    assert lifted(tmp_path, name) is None
    message = capsys.readouterr().err
    assert "may be relative" in message and "'size_m'" in message and "'depth_unit'" in message
    check(lifted(tmp_path, name, size_m=TALL), TALL)
    check(lifted(tmp_path, name, depth_unit="relative"), 0.1)


def test_a_stated_unit_is_believed(tmp_path):
    depth = pictures()[2]
    far, near = levels(30 * depth), (depth / 4000).astype(np.float32)
    for name, values, unit, scale in (("far.png", far, "mm", 30), ("near.tif", near, "M", 0.25)):
        assert lifted(tmp_path, name, values) is None
        check(lifted(tmp_path, name, depth_unit=unit), scale * TALL)


def test_far_millimetres_keep_their_scale_with_a_doubt(tmp_path):
    found = lifted(tmp_path, "far.png", levels(8 * pictures()[2]))
    assert found.shapes[0].size[1] == pytest.approx(8 * TALL, rel=0.03)
    assert "millimetres" in found.doubts[0] and "'size_m'" in found.doubts[0]


def test_millimetres_that_are_cut_off_at_the_horizon_keep_their_scale(tmp_path):
    depth = pictures()[2].copy()
    depth[:12] = 400_000 / np.arange(1, 13)[:, None]
    check(lifted(tmp_path, "horizon.png", levels(depth)), TALL)


@pytest.mark.parametrize("name", LOADABLE)
def test_millimetres_keep_their_scale_through_load_image(comfyui, name):
    check(lifted_by_nodes(comfyui, name), TALL)


def test_millimetres_keep_their_scale_as_a_mask_and_when_resized(comfyui):
    name, size = "millimetres.png", {"width": 644, "height": 480, "crop": "disabled"}
    for depth in (
        node("LoadImageMask", image=name, channel="red"),
        node("ImageScale", image=["file", 0], upscale_method="bilinear", **size),
    ):
        check(lifted_by_nodes(comfyui, name, {"depth": depth}), TALL)


@pytest.mark.parametrize("name", [n for n in UNSCALED if n.endswith(".png")])
def test_relative_depth_gains_no_scale_through_load_image(comfyui, name):
    check(lifted_by_nodes(comfyui, name), 0.1)


def test_a_dark_8_bit_picture_is_relative_through_load_image(comfyui):
    dark = levels(pictures()[2] / 40).astype(np.uint8)
    for name, values in (("dark.png", dark), ("dark RGB.png", rgb(dark))):
        assert ASSUMED_SIZE in lifted_by_nodes(comfyui, name, values=values).notes


def test_an_unclear_unit_stops_the_node(comfyui):
    with pytest.raises(NodeFailed, match="may be in millimetres.*'size_m'"):
        lifted_by_nodes(comfyui, AMBIGUOUS[0])
    check(lifted_by_nodes(comfyui, AMBIGUOUS[0], size_m=TALL), TALL)


@pytest.mark.parametrize(("version", "tall"), [(1, 0.1), (2, TALL)])
def test_only_moge_2_has_a_scale(comfyui, version, tall):
    depth, (fx, fy) = pictures()[2][None] / 1000, TRUTH.camera.focal / (322, 240)
    outputs = {"depth": 2.7 * depth, "intrinsics": [[[fx, 0, 0.5], [0, fy, 0.5], [0, 0, 1]]]}
    outputs |= {"depth": depth, "normal": np.zeros((*depth.shape, 3))} if version == 2 else {}
    np.savez(comfyui.base / "input" / f"moge {version}.npz", **outputs)
    settings = {"resolution_level": 9, "fov_x_degrees": 0, "batch_size": 1}
    settings |= {"force_projection": True, "apply_mask": True}
    nodes = {
        "moge": node("MoGeFromFile", name=f"moge {version}.npz"),
        "depth": node("MoGeInference", moge_model=["moge", 0], image=["photo", 0], **settings),
    }
    check(lifted_by_nodes(comfyui, "millimetres.png", nodes), tall)


def test_shot_from_json_takes_an_array(comfyui):
    shot = written(comfyui.base / "input", "metres, NaN holes.npy") | {"video": {"frames": 5}}
    outputs = comfyui.run({"shot": node("VIMFShot", shot=json.dumps(shot))})
    can = json.loads(outputs["shot"]["report"][0])["objects"][0]
    assert can["size"][1] == pytest.approx(TALL, rel=0.03)


def test_every_bit_is_read_and_the_picture_is_upright(tmp_path):
    depth = levels(pictures()[2])
    turned(depth, 6)(tmp_path / "grey.png")
    save(tmp_path / "plain.png", rgb(np.rot90(depth)))
    tagged, plain = ((tmp_path / name).read_bytes() for name in ("grey.png", "plain.png"))
    exif = tagged[tagged.index(b"eXIf") - 4 : tagged.index(b"IDAT") - 4]
    start = plain.index(b"IDAT") - 4
    (tmp_path / "rgb.png").write_bytes(plain[:start] + exif + plain[start:])
    encoder = av.CodecContext.create("png", "w")
    encoder.width, encoder.height, encoder.pix_fmt = 322, 240, "ya16be"
    frame = av.VideoFrame(322, 240, "ya16be")
    rows = np.frombuffer(frame.planes[0], ">u2").reshape(240, -1)
    rows[:, :644] = np.dstack([np.maximum(depth, 1), 65535 * (depth > 0)]).reshape(240, -1)
    (tmp_path / "grey and alpha.png").write_bytes(bytes(encoder.encode(frame)[0]))
    np.savez_compressed(tmp_path / "named.npz", depth=depth, focal=3)
    np.savez(tmp_path / "unnamed.npz", depth[None, :, :, None].astype(">i4"))
    for name in ("grey.png", "rgb.png", "grey and alpha.png", "named.npz", "unnamed.npz"):
        assert np.array_equal(np.rint(1000 * read_depth(tmp_path / name).depth), depth), name


def test_a_clips_depth_in_16_bit_colour_keeps_every_bit(tmp_path):
    depth = levels(pictures()[2])
    save(tmp_path / "0.png", rgb(depth))
    footage = Footage(pictures()[0][None], 24, np.zeros(1, int), 1, (322, 240), WHOLE, ())
    assert np.array_equal(np.nan_to_num(read_clip_depth(tmp_path, footage)[0]), depth)


def test_arrays_that_are_no_depth_get_a_message(tmp_path, capsys):
    np.save(tmp_path / "objects.npy", np.array([{"depth": 1}]), allow_pickle=True)
    np.save(tmp_path / "video.npy", np.ones((5, 240, 322)))
    np.save(tmp_path / "points.npy", np.ones((240, 322, 3)) * (-1, 0, 1))
    np.save(tmp_path / "empty.npy", np.ones((0, 322)))
    np.savez(tmp_path / "other.npz", points=np.ones((240, 322)))
    with zipfile.ZipFile(tmp_path / "text.npz", "w") as archive:
        archive.writestr("depth.npy", "no array")
    (tmp_path / "cut.npy").write_bytes((tmp_path / "video.npy").read_bytes()[:999])
    np.lib.format.open_memmap(tmp_path / "huge.npy", "w+", np.uint8, (16_000, 16_000))
    for name, words in {
        "objects.npy": "a NumPy file of numbers",
        "video.npy": "shape [5, 240, 322]",
        "points.npy": "in colour",
        "empty.npy": "empty.npy",
        "other.npz": "no array named depth",
        "text.npz": "a NumPy file of numbers",
        "cut.npy": "a NumPy file of numbers",
        "huge.npy": "250 megapixels",
    }.items():
        assert lifted(tmp_path, name) is None
        (line,) = capsys.readouterr().err.splitlines()
        assert words in line


@pytest.mark.parametrize(
    "name",
    ["millimetres.png", "min-max.png", "max-only.png", "inverse.npy", "metres, NaN holes.npy"],
)
def test_real_sensors(name, tmp_path):
    samples = depth_forms.samples(shared("photos")) + depth_forms.samples(shared("everyday"))
    assert {depth_forms.outcome(name, *each, tmp_path) for each in samples} == {"Right"}
