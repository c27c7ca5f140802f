"""Puts each body on its support, and so decides how far away it is.

A body keeps its outline when it is scaled about the eye. That one factor is what puts it on its
support and into its row.
"""

from collections.abc import Mapping
from dataclasses import replace
from graphlib import TopologicalSorter

import numpy as np

from ...common import UP, Progress, cancellable, length, unit
from ...geometry.camera import Camera
from ...geometry.connectivity import reachable
from ...scene.scene import Body
from ..outline import DOWN
from ..shapes.evidence import Evidence
from ..shapes.fit_scores import scaled_about_eye
from .arrangement import Arrangement, Supporters
from .interpenetration import clearing_scale, rise_to_keep_height
from .rows import row_scales
from .seating import rise_onto, seated

OUTLINE_ERROR = 0.008
"""A fitted bottom is usually off by this share of the object's size."""
DEPTH_ERROR = 0.03
"""A measured distance is usually off by this share."""
OFF_CENTRE = 0.35
"""A thing usually stands off the middle of its supporters by this share of their radius."""
HIDDEN_TOP_RANGE = (0.6, 1.6)
"""A supporter whose top the photo does not show may be this much lower or higher than its fit."""
MAX_LOWERING = 0.12
"""A body is lowered onto its supporter by at most this share of its size, to stay in its mask."""
ABREAST = 0.2
"""Two things within this share of their depth meet anyway, and so stay as photographed."""
FROM_ABOVE_DEG = 50.0
JUST_ABOVE = 0.88
"""The scale of a thing in the air is at most this share of that at which it would stand."""
LEVEL_COSINE = 0.999
"""A body is upright if its own Y has at least this cosine with the vertical."""
MIN_HOLLOW_SCALE = 0.9
"""A hollow supporter is never lowered to less than this share of its height."""
MIN_AHEAD, MIN_SIDEWAYS = 0.1, 0.05
"""A line of sight tells a distance if these shares of it run ahead, or along the ground."""


