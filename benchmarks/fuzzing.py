"""Damaged input to each reader, under a memory cap: python benchmarks/fuzzing.py [CASES [READER]]

Whatever a reader accepts is also simulated and drawn. A fault is any error but an `InputError`, a
warning, a result that is not finite, or an allocation past the cap. Its exit status counts them.
"""

import json
import pickle
import resource
import shutil
import sys
import tempfile
import traceback
import warnings
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
import trimesh
from common import print_table
from PIL import Image
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from vimf_core.common import Array, InputError, Progress
from vimf_core.direct.arrow_picture import arrows_picture
from vimf_core.direct.direct import Take
from vimf_core.direct.shot import filmed
from vimf_core.export.gltf import glb_bytes
from vimf_core.export.report import shot_report
from vimf_core.language.nouns import movable_nouns
from vimf_core.language.planning import plan_from_prompt
from vimf_core.language.questions import Question
from vimf_core.lift.depth_files import read_depth
from vimf_core.lift.masks import label_masks, read_mask
from vimf_core.lift.shot import scene_of
from vimf_core.motion.draft import draft_frames
from vimf_core.motion.tracks import visible_tracks
from vimf_core.scene.authors import ROLLOUT_FILE, read_authors_folder
from vimf_core.scene.clip import Clip
from vimf_core.scene.files import read_photo, read_shot
from vimf_core.scene.framing import make_clip
from vimf_core.scene.saved import read_scene
from vimf_core.scene.spec import VideoSpec

MEMORY_CAP = 2 << 30
MAX_STEPS = 100
STORED = Path(__file__).resolve().parents[1] / "tests" / "stored"
NUMBERS = [0, -1, 1, 2, 0.5, 256, 1e-9, 1e-300, 999, -999, 1e9, 1e300, 10**30, np.nan, np.inf]
WORDS = ["", " ", "1", "1,5", "²", "\0", "\ud800", "x" * 5000, "9" * 5000, "..", "a.ply", "auto"]
OTHERS: list[Any] = [None, True, [], {}, [[]], [1, 2], [0, 0, 0], {"": None}]
VIDEO = {"width": 64, "height": 32, "frames": 5, "fps": 200}
WORLD_RIGS: list[Any] = [
    {"hangs_from": [0, 0.4, 0]},
    {"hinge": [[0, 0, 0], [0, 1, 0]]},
    {"breaks": True},
]
PHOTO_RIGS: list[Any] = [
    {"hangs_from": [0.22, 0.1]},
    {"hinge": [[0.15, 0.4], [0.15, 0.7]]},
    {"breaks": True},
]
DRIVES: list[Any] = [
    {"object": 1, "action": "turn", "degrees": 90, "duration_s": 0.02},
    {
        "object": 1,
        "action": "move",
        "path": [[0.3, 0.7], [0.4, 0.8]],
        "duration_s": 0.02,
        "face_path": True,
    },
]
LABELS = np.zeros((48, 96), np.uint8)
LABELS[20:36, 14:28], LABELS[12:36, 56:68] = 1, 2
PHOTO = np.dstack([60 + 90 * LABELS] * 3)


class _Long(Exception):
    """Cancels a simulation that is valid, but takes over `MAX_STEPS`."""


def changed(value: Any, random: Random) -> Any:
    """JSON data with one part replaced, left out or repeated."""
    if isinstance(value, dict | list) and value and random.random() < 0.93:
        value, chance = value.copy(), random.random()
        key = random.choice(list(value if isinstance(value, dict) else range(len(value))))
        if chance < 0.04:
            del value[key]
        elif chance < 0.08 and isinstance(value, list):
            value.append(value[key])
        elif chance < 0.08:
            value[random.choice(WORDS)] = value.pop(key)
        else:
            value[key] = changed(value[key], random)
        return value
    like: list[Any] = WORDS if isinstance(value, str) else NUMBERS
    return random.choice(like if random.random() < 0.75 else [*NUMBERS, *WORDS, *OTHERS])


def changed_array(array: Array, random: Random) -> Array:
    spoilt = array.astype(float)
    spoilt.flat[random.randrange(array.size)] = random.choice(NUMBERS)
    with np.errstate(all="ignore"):
        kinds = [array.astype(kind) for kind in (bool, np.int8, np.uint64, np.float16, float)]
        values = [spoilt, spoilt.astype(array.dtype), 0 * array, array * 1e30, array * 1e-30]
    shapes = [array[:0], array[:1], array[1:], array[None], array.ravel(), array.T, array[::-1]]
    return np.ascontiguousarray(random.choice(kinds + values + shapes))


def damaged(data: bytes, random: Random) -> bytes:
    """Cut short, or with a few bytes changed or repeated, mostly near the start."""
    at = int(len(data) * random.random() ** 3)
    other = random.choice([random.randbytes(1), b"\xff" * 4, b"\x7f", b"99999999999", b"\0"])
    overwritten = data[:at] + other + data[at + len(other) :]
    return random.choice([data[:at], overwritten, overwritten, data[:at] + other + data[at:]])


