"""Decides what each object stands on, and how far away it is.

A body keeps its outline when it is scaled about the eye. That one factor, its zoom, is what puts it
on its support and into its row.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..common import UP, Array, Progress, cancellable, length, unit
from ..scene.rays import cast, ground_distance
from ..scene.scene import Body, Surroundings
from ..scene.shape import past_sides
from .agreement import about_eye
from .evidence import Evidence, Solid
from .forms import FORMS
from .outline import DOWN, UPWARD
from .rows import row_zooms

OUTLINE_ERROR = 0.008
"""How far a fitted bottom is usually off, as a share of the object's size."""
DEPTH_ERROR = 0.03
"""The same for its distance, where that is measured."""
STEEPEST_STACK_DEG = 72.0
"""Seen from higher up, an object that touches another from above in the photo is beside it."""
STEEPEST_PILE_DEG = 25.0
"""The same on balls."""


@dataclass(frozen=True)
class Support:
    """What an object stands on: the object `number`, or for 0 a fixed level at `height`."""

    height: float
    number: int = 0


def measured_supports(
    evidence: Sequence[Evidence], solids: Sequence[Solid], around: Surroundings, progress: Progress
) -> list[Support | None]:
    """For each: the highest thing just under its points, or None without points or in the air."""
    return [
        _measured_support(e, solid, evidence, solids, around)
        for e, solid in cancellable(zip(evidence, solids, strict=True), progress)
    ]


def _measured_support(
    own: Evidence,
    solid: Solid,
    evidence: Sequence[Evidence],
    solids: Sequence[Solid],
    around: Surroundings,
) -> Support | None:
    if not len(own.points):
        return None
    low = float(np.percentile(own.points[:, 1], 3))
    under = np.vstack([own.points[::4], np.tile(solid.centre, (8, 1))])
    choices = [Support(around.floor)]
    for slab in around.slabs:
        local = (solid.centre - slab.position) @ slab.rotation
        if (
            slab.rotation[1, 1] > 0.999
            and past_sides(slab.shape.polygon, local[::2]) < 0.3 * own.scale
        ):
            choices.append(Support(float(slab.position[1] + slab.shape.size[1] / 2)))
    for other, below in zip(evidence, solids, strict=True):
        near = length(below.centre - solid.centre) < 2 * (own.scale + other.scale)
        if (
            near
            and len(other.points)
            and below.centre[1] < min(low, solid.centre[1] - 0.5 * solid.half[1])
        ):
            local = np.abs((under - below.centre) @ below.rotation) * (1, 0, 1)
            over = below.form.beyond(local, below.half, np.ones(3))[0] < 0
            if over.mean() > 0.1:
                choices.append(Support(below.top, other.outline.number))
    choices = [choice for choice in choices if choice.height < low + 0.2 * own.scale]
    best = max(choices, key=lambda choice: choice.height, default=Support(around.floor))
    # From above, or behind something, too little of a foot shows to say that it is in the air.
    unseen = own.outline.cut[DOWN] or (
        own.camera.pitch_deg > 50 and solid.form is not FORMS["sphere"]
    )
    return (
        best
        if min(low, solid.bottom) - best.height < (1.5 if unseen else 0.3) * own.scale
        else None
    )


