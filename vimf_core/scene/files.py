"""Reading shots, pictures and meshes, and writing files so that none is ever left half written."""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import trimesh
from PIL import Image, ImageOps

from ..common import Array, InputError
from .spec import MAX_FACES, Shot, checked, parse_json

MESH_FILES = (".ply", ".obj", ".stl", ".glb")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary path that takes the place of `path` if the block succeeds."""
    temporary = path.with_name(f".partial-{path.name}")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def read_shot(path: Path) -> Shot:
    if not path.is_file():
        raise InputError(f"There is no file {path}; give a shot file or a scene folder.")
    return checked(Shot, parse_json(path.read_bytes(), str(path)), str(path))


def read_mesh(path: Path) -> trimesh.Trimesh:
    """All triangles of a file as one mesh, without its materials."""
    if path.suffix.lower() not in MESH_FILES or not path.is_file():
        raise InputError(f"There is no mesh file {path}; give one of {', '.join(MESH_FILES)}.")
    return parse_mesh(path.read_bytes(), path.suffix.lower(), str(path))


def parse_mesh(data: bytes, suffix: str, name: str) -> trimesh.Trimesh:
    """The same from a file's bytes, so that it cannot refer to other files."""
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
    """From vertices [V,3] and faces [F,3]. A small mesh's repeated vertices are merged."""
    if len(faces) > MAX_FACES:
        raise InputError(f"The mesh {name} has {len(faces)} faces; reduce it to {MAX_FACES}.")
    whole = len(faces) >= 4 and faces.min() >= 0 and faces.max() < len(vertices)
    if not whole or not np.isfinite(vertices).all() or np.ptp(vertices, axis=0).min() <= 0:
        raise InputError(f"The mesh {name} is empty, flat or damaged; give a solid's triangles.")
    return trimesh.Trimesh(vertices, faces, process=len(faces) < 200_000)


class _DataOnly(pickle.Unpickler):
    """Builds NumPy arrays and plain values, and calls nothing else."""

    MODULES = ("numpy", "_codecs") + tuple(
        f"numpy.{core}.{part}" for core in ("core", "_core") for part in ("multiarray", "numeric")
    )
    NAMES = ("_reconstruct", "_frombuffer", "ndarray", "dtype", "scalar", "encode")

    def find_class(self, module: str, name: str) -> Any:
        if module not in self.MODULES or name not in self.NAMES:
            raise pickle.UnpicklingError(f"it wants to run {module}.{name}")
        return super().find_class(module, name)


def read_plain_pickle(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            return _DataOnly(file).load()
    except (pickle.UnpicklingError, EOFError) as error:
        raise InputError(f"Cannot read {path} ({error}); export it again.") from None


def open_picture(path: Path) -> Image.Image:
    """A picture the right way up."""
    try:
        with Image.open(path) as picture:
            return ImageOps.exif_transpose(picture)
    except FileNotFoundError:
        raise InputError(f"There is no file {path}; paths are relative to the shot.") from None
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"Cannot read {path} ({error}); save it as PNG or JPEG.") from None


def read_photo(path: Path) -> Array:
    """[H,W,3] uint8."""
    picture = open_picture(path)
    if picture.mode.startswith("I"):
        picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
    return np.asarray(picture.convert("RGB"))
