"""Masks from clicks and boxes, with SAM 2.1's trained weights."""

import ast
import json
import re
import shutil
import sys
from pathlib import Path
from types import ModuleType

import huggingface_hub
import numpy as np
import pytest

from vimf_core.cli import main
from vimf_core.common import InputError, no_progress
from vimf_core.editing.sessions import Edit, PhotoSession
from vimf_core.editing.views import draft_view, scene_view
from vimf_core.editing.wording import in_editor_words
from vimf_core.example import EXAMPLE_SHOT
from vimf_core.lift import doubts
from vimf_core.lift.masks import read_mask
from vimf_core.lift.segment import weights
from vimf_core.lift.segment.objects import selected_masks
from vimf_core.scene.files import read_photo
from vimf_core.scene.selection import SelectSpec
from vimf_core.scene.spec import Shot, checked

PHOTO = read_photo(EXAMPLE_SHOT.with_name("photo.jpg"))
TRUTH = read_mask(EXAMPLE_SHOT.with_name("masks.png"))
# Each block has a white band across its middle, which the model scores higher than the block.
BALL, *BANDS = [0.145, 0.518], [0.443, 0.487], [0.56, 0.487], [0.676, 0.486], [0.792, 0.485]
CAMERA = {"fov_deg": 36, "pitch_deg": 14}


def masks(*select, photo=PHOTO, models=None):
    return selected_masks(photo, checked(SelectSpec, {"select": select}, "").select, models)


def overlap(mask, truth):
    return (mask & truth).sum() / (mask | truth).sum()


def test_one_click_selects_the_whole_object_and_not_the_detail_under_it():
    for number, mask in enumerate(masks(BALL, *BANDS), 1):
        assert overlap(mask, number == TRUTH) > 0.9


def test_a_box_selects_what_it_holds():
    (mask,) = masks([0.05, 0.35, 0.24, 0.68])
    assert overlap(mask, TRUTH == 1) > 0.95


def test_further_clicks_add_and_take_away():
    (both,) = masks({"on": [BANDS[0], [0.56, 0.6], [0.56, 0.35]]})
    assert overlap(both, np.isin(TRUTH, (2, 3))) > 0.8
    (cut,) = masks({"on": [[0.443, 0.62]], "off": [[0.443, 0.35]]})
    assert cut[436, 567] and not cut[246, 567] and not cut[TRUTH == 3].any()


def test_a_shot_selects_in_place_of_masks(tmp_path):
    shutil.copy(EXAMPLE_SHOT.with_name("photo.jpg"), tmp_path)
    shot = {"image": "photo.jpg", "select": [BANDS[0], BALL], "camera": CAMERA}
    shot |= {"objects": {"2": {"size_m": 0.2}}, "pushes": [{"object": 2, "toward": 1}]}
    (tmp_path / "shot.json").write_text(json.dumps(shot))
    assert main(["simulate", str(tmp_path / "shot.json"), "-o", str(tmp_path / "out")]) == 0
    report = json.loads((tmp_path / "out" / "report.json").read_text())
    assert [each["shape"] for each in report["objects"]] == ["box", "sphere"] and report["met"]
    assert report["objects"][1]["size"] == pytest.approx([0.2] * 3)


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ({"select": [0.4, 0.6]}, r"one object is \[\[0.4, 0.6\]\]"),
        ({"select": [[310, 200]]}, "not pixels"),
        ({"select": [[0.5, 0.1, 0.2, 0.4]]}, "smaller shares first"),
        ({"select": [{"off": [BALL]}]}, "a spot in 'on', or a 'box'"),
        ({"select": [BALL], "masks": "masks.png"}, "not both"),
        ({"select": [BALL] * 65}, "64"),
    ],
)
def test_a_bad_selection_names_its_cure(more, words):
    with pytest.raises(InputError, match=words):
        checked(Shot, {"image": "photo.jpg"} | more, "The shot")


def test_offline_the_message_says_what_to_put_where(tmp_path, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(InputError, match="model.safetensors .*sam2.1-hiera-tiny") as raised:
        masks(BALL, photo=PHOTO[::2, ::2], models=tmp_path)
    assert str(tmp_path / "sam2.1-hiera-tiny") in str(raised.value)


def test_a_download_that_is_cut_short_leaves_no_file(tmp_path, monkeypatch):
    (short := tmp_path / "short").write_bytes(bytes(3 * weights.BLOCK_BYTES))
    monkeypatch.setattr(huggingface_hub, "hf_hub_url", lambda *_, **__: short.as_uri())
    shares = []
    with pytest.raises(InputError, match="cut short"):
        weights.fetch_weights(tmp_path / "model", shares.append)
    assert len(shares) == 3 and not list((tmp_path / "model").iterdir())


def test_transformers_without_sam_2_gets_the_cure(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", ModuleType("transformers"))
    with pytest.raises(InputError, match='pip install .*"transformers>=4.56"'):
        masks(BALL, photo=PHOTO[::2, ::2])


def test_a_new_arrow_reuses_the_scene_and_a_later_one_starts_where_its_object_is(tmp_path):
    session = PhotoSession(PHOTO, lambda spec: spec, TRUTH)
    edit = Edit(arrange=json.dumps({"camera": CAMERA, "size_m": 0.11}))
    scene = session.scene(edit, no_progress)
    arrow = {"tail": BALL, "to": [0.3, 0.9], "speed": 0.2}
    edit = edit._replace(arrows=json.dumps([arrow, arrow | {"at_s": 0.5, "to": [0.9, 0.9]}]))
    view = draft_view(session, edit, no_progress, tmp_path / "draft.mp4")
    first, later = view["starts"]
    assert session.scene(edit, no_progress) is scene
    assert first == pytest.approx(BALL, abs=0.01) and later[1] > first[1] + 0.02
    assert scene_view(session, edit, no_progress)["camera"] == pytest.approx(
        CAMERA | {"roll_deg": 0}
    )


def test_no_doubt_in_the_editor_names_a_key_of_the_shot_file():
    sources = ast.parse(Path(doubts.__file__).read_text("utf-8"))
    whole = [each for each in ast.walk(sources) if isinstance(each, ast.JoinedStr)]
    inner = {part for each in whole for part in each.values}
    texts = [
        "".join(p.value if isinstance(p, ast.Constant) else "1" for p in e.values) for e in whole
    ]
    texts += [e.value for e in ast.walk(sources) if isinstance(e, ast.Constant) and e not in inner]
    keyed = [text for text in map(str, texts) if re.search(r"'[a-z_.]+'", text)]
    assert len(keyed) >= 9
    assert not [text for text in map(in_editor_words, keyed) if re.search(r"'[a-z_.]+'", text)]