def _damage(path: Path, random: Random) -> None:
    path.write_bytes(damaged(path.read_bytes(), random))


def _text(data: Any, random: Random) -> bytes:
    if random.random() < 0.1:
        return damaged(json.dumps(data).encode(), random)
    return json.dumps(changed(data, random)).encode()


def _draw(take: Take, clip: Clip) -> None:
    json.dumps(shot_report(take, clip), allow_nan=False)
    if not all(np.isfinite(pose).all() for pose in clip.poses):
        raise ArithmeticError("a pose is not finite")
    glb_bytes(clip)
    ends = clip.every(max(clip.frames - 1, 1))
    if max(clip.size) <= 128:
        visible_tracks(ends)
        list(draft_frames(ends))


def _film(text: bytes, folder: Path) -> None:
    (folder / "shot.json").write_bytes(text)
    shot = read_shot(folder / "shot.json")
    scene = scene_of(shot, folder)
    steps = count()

    def progress(share: float) -> None:
        if next(steps) > MAX_STEPS:
            raise _Long

    with suppress(_Long):
        _draw(*filmed(shot, scene, folder, progress))


def shot_file(folder: Path, random: Random) -> None:
    for name, picture in (("photo.png", PHOTO), ("masks.png", LABELS)):
        Image.fromarray(picture).save(folder / name)
    push: dict[str, Any] = {"object": 1, "direction": "right", "speed": 0.5, "at_s": 0}
    own = {"name": "a", "material": "wood", "mass": 0.2, "friction": 0.4, "held": False}
    box = {"shape": "box", "size": [0.1, 0.1, 0.1], "position": [0, 0.05, 0]}
    moving = {"quaternion": [0, 0, 0, 1], "velocity": [0, 0, 0], "spin": [0, 1, 0]}
    bodies: dict[str, Any] = {
        "bodies": [box | own | moving, box | {"shape": "cylinder", "position": [0.3, 0.05, 0]}],
        "camera": {"intrinsics": [80, 80, 32, 16], "position": [0, 0.3, 1], "roll_deg": 0},
    }
    lens: dict[str, Any] = (
        {"fov_deg": 40} if random.random() < 0.5 else {"intrinsics": [130, 130, 48, 24]}
    )
    photo: dict[str, Any] = {
        "image": "photo.png",
        "masks": "masks.png",
        "camera": lens | {"pitch_deg": 20, "move": {"dolly": 0.1, "pan_deg": 2}},
        "size_m": 0.1,
        "objects": {"1": own | {"shape": "box", "thickness": 1, "offset": [0, 0, 0]}},
        "pick": [1, 2],
    }
    if random.random() < 0.3:
        bodies["bodies"][0] |= random.choice(WORLD_RIGS)
        photo["objects"]["1"] |= random.choice(PHOTO_RIGS)
        push = random.choice([push, *DRIVES])
    video = VIDEO | {"time_scale": 1, "loop": False}
    rest = {"pushes": [push], "ground": {"friction": 0.5}, "seed": 1, "video": video}
    _film(_text(random.choice([bodies, photo]) | rest, random), folder)


def scene_file(folder: Path, random: Random) -> None:
    source, path = STORED / f"version_{random.choice([1, 2, 4])}.vimf", folder / "scene.vimf"
    with safe_open(source, "numpy") as file:
        metadata = file.metadata()
    arrays, chance = load_file(source), random.random()
    key = random.choice(sorted(arrays))
    if chance < 0.5:
        metadata["scene"] = _text(json.loads(metadata["scene"]), random).decode(errors="replace")
    elif chance < 0.8:
        arrays[key] = changed_array(arrays[key], random)
    elif chance < 0.85:
        del arrays[key]
    save_file(arrays, path, metadata)
    if chance >= 0.85:
        _damage(path, random)
    push = {"object": 1, "direction": "right", "speed": 0.5}
    _film(json.dumps({"scene": path.name, "pushes": [push], "video": VIDEO}).encode(), folder)


