"""What is said of ordinary photos, and how aims look on them: python benchmarks/telling.py FOLDER

FOLDER is that of benchmarks/everyday.py.
"""

import json
import sys
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from common import print_table
from everyday import lifted, photo_folders

from vimf_core.direct.colours import object_colours
from vimf_core.direct.direct import USUAL_SECONDS, direct
from vimf_core.lift.masks import read_mask
from vimf_core.scene.clip import Clip
from vimf_core.scene.files import read_photo
from vimf_core.scene.framing import make_clip
from vimf_core.scene.scene import Scene
from vimf_core.scene.spec import Push, TakeSpec, VideoSpec

IN_FRAME, ARC = 0.9, 0.5
"""The share of a toppled body that should end in the frame, and the sizes that a throw rises."""


def colours(folders: Iterable[Path]) -> list[tuple[str | None, str]]:
    """Returns each object's labelled colour, and the one that it is given."""
    pairs: list[tuple[str | None, str]] = []
    for folder in folders:
        labelled = json.loads((folder / "truth.json").read_text("utf-8"))["objects"]
        photo, labels = read_photo(folder / "photo.jpg"), read_mask(folder / "masks.png")
        named = object_colours(photo, labels, list(map(int, labelled)))
        pairs += zip((each["colour"] for each in labelled.values()), named, strict=True)
    return pairs


def colour_scores(pairs: list[tuple[str | None, str]]) -> tuple[float, float]:
    """Returns the share of the objects with a labelled colour that get one, and of those right."""
    labelled = [(label, name) for label, name in pairs if label]
    right = [label == name for label, name in labelled if name]
    return len(right) / len(labelled), float(np.mean(right))


def _clip(scene: Scene, action: str) -> Clip:
    """The first object is sent toward the picture's middle."""
    body, camera = scene.bodies[0], scene.camera
    way = "left" if camera.project(body.position)[0][0] > camera.width / 2 else "right"
    push = Push.model_validate({"object": body.number, "action": action, "direction": way})
    take = direct(scene, TakeSpec(pushes=(push,)), USUAL_SECONDS, open_ended=True)
    return make_clip(take.rollout, VideoSpec())


def _ends_in_frame(clip: Clip) -> bool:
    (places, turns), camera = clip.poses, clip.cameras[-1]
    points = clip.scene.shapes[0].sample_surface(500)[0] @ turns[-1, 0].T + places[-1, 0]
    return bool(camera.contains(camera.project(points)[0]).mean() > IN_FRAME)


def _is_an_arc(clip: Clip) -> bool:
    heights = clip.poses[0][:, 0, 1]
    return bool(heights.max() - heights[0] > ARC * clip.scene.shapes[0].size.max())


def main(folder: str) -> None:
    folders = [
        each for part in ("tuning", "held-out") for each in photo_folders(Path(folder), part)
    ]
    pairs = colours(folders)
    unlabelled = [name for label, name in pairs if not label]
    print_table(
        ["Objects with a colour", "Named", "Right", "Objects without one", "Named"],
        [
            [
                len(pairs) - len(unlabelled),
                *(f"{share:.0%}" for share in colour_scores(pairs)),
                len(unlabelled),
                f"{np.mean(list(map(bool, unlabelled))):.0%}",
            ]
        ],
    )
    scenes = [lifted(each).scene for each in folders]
    scenes = [s for s in scenes if len(s.bodies) == 1 and s.bodies[0].stands_on == 0]
    rows = []
    for action, looks_right in (("topple", _ends_in_frame), ("throw", _is_an_arc)):
        clips = [_clip(scene, action) for scene in scenes]
        met = sum(not clip.objection for clip in clips)
        rows.append([action, len(clips), met, sum(map(looks_right, clips))])
    print_table(["Action", "Photos", "Met", "Ends in frame, or is an arc"], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
