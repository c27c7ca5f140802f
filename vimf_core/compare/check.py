"""Tells whether a video followed its simulation, and picks the best of several."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..common import Progress, no_progress, one_blas_thread
from ..scene.clip import Clip
from ..scene.scene import object_label
from .expectation import Expectation, expectation_of
from .findings import Fault, Finding, finding_of
from .following import Paths, follow_objects
from .pairing import Pairing, Video, paired
from .registration import Registered, registered

LEAST_LIKENESS = 0.5
"""A video shows the clip's scene if their first frames have this correlation."""
DIGITS = 3

_SENTENCES = {
    Fault.STRAYED: "took another way",
    Fault.VANISHED: "vanished, or changed beyond recognition",
    Fault.STAYED_PUT: "stayed where it was",
    Fault.LEFT_A_COPY: "left a copy behind",
    Fault.MOVED: "moved, and should have stayed",
}


@dataclass(frozen=True, eq=False)
class Check:
    """One video, compared with a clip. `findings` has one entry for each object."""

    expected: Expectation
    pairing: Pairing
    paths: Paths
    findings: tuple[Finding, ...]

    @property
    def followed(self) -> bool:
        """No object has a fault, and if any should move, at least one of those could be judged."""
        pairs = zip(self.findings, self.expected.silhouettes.moves, strict=True)
        judged = [each.error is not None for each, moves in pairs if moves]
        faulty = any(each.fault for each in self.findings)
        return self.same_scene and not faulty and (any(judged) or not judged)

    @property
    def same_scene(self) -> bool:
        return self.pairing.likeness >= LEAST_LIKENESS

    @property
    def error(self) -> float:
        """The mean in object sizes, over the objects that should move or have a fault."""
        pairs = zip(self.findings, self.expected.silhouettes.moves, strict=True)
        acting = [each for each, moves in pairs if moves or each.fault] or self.findings
        errors = [each.error for each in acting if each.error is not None]
        return float(np.mean(errors)) if errors else 0.0

    @property
    def summary(self) -> str:
        return f"{'Followed' if self.followed else 'Did not follow'}: {self.error:.2f} sizes off."

    def report(self) -> dict[str, Any]:
        """Returns plain data for JSON."""
        own, objects, notes = self.expected.silhouettes, [], list(self.pairing.notes)
        if not self.same_scene:
            notes.append(
                "The video's first frame does not look like the clip's; check that it was made "
                "from this clip."
            )
        for k, each in enumerate(self.findings):
            number, name = int(own.numbers[k]), self.expected.names[k]
            label = object_label(number, name)
            if each.fault:
                notes.append(f"O{label[1:]} {_SENTENCES[each.fault]}.")
            elif each.error is None and own.moves[k]:
                notes.append(f"O{label[1:]} is too small, faint or hidden to judge; crop closer.")
            wrong = self.paths.frames[each.wrong]
            objects.append(
                {
                    "number": number,
                    "name": name,
                    "moves": bool(own.moves[k]),
                    "followed": not each.fault,
                    "error": None if each.error is None else round(each.error, DIGITS),
                    "fault": each.fault and each.fault.value,
                    "from_frame": int(wrong[0]) if each.fault and len(wrong) else None,
                }
            )
        error = round(self.error, DIGITS)
        return {"followed": self.followed, "error": error, "objects": objects, "notes": notes}


def check_video(
    clip: Clip | Expectation,
    video: Video,
    fps: float | None = None,
    progress: Progress = no_progress,
) -> Check:
    """Compares frames [H,W,3] uint8 with a clip. `fps` is the video's, if that is known."""
    expected = clip if isinstance(clip, Expectation) else expectation_of(clip, progress)
    own, pairing = expected.silhouettes, paired(expected, video, fps)

    def views() -> Iterator[Registered]:
        for view in registered(expected, video, pairing):
            progress(view.frame / len(video))
            yield view

    with one_blas_thread():
        paths = follow_objects(expected, views(), pairing.pace)
    findings = (finding_of(paths, k, bool(moves), own.size) for k, moves in enumerate(own.moves))
    return Check(expected, pairing, paths, tuple(findings))


def ranking(checks: Sequence[Check]) -> list[int]:
    """Returns their indices from the best: by the number of faults, and then by the error."""

    def badness(index: int) -> tuple[bool, int, float]:
        check = checks[index]
        return not check.same_scene, sum(bool(each.fault) for each in check.findings), check.error

    return sorted(range(len(checks)), key=badness)
