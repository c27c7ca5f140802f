"""The motion videos and the draft: python benchmarks/drawing.py SCENE EXPECTED

SCENE is a scene folder in their format. EXPECTED holds visible.npz and emergent.npz, the frames
that their code draws for it.
"""

import sys
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import print_table

from vimf_core.common import Array, no_progress
from vimf_core.geometry.camera import Camera
from vimf_core.motion.draft import draft_frames
from vimf_core.motion.markers import marker_colours, marker_video
from vimf_core.motion.tracks import emergent_tracks, paper_emergent_tracks, visible_tracks
from vimf_core.motion.visibility import Tracks
from vimf_core.render.parallel import as_floats
from vimf_core.scene.authors import read_authors_folder
from vimf_core.scene.clip import Clip
from vimf_core.scene.framing import make_clip
from vimf_core.scene.spec import VideoSpec
from vimf_core.simulate.pgds import roll_out
from vimf_core.training.scenes import episode
from vimf_core.training.shapes import UNSEEN


def authors_clip(folder: Path) -> Clip:
    rollout = read_authors_folder(folder)
    return make_clip(rollout, VideoSpec(time_scale=rollout.duration / 5))


def coarse_clip() -> Clip:
    """Things of a few dozen faces fall into a tray."""
    scene = episode(5, 4, UNSEEN, scale=1)[0]
    camera = replace(Camera.from_lens(640, 352, 50).pitched(20), position=np.array([0, 3.0, 6]))
    rollout = roll_out(replace(scene, camera=camera), [[]], 2)[0]
    return make_clip(rollout, VideoSpec(width=640, frames=41, fps=20, time_scale=1))


def agreement(clip: Clip, tracks: Tracks, theirs: Array, levels: int = 8) -> list[float]:
    """For background and object points: the share with their colour, to `levels`, within 4 px."""
    colours, (width, height) = marker_colours(tracks).astype(int), clip.size
    found, on_objects, around = [], [], np.arange(-2, 3)
    for xy, shown, picture in zip(tracks.xy, tracks.shown, theirs, strict=True):
        x, y = np.rint(xy[shown]).astype(int).T
        # Their marker reaches 2 px from its point, so this finds points up to 4 px away.
        near = picture[
            (y[:, None] + around).clip(0, height - 1)[:, :, None],
            (x[:, None] + around).clip(0, width - 1)[:, None],
        ]
        alike = (np.abs(near - colours[shown, None, None]).max(axis=3) <= levels) & near.any(axis=3)
        found.append(alike.any(axis=(1, 2)) | ~colours[shown].any(axis=1))
        on_objects.append(tracks.objects[shown] > 0)
    matched, objects = np.concatenate(found), np.concatenate(on_objects)
    return [float(matched[part].sum() / max(part.sum(), 1)) for part in (~objects, objects)]


def wrongly_shown(clip: Clip, tracks: Tracks) -> float:
    """The share of object points, in ten frames, on which a test of every triangle disagrees."""
    wrong, points = [], np.random.default_rng(0).permutation(np.flatnonzero(tracks.objects))[:300]
    for frame in range(0, clip.frames, clip.frames // 10):
        camera = clip.cameras[frame]
        poses = zip(clip.scene.shapes, *(part[frame] for part in clip.poses), strict=True)
        corners, depths = camera.project(
            np.concatenate([s.mesh.triangles @ r.T + p for s, p, r in poses])
        )
        (left, top), (right, bottom) = corners.min(axis=1).T.copy(), corners.max(axis=1).T.copy()
        for point in points:
            (x, y), depth = tracks.xy[frame, point].astype(float), tracks.depth[frame, point]
            near = (left <= x) & (x <= right) & (top <= y) & (y <= bottom)
            a, b = (
                np.roll(corners[near], 1, axis=1) - (x, y),
                np.roll(corners[near], 2, axis=1) - (x, y),
            )
            areas = a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]
            over = (areas > 0).all(axis=1) | (areas < 0).all(axis=1)
            met = areas[over].sum(axis=1) / (areas[over] / depths[near][over]).sum(axis=1)
            shown = bool(camera.contains(np.array([x, y]))) and not (met < depth * (1 - 1e-4)).any()
            wrong.append(shown != tracks.shown[frame, point])
    return float(np.mean(wrong))


def _cost(work: Callable[[Clip], list[Array]], clip: Clip) -> tuple[float, float]:
    """The median seconds of five runs, and the peak of memory over that of the outputs."""
    times = []
    for _ in range(5):
        start = time.perf_counter()
        work(replace(clip))
        times.append(time.perf_counter() - start)
    tracemalloc.start()
    size = sum(video.nbytes for video in work(replace(clip)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return float(np.median(times)), peak / size


def report(clip: Clip, expected: Path) -> None:
    shape = (clip.frames, *clip.size[::-1], 3)

    def both(emergent: Callable[[Clip], Tracks]) -> Callable[[Clip], list[Array]]:
        return lambda c: [
            marker_video(c, choose(c), no_progress) for choose in (visible_tracks, emergent)
        ]

    jobs: dict[str, Callable[[Clip], list[Array]]] = {
        "Only filling two tensors": lambda _: [np.full(shape, 0, np.float32) for _ in range(2)],
        "Both motion tensors": both(emergent_tracks),
        "The same, by the paper's rule": both(paper_emergent_tracks),
        "The draft's tensor": lambda c: [as_floats(draft_frames(c), shape, 255, no_progress)],
    }
    costs = np.array([_cost(job, clip) for job in jobs.values()])
    print_table(
        ["1280×704×121", "Seconds", "Over the first row", "Peak memory over the outputs"],
        (
            [name, f"{s:.2f}", f"{s / costs[0, 0]:.1f}×", f"{peak:.2f}×"]
            for name, (s, peak) in zip(jobs, costs, strict=True)
        ),
    )
    rows, coarse = [], coarse_clip()
    for name, choose in {
        "Visible": visible_tracks,
        "Emergent, paper's rule": paper_emergent_tracks,
        "Emergent, complete": emergent_tracks,
    }.items():
        tracks, theirs = (
            choose(clip),
            np.load(expected / f"{name.split(',')[0].lower()}.npz")["arr_0"],
        )
        shares = [
            *agreement(clip, tracks, theirs),
            agreement(clip, tracks, theirs, 255)[1],
            wrongly_shown(clip, tracks),
            wrongly_shown(coarse, choose(coarse)),
        ]
        rows.append([name, len(tracks.objects), *(f"{share:.2%}" for share in shares)])
    print_table(
        [
            "Stream",
            "Points",
            "Like theirs: background",
            "objects",
            "objects, in any colour",
            "Wrong visibility",
            "on coarse meshes",
        ],
        rows,
    )


if __name__ == "__main__":
    report(authors_clip(Path(sys.argv[1])), Path(sys.argv[2]))
