import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from vimf_core.common import InputError
from vimf_core.lift.masks import label_masks, read_mask

LABELS = np.zeros((120, 200), np.uint8)
LABELS[60:100, 20:60], LABELS[10:100, 90:110], LABELS[70:100, 150:190] = 1, 2, 3
UNION = 255 * (LABELS > 0).astype(np.uint8)
COLOURS = np.array([(0, 0, 0), (250, 10, 10), (10, 250, 10), (10, 10, 250)], np.uint8)


def palette():
    picture = Image.fromarray(LABELS)
    picture.putpalette(COLOURS.ravel())
    return picture


def specked():
    mask = UNION.copy()
    mask[3, 3] = 255
    return Image.fromarray(mask)


SAVED = {
    "labels.png": lambda: Image.fromarray(LABELS),
    "rgb.png": lambda: Image.fromarray(LABELS).convert("RGB"),
    "16bit.png": lambda: Image.fromarray(LABELS.astype(np.uint16)),
    "greys.png": lambda: Image.fromarray(LABELS * 85),
    "palette.png": palette,
    "colours.png": lambda: Image.fromarray(COLOURS[LABELS]),
    "union.png": lambda: Image.fromarray(UNION),
    "bits.png": lambda: Image.fromarray(UNION > 0),
    "union.jpg": lambda: Image.fromarray(UNION),
    "soft.png": lambda: Image.fromarray(ndimage.gaussian_filter(UNION, 2)),
    "specked.png": specked,
    "cutout.png": lambda: Image.fromarray(np.dstack([UNION * 0 + 90] * 3 + [UNION])),
    "half_size.png": lambda: Image.fromarray(LABELS[::2, ::2]),
}


@pytest.mark.parametrize("name", SAVED)
def test_masks_as_people_save_them(name, tmp_path):
    SAVED[name]().save(tmp_path / name)
    labels, notes = label_masks(read_mask(tmp_path / name), *LABELS.shape)
    assert (labels != LABELS).mean() < 0.003
    assert not notes


def test_a_batch_keeps_its_order_and_numbers():
    batch = [255 * (number == LABELS) for number in (3, 9, 1)]
    labels, notes = label_masks(batch, *LABELS.shape)
    assert (labels[80, 170], labels[80, 30]) == (1, 3)
    assert "Mask 2 is empty" in notes[0]


@pytest.mark.parametrize(
    ("masks", "message"),
    [
        (np.zeros((64, 64), int), "Load Image"),
        (0 * UNION, "no object"),
        ([], "no object"),
        (255 - UNION, "invert"),
        (UNION.T, "120x200"),
    ],
)
def test_unusable_masks(masks, message):
    with pytest.raises(InputError, match=message):
        label_masks(masks, *LABELS.shape)