def write_authors_folder(folder: Path) -> None:
    """One box that slides along."""
    for name in ("rollout", "trial", "scene_3dgs"):
        (folder / name).mkdir(parents=True)
    box = trimesh.creation.box((0.2, 0.2, 0.2))
    steps = {f"step_{n}": box.vertices + (0.01 * n, 0.1, 0) for n in range(4)}
    np.savez(folder / ROLLOUT_FILE, allow_pickle=False, **steps)
    box.apply_translation((0, -0.2, 1.5)).export(folder / "scene_3dgs/object_0_mesh_posed.ply")
    lens = {"position": [0, 0.3, -1.5], "intrinsics_norm": [[1, 0, 0.5], [0, 2, 0.5], [0, 0, 1]]}
    size = {"image_width": 96, "image_height": 48}
    (folder / "rollout/camera_physion.json").write_text(json.dumps(lens | size))
    middle = {"center_x": 0, "ground_y": -0.3, "center_z": 1.5, "ground_clearance": 0}
    scales = {"scale": 1, "scene_scale_factor": 1, "domino_rotation_matrix": np.eye(3).tolist()}
    (folder / "trial/coord_transform.json").write_text(json.dumps(middle | scales))
    phases = {"n_objects": 1, "instance_idx": np.array([0, 8])}
    (folder / "trial/phases_dict.pkl").write_bytes(pickle.dumps(phases))
    Image.fromarray(PHOTO).save(folder / "first_frame.png")
    Image.fromarray(LABELS > 0).save(folder / "scene_3dgs/mask_0.png")


def authors_folder(folder: Path, random: Random) -> None:
    write_authors_folder(folder)
    path = random.choice(sorted(folder.rglob("*.*")))
    if path.suffix == ".json":
        path.write_bytes(_text(json.loads(path.read_text()), random))
    elif path.suffix == ".pkl" and random.random() < 0.5:
        path.write_bytes(pickle.dumps(changed({"n_objects": 1, "instance_idx": [0, 8]}, random)))
    elif path.suffix == ".npz" and random.random() < 0.7:
        steps = dict(np.load(path))
        seed, kept = random.random(), list(steps)[: random.choice([0, 1, 4, 4, 4])]
        np.savez(
            path,
            allow_pickle=False,
            **{key: changed_array(steps[key], Random(seed)) for key in kept},
        )
    else:
        _damage(path, random)
    rollout = read_authors_folder(folder)
    _draw(Take(rollout, "replay"), make_clip(rollout, VideoSpec.model_validate(VIDEO)))


@dataclass(frozen=True)
class _Parrot:
    reply: bytes

    def ask(self, question: Question, tick: Progress) -> str:
        return self.reply.decode(errors="replace")


def vlm_reply(folder: Path, random: Random) -> None:
    if random.random() < 0.2:
        reply = _text({"objects": [{"noun": "ball", "count": 2}]}, random)
        movable_nouns(PHOTO, "", _Parrot(reply)).encode()
        return
    push = {
        "object": 1,
        "action": random.choice(["push", "topple", "drop", "throw", "spin"]),
        "toward": random.choice([2, "left", {"x": 70, "y": 60}]),
        "distance": 0.1,
        "speed": 1,
        "at_s": 0,
    }
    answer = {"objects": {"2": {"name": "can", "material": "metal"}}, "size_mm": 100}
    model = _Parrot(_text(answer | {"pushes": [push]}, random))
    pushes, scene = plan_from_prompt(read_scene(STORED / "version_2.vimf"), "It moves.", model)
    arrows_picture(scene, pushes)


def picture_file(folder: Path, random: Random) -> None:
    path, exif = folder / f"a.{random.choice(['png', 'jpg', 'webp', 'tif', 'gif'])}", Image.Exif()
    exif[0x112], exif[0x10F] = 3, "A maker of phones"
    Image.fromarray(PHOTO).save(path, exif=exif)
    _damage(path, random)
    if max(read_photo(path).shape) < 1000:
        read_depth(path)
        label_masks(read_mask(path), *LABELS.shape)


READERS: dict[str, Callable[[Path, Random], None]] = {
    "shot": shot_file,
    "scene": scene_file,
    "authors": authors_folder,
    "vlm": vlm_reply,
    "picture": picture_file,
}


def fuzz(reader: str, cases: int) -> Counter[str]:
    """How many were accepted, refused and faults. Each fault is printed."""
    ends: Counter[str] = Counter()
    for seed in range(cases):
        folder = Path(tempfile.mkdtemp())
        try:
            READERS[reader](folder, Random(seed))
            ends["accepted"] += 1
        except InputError:
            ends["refused"] += 1
        except Exception as error:
            ends["faults"] += 1
            ours = [f for f in traceback.extract_tb(error.__traceback__) if "vimf" in f.filename]
            place = " < ".join(f"{Path(f.filename).name}:{f.lineno}" for f in ours[:-4:-1])
            print(f"{reader} {seed}: {place}: {ascii(error)[:150]}", file=sys.stderr)
        finally:
            shutil.rmtree(folder)
    return ends


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    warnings.simplefilter("error", RuntimeWarning)
    cases = int(sys.argv[1]) if sys.argv[1:] else 1000
    found = {reader: fuzz(reader, cases) for reader in sys.argv[2:] or READERS}
    rows = [(key, n["accepted"], n["refused"], n["faults"]) for key, n in found.items()]
    print_table(["Reader", "Accepted", "Refused", "Faults"], rows)
    sys.exit(min(sum(row[3] for row in rows), 100))
