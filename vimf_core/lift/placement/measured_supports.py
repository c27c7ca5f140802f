"""Reads from measured depth what each object stands on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...common import Progress, cancellable, length
from ...scene.scene import Surroundings, past_slab_edge
from ..outline import DOWN
from ..shapes.evidence import Evidence, Solid
from ..shapes.forms import FORMS

SEEN_GAP, UNSEEN_GAP = 0.3, 1.5
"""A thing may seem these many of its sizes over its support, if its foot shows and if not."""
BEND = 0.025
"""Estimated depth is bent, which adds this share of an object's distance to that gap."""
LEVEL_COSINE, EDGE_MARGIN = 0.999, 0.3
"""A slab can support an object if it is this level, and within this share of the object's size."""
BELOW_CENTRE = 0.5
"""A supporter's centre is at least this share of an object's half height below the object's."""
MIN_OVERLAP = 0.1
"""At least this share of an object's points must lie over its supporter."""
MAX_SINKING = 0.2
"""An object's lowest points may lie this share of its size below its support."""
FROM_ABOVE_DEG = 50
"""From a higher pitch, only a ball shows where its foot is."""


@dataclass(frozen=True)
class Support:
    """Names what an object stands on: the object `number`, or for 0 a fixed level at `height`."""

    height: float
    number: int = 0


def measured_supports(
    evidence: Sequence[Evidence], solids: Sequence[Solid], around: Surroundings, progress: Progress
) -> list[Support | None]:
    """Returns the highest thing just under each object's points; None in the air or without any."""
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
        if (
            slab.rotation[1, 1] > LEVEL_COSINE
            and past_slab_edge(slab, solid.centre) < EDGE_MARGIN * own.scale
        ):
            choices.append(Support(float(slab.position[1] + slab.shape.size[1] / 2)))
    for other, below in zip(evidence, solids, strict=True):
        near = length(below.centre - solid.centre) < 2 * (own.scale + other.scale)
        if (
            near
            and len(other.points)
            and below.centre[1] < min(low, solid.centre[1] - BELOW_CENTRE * solid.half[1])
        ):
            local = np.abs((under - below.centre) @ below.rotation) * (1, 0, 1)
            over = below.form.beyond(local, below.half) < 0
            if over.mean() > MIN_OVERLAP:
                choices.append(Support(below.top, other.outline.number))
    choices = [choice for choice in choices if choice.height < low + MAX_SINKING * own.scale]
    best = max(choices, key=lambda choice: choice.height, default=Support(around.floor))
    # From above, or behind something, too little of a foot shows to say that it is in the air.
    unseen = own.outline.cut[DOWN] or (
        own.camera.pitch_deg > FROM_ABOVE_DEG and solid.form is not FORMS["sphere"]
    )
    allowed = (UNSEEN_GAP if unseen else SEEN_GAP) * own.scale + BEND * own.depth
    return best if min(low, solid.bottom) - best.height < allowed else None
