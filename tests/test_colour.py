"""Colour profiles of photos, and clips in HDR."""

import json
import struct

import av
import numpy as np
import pytest
from comfyui_server import node
from helpers import read_video
from PIL import Image, ImageCms
from test_extract import extract
from test_pictures import LABELS, LENS

from vimf_core.cli import main
from vimf_core.lift.depth_files import read_depth
from vimf_core.lift.masks import read_mask
from vimf_core.scene.files import read_photo
from vimf_core.training.video.clips import read_frames
from vimf_core.training.video.settings import VideoSettings

COLOURS = np.array([(90, 170, 110), (200, 60, 50), (50, 80, 190)], np.uint8)
D50 = (0.9642, 1, 0.8249)
TO_XYZ = {
    "sRGB": [(0.4361, 0.3851, 0.1431), (0.2225, 0.7169, 0.0606), (0.0139, 0.0971, 0.7141)],
    "Adobe RGB": [(0.6097, 0.2053, 0.1492), (0.3111, 0.6257, 0.0632), (0.0195, 0.0609, 0.7446)],
    "Display P3": [(0.5151, 0.2920, 0.1571), (0.2412, 0.6922, 0.0666), (-0.0011, 0.0419, 0.7841)],
}
"""From linear light, under D50."""
TO_BT2020 = [(0.6274, 0.3293, 0.0433), (0.0691, 0.9195, 0.0114), (0.0164, 0.0880, 0.8956)]


def linear(levels):
    signal = np.asarray(levels) / 255
    return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)


def fixed(values):
    return np.rint(np.ravel(values) * 65536).astype(">i4").tobytes()


def icc(space, connection, **tags):
    """A profile of version 2 with these tags."""
    tags["wtpt"] = b"XYZ \0\0\0\0" + fixed(D50)
    start, table, data = 132 + 12 * len(tags), struct.pack(">I", len(tags)), b""
    for name, value in tags.items():
        table += struct.pack(">4sII", name.encode(), start + len(data), len(value))
        data += value + bytes(-len(value) % 4)
    header = struct.pack(
        ">I4xI4s4s4s12x4s28x", start + len(data), 2 << 24, b"scnr", space, connection, b"acsp"
    )
    return (header + fixed(D50)).ljust(128, b"\0") + table + data


def curve(light):
    levels = np.rint(65535 * light).astype(">u2")
    return b"curv\0\0\0\0" + struct.pack(">I", len(levels)) + levels.tobytes()


def in_space(name, colours):
    """sRGB colours [N,3] as that space stores them, and its profile."""
    ramp = linear(np.arange(256)) if name == "Display P3" else np.linspace(0, 1, 256) ** 2.2
    light = linear(colours) @ np.linalg.solve(TO_XYZ[name], TO_XYZ["sRGB"]).T
    tags = {f"{channel}TRC": curve(ramp) for channel in "rgb"}
    for channel, primary in zip("rgb", np.transpose(TO_XYZ[name]), strict=True):
        tags[f"{channel}XYZ"] = b"XYZ \0\0\0\0" + fixed(primary)
    stored = np.rint(np.interp(light, ramp, np.arange(256))).astype(np.uint8)
    return stored, icc(b"RGB ", b"XYZ ", **tags)


LINEAR_GREY = icc(b"GRAY", b"XYZ ", kTRC=curve(np.linspace(0, 1, 2)))


@pytest.mark.parametrize("space", ["Adobe RGB", "Display P3"])
@pytest.mark.parametrize("name", ["RGB.jpg", "RGB.webp", "RGB.tif", "RGBA.png", "P.png"])
def test_a_wide_gamut_photo_has_its_true_colours(space, name, tmp_path):
    stored, profile = in_space(space, COLOURS)
    picture, mode = Image.fromarray(stored[LABELS]), name.split(".")[0]
    picture = picture.quantize() if mode == "P" else picture.convert(mode)
    picture.save(tmp_path / name, icc_profile=profile)
    assert np.abs(stored - COLOURS.astype(int)).max() > 15
    found = read_photo(tmp_path / name)[(20, 95, 80), (48, 25, 72)]
    assert found == pytest.approx(COLOURS.astype(int), abs=5)


@pytest.mark.parametrize("mode", ["L", "LA", "I;16"])
def test_a_grey_profile_is_applied(mode, tmp_path):
    half = 32896 if mode == "I;16" else 128
    Image.new(mode, (8, 8), half).save(tmp_path / "grey.png", icc_profile=LINEAR_GREY)
    assert read_photo(tmp_path / "grey.png")[0, 0] == pytest.approx([188] * 3, abs=1)


@pytest.mark.parametrize("name", ["print.jpg", "print.tif"])
def test_a_cmyk_profile_is_applied(name, tmp_path):
    # In Lab, paper is white, cyan alone is a mid grey, and every other mix of full inks is black.
    corners = np.tile(np.uint8([0, 128, 128]), (2, 2, 2, 2, 1))
    corners[0, 0, 0, 0, 0], corners[1, 0, 0, 0, 0] = 255, 128
    ramp, head = bytes(range(256)), b"mft1\0\0\0\0\4\3\2\0" + fixed(np.eye(3))
    profile = icc(b"CMYK", b"Lab ", A2B0=head + 4 * ramp + corners.tobytes() + 3 * ramp)
    Image.new("CMYK", (8, 8), (255, 0, 0, 0)).save(tmp_path / name, icc_profile=profile)
    assert read_photo(tmp_path / name)[0, 0] == pytest.approx([119] * 3, abs=3)


