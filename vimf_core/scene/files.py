"""Reads shots, pictures and meshes, and writes files so that none is ever left half written."""

import errno
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageCms, ImageOps

from ..common import Array, InputError, subsample
from ..lazy_imports import cv2, trimesh
from .checking import MAX_TEXT, checked, parse_json
from .spec import MAX_FACES, MAX_PIXELS, Shot

MESH_FILES = (".ply", ".obj", ".stl", ".glb")
FRAME_MM = (25.0, 35.3)
"""An equivalent focal length refers to these sides in mm, between those of 4:3 and of 3:2."""
FOCAL_RANGE_MM = (10, 1200)
DEEP_FORMATS = ("PNG", "TIFF", "PPM")
"""These formats may hold several channels of 16 bits, of which Pillow keeps only the upper 8."""
PROFILE_MODES = {"RGB": "RGB", "GRAY": "L", "CMYK": "CMYK"}
"""This is Pillow's mode for each colour space of an ICC profile."""
MAX_MERGED_FACES, CHECKED_FACES = 200_000, 50_000
"""Vertices are merged in meshes with fewer faces than this, and this many faces are checked."""


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a temporary path that takes the place of `path` if the block succeeds."""
    temporary = path.with_name(f".partial-{path.name}")
    try:
        yield temporary
        temporary.replace(path)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise InputError(
            f"There is no room in {path.parent} ({os.strerror(error.errno)}); free some space, or "
            "write elsewhere."
        ) from None
    finally:
        temporary.unlink(missing_ok=True)


def check_no_overwrite(inputs: Iterable[Path], outputs: Iterable[Path]) -> None:
    used = {path.resolve() for path in inputs}
    for path in outputs:
        if path.resolve() in used:
            raise InputError(f"The output would overwrite the input {path}; choose another -o.")


def read_shot(path: Path) -> Shot:
    if not path.is_file():
        raise InputError(f"There is no file {path}; give a shot file or a scene folder.")
    with path.open("rb") as file:
        return checked(Shot, parse_json(file.read(MAX_TEXT + 1), str(path)), str(path))


def read_mesh(path: Path) -> trimesh.Trimesh:
    """Reads all triangles of a file as one mesh, without its materials."""
    if path.suffix.lower() not in MESH_FILES or not os.path.isfile(path):
        raise InputError(f"There is no mesh file {path}; give one of {', '.join(MESH_FILES)}.")
    return parse_mesh(path.read_bytes(), path.suffix.lower(), str(path))


def parse_mesh(data: bytes, suffix: str, name: str) -> trimesh.Trimesh:
    """Reads a mesh from a file's bytes, so that it cannot refer to other files."""
    if suffix not in MESH_FILES:
        raise InputError(
            f"The mesh {name} is a {suffix} file; give one of {', '.join(MESH_FILES)}."
        )
    try:
        loaded = trimesh.load_mesh(BytesIO(data), suffix[1:], process=False, skip_materials=True)
    except Exception as error:  # trimesh's readers raise anything on a damaged file.
        raise InputError(f"Cannot read the mesh {name} ({error}); export it again.") from None
    return checked_mesh(loaded.vertices, loaded.faces, name)


def checked_mesh(vertices: Array, faces: Array, name: str) -> trimesh.Trimesh:
    """Makes a mesh of vertices [V,3] and faces [F,3], and refuses one that is no solid.

    A small mesh's repeated vertices are merged.
    """
    if len(faces) > MAX_FACES:
        raise InputError(f"The mesh {name} has {len(faces)} faces; reduce it to {MAX_FACES}.")
    if not _spans_a_solid(np.asarray(vertices, float), np.asarray(faces)):
        raise InputError(f"The mesh {name} is empty, flat or damaged; give a solid's triangles.")
    return trimesh.Trimesh(vertices, faces, process=len(faces) < MAX_MERGED_FACES)


def _spans_a_solid(vertices: Array, faces: Array) -> bool:
    whole = len(faces) >= 4 and faces.dtype.kind in "iu" and faces.min() >= 0
    if not (whole and faces.max() < len(vertices) and np.abs(vertices).max() < 1e12):
        return False
    some = vertices[subsample(faces, CHECKED_FACES)]
    spread = np.linalg.svd(some.reshape(-1, 3) - some[0, 0], compute_uv=False)
    return bool(spread[2] > max(1e-7 * spread[0], 1e-12) and trimesh.triangles.area(some).any())


