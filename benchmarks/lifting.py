"""Lift3D on rendered scenes whose truth is known: python benchmarks/lifting.py [SCENES]"""

import sys
import time
from dataclasses import replace
from multiprocessing import Pool

import numpy as np
from common import print_table
from scipy.spatial.transform import Rotation
from still_lifes import observed, still_life

from vimf_core.common import GRAVITY, Array, dot, length, one_blas_thread
from vimf_core.direct.direct import direct
from vimf_core.geometry.camera import resampled
from vimf_core.lift.depth import Geometry
from vimf_core.lift.lift import lift
from vimf_core.scene.scene import Body, Scene
from vimf_core.scene.spec import CameraSpec, LiftSpec, Push, TakeSpec

SEED = 4000
METHODS = ("With depth", "Without depth", "True scene, moved by 1% of each size")


def _holds(body: Body, points: Array) -> Array:
    """[N] bool for world points [N,3]: in the body, or in what it can hold."""
    local = (points - body.position) @ body.rotation
    if not body.shape.hollow:
        return _hit_from_inside(body, local, np.array([0.1, 0.2, 1.0]))
    # A cup counts with what it can hold: a point is in it if all level rays meet it.
    ways = np.array([(1.0, 0, 0), (-1, 0, 0), (0, 0, 1), (0, 0, -1)]) @ body.rotation
    return np.all(
        [
            body.shape.surface.cast(local, np.tile(way, (len(local), 1)))["primID"] >= 0
            for way in ways
        ],
        axis=0,
    )


def _hit_from_inside(body: Body, points: Array, way: Array) -> Array:
    return dot(body.shape.surface.first_faces(points, np.tile(way, (len(points), 1)))[1], way) > 0


def volume_iou(truth: Scene, found: Scene) -> list[float]:
    """For each object, where it is: the two scenes are joined at their cameras."""
    turn = truth.camera.rotation @ found.camera.rotation.T
    overlaps = []
    for true, own in zip(truth.bodies, found.bodies, strict=True):
        position = truth.camera.position + turn @ (own.position - found.camera.position)
        own = replace(own, position=position, rotation=turn @ own.rotation)
        corners = np.concatenate([body.placed(body.shape.bounds) for body in (true, own)])
        points = np.random.default_rng(0).uniform(
            corners.min(axis=0), corners.max(axis=0), (20_000, 3)
        )
        first, second = _holds(true, points), _holds(own, points)
        overlaps.append((first & second).sum() / max(int((first | second).sum()), 1))
    return overlaps


def outcome(scene: Scene, truth: Scene, speed: float) -> Array:
    """[2,K] bool when the first object is pushed at the second: what is hit, and what falls.

    Hit is moved by a tenth of its size. Fallen is lower by a tenth, or on another side; what is
    round has no sides.
    """
    rollout = direct(scene, TakeSpec(pushes=(Push(object=1, toward=2, speed=speed),)), 2.0).rollout
    sizes = np.array([shape.size.max() for shape in truth.shapes])
    travel = rollout.positions - rollout.positions[0]
    rolls = [
        s.kind == "sphere" or len(s.mesh.faces) == 5120 or b.rotation[1, 1] < 0.5
        for b, s in zip(truth.bodies, truth.shapes, strict=True)
    ]
    tipped = dot(rollout.rotations[-1, :, 1], rollout.rotations[0, :, 1]) < np.cos(np.radians(45))
    return np.array(
        [
            length(travel).max(axis=0) > 0.1 * sizes,
            (travel[-1, :, 1] < -0.1 * sizes) | (tipped & ~np.array(rolls)),
        ]
    )


def lifted(truth: Scene, labels: Array, depth: Array | None) -> Scene:
    """With depth it is given the lens, and without it the lens and the size."""
    size = None if depth is not None else max(shape.size.max() for shape in truth.shapes)
    settings = LiftSpec(camera=CameraSpec(fov_deg=truth.camera.fov_deg), size_m=size)
    photo = np.zeros((*labels.shape, 3), np.uint8)
    return lift(photo, labels, None if depth is None else Geometry(depth), settings)


@one_blas_thread()
def measure(number: int, seed: int = SEED) -> list[tuple[float, list[float], bool]]:
    """For each method: the ground's error in degrees, volume IoUs, and whether outcomes agree."""
    truth, random = still_life(seed, number), np.random.default_rng([seed, number, 1])
    roll = Rotation.from_euler("z", random.normal(0, 6), degrees=True).as_matrix()
    rolled = replace(truth, camera=replace(truth.camera, rotation=truth.camera.rotation @ roll))
    nudged = [
        replace(b, position=b.position + random.normal(0, 0.01, 3) * (1, 0, 1) * b.shape.size.max())
        for b in truth.bodies
    ]
    pairs = [
        (rolled, lifted(rolled, *observed(rolled, random))),
        (truth, lifted(truth, observed(truth, random)[0], None)),
        (truth, replace(truth, bodies=tuple(nudged))),
    ]
    speed = random.uniform(0.8, 1.8) * np.sqrt(GRAVITY * 0.1)
    expected = outcome(truth, truth, speed)
    return [
        (
            float(
                np.degrees(np.arccos(min(true.camera.rotation[1] @ found.camera.rotation[1], 1)))
            ),
            volume_iou(true, found),
            bool(
                (
                    outcome(replace(found, surroundings=truth.surroundings), truth, speed)
                    == expected
                ).all()
            ),
        )
        for true, found in pairs
    ]


def seconds(count: int, scale: float, with_depth: bool) -> float:
    """The median over six scenes of 1280x704, or enlarged by `scale`."""
    times = []
    for number in range(0, 24, 4):
        truth = still_life(SEED + 1, number, count, (1280, 704))
        size = round(1280 * scale), round(704 * scale)
        labels, depth = (
            resampled(each, *size) for each in observed(truth, np.random.default_rng(0))
        )
        start = time.perf_counter()
        lifted(truth, labels, depth if with_depth else None)
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def accuracy_rows(results: list[list[tuple[float, list[float], bool]]]) -> list[list[str]]:
    rows = []
    for method, own in zip(METHODS, zip(*results, strict=True), strict=True):
        angles, overlaps, matches = zip(*own, strict=True)
        low, median = np.percentile(np.concatenate(overlaps), [10, 50])
        usual, worst = np.percentile(angles, [50, 100])
        rows.append(
            [
                method,
                f"{usual:.2f} / {worst:.2f}",
                f"{np.mean(np.less(angles, 1)):.0%}",
                f"{median:.2f} / {low:.2f}",
                f"{np.mean(matches):.0%}",
            ]
        )
    return rows


if __name__ == "__main__":
    scenes = int(sys.argv[1]) if sys.argv[1:] else 200
    with Pool() as pool:
        found = pool.map(measure, range(scenes), 1)
    print_table(
        [
            f"{scenes} scenes",
            "Ground, degrees: median / worst",
            "Within 1°",
            "Volume IoU: median / 10th percentile",
            "Same outcome",
        ],
        accuracy_rows(found),
    )
    inputs = {
        "5 objects, 1280×704": (5, 1),
        "5 objects, 24 megapixels": (5, 5.16),
        "50 objects, 1280×704": (50, 1),
    }
    table = np.array(
        [[seconds(*each, depth) for depth in (True, False)] for each in inputs.values()]
    )
    print_table(
        ["Seconds, and over the first row", *METHODS[:2]],
        (
            [name, *(f"{t:.2f} ({t / first:.1f}×)" for t, first in zip(row, table[0], strict=True))]
            for name, row in zip(inputs, table, strict=True)
        ),
    )
