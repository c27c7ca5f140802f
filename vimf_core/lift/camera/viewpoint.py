"""Chooses the camera: from depth where that shows the ground, and otherwise from all the cues."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.special import expit, log_expit, softmax

from ...common import UP, Array, Progress, cancellable
from ...geometry.camera import Camera
from ..appearance import Appearance
from ..depth import DepthMap
from ..ground import stand_on_ground
from ..outline import Outline
from .layout import DESCENT_SPREAD_DEG, LOWEST_DESCENT_DEG, layout_scores
from .lenses import Lenses
from .priors import measures, prior_scores
from .rims import rim_scores
from .silhouettes import Silhouettes
from .vanishing import line_scores
from .walls import wall_scores

PITCHES_DEG = np.arange(-39, 91, 3.0)
LINE_WEIGHT, LINE_SATURATION = 0.9, 45.0
"""Line scores count this much, and half of it once the best of them is this high."""
SILHOUETTE_WEIGHT = 0.55
LENS_CONFIDENCE = 0.5
"""With depth, the scores of the lenses count this much, since they share the depth's errors."""
PITCH_BLUR_DEG = 2.5
CLOSE_DEG, FAR_DEG, FAR_LOSS = 10.0, 32.0, 0.5
"""The pitch is chosen to be within the first angle; being off by the second costs the third
value."""
DOUBTFUL_DEG, DOUBTFUL_CHANCE = 18.0, 0.14
"""The pitch is in doubt if it has this chance of being this many degrees off."""
MAX_RAISING_DEG = 8.0
"""The pitch is raised by up to this, to bring a foot under the horizon."""


class Guess(NamedTuple):
    """Holds a camera one unit above the ground, and another pitch that may well be right."""

    camera: Camera
    rival_deg: float | None = None


@dataclass(frozen=True, eq=False)
class Viewpoint:
    """Combines all the cues that can tell the camera.

    Attributes:
        upright: the objects that are not said to be in the air.
        standing: those of them that are not on others.
        ground_spots: [N,2] pixels that the user says are on the ground.
        distances: each object's measured depth, up to one factor, by number.
    """

    picture: Appearance
    lenses: Lenses
    silhouettes: Silhouettes
    upright: Sequence[Outline]
    standing: Sequence[Outline]
    ground_spots: Array
    distances: Mapping[int, float]
    progress: Progress

    def from_depth(
        self, lenses: Lenses, depth: DepthMap, where: Array, marked: bool
    ) -> Camera | None:
        """Returns the camera above the ground that the depth shows in `where` [h,w], or None."""
        stood = []
        for lens in cancellable(lenses.cameras, self.progress):
            if (camera := stand_on_ground(lens, depth, where, marked)) is None:
                return None
            stood.append(camera)
        if len(stood) == 1:
            return stood[0]
        pitches = np.array([[camera.pitch_deg] for camera in stood])
        scores = self._line_scores(lenses.cameras, pitches, stood[len(stood) // 2].roll_deg)[:, 0]
        scores += lenses.priors + SILHOUETTE_WEIGHT * self.silhouettes.scores(stood)
        scores += wall_scores(depth, stood)
        # The pitch follows the lens, so a lens between the likely ones errs least.
        focal = softmax(LENS_CONFIDENCE * scores) @ [camera.focal for camera in stood]
        between = replace(lenses.cameras[0], focal=focal)
        return stand_on_ground(between, depth, where, marked) or stood[int(scores.argmax())]

    def from_picture(self, pitch_deg: float | None, roll_deg: float) -> Guess:
        """Guesses the lens if there are several, and the pitch unless it is given."""
        lenses = self.lenses.cameras
        if pitch_deg is not None:
            scores = self._scores(np.array([pitch_deg]), roll_deg) if len(lenses) > 1 else [0]
            return Guess(_stood(lenses[np.argmax(scores)], pitch_deg, roll_deg))
        chances = softmax(self._scores(PITCHES_DEG, roll_deg))
        step = PITCHES_DEG[1] - PITCHES_DEG[0]
        chances = ndimage.gaussian_filter1d(chances, PITCH_BLUR_DEG / step, axis=1)
        pitch = _safest(chances.sum(axis=0))
        off = np.abs(PITCHES_DEG - pitch)
        best = int((chances @ (off <= CLOSE_DEG)).argmax())
        others = [lenses[k] for k in range(0, len(lenses), 2) if k != best]
        lens = self.silhouettes.refined([lenses[best], *others], pitch, roll_deg)
        pitch = lens.pitch_deg + self._raising(lens)
        far = chances.sum(axis=0) * (np.abs(PITCHES_DEG - pitch) > DOUBTFUL_DEG)
        rival = _safest(far) if far.sum() > DOUBTFUL_CHANCE else None
        return Guess(_stood(lens, min(pitch, 90), roll_deg), rival)

    def _scores(self, pitches: Array, roll_deg: float) -> Array:
        """Returns [L,P] the log of how likely each lens is with each of the pitches [P]."""
        lenses = self.lenses.cameras
        cameras = [lens.pitched(pitch, roll_deg) for lens in lenses for pitch in pitches]
        layout = np.logaddexp(*layout_scores(cameras, self.standing, self.distances))
        if len(self.ground_spots):
            lowest = np.array([camera.descent_deg(self.ground_spots).min() for camera in cameras])
            layout += log_expit((lowest - LOWEST_DESCENT_DEG) / DESCENT_SPREAD_DEG)
        with ThreadPoolExecutor(1) as beside:
            rims = beside.submit(rim_scores, self.picture.photo, self.upright, cameras)
            measured = beside.submit(measures, self.picture, self.standing)
            lines = self._line_scores(lenses, np.tile(pitches, (len(lenses), 1)), roll_deg)
            silhouettes = self.silhouettes.grid_scores(lenses, pitches, roll_deg)
        widths = np.array([lens.long_side_deg for lens in lenses])
        return np.asarray(
            self.lenses.priors[:, None]
            + prior_scores(measured.result(), widths, pitches)
            + (layout + rims.result()).reshape(len(lenses), -1)
            + lines
            + SILHOUETTE_WEIGHT * silhouettes
        )

    def _line_scores(self, lenses: Sequence[Camera], pitches: Array, roll_deg: float) -> Array:
        scores = line_scores(self.picture.segments, lenses, pitches, roll_deg, self.progress)
        weight = LINE_WEIGHT / (1 + max(scores.max(), 0) / LINE_SATURATION)
        return np.asarray(weight * scores)

    def _raising(self, camera: Camera) -> float:
        """Returns the degrees to add, so that the ground is seen under all that plainly stands."""
        feet = np.reshape([outline.foot for outline in self.standing], (-1, 2))
        for_feet, for_spots = (
            LOWEST_DESCENT_DEG - camera.descent_deg(each) for each in (feet, self.ground_spots)
        )
        return float(np.append(for_feet[for_feet < MAX_RAISING_DEG], for_spots).max(initial=0))


def _stood(lens: Camera, pitch_deg: float, roll_deg: float) -> Camera:
    return replace(lens.pitched(pitch_deg, roll_deg), position=UP.copy())


def _safest(chances: Array) -> float:
    """Returns the pitch of least expected loss, given the chance [P] of each of `PITCHES_DEG`."""
    choices = np.arange(PITCHES_DEG[0], PITCHES_DEG[-1] + 1)
    off = np.abs(PITCHES_DEG[:, None] - choices)
    gain = np.exp(-((off / CLOSE_DEG) ** 2) / 2) - FAR_LOSS * expit(4 * (off - FAR_DEG) / CLOSE_DEG)
    return float(choices[(chances @ gain).argmax()])
