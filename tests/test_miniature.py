"""The miniature Wan's benchmark: its measures, and that the command runs."""

import miniature
import numpy as np
import pytest
import torch
from miniature_codec import to_frames, to_latent
from miniature_scores import cases, errors
from PIL import Image
from tiny_pipeline import own_accelerator  # noqa: F401


def test_the_latent_loses_nothing_of_the_small_video():
    small = torch.rand(5, 8, 12, 3)
    latent = to_latent(small.repeat_interleave(4, 1).repeat_interleave(4, 2))
    assert latent.shape == (48, 5, 2, 3) and torch.allclose(to_frames(latent), small, atol=1e-6)


def test_the_measures_find_a_shift_and_what_was_hidden():
    case = next(filter(None, cases(1)))
    assert not errors(case, case.truth).any()
    assert errors(case, np.roll(case.truth, 3, axis=1))[0] == pytest.approx(3, abs=0.05)
    still = errors(case, case.truth[[0] * 5])
    assert not case.hidden[0].any() and still[0] > 3 and still[3] > 3 * still[2]
    assert errors(case, np.full_like(case.truth, 0.5))[:2] == pytest.approx([still[0], 100])


def test_the_command_trains_and_samples_every_method(tmp_path, capsys):
    miniature.main([str(tmp_path), "--clips=2", "--steps", "1", "1", "--scenes=1", "--seed=1"])
    rows = [line for line in capsys.readouterr().out.splitlines() if " to " in line]
    assert len(rows) == 10 and "nan" not in "".join(rows)
    assert Image.open(tmp_path / "miniature.png").height == 10 * 82
