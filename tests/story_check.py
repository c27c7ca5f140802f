"""Reads a `what_happens` sentence back, and checks each of its claims against a clip's poses.

It shares no code with what writes the sentence. Every body must have a name of its own.
"""

import re

import numpy as np
from scipy.spatial.transform import Rotation

SAMPLES = 600
COUNTS = ["two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "many"]
WAYS = {
    "to the right": (1, 0),
    "to the left": (-1, 0),
    "toward the camera": (0, 1),
    "away from the camera": (0, -1),
    "down the frame": (0, 1),
    "up the frame": (0, -1),
}


class Seen:
    """One body's poses, sampled densely over the time that the clip shows."""

    def __init__(self, clip, k):
        self.clip, self.body = clip, clip.scene.bodies[k]
        end = min(clip.times[-1], clip.rollout.duration)
        self.times = np.linspace(0, end, SAMPLES)
        places, turns = (each[:, k] for each in clip.rollout.sample(self.times))
        self.places, self.turns, self.radius = places, turns, self.body.shape.radius
        self.steps = np.diff(places, axis=0)
        self.spins = Rotation.from_matrix(turns[1:] @ turns[:-1].swapaxes(1, 2)).as_rotvec()
        corners = self.body.shape.mesh.vertices[:: 1 + len(self.body.shape.mesh.vertices) // 900]
        self.lowest = places[:, 1] + (turns[:, 1] @ corners.T).min(axis=1)
        own = [v.push.at_s for v in clip.verdicts if v.body.number == self.body.number]
        self.starts = sorted({0, *(int(np.searchsorted(self.times, t)) for t in own if t < end)})
        self.spans = list(zip(self.starts, [*self.starts[1:], SAMPLES - 1], strict=True))

    def lean(self, start, end):
        """Degrees from the pose at `start`, for each sample up to `end`."""
        cosines = self.turns[start : end + 1, 1] @ self.turns[start, 1]
        return np.degrees(np.arccos(np.clip(cosines, -1, 1)))

    def in_frame(self, frame, sample, margin):
        camera = self.clip.cameras[frame]
        pixel, depth = camera.project(self.places[sample])
        room = margin * self.radius * camera.focal[0] / max(depth, self.radius)
        return bool((pixel > -room).all() and (pixel < np.add(self.clip.size, room)).all())

    def heads(self, way):
        """Whether, from one of its starts, it covers some ground in this direction."""
        ahead = self.places[:, ::2] @ WAYS[way]
        return any(ahead[a : b + 1].max() - ahead[a] > 0.04 * self.radius for a, b in self.spans)

    def toppled(self):
        return any(self.lean(a, b)[-1] > 35 for a, b in self.spans)

    def fell(self):
        height = self.places[0, 1] - self.lowest[0]
        return (np.maximum.accumulate(self.lowest) - self.lowest).max() > min(
            height, self.radius
        ) / 3

    def rose(self, sizes):
        rise = (self.lowest - np.minimum.accumulate(self.lowest)).max()
        return rise > sizes * self.body.shape.size.max()

    def slid(self):
        """It covers ground while it stays upright, and does not fall over unless it went far."""
        for a, b in self.spans:
            lean = self.lean(a, b)
            upright = np.logical_and.accumulate(lean < 30)
            far = np.linalg.norm(self.places[a : b + 1][upright] - self.places[a], axis=1).max()
            if far > (0.15 if lean.max() < 45 else 1.5) * self.radius:
                return True
        return self.body.shape.kind == "sphere" and self.travel() > 0.15

    def rolled(self):
        turned = np.linalg.norm(self.spins[:, ::2], axis=1).sum()
        return self.body.shape.kind != "box" and turned > 0.08 and self.travel() > 0.15

    def travel(self, start=0, end=SAMPLES):
        places = self.places[start : end + 1]
        return np.linalg.norm(places - places[0], axis=1).max() / self.radius

    def rests(self):
        speeds = np.linalg.norm(self.steps, axis=1)
        held = self.clip.times[-1] > self.clip.rollout.duration
        return held or speeds[-1] < 0.06 * speeds.max()

    def touches(self, number):
        pair, end = {self.body.number, number}, self.clip.times[-1]
        return any(
            {c.object, c.other} == pair and c.time <= end for c in self.clip.rollout.contacts
        )

    def twist(self):
        return np.degrees(np.ptp(np.cumsum(self.spins[:, 1])))


CLAIMS = {
    "rolls": Seen.rolled,
    "slides": Seen.slid,
    "tips over": Seen.toppled,
    "topples": Seen.toppled,
    "tumbles down": lambda s: s.toppled() and s.fell(),
    "tumbles": lambda s: any(s.lean(a, b).max() > 70 for a, b in s.spans),
    "tilts": lambda s: any(s.lean(a, b).max() > 2 for a, b in s.spans),
    "wobbles": lambda s: any(2 < s.lean(a, b).max() > s.lean(a, b)[-1] for a, b in s.spans),
    "falls off the edge": lambda s: s.places[-1, 1] < 0,
    "falls": Seen.fell,
    "drops into the frame": lambda s: s.fell() and not s.in_frame(0, 0, 0),
    "flies through the air": lambda s: s.rose(0.2) or (s.fell() and s.travel() > 1),
    "hops": lambda s: s.rose(0.05),
    "bounces": lambda s: s.touches(0) and s.rose(0.2),
    "lands": lambda s: s.touches(0) and (s.fell() or s.rose(0.05)),
    "spins": lambda s: s.twist() > 80,
    "turns": lambda s: s.twist() > 15,
    "moves": lambda s: s.travel() > 0.15,
    "shifts slightly": lambda s: any(0 < s.travel(a, b) < 3 for a, b in s.spans),
    "leaves the frame": lambda s: not s.in_frame(-1, -1, 0.5),
    "comes to rest": Seen.rests,
}
TOGETHER = {
    "topple one after another": "topples",
    "topple": "topples",
    "tumble down": "tumbles down",
    "fall": "falls",
    "scatter": "moves",
    "move": "moves",
}


def false_claims(sentence, clip):
    """The parts of the sentence that the clip does not bear out, or that repeat themselves."""
    bodies = {body.spec.name: Seen(clip, k) for k, body in enumerate(clip.scene.bodies)}
    if sentence == "Nothing moves.":
        visible = (s for s in bodies.values() if s.in_frame(0, 0, 0))
        return [sentence] * any(s.travel() > 0.1 for s in visible)
    pace, text = re.fullmatch(
        r"(in (?:slight )?slow motion, |sped up, |)(.*)\.", sentence.lower()
    ).groups()
    right_pace = ("slow" in pace) == (clip.time_scale < 0.95)
    false = [] if right_pace and ("sped" in pace) == (clip.time_scale > 1.1) else [f"pace {pace}"]
    for clause in re.split(r"; (?:then )?", text):
        false += _false_in(clause, bodies)
    return false


def _false_in(clause, bodies):
    if crowd := re.fullmatch(rf"({'|'.join(COUNTS)}) \w+ (.*)", clause):
        doing = sum(bool(CLAIMS[TOGETHER[crowd[2]]](seen)) for seen in bodies.values())
        return [clause] * (doing < COUNTS.index(crowd[1]) + 2)
    name, rest = re.fullmatch(r"the (\w+) (.*)", clause).groups()
    false, other, before = [], None, None
    for part in re.split(r", | and ", rest):
        if part.startswith("which "):
            name, part, before = other, part.removeprefix("which "), None
        seen = bodies[name]
        if hit := re.fullmatch(r"(?:hits|lands on|then) the (\w+)", part):
            other = hit[1]
            true = seen.touches(bodies[other].body.number)
        else:
            verb, way = re.fullmatch(rf"(.*?)(?: ({'|'.join(WAYS)}))?", part).groups()
            true = CLAIMS[verb](seen) and (not way or seen.heads(way))
        false += [f"{name} {part}"] * (not true or part == before)
        before = part
    return false
