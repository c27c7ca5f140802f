"""Guides a video model with the draft and without training, in the manner of Time-to-Move.

A sampler's step moves toward the model's guess of the clean video. Where that guess is replaced by
the draft, the step lands on the noised draft, whatever the noise was.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum
from itertools import pairwise

import torch
from torch.nn.functional import adaptive_avg_pool2d, adaptive_max_pool2d

from ..common import Array, InputError
from .layout import LatentLayout
from .noise_levels import shifted

CHANGED = 0.06
"""A pixel that differs by this much from frame 0 belongs to the motion, as a shadow does."""
PUBLISHED_LEVELS = (0.98, 0.95)
PUBLISHED_VALUES = 16 * 21 * 60 * 104
"""Time-to-Move's levels are for a latent of this many values: 81 frames of 832x480."""
MIN_SHIFT = 1 / 8
"""The levels are shifted by no less than this, about as for the smallest latent that was
measured."""


class Phase(Enum):
    START = "start"
    """The whole video is the draft."""
    HOLD = "hold"
    """What moves is the draft, and the rest is a little of it."""
    FREE = "free"


@dataclass(frozen=True)
class Levels:
    """Noise levels from 1 (all noise) to 0, down to which each phase lasts.

    Levels that are `ours`, not the user's, give way when there are too few steps to reach them.
    With `always_holds`, the hold gets a step even if the start has already passed its level.
    """

    start: float
    hold: float
    ours: bool = field(default=False, compare=False)
    always_holds: bool = field(default=True, compare=False)

    def __post_init__(self) -> None:
        if not 0 < self.hold <= self.start <= 1:
            raise InputError(
                "The hold level must be above 0, and no higher than the start level; lower it."
            )

    @classmethod
    def for_latent(cls, values: int, start: float = 0, hold: float = 0) -> Levels:
        """Returns the levels for a latent of this many `values`.

        A level of 0 is the published one, lowered if the latent is smaller.

        Noise averages out over an object's cells, so with a quarter as many it takes twice the
        signal to show the model where the object is.
        """
        shift = min(max((values / PUBLISHED_VALUES) ** 0.5, MIN_SHIFT), 1)
        high, low = shifted(torch.tensor(PUBLISHED_LEVELS, dtype=torch.float64), shift).tolist()
        first = start or max(high, hold)
        return cls(first, hold or min(low, first), not (start or hold))

    def phases(self, sigmas: Sequence[float], before: Phase | None) -> list[Phase]:
        """Returns each step's phase. A phase ends at the nearest level, and the start gets a step.

        Args:
            before: that of the last step of an earlier sampler, if this one goes on from it.
        """
        phases = []
        for step, (high, low) in enumerate(pairwise(sigmas)):
            closing = self.ours and sigmas[-1] == 0 and step >= len(sigmas) - 3
            middle = (high + low) / 2
            if before is None or (before is Phase.START and middle >= self.start and not closing):
                before = Phase.START
            elif (before is Phase.START and self.always_holds) or (
                before is not Phase.FREE and middle >= self.hold and not (closing and low == 0)
            ):
                before = Phase.HOLD
            else:
                before = Phase.FREE
            phases.append(before)
        if sigmas[-1] == 0 and phases[-1] is not Phase.FREE:
            raise InputError(
                "Guidance would last to the final step, and the video would be the draft itself; "
                "sample in at least 3 steps, or raise the levels."
            )
        return phases

    def outlast(self, sigmas: Sequence[float], phases: Sequence[Phase]) -> bool:
        """Tells whether a sampler that goes on from these steps has guidance left to give."""
        owed = phases[-1] is Phase.START and self.always_holds
        return owed or (phases[-1] is not Phase.FREE and sigmas[-1] > self.hold)


def summary(sigmas: Sequence[float], phases: Sequence[Phase], goes_on: bool) -> str:
    started, held = phases.count(Phase.START), phases.count(Phase.HOLD)
    text = (
        f"Of {len(phases)} steps, {started} start from the draft and {held} hold the motion, "
        f"down to noise level {sigmas[started + held]:.3f}."
    )
    return text + " The next sampler needs the guided model too." * goes_on


@dataclass(frozen=True, eq=False)
class HoldMasks:
    """Says what is held to the draft, in each frame of its latent and at half the draft's size.

    Attributes:
        moving: [t,H/2,W/2] bool, where something moves or has left.
        invented: the same, where the photo shows nothing.
        background: the share of the rest that is held.
    """

    moving: torch.Tensor
    invented: torch.Tensor
    background: float

    @classmethod
    def of(
        cls,
        holds: Iterable[Array],
        draft: torch.Tensor | None,
        layout: LatentLayout,
        background: float,
    ) -> HoldMasks:
        """`holds` are [H,W] for each frame, as `Passes.holds` gives them.

        `draft` is [T,H,W,3] if its camera is locked, so that every change in it is motion.
        """
        cells: list[torch.Tensor] = []
        for frame, hold in enumerate(holds):
            marks = torch.from_numpy(hold[::2, ::2].copy())
            found = torch.stack([marks > 0, marks < 0])
            if draft is not None:
                change = draft[frame, ::2, ::2] - draft[0, ::2, ::2]
                found[0] |= change.abs().amax(-1).cpu() > CHANGED
            if layout.cell_of(frame) < len(cells):
                cells[-1] |= found
            else:
                cells.append(found)
        moving, invented = torch.stack(cells, dim=1)
        return cls(moving, invented, background)

    def weights(self, rows: int, columns: int) -> torch.Tensor:
        """Returns the share [1,1,t,h,w] of each cell of such a latent that is the draft."""
        moving = adaptive_max_pool2d(self.moving.float(), (rows, columns)) > 0
        invented = adaptive_avg_pool2d(self.invented.float(), (rows, columns)) > 0.5
        return (torch.where(moving, 1.0, self.background) * ~invented)[None, None]
