"""Photos, masks and depth as phones and editors save them, by the command line and by the nodes."""

import json
import uuid

import numpy as np
import pytest
from comfyui_server import NodeFailed, node
from PIL import Image, ImageFilter

from vimf_core.cli import main
from vimf_core.common import InputError
from vimf_core.lift.depth_files import read_depth
from vimf_core.lift.masks import read_mask
from vimf_core.scene.saved import read_scene

LABELS = np.zeros((131, 97), np.uint8)
LABELS[80:110, 10:40], LABELS[50:110, 60:85] = 1, 2
PHOTO = np.array([(170, 160, 140), (200, 40, 30), (30, 60, 190)], np.uint8)[LABELS]
UNION = 255 * (LABELS > 0).astype(np.uint8)
GREY = np.repeat(PHOTO[..., 1:2], 3, axis=2)
Turn = Image.Transpose


def saver(array, mode=None, **options):
    picture = Image.fromarray(array)
    return lambda path: (picture.convert(mode) if mode else picture).save(path, **options)


def turned(array, orientation):
    """As a phone stores it: the pixels as the sensor lay, and a tag that sets them upright."""
    undo = {2: Turn.FLIP_LEFT_RIGHT, 3: Turn.ROTATE_180, 6: Turn.ROTATE_90, 8: Turn.ROTATE_270}
    exif = Image.Exif()
    exif[0x112] = orientation
    return saver(np.asarray(Image.fromarray(array).transpose(undo[orientation])), exif=exif)


PHOTOS = {
    **{f"turned {n}.jpg": turned(PHOTO, n) for n in (2, 3, 6, 8)},
    "turned.png": turned(PHOTO, 6),
    "turned.webp": turned(PHOTO, 6),
    "progressive.JPEG": saver(PHOTO, progressive=True),
    "gain map.jpg": saver(
        PHOTO, format="MPO", save_all=True, append_images=[Image.new("RGB", (24, 32))]
    ),
    "cmyk.jpg": saver(PHOTO, "CMYK"),
    "cmyk.tif": saver(PHOTO, "CMYK"),
    "palette.png": lambda path: Image.fromarray(PHOTO).quantize().save(path),
    "alpha.png": saver(PHOTO, "RGBA"),
    "lossy.webp": saver(PHOTO),
    "webp inside.jpg": saver(PHOTO, format="WEBP"),
    "grey.jpg": saver(GREY[..., 0]),
    "grey 16.png": saver(GREY[..., 0] * np.uint16(257)),
    "grey float.tif": saver(GREY[..., 0] / np.float32(255)),
}
MASKS = {
    "turned.png": turned(UNION, 6),
    "lossy.jpg": saver(UNION),
    "lossy.webp": saver(UNION),
    "bits.png": saver(UNION > 0),
    "16.png": saver(UNION * np.uint16(257)),
    "labels.png": saver(LABELS),
    "palette.gif": saver(UNION),
    "red.jpg": saver(np.dstack([UNION, 0 * UNION, 0 * UNION])),
    "soft.png": lambda path: Image.fromarray(UNION).filter(ImageFilter.GaussianBlur(1)).save(path),
}
CASES = [(name, "labels.png") for name in PHOTOS] + [("alpha.png", name) for name in MASKS]
MISREAD_BY_CORE = ("turned 2.jpg", "grey float.tif")
"""Load Image turns a picture but never mirrors it, and gives black for floats."""
LENS = {"fov_deg": 40, "pitch_deg": 20}


def written(folder, photo, mask):
    names = f"fotó {photo}", f"mask {mask}"
    PHOTOS[photo](folder / names[0])
    MASKS[mask](folder / names[1])
    return names


def check(path, photo):
    scene = read_scene(path)
    assert np.abs(scene.photo.astype(int) - (GREY if "grey" in photo else PHOTO)).mean() < 4
    assert (scene.labels != LABELS).mean() < 0.006


def lift_by_command(folder, image, masks):
    shot = {"image": image, "masks": masks, "camera": LENS}
    (folder / "shot.json").write_text(json.dumps(shot))
    return main(["lift", str(folder / "shot.json"), "-o", str(folder / "scene.vimf")])


def lift_by_nodes(comfyui, image, masks, channel="red"):
    outputs = comfyui.run(
        {
            "photo": node("LoadImage", image=image),
            "masks": node("LoadImageMask", image=masks, channel=channel),
            "lift": node("Lift3D", image=["photo", 0], masks=["masks", 0], size_m=0, **LENS),
            "save": node("VIMFSaveScene", scene=["lift", 0], filename_prefix=uuid.uuid4().hex),
        }
    )
    return comfyui.base / "output" / outputs["save"]["scenes"][0]["filename"]


@pytest.mark.parametrize(("photo", "mask"), CASES)
def test_the_command_line_reads_it(photo, mask, tmp_path):
    assert lift_by_command(tmp_path, *written(tmp_path, photo, mask)) == 0
    check(tmp_path / "scene.vimf", photo)


@pytest.mark.parametrize(("photo", "mask"), [c for c in CASES if c[0] not in MISREAD_BY_CORE])
def test_the_nodes_read_it(comfyui, photo, mask):
    check(lift_by_nodes(comfyui, *written(comfyui.base / "input", photo, mask)), photo)


def test_load_images_mask_of_a_cut_out_is_its_background_and_a_painted_one_is_right(comfyui):
    for name, alpha in (("cut out.png", UNION), ("painted.png", 255 - UNION)):
        Image.fromarray(np.dstack([PHOTO, alpha])).save(comfyui.base / "input" / name)
    check(lift_by_nodes(comfyui, "painted.png", "painted.png", "alpha"), "painted")
    with pytest.raises(NodeFailed, match="selects the background; invert it"):
        lift_by_nodes(comfyui, "cut out.png", "cut out.png", "alpha")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "save it as PNG or JPEG"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 97 131\nshowpage\n", "is a PostScript"),
    ],
)
def test_heic_and_postscript_get_a_message(content, cause, tmp_path, capsys):
    image, masks = written(tmp_path, "alpha.png", "labels.png")
    (tmp_path / image).write_bytes(content)
    assert lift_by_command(tmp_path, image, masks) == 2
    assert cause in capsys.readouterr().err


def test_depth_in_floats_keeps_its_fractions(tmp_path):
    depth = np.linspace(0.2, 0.9, 12, dtype=np.float32).reshape(3, 4)
    Image.fromarray(depth).save(tmp_path / "depth.tif")
    assert np.array_equal(read_depth(tmp_path / "depth.tif").depth, depth)


def test_labels_in_a_lossy_webp_are_refused(tmp_path):
    labels = np.repeat(np.arange(6, dtype=np.uint8), 20) * np.ones((40, 1), np.uint8)
    Image.fromarray(labels).save(tmp_path / "exact.webp", lossless=True)
    Image.fromarray(labels).save(tmp_path / "lossy.webp")
    assert (read_mask(tmp_path / "exact.webp") == labels).all()
    with pytest.raises(InputError, match="save it as PNG"):
        read_mask(tmp_path / "lossy.webp")
