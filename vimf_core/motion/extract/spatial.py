"""Replays the tracks that SpatialTrackerV2 saved for a clip."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from ...common import Array, InputError
from ...geometry.camera import inside
from ...geometry.frame import at_pixels
from ...scene.arrays import read_arrays
from .depth import MAX_BYTES, check_count, lined_up, same_aspect
from .footage import Footage

SHOWN = 0.9
"""The authors draw a point if its visibility score is over this."""
SAME_POINT = 1 / 300
"""Points within this share of the long side, about a pixel of the saved depth, are the same."""
DEPTH_TOLERANCE = 1.03
CROP_TOLERANCE = 0.01
"""A crop may extend this share of the picture past what the tracker saw."""
_SHAPES = {
    "coords": "TN3",
    "visibs": "TN",
    "depths": "THW",
    "intrinsics": "T33",
    "extrinsics": "T44",
}


@dataclass(frozen=True, eq=False)
class Saved:
    """Holds N saved tracks over the T frames that were taken.

    Attributes:
        points: [T,N,3] in the world.
        shown: [T,N] bool.
        depth: [T,h,w], NaN where unknown.
        cameras: [T,4,4] from the world to x z, y z, z and 1; x and y are shares of the frame.
    """

    points: Array
    shown: Array
    depth: Array
    cameras: Array


def read_saved(path: Path, footage: Footage) -> Saved:
    """Reads the `result.npz` that SpatialTrackerV2's `inference.py` or its app wrote."""
    arrays = _checked(read_arrays(path, tuple(_SHAPES), MAX_BYTES), path)
    check_count(len(arrays["coords"]), footage, path)
    size, (width, height) = arrays["depths"].shape[:0:-1], footage.source_size
    crop = np.array(footage.crop)
    if height > width and same_aspect(size, (1, 1)) and not same_aspect(size, (width, height)):
        crop[1::2], height = (crop[1::2] - 0.5) * height / width + 0.5, width
        if crop[1] < -CROP_TOLERANCE:
            raise InputError(
                "SpatialTrackerV2 saw only the middle square of this upright clip; ask for a "
                "width and height that are equal."
            )
    depth = lined_up(
        (arrays["depths"][n] for n in footage.sources), footage.size, tuple(crop), (width, height)
    )
    coords, visibs, _, intrinsics, extrinsics = (arrays[name][footage.sources] for name in _SHAPES)
    # Its pixels are whole numbers at their centres, and ours at their corners.
    framing, lenses = np.eye(4), np.tile(np.eye(4), (len(coords), 1, 1))
    framing[:2, 2] = 0.5 - crop[:2] * size
    framing[:2] /= ((crop[2:] - crop[:2]) * size)[:, None]
    lenses[:, :3, :3] = intrinsics
    cameras = framing @ lenses @ extrinsics
    if not np.isfinite(cameras).all() or (np.linalg.matrix_rank(cameras) < 4).any():
        raise InputError(f"The cameras in {path} are damaged; run SpatialTrackerV2 again.")
    shown = (visibs > SHOWN) & np.isfinite(coords).all(axis=2)
    return Saved(np.nan_to_num(coords, posinf=0, neginf=0), shown, depth, cameras)


def _checked(arrays: dict[str, Array], path: Path) -> dict[str, Array]:
    sizes = {"3": 3, "4": 4}
    for name, axes in _SHAPES.items():
        array = arrays.get(name, np.zeros(0))
        arrays[name] = array = array[..., 0] if array.shape[len(axes) :] == (1,) else array
        wanted = tuple(map(sizes.setdefault, axes, array.shape, strict=False))
        if array.ndim != len(axes) or array.shape != wanted or not array.size:
            raise InputError(
                f"{path} has no array {name} [{','.join(axes)}]; give the result.npz that "
                "SpatialTrackerV2 wrote."
            )
    return arrays


class SavedTracker:
    """Replays the saved points.

    Any other point stands still in the world, unless the depth says that it cannot have; then it
    moves with the nearest saved point.
    """

    def __init__(self, saved: Saved, frames: Array) -> None:
        self._saved, self._frame, self._size = saved, 0, (frames.shape[2], frames.shape[1])
        self._offsets, self._leaders = np.zeros((0, 3)), np.zeros(0, int)
        self._exact = np.zeros(0, bool)

    def add(self, xy: Array) -> None:
        saved, frame = self._saved, self._frame
        depth, exact = self._depth_at(frame, xy), np.zeros(len(xy), bool)
        seen, leaders = np.flatnonzero(saved.shown[frame]), np.full(len(xy), -1)
        if len(seen):
            pixels, depths = self._project(frame, saved.points[frame, seen])
            apart, nearest = KDTree(pixels).query(xy)
            exact = apart < SAME_POINT * max(self._size)
            depth = np.where(exact | np.isnan(depth), depths[nearest], depth)
        rays = (
            np.column_stack([xy / self._size, np.ones(len(xy))])
            * np.nan_to_num(depth, nan=1)[:, None]
        )
        back = np.linalg.inv(saved.cameras[frame])
        points = rays @ back[:3, :3].T + back[:3, 3]
        if len(seen):
            led = exact | self._leaves(points)
            leaders[led] = seen[KDTree(saved.points[frame, seen]).query(points[led])[1]]
        self._offsets = np.vstack([self._offsets, points - self._led(leaders)])
        self._leaders, self._exact = (
            np.append(self._leaders, leaders),
            np.append(self._exact, exact),
        )

    def advance(self) -> tuple[Array, Array]:
        self._frame += 1
        xy, depth = self._project(self._frame, self._led(self._leaders) + self._offsets)
        clear = ~(depth > DEPTH_TOLERANCE * self._depth_at(self._frame, xy))
        shown = np.where(self._exact, self._saved.shown[self._frame, self._leaders], clear)
        return xy.astype(np.float32), shown & inside(xy, self._size)

    def _led(self, leaders: Array) -> Array:
        """Returns the positions [N,3] of saved points in this frame, and 0 for the index -1."""
        return self._saved.points[self._frame, leaders] * (leaders >= 0)[:, None]

    def _leaves(self, points: Array) -> Array:
        """Tells which world points [N,3] must have moved, since other frames see past them."""
        votes = np.zeros(len(points))
        for frame in np.linspace(0, len(self._saved.depth) - 1, 9).astype(int):
            xy, depth = self._project(frame, points)
            votes += inside(xy, self._size) & (DEPTH_TOLERANCE * depth < self._depth_at(frame, xy))
        return votes > 1

    def _project(self, frame: int, points: Array) -> tuple[Array, Array]:
        """Projects world points [N,3] to pixels [N,2] and depths [N].

        A point behind the camera gets a pixel outside the frame.
        """
        camera = self._saved.cameras[frame]
        seen = points @ camera[:3, :3].T + camera[:3, 3]
        ahead = seen[:, 2:] > 1e-6
        return np.where(ahead, seen[:, :2] / seen[:, 2:].clip(1e-6), -1) * self._size, seen[:, 2]

    def _depth_at(self, frame: int, xy: Array) -> Array:
        depth = self._saved.depth[frame]
        return at_pixels(depth, xy / self._size * depth.shape[::-1])
