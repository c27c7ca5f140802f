"""The motion in the forms that other video models take."""

import json
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from ..common import Array, InputError, Progress
from ..geometry.thinning import farthest_first, one_per_cell
from ..scene.clip import Clip
from ..scene.video_models import WAN_14B
from .tracks import pixel_grid, under_pixels
from .visibility import Tracks, follow

LATENT_CELL = WAN_14B.cell
"""Pixels. Wan-Move copies features from cell to cell of this size."""
MAX_ON_BODIES = 768
BACKGROUND_SPACING = 48.0
ATI_POINTS = 121
ATI_PER_BODY = 4


def wan_move_tracks(clip: Clip, ball_spin: bool, progress: Progress) -> Tracks:
    """Dense on the bodies, and sparse on the background nothing passes. All show in frame 0."""
    clip = clip if ball_spin else _without_ball_spin(clip)
    tracks = _seen_in_first_frame(clip, pixel_grid(clip.size, LATENT_CELL), progress)
    return thinned_for_wan_move(tracks, clip.scene.numbers.tolist())


def thinned_for_wan_move(tracks: Tracks, numbers: list[int]) -> Tracks:
    """Of points that show in frame 0, where the objects with these numbers get equal shares."""
    share = max(MAX_ON_BODIES // len(numbers), 8)
    on_bodies = [_spread(tracks, np.flatnonzero(tracks.objects == n), share) for n in numbers]
    return tracks.select(
        np.concatenate([*on_bodies, _clear_background(tracks, BACKGROUND_SPACING)])
    )


def ati_json(clip: Clip, progress: Progress) -> str:
    """ATI has no way to hide a point, so each body gets the few that stay in view longest."""
    clip = _without_ball_spin(clip)
    span = clip.times[-1]
    even = np.rint(np.linspace(0, clip.frames - 1, ATI_POINTS)).astype(int)
    clip = replace(
        clip, cameras=tuple(clip.cameras[i] for i in even), fps=ATI_POINTS - 1, time_scale=span
    )
    tracks = _seen_in_first_frame(clip, pixel_grid(clip.size, LATENT_CELL), progress)
    seen, chosen = tracks.shown.sum(axis=0), [_clear_background(tracks, max(clip.size) / 4)]
    for number in clip.scene.numbers:
        own = np.flatnonzero(tracks.objects == number)
        chosen.append(
            _spread(
                tracks, own[seen[own] >= np.median(seen[own])] if len(own) else own, ATI_PER_BODY
            )
        )
    points = within_reach(tracks.xy[:, np.concatenate(chosen)], clip.size).astype(float).round(2)
    return json.dumps(
        [[{"x": x, "y": y} for x, y in track] for track in points.swapaxes(0, 1).tolist()]
    )


def within_reach(xy: Array, size: tuple[int, int]) -> Array:
    """Tracks [T,N,2] that wait just off screen, also once they have passed the camera."""
    frames = np.where(np.isnan(xy[..., 0]), 0, np.arange(len(xy))[:, None])
    last_known = np.take_along_axis(xy, np.maximum.accumulate(frames)[..., None], axis=0)
    sides = np.array(size, xy.dtype)
    return np.asarray(np.clip(last_known, -sides, 2 * sides))


def _seen_in_first_frame(clip: Clip, pixels: Array, progress: Progress) -> Tracks:
    """For these pixels [N,2], and the middle of each body, in case it is very small."""
    camera = clip.cameras[0]
    centres = np.array([[each.centre for each in posed] for posed in clip.posed])
    middles = camera.project(centres[0])[0]
    points = under_pixels(clip, np.vstack([pixels, middles[camera.contains(middles)]]))
    tracks = follow(clip, points, progress)
    tracks = tracks.select(np.flatnonzero(tracks.shown[0]))
    views = zip(clip.cameras, centres, strict=True)
    enters = np.any([each.contains(each.project(at)[0]) for each, at in views], axis=0)
    for body, acts in zip(clip.scene.bodies, enters & clip.moves, strict=True):
        if acts and body.number not in tracks.objects:
            raise InputError(
                f"The first frame does not show {body.label}, and tracks can only carry what it "
                "shows; use Guide with Draft, or a depth control video."
            )
    return tracks


def _without_ball_spin(clip: Clip) -> Clip:
    """A rolling ball's first points soon turn out of view, and then nothing says where it is."""
    rollout, balls = clip.rollout, np.array([shape.kind == "sphere" for shape in clip.scene.shapes])
    rotations = np.where(balls[:, None, None], rollout.rotations[0], rollout.rotations)
    return replace(
        clip, rollout=replace(rollout, rotations=rotations, spins=rollout.spins * ~balls[:, None])
    )


def _spread(tracks: Tracks, among: Array, count: int) -> Array:
    """At most `count` of the points `among` [M]: the most central, and then each the farthest."""
    if len(among) <= count:
        return among
    places = tracks.xy[0, among].astype(float)
    central = int(np.square(places - places.mean(axis=0)).sum(axis=1).argmin())
    return among[farthest_first(places, central, count)]


def _clear_background(tracks: Tracks, spacing: float) -> Array:
    """Background points about `spacing` pixels apart, which no body ever comes near."""
    behind = np.flatnonzero(tracks.objects == 0)
    behind = behind[one_per_cell(tracks.xy[0, behind] / spacing)]
    clear = tracks.shown[:, behind].all(axis=0) | np.ptp(tracks.xy[:, behind], axis=0).any(axis=1)
    for xy in tracks.xy[::2]:
        on_bodies = np.nan_to_num(xy[tracks.objects > 0], nan=-1e6)
        clear &= KDTree(on_bodies).query(np.nan_to_num(xy[behind]))[0] > 3 * LATENT_CELL
    return behind[clear]
