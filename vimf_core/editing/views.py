"""Describes a session's objects, scene and draft as plain data, in shares of the photo."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..common import Array, Latest, Progress, cancellable
from ..direct.direct import USUAL_SECONDS, direct
from ..direct.photo_layout import layout_of
from ..direct.photo_paths import photo_paths
from ..export.mp4 import QUICK, write_mp4
from ..export.report import clip_judgement
from ..geometry.camera import Camera
from ..lift.ground_grid import grid_lines, slab_edges
from ..motion.draft import PreparedPhoto, draft_frames
from ..scene.clip import Clip
from ..scene.framing import make_clip
from ..scene.rollout import Rollout
from ..scene.scene import Body
from ..scene.spec import TakeSpec, VideoSpec, checked
from ..scene.verdict import Verdict
from .sessions import Edit, Session, pushes_of
from .wording import in_editor_words

PREVIEW = VideoSpec(frames=41, fps=8, shutter_deg=60)
"""The editor's draft lasts as long as the usual clip, and has its blur, in fewer frames."""
PREVIEW_PIXELS = 130_000
FAR_OFF = 3.0
"""Lines are drawn up to this many photos from the photo's middle."""
FAINTEST_GRID = 0.3

_PREPARED: Latest[PreparedPhoto] = Latest()


def objects_view(session: Session, edit: Edit, progress: Progress) -> dict[str, Any]:
    return {"objects": session.layout(edit, progress).objects}


def scene_view(session: Session, edit: Edit, progress: Progress) -> dict[str, Any]:
    """Tells how the photo was understood: the camera, the ground, the bodies and the doubts."""
    scene = session.scene(edit, progress)
    camera, bodies = scene.camera, [body.moved(-body.offset) for body in scene.bodies]
    points, opacity = grid_lines(scene.surroundings, bodies)
    points[opacity < FAINTEST_GRID] = np.nan
    outlines = {each["number"]: each["outline"] for each in layout_of(scene, progress).objects}
    return {
        "camera": {key: getattr(camera, key) for key in ("fov_deg", "pitch_deg", "roll_deg")},
        "grid": _visible_runs(camera, points),
        "edges": _visible_runs(camera, slab_edges(scene.surroundings)),
        "bodies": [_body(camera, b) | {"outline": outlines.get(b.number, [])} for b in bodies],
        "doubts": list(map(in_editor_words, scene.doubts)),
    }


def draft_view(session: Session, edit: Edit, progress: Progress, path: Path) -> dict[str, Any]:
    """Writes a small draft to `path` if anything moves, and tells what it shows.

    Without arrows it still prepares the photo, so that the first arrow is answered sooner.
    """
    scene = session.scene(edit, progress)
    spec = checked(TakeSpec, {"pushes": pushes_of(session, edit, progress)}, "The arrows")
    clip = _small_clip(direct(scene, spec, USUAL_SECONDS, progress, open_ended=True).rollout)
    prepared = _PREPARED(scene, lambda: PreparedPhoto(clip, progress, every_body=True))
    if clip.moves.any():
        frames = cancellable(draft_frames(clip, progress, prepared), progress)
        write_mp4(path, frames, clip.size, clip.fps, QUICK)
    judged = clip_judgement(clip)
    return {
        "moves": bool(clip.moves.any()),
        "paths": photo_paths(clip.rollout.until(float(clip.times[-1]))),
        "verdicts": judged["pushes"][len(session.earlier) :],
        "starts": [_start(clip.rollout, each) for each in clip.verdicts[len(session.earlier) :]],
        "what_happens": judged["what_happens"],
    }


def _small_clip(rollout: Rollout) -> Clip:
    """It shows the whole photo, so that it lies exactly on the editor's."""
    camera = rollout.scene.camera
    sides = np.array([camera.width, camera.height])
    width, height = 2 * np.ceil(sides * np.sqrt(PREVIEW_PIXELS / sides.prod()) / 2).astype(int)
    cameras = (camera.resized(int(width), int(height)),) * PREVIEW.frames
    whole = 0, 0, camera.width, camera.height
    return replace(make_clip(rollout, PREVIEW), crop=whole, cameras=cameras)


def _start(rollout: Rollout, verdict: Verdict) -> list[float] | None:
    """Returns the spot at which an object is when its push begins, if that is on the photo."""
    scene = rollout.scene
    places = rollout.sample(np.array([verdict.push.at_s]))[0][0]
    spot = _shares(scene.camera, places[scene.index(verdict.body.number)])
    return spot.round(4).tolist() if (np.abs(spot - 0.5) < FAR_OFF).all() else None


def _shares(camera: Camera, points: Array) -> Array:
    return np.asarray(camera.project(points)[0] / (camera.width, camera.height))


def _body(camera: Camera, body: Body) -> dict[str, Any]:
    return {
        "number": body.number,
        "name": body.spec.name,
        "fixed": body.spec.fixed,
        "shape": body.shape.kind,
        "size_m": float(body.shape.size.max()),
        "stands_on": body.stands_on,
        "plumb_line": _visible_runs(camera, body.position * np.array([[(1, 1, 1), (1, 0, 1)]])),
    }


def _visible_runs(camera: Camera, lines: Array) -> list[list[list[float]]]:
    """Returns the two ends of each stretch of straight lines [L,P,3] that lies near the photo."""
    shares = _shares(camera, lines)
    near = np.pad((np.abs(shares - 0.5) < FAR_OFF).all(axis=2), ((0, 0), (1, 1)))
    line, bounds = np.nonzero(np.diff(near))
    ends = np.stack([shares[line[::2], bounds[::2]], shares[line[::2], bounds[1::2] - 1]], axis=1)
    return list(ends.round(4).tolist())
