"""The mp4 writer converts only the rows that change, and must still write every frame whole."""

import av
import numpy as np
import pytest

from vimf_core.export.mp4 import QUICK, SMALL, write_mp4


@pytest.mark.parametrize("options", [QUICK, SMALL], ids=["quick", "small"])
def test_every_change_of_a_reused_picture_reaches_the_file(options, tmp_path):
    random, picture, written = np.random.default_rng(0), np.zeros((90, 70, 3), np.uint8), []

    def frames():
        for top, bottom in [(0, 0), (0, 90), (0, 0), (31, 58), (0, 17), (73, 90), (0, 0)]:
            picture[top:bottom] = random.integers(30, 225, 3)
            written.append(picture.copy())
            yield picture
        for left, right in [(0, 12), (33, 48), (60, 70)]:
            picture[:, left:right] = random.integers(30, 225, 3)
            written.append(picture.copy())
            yield picture

    write_mp4(tmp_path / "clip.mp4", frames(), (70, 90), 24, options)
    with av.open(str(tmp_path / "clip.mp4")) as container:
        read = np.array([frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)])
    # A pair of rows shares its colour, so the two rows at each change are mixed.
    rows = np.setdiff1d(np.arange(90), [16, 17, 30, 31, 72, 73])
    assert np.abs(read.astype(int) - written)[:, rows].mean(axis=(2, 3)).max() < 10