class Placement:
    """Places bodies one after another, each after those that support it.

    Attributes:
        supporters: for each object, what it stands on.
        levels: the measured heights of the ground or shelf under the objects that have depth.
    """

    def __init__(
        self,
        camera: Camera,
        evidence: Mapping[int, Evidence],
        supporters: Mapping[int, Supporters],
        levels: Mapping[int, float],
        arrangement: Arrangement,
    ) -> None:
        self.camera, self.eye, self.evidence = camera, camera.position, evidence
        self.supporters, self.levels, self.arrangement = supporters, levels, arrangement
        self.placed: dict[int, Body] = {}
        self._loaded: set[int] = set()
        self._stacks: dict[int, list[int]] = {}
        graph = {number: under or () for number, under in supporters.items()}
        self._order = list(TopologicalSorter(graph).static_order())

    def place(self, bodies: Mapping[int, Body], progress: Progress) -> dict[int, Body]:
        grounded = [number for number in bodies if self.supporters[number] == ()]
        for number in cancellable(grounded, progress, 1):
            self.placed[number] = self._on_level(bodies[number])
        self._line_up([number for number in grounded if not self.levels.get(number)])
        standing = list(self.placed.values())
        for number in cancellable(self._order, progress, 1):
            body, under = bodies[number], self.supporters[number]
            if under:
                self.placed[number] = replace(self._on_others(body, under), stands_on=under[0])
            elif under is None:
                self.placed[number] = scaled_about_eye(
                    body, self.eye, self._scale_in_air(body, standing)
                )
        return self.placed

    def exchange(self, bodies: list[Body]) -> None:
        """Replaces the bodies with these numbers, and puts what they support back on them."""
        changed = {body.number for body in bodies}
        self.placed.update({body.number: body for body in bodies})
        for number in self._order:
            if changed.intersection(under := self.supporters[number] or ()):
                body, supporters = self.placed[number], [self.placed[n] for n in under]
                self.placed[number] = self._let_down(body, rise_onto(body, supporters))
                changed.add(number)

    def part_deep_overlaps(self, progress: Progress) -> None:
        """Moves back what is deep inside another body, together with all that it supports."""
        guessed = [number for number in self._order if not self._measured(self.placed[number])]
        guessed.sort(key=lambda number: length(self.placed[number].position - self.eye))
        for place, far in enumerate(cancellable(guessed, progress, 1)):
            for near in guessed[:place]:
                if near in self._stack_on(far) or far in self._stack_on(near):
                    continue
                hidden = far in self.evidence[near].outline.in_front
                self._move_behind(*((near, far) if hidden else (far, near)))

    def _stack_on(self, number: int) -> list[int]:
        """Returns an object and all that it supports, directly or not."""
        if number not in self._stacks:
            self._stacks[number] = reachable(
                number,
                lambda lower: (n for n, on in self.supporters.items() if lower in (on or ())),
            )
        return self._stacks[number]

    def _move_behind(self, rear: int, front: int) -> None:
        body, stands = self.placed[rear], self.supporters[rear] is not None
        hidden = front in self.evidence[rear].outline.in_front and body.shape.kind == "mesh"
        if (scale := clearing_scale(body, self.placed[front], self.eye, stands, hidden)) > 1:
            rise = UP * rise_to_keep_height(body, self.eye, scale) * stands
            for number in self._stack_on(rear):
                moved = scaled_about_eye(self.placed[number], self.eye, scale)
                self.placed[number] = replace(moved, position=moved.position + rise)
            if under := self.supporters[rear]:
                body, supporters = self.placed[rear], [self.placed[number] for number in under]
                self.exchange([self._let_down(body, rise_onto(body, supporters))])

    def _let_down(self, body: Body, rise: float) -> Body:
        near = rise > -MAX_LOWERING * body.shape.size.max()
        return replace(body, position=body.position + UP * rise) if near else body

    def _measured(self, body: Body) -> bool:
        return len(self.evidence[body.number].points) > 0

    def _standing_scale(self, body: Body) -> float:
        """Returns the scale at which it touches the ground; inf if it is above the horizon."""
        drop = self.eye[1] - body.clearance
        return float(self.eye[1] / drop) if drop > 0 else np.inf

    def _put(self, body: Body, scale: float, height: float = 0) -> Body:
        body = scaled_about_eye(body, self.eye, scale)
        return replace(body, position=body.position + UP * (height - body.clearance), stands_on=0)

    def _on_level(self, body: Body) -> Body:
        if not self._measured(body):
            farthest = self.eye[1] / (OUTLINE_ERROR * length(body.position - self.eye))
            return self._put(body, min(self._standing_scale(body), float(farthest)))
        # It moves along the line of sight as far as the errors of outline and depth allow.
        height, drop = self.levels.get(body.number, 0.0), body.clearance - self.eye[1]
        by_distance = (length(body.position - self.eye) * OUTLINE_ERROR / DEPTH_ERROR) ** 2
        scale = (drop * (height - self.eye[1]) + by_distance) / (drop**2 + by_distance)
        return self._put(body, float(np.clip(scale, 1 / 3, 3)), height)

    def _on_others(self, body: Body, under: tuple[int, ...]) -> Body:
        way, size = body.position - self.eye, body.shape.size.max()
        supporters = [self.placed[number] for number in under]
        usual, spread = 1.0, DEPTH_ERROR * size
        if not self._measured(body):
            middle = np.mean([each.position for each in supporters], axis=0)
            top = max(each.position[1] + each.extent_along(UP) for each in supporters)
            # From the side it is as far off as their middle; from above, as their top.
            to_top, foot = (
                middle * (1, 0, 1) + UP * top - self.eye,
                way - UP * body.extent_along(-UP),
            )
            level = length(unit(way)[::2]) ** 2
            sideways = (middle - self.eye)[::2] @ way[::2] / max(way[::2] @ way[::2], 1e-12)
            usual = max(level * sideways + (1 - level) * length(to_top) / length(foot), 1e-3)
            radii = (
                length((b.position - middle)[::2]) + b.extent_along(unit(way * (1, 0, 1) + 1e-9))
                for b in supporters
            )
            spread = OFF_CENTRE * max(radii)
        if len(under) == 1:
            self._fit_hidden_top(under[0], scaled_about_eye(body, self.eye, usual).clearance)
        self._loaded.update(under)
        supporters = [self.placed[number] for number in under]
        hidden_foot = bool(self.evidence[body.number].outline.cut[DOWN])
        scale, rise = seated(body, supporters, self.eye, usual, spread, hidden_foot)
        return self._let_down(scaled_about_eye(body, self.eye, scale), rise)

    def _fit_hidden_top(self, number: int, height: float) -> None:
        """Makes a body whose top the photo does not show reach just up to what it supports."""
        body, outline = self.placed[number], self.evidence[number].outline
        scale = 1 + (height - body.position[1] - body.extent_along(UP)) / body.shape.size[1]
        hidden = outline.top_is_hidden and body.rotation[1, 1] > LEVEL_COSINE
        solid = body.shape.kind != "sphere" and (scale > MIN_HOLLOW_SCALE or not body.shape.hollow)
        free = number not in self._loaded
        if hidden and solid and free and HIDDEN_TOP_RANGE[0] < scale < HIDDEN_TOP_RANGE[1]:
            position = body.position + UP * (scale - 1) * body.extent_along(-UP)
            self.placed[number] = replace(
                body, shape=body.shape.scaled_in_height(scale), position=position
            )

    def _scale_in_air(self, body: Body, standing: list[Body]) -> float:
        """Returns the scale for a body in the air.

        Seen from the side, it is over the others' row or its landing; seen from above, it is just
        over them.
        """
        if self._measured(body):
            return 1.0
        way, stated = body.position - self.eye, self.arrangement.landing_stated
        places = [b.position for b in standing if not stated] or [self.arrangement.landing]
        ways = np.array(places) - self.eye
        ahead = -np.median(ways, axis=0)[2]
        sideways = min(ahead / length(ways).max(), -unit(way)[2]) > MIN_AHEAD
        if self.camera.pitch_deg < FROM_ABOVE_DEG and sideways:
            scale = ahead / -way[2]
        elif stated and length(unit(way)[::2]) > MIN_SIDEWAYS and ways[0, ::2] @ way[::2] > 0:
            scale = ways[0, ::2] @ way[::2] / (way[::2] @ way[::2])
        else:
            scale = JUST_ABOVE * np.median(length(ways)) / length(way)
        return float(min(scale, (1 if stated else JUST_ABOVE) * self._standing_scale(body)))

    def _line_up(self, numbers: list[int]) -> None:
        """Slides objects that are nearly in a row into one.

        Near the horizon one pixel is a long way, and a row of dominoes would miss each other.
        """
        if len(numbers) < 2:
            return
        bodies = [self.placed[n] for n in numbers]
        places = np.array([body.position - self.eye for body in bodies])[:, ::2]
        thinnest = min(body.shape.size[2] for body in bodies)
        if len(bodies) == 2 and np.ptp(places[:, 1]) < ABREAST * thinnest:
            return
        sizes = np.array([body.shape.size.max() for body in bodies])
        measured = np.array([len(self.evidence[n].points) > 0 for n in numbers])
        play = np.minimum(
            sizes / abs(self.eye[1]), np.where(measured, 3 * sizes / length(places), np.inf)
        )
        scales = row_scales(places, play, level=~measured)
        for number, body, scale in zip(numbers, bodies, scales, strict=True):
            if scale != 1:
                self.placed[number] = self._put(body, scale)