class Placement:
    """Places bodies one after another, each after those that it may stand on."""

    def __init__(self, evidence: Mapping[int, Evidence], bodies: Mapping[int, Body]) -> None:
        self.evidence, self.given = evidence, bodies
        self.eye = next(iter(evidence.values())).camera.position
        self.placed: dict[int, Body] = {}
        self.supports: dict[int, Support | None] = {}

    def place(self, measured: Mapping[int, Support | None], progress: Progress) -> None:
        """`measured` holds the supports of the objects that have depth."""
        waiting = sorted(
            self.given, key=lambda n: (not self.given[n].resting, -self.evidence[n].outline.foot[1])
        )

        def needs(number: int) -> list[int]:
            support = measured.get(number)
            return (
                [support.number]
                if support
                else []
                if number in measured
                else list(self.evidence[number].outline.below)
            )

        grounded = [n for n in waiting if self.given[n].resting and not any(needs(n))]
        for number in cancellable(grounded, progress, 1):
            self._place(number, measured)
        self._line_up([n for n in grounded if self.supports[n] == Support(0.0)])
        waiting = [number for number in waiting if number not in self.placed]
        while waiting:
            progress(1)
            number = next((n for n in waiting if not set(needs(n)) & set(waiting)), waiting[0])
            waiting.remove(number)
            self._place(number, measured)

    def _place(self, number: int, measured: Mapping[int, Support | None]) -> None:
        body = self.given[number]
        if number in measured:
            support, zoom = measured[number], 1.0
            if support and support.number in self.placed:
                self._raise_hidden_top(support.number, body.clearance)
                support = replace(support, height=self._top(support.number, body))
            if support:
                zoom = self._zoom_onto(
                    body, support.height, 1.0, DEPTH_ERROR * body.shape.size.max()
                )
        else:
            support, zoom = self._by_outline(number)
        self.supports[number] = support
        self.placed[number] = self._put(body, zoom, support)

    def _put(self, body: Body, zoom: float, support: Support | None) -> Body:
        rise = 0.0 if support is None else support.height - self._bottom(body, zoom)
        body = about_eye(body, self.eye, zoom)
        return replace(body, position=body.position + UP * rise)

    def _bottom(self, body: Body, zoom: float) -> float:
        return float(self.eye[1] + zoom * (body.clearance - self.eye[1]))

    def _top(self, number: int, upper: Body) -> float:
        """The height at which a placed body bears `upper`: its top, or the floor of its hollow."""
        lower = self.placed[number]
        high = float(lower.position[1] + lower.reach(UP))
        narrow = upper.shape.size[::2].max() / length(
            upper.position - self.eye
        ) < 0.85 * lower.shape.size[::2].min() / length(lower.position - self.eye)
        if lower.shape.kind == "mesh" and narrow:
            start = lower.position + UP * lower.shape.radius * 2
            hits = cast(lower.shape, lower.position, lower.rotation, start, -UP[None])
            return float(start[1] - hits.distance[0]) if len(hits.rays) else high
        return high

    def _raise_hidden_top(self, number: int, height: float) -> None:
        """A body whose top the photo does not show reaches up to what it bears, within reason."""
        body, cut = self.placed[number], self.evidence[number].outline.cut
        zoom = 1 + (height - body.position[1] - body.reach(UP)) / body.shape.size[1]
        hidden = cut[UPWARD - 4 : UPWARD + 5].all() and body.rotation[1, 1] > 0.999
        if hidden and body.shape.kind != "sphere" and 0.9 < zoom < 1.6:
            position = body.position + UP * (zoom - 1) * body.reach(-UP)
            self.placed[number] = replace(
                body, shape=body.shape.heightened(zoom), position=position
            )

    def _zoom_onto(self, body: Body, height: float, usual: float, spread: float) -> float:
        """The zoom that best puts its bottom at `height`, yet within `spread` (m) of `usual`."""
        drop = body.clearance - self.eye[1]
        by_outline = (OUTLINE_ERROR * body.shape.size.max() * usual) ** -2
        by_distance = (length(body.position - self.eye) / spread) ** 2
        zoom = float(
            (by_outline * drop * (height - self.eye[1]) + by_distance * usual)
            / (by_outline * drop**2 + by_distance)
        )
        return float(np.clip(zoom, usual / 3, usual * 3))

    def _by_outline(self, number: int) -> tuple[Support | None, float]:
        """Without depth, it stands on the objects along its lower edge, or else on the ground."""
        body, outline = self.given[number], self.evidence[number].outline
        way = body.position - self.eye
        below = {
            n: share for n, share in outline.below.items() if n in self.placed and share > 0.04
        }
        bearers = [self.placed[n] for n in below]
        balls = not any(map(_has_flat_top, bearers))
        steepest = STEEPEST_PILE_DEG if balls else STEEPEST_STACK_DEG
        seen = np.degrees(np.arcsin(-unit(way)[1])) < steepest and len(bearers) > balls
        if body.resting and seen and (len(below) > 1 or max(below.values()) > 0.25):
            main = max(below, key=lambda n: below[n])
            middle = np.mean([each.position for each in bearers], axis=0)
            reach = max(
                length((b.position - middle)[::2]) + b.shape.size[::2].max() / 2 for b in bearers
            )
            if len(bearers) == 1:
                flat = way * (1, 0, 1)
                centred = float((middle - self.eye) @ flat / (flat @ flat))
                self._raise_hidden_top(main, self._bottom(body, centred))
            support = Support(self._top(main, body), main)
            # Over the middle of the bearers, as nearly as the line of sight allows.
            target = middle * (1, 0, 1) + UP * support.height - self.eye
            foot = way - UP * body.reach(-UP)
            on_middle = float(length(target) / length(foot))
            zoom = self._zoom_onto(body, support.height, on_middle, 0.3 * reach)
            over = length((self.eye + way * zoom - middle)[::2]) < 1.1 * reach
            level = (
                abs(self._bottom(body, zoom) - support.height) < 0.2 * zoom * body.shape.size.max()
            )
            if over and level:
                return support, zoom
            # With most of its lower edge on the bearer, only its unseen depth can be wrong.
            if below[main] > 0.6 and self._bottom(body, on_middle) > 0.5 * support.height:
                return support, on_middle
        drop = self.eye[1] - body.clearance
        standing = self.eye[1] / drop if drop > 0.005 * length(way) else np.inf
        if body.resting and np.isfinite(standing):
            return Support(0.0), float(standing)
        return None, min(self._among_the_others(way), 0.9 * standing)

    def _among_the_others(self, way: Array) -> float:
        """The zoom for something in the air along `way` [3] from the eye.

        From the side it is over the row that the others stand in; from above, just over them.
        """
        camera = next(iter(self.evidence.values())).camera
        low = camera.rays(np.array([camera.width / 2, 0.9 * camera.height]))
        others = [body.position - self.eye for body in self.placed.values()]
        others = others or [low * min(float(ground_distance(camera, low)), 10 * self.eye[1])]
        ahead = -np.median(others, axis=0)[2]
        if (
            camera.pitch_deg < 50
            and min(ahead / length(np.array(others)).max(), -unit(way)[2]) > 0.1
        ):
            return float(ahead / -way[2])
        return float(0.85 * np.median(length(np.array(others))) / length(way))

    def _line_up(self, numbers: list[int]) -> None:
        """Slides objects that are nearly in a row into one.

        Near the horizon one pixel is a long way, and a row of dominoes would miss each other.
        """
        if len(numbers) < 2:
            return
        bodies = [self.placed[n] for n in numbers]
        places = np.array([body.position - self.eye for body in bodies])[:, ::2]
        sizes = np.array([body.shape.size.max() for body in bodies])
        measured = np.array([len(self.evidence[n].points) > 0 for n in numbers])
        play = np.minimum(
            sizes / abs(self.eye[1]), np.where(measured, 3 * sizes / length(places), np.inf)
        )
        zooms = row_zooms(places, play, level=~measured)
        for number, body, zoom in zip(numbers, bodies, zooms, strict=True):
            if zoom != 1:
                self.placed[number] = self._put(body, zoom, Support(0.0))


def _has_flat_top(body: Body) -> bool:
    points = body.placed(body.shape.mesh.vertices)
    top = points[points[:, 1] > points[:, 1].max() - 0.004 * body.shape.size.max()]
    return bool(np.ptp(top, axis=0).max() > 0.2 * body.shape.size.min())