def test_an_srgb_profile_a_damaged_one_and_one_for_other_channels_change_nothing(tmp_path):
    photo = np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8)
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    for profile in (srgb, srgb[:200], b"no profile", LINEAR_GREY):
        Image.fromarray(photo).save(tmp_path / "photo.png", icc_profile=profile)
        assert np.array_equal(read_photo(tmp_path / "photo.png"), photo)


def test_masks_and_depth_keep_their_levels(tmp_path):
    Image.fromarray(LABELS).save(tmp_path / "levels.png", icc_profile=LINEAR_GREY)
    assert np.array_equal(read_mask(tmp_path / "levels.png"), LABELS)
    assert np.array_equal(read_depth(tmp_path / "levels.png").depth, LABELS)


def wide_gamut_shot(folder):
    """The first object leaves at once, and uncovers the plate."""
    for name, space, numbers in (
        ("wide", "Adobe RGB", LABELS),
        ("plate", "Display P3", 0 * LABELS),
    ):
        stored, profile = in_space(space, COLOURS)
        Image.fromarray(stored[numbers]).save(folder / f"{name}.png", icc_profile=profile)
    Image.fromarray(LABELS).save(folder / "wide labels.png")
    return {
        "image": "wide.png",
        "masks": "wide labels.png",
        "plate": "plate.png",
        "camera": LENS,
        "pushes": [{"object": 1, "velocity": [-3, 0, 0]}],
        "video": {"frames": 9, "width": 96, "height": 128, "time_scale": 1},
    }


def check_draft(frames):
    assert frames[0][(20, 93, 80), (48, 25, 72)] == pytest.approx(COLOURS.astype(int), abs=5)
    assert frames[-1, 90, 22] == pytest.approx(COLOURS[0].astype(int), abs=5)


def test_the_draft_has_the_true_colours_of_photo_and_plate(tmp_path):
    (tmp_path / "shot.json").write_text(json.dumps(wide_gamut_shot(tmp_path)))
    assert main(["run", str(tmp_path / "shot.json"), "-o", str(tmp_path / "out")]) == 0
    check_draft(read_video(tmp_path / "out" / "draft.mp4"))


def test_shot_from_json_applies_profiles(comfyui):
    graph = {
        "shot": node("VIMFShot", shot=json.dumps(wide_gamut_shot(comfyui.base / "input"))),
        "draft": node("VIMFDraft", clip=["shot", 0]),
    }
    check_draft(255 * comfyui.values(graph, frames=["draft", 0])[0])


PATCHES = np.array([(0, 0, 0), (40, 40, 40), (128, 128, 128), *COLOURS])
"""Two more follow them in the clip: white paper, and a lamp that is four times as bright."""


def write_hdr(path, transfer):
    light = np.vstack([linear(PATCHES), [(1, 1, 1), (4, 4, 4)]])
    nits = 203 * light @ np.transpose(TO_BT2020)
    if transfer == "PQ":
        power = (nits / 10_000) ** 0.1593017578125
        signal = ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    else:
        luminance = np.maximum(nits @ (0.2627, 0.678, 0.0593) / 1000, 1e-9)[:, None]
        seen = 12 * nits / 1000 * luminance ** (-0.2 / 1.2)
        high = 0.17883277 * np.log(np.maximum(seen, 1) - 0.28466892) + 0.55991073
        signal = np.where(seen <= 1, np.sqrt(seen) / 2, high)
    luma = signal @ (0.2627, 0.678, 0.0593)
    blue, red = (signal[:, 2] - luma) / 1.8814, (signal[:, 0] - luma) / 1.4746
    codes = np.rint([64 + 876 * luma, 512 + 896 * blue, 512 + 896 * red]).astype("<u2")
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 24, {"crf": "1"})
        codec = stream.codec_context
        codec.width, codec.height, codec.pix_fmt = 256, 64, "yuv420p10le"
        codec.color_trc = 16 if transfer == "PQ" else 18
        codec.colorspace = codec.color_primaries = 9
        for _ in range(9):
            frame = av.VideoFrame(256, 64, "yuv420p10le")
            for plane, row in zip(frame.planes, codes, strict=True):
                line = np.resize(row.repeat(plane.width // 8), plane.line_size // 2)
                plane.update(np.tile(line, plane.height).tobytes())
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def check_patches(frame):
    found = frame[32, 16::32].astype(float)
    assert found[:6] == pytest.approx(PATCHES, abs=5)
    assert 235 < found[6].min() < found[7].min() - 5


@pytest.mark.parametrize("transfer", ["PQ", "HLG"])
def test_an_hdr_clip_has_its_true_colours(transfer, tmp_path):
    path = write_hdr(tmp_path / "hdr.mp4", transfer)
    extract(path, tmp_path / "out")
    check_patches(read_video(tmp_path / "out" / "target.mp4")[0])
    assert f"HDR ({transfer})" in (tmp_path / "out" / "report.json").read_text()
    settings = VideoSettings.model_construct(width=256, height=64, frames=5)
    check_patches(read_frames(path, settings)[0][0])


@pytest.mark.parametrize("transfer", ["PQ", "HLG"])
def test_reference_clip_converts_hdr(comfyui, transfer):
    write_hdr(comfyui.base / "input" / f"{transfer}.mp4", transfer)
    size = {"width": 256, "height": 64, "length": 0}
    graph = {
        "video": node("LoadVideo", file=f"{transfer}.mp4"),
        "clip": node("VIMFReferenceClip", video=["video", 0], model="Wan2.2 5B", **size),
    }
    check_patches(255 * comfyui.values(graph, frames=["clip", 0])[0][0])