def open_picture(path: Path) -> Image.Image:
    """Opens a picture, and turns it upright by its EXIF orientation."""
    with _opened(path, "save it as PNG or JPEG") as picture:
        return ImageOps.exif_transpose(picture)


def read_levels(path: Path) -> Array:
    """Returns a picture's stored values the right way up, in their own type and precision.

    They are [H,W], or [H,W,4] with alpha last. No colour profile is applied.
    """
    with _opened(path, "save it as a 16-bit PNG, or as .npy") as picture:
        deep = picture.format in DEEP_FORMATS and picture.mode in ("RGB", "RGBA")
        upright = ImageOps.exif_transpose(picture)
        if upright.mode.startswith(("I", "F")):
            return np.asarray(upright)
        levels = np.asarray(upright.convert("RGBA"))
        return _all_bits(path, levels) if deep else levels


def _all_bits(path: Path, upper: Array) -> Array:
    """Returns the picture whose upper 8 bits, as Pillow reads them, are `upper` [H,W,4]."""
    colours = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR)
    if colours is None:
        raise ValueError("it is damaged, or stored in an unusual way")
    if colours.dtype == np.uint8:
        return upper
    # OpenCV scrambles a TIFF that stores one channel after another, and says nothing.
    differs = np.abs(colours[..., 1] / np.float32(257) - upper[..., 1]) > 1
    if (differs & (upper[..., 3] == 255)).any():
        raise ValueError("its channels are stored apart")
    return np.dstack([colours[..., ::-1], upper[..., 3]])


@contextmanager
def _opened(path: Path, cure: str) -> Iterator[Image.Image]:
    try:
        with Image.open(path) as picture:
            # To decode PostScript, under any file name, Pillow would have Ghostscript run it.
            if picture.format == "EPS":
                raise ValueError("it is a PostScript program")
            if picture.width * picture.height > MAX_PIXELS:
                raise Image.DecompressionBombError(f"it is over {MAX_PIXELS // 10**6} megapixels")
            yield picture
    except FileNotFoundError:
        raise InputError(f"There is no file {path}; paths are relative to the shot.") from None
    except Image.DecompressionBombError as error:
        raise InputError(f"Cannot read {path} ({error}); make it smaller.") from None
    except InputError:
        raise
    except Exception as error:  # Pillow's decoders raise anything on a damaged file.
        raise InputError(f"Cannot read {path} ({error}); {cure}.") from None


def read_photo(path: Path) -> Array:
    """Reads a photo as [H,W,3] uint8 in sRGB."""
    return photo_pixels(open_picture(path))


def photo_lens(picture: Image.Image) -> tuple[float, float, float, float] | None:
    """Returns fx, fy, cx and cy as shares of the photo's sides, if its EXIF gives the lens.

    A photo that was cropped to another aspect is taken to have kept one side whole.
    """
    exif = picture.getexif().get_ifd(ExifTags.IFD.Exif)
    millimetres = exif.get(ExifTags.Base.FocalLengthIn35mmFilm)
    if (
        not isinstance(millimetres, int)
        or not FOCAL_RANGE_MM[0] <= millimetres <= FOCAL_RANGE_MM[1]
    ):
        return None
    focal = millimetres * float(np.divide(sorted(picture.size), FRAME_MM).max())
    return focal / picture.width, focal / picture.height, 0.5, 0.5


def photo_pixels(picture: Image.Image) -> Array:
    """Converts a picture to [H,W,3] uint8 in sRGB, through its colour profile if it has one."""
    profile = picture.info.get("icc_profile")
    if picture.mode.startswith("I"):
        picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
    elif picture.mode == "F":
        picture = picture.point(lambda level: 255 * level + 0.5).convert("L")
    return np.asarray((_in_srgb(picture, profile) if profile else picture).convert("RGB"))


def _in_srgb(picture: Image.Image, icc: bytes) -> Image.Image:
    """Converts a picture to sRGB.

    As in a viewer, a profile is ignored if it is damaged or for other channels.
    """
    with suppress(OSError, ValueError, TypeError, ImageCms.PyCMSError):
        profile = ImageCms.ImageCmsProfile(BytesIO(icc))
        mode = PROFILE_MODES.get(profile.profile.xcolor_space.strip())
        own = {"L": ("L", "RGB"), "CMYK": ("CMYK",)}.get(picture.mode.removesuffix("A"), ("RGB",))
        if mode in own:
            srgb = ImageCms.createProfile("sRGB")
            return ImageCms.buildTransform(profile, srgb, mode, "RGB").apply(picture.convert(mode))
    return picture
