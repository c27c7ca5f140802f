"""The events of a rollout that a camera sees, read from its poses and contacts alone."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..common import Array, length
from ..geometry.camera import Camera
from ..scene.rollout import Rollout
from ..scene.showing import in_view
from .rig_events import coming_apart, rigged_events
from .trajectory import SHIFTS, WOBBLES, Event, Path

MAX_SAMPLES = 800
FROM_ABOVE_DEG = 65.0
"""Under a camera that looks down more steeply, headings are up and down the frame."""


def events(rollout: Rollout, cameras: Sequence[Camera]) -> tuple[list[Event], set[int]]:
    """Returns the events in order, and the bodies that lead: those that move without being struck.

    `cameras` are spread evenly over the rollout's time.
    """
    scene, times = rollout.scene, rollout.times
    pushes = [(scene.index(v.body.number), v.push.at_s) for v in rollout.verdicts]
    pushes = [(k, at) for k, at in pushes if at < rollout.duration]
    marks = np.searchsorted(times, [at - 1e-9 for _, at in pushes]).astype(int)
    steps = np.arange(0, len(times), 1 + len(times) // MAX_SAMPLES)
    steps = np.unique(np.concatenate([steps, marks, [len(times) - 1]]))
    seen, gone = _visibility(rollout, steps, cameras)
    begun = (v.push for v in rollout.verdicts if v.push.at_s < rollout.duration)
    by_start = {(k, int(m)): push for (k, _), m, push in zip(pushes, marks, begun, strict=True)}
    whole_until = {k: hit.time for k, hit in rollout.breaks.items()}
    found, leaders, last_paths = list[Event](), set[int](), dict[int, Path]()
    for k in (k for k in np.flatnonzero(rollout.moves).tolist() if scene.bodies[k].grains is None):
        own = {int(mark) for mark, (body, _) in zip(marks, pushes, strict=True) if body == k}
        starts = sorted({0, *own})
        for start, end in zip(starts, [*starts[1:], int(steps[-1])], strict=True):
            span = (steps >= start) & (steps <= end) & (times[steps] <= whole_until.get(k, np.inf))
            if span.sum() < 2:
                continue
            path = Path(rollout, k, steps[span], seen[span, k], gone[span, k])
            leads = start in own or _starts_unaided(path)
            told = rigged_events(path, by_start.get((k, start))) or path.events(leads)
            found += told
            leaders |= {k} if leads and told else set()
            last_paths[k] = path
    found += coming_apart(rollout, steps, seen)
    alone = len({event.body for event in found if event.verb not in (SHIFTS, WOBBLES)}) == 1
    for k in sorted(leaders - set(whole_until)):
        ending = last_paths[k].exit() or (last_paths[k].rest() if alone else None)
        found += [ending] if ending else []
    found += _hits(rollout, pushes, steps, seen)
    return sorted(found, key=lambda event: event.time), leaders


def way_words(way: Sequence[float], camera: Camera) -> str:
    """Returns a level heading as the camera sees it, such as " to the left", or nothing."""
    x, _, z = way
    if not (x or z):
        return ""
    if abs(x) > 0.7 * abs(z):
        return " to the right" if x > 0 else " to the left"
    if camera.pitch_deg > FROM_ABOVE_DEG:
        return " down the frame" if z > 0 else " up the frame"
    return " toward the camera" if z > 0 else " away from the camera"


def _starts_unaided(path: Path) -> bool:
    """Tells whether a body is on the move from the start, before anything has hit it."""
    number = path.rollout.scene.bodies[path.index].number
    hits = (c.time for c in path.rollout.contacts if c.other and number in (c.object, c.other))
    return bool(path.speeds[0] > 0 and next(hits, np.inf) > path.times[path.stir])


def _visibility(rollout: Rollout, steps: Array, cameras: Sequence[Camera]) -> tuple[Array, Array]:
    """Returns [S,K] bool twice: which bodies are in the frame, and which are wholly outside it."""
    radii = np.array([shape.radius for shape in rollout.scene.shapes])
    frames = np.rint(rollout.times[steps] / max(rollout.duration, 1e-30) * (len(cameras) - 1))
    seen, gone = np.zeros((2, len(steps), len(radii)), bool)
    for frame in np.unique(frames):
        camera, now = cameras[int(frame)], frames == frame
        seen[now] = in_view(camera, rollout.positions[steps[now]], radii)
        gone[now] = ~in_view(camera, rollout.positions[steps[now]], radii, by=1)
    # What only a moving camera loses has not left.
    gone &= ~in_view(cameras[0], rollout.positions[steps], radii)
    return seen, gone


def _hits(
    rollout: Rollout, pushes: list[tuple[int, float]], steps: Array, seen: Array
) -> Iterator[Event]:
    """Yields the first hit that each body takes from one that was already moving."""
    scene, struck = rollout.scene, set[int]()
    index = {int(number): k for k, number in enumerate(scene.numbers)}
    for contact in rollout.contacts:
        if not (contact.object and contact.other):
            continue
        pair = [index[contact.object], index[contact.other]]
        sample = min(int(np.searchsorted(rollout.times[steps], contact.time)), len(steps) - 1)
        in_heap = any(scene.bodies[k].grains is not None for k in pair)
        if in_heap or struck.issuperset(pair) or not seen[sample, pair].any():
            continue
        before, now = rollout.sample(contact.time - np.array([1e-6, 0]))[0][:, pair]
        just_pushed = [(k, contact.time) in pushes for k in pair]
        faster = int(np.argmax(just_pushed if any(just_pushed) else length(now - before)))
        hitter, hit, step = pair[faster], pair[1 - faster], (now - before)[faster]
        if hit not in struck:
            struck |= {hitter, hit}
            above = now[faster, 1] - now[1 - faster, 1] > 0.5 * length(now[0] - now[1])
            lands = above and -step[1] > 0.8 * length(step)
            yield Event(contact.time, hitter, "lands on {}" if lands else "hits {}", hit)
