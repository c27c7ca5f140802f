import numpy as np
import pytest
from helpers import shared
from PIL import Image, ImageFilter
from scipy import ndimage

from vimf_core.common import InputError
from vimf_core.example import EXAMPLE_SHOT
from vimf_core.lift.mask_mismatch import mask_doubts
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


def smoothed(array):
    return Image.fromarray(array).filter(ImageFilter.GaussianBlur(0.6))


SAVED = {
    "greys.jpg": lambda: Image.fromarray(LABELS * 85),
    "soft_greys.png": lambda: smoothed(LABELS * 85),
    "colours.jpg": lambda: Image.fromarray(COLOURS[LABELS]),
    "soft_colours.png": lambda: smoothed(COLOURS[LABELS]),
    "red.webp": lambda: Image.fromarray(COLOURS[UNION // 255]),
    "soft_red_palette.png": lambda: smoothed(COLOURS[UNION // 255]).quantize(method=2),
    "thousands.png": lambda: Image.fromarray(LABELS * np.uint16(1000)),
    "margin.png": lambda: Image.fromarray(
        np.dstack([UNION, np.pad(UNION[2:] | 255, ((1, 1), (0, 0)))])
    ),
    "floats.tif": lambda: Image.fromarray(UNION / np.float32(255)),
    "video_levels.png": lambda: Image.fromarray(UNION.clip(16, 235)),
    "strokes.png": lambda: smoothed(
        UNION.clip(0, np.repeat([[178], [232]], [85, 35], 0)).astype("u1")
    ),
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
    "layer.png": lambda: Image.fromarray(np.dstack([COLOURS[LABELS], UNION])),
    "soft_layer.png": lambda: Image.fromarray(
        np.dstack([COLOURS[ndimage.maximum_filter(LABELS, 5)], ndimage.gaussian_filter(UNION, 0.6)])
    ),
    "half_size.png": lambda: Image.fromarray(LABELS[::2, ::2]),
}
UNIONS = [
    "red.webp",
    "soft_red_palette.png",
    "margin.png",
    "floats.tif",
    "video_levels.png",
    "strokes.png",
    "union.png",
    "bits.png",
    "union.jpg",
    "soft.png",
    "specked.png",
    "cutout.png",
]
"""Those that do not tell the objects apart."""


@pytest.mark.parametrize("name", SAVED)
def test_masks_as_people_save_them(name, tmp_path):
    SAVED[name]().save(tmp_path / name)
    labels, notes = label_masks(read_mask(tmp_path / name), *LABELS.shape)
    assert (labels != LABELS).mean() < 0.003
    assert [note[:29] for note in notes] == ["Split the mask into 3 objects"] * (name in UNIONS)


def test_large_shapes_with_a_thin_smooth_edge_are_not_taken_for_labels():
    rows, columns = np.indices((500, 1000))
    inset = 200 - np.hypot(rows - 250.3, columns % 500 - 250.1)
    labels = label_masks((255 * inset.clip(0, 1)).astype(np.uint8), 500, 1000)[0]
    assert np.array_equal(labels[250, ::250], [0, 1, 0, 2]) and labels.max() == 2


def test_numbers_that_jpeg_has_speckled_are_refused(tmp_path):
    circles = discs((70, 100, 50), (200, 100, 60))
    Image.fromarray(circles[0] // 85 + circles[1] // 51).save(tmp_path / "labels.jpg")
    with pytest.raises(InputError, match="as PNG"):
        label_masks(read_mask(tmp_path / "labels.jpg"), 200, 300)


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


def discs(*circles, shape=(200, 300)):
    rows, columns = np.indices(shape)
    return [255 * (np.hypot(columns - x, rows - y) <= r).astype(np.uint8) for x, y, r in circles]


@pytest.mark.parametrize("apart", [1.0, 0.96, 0.8])
def test_a_union_of_touching_balls_is_split(apart):
    places = [(row, place - row / 2) for row in range(3) for place in range(row + 1)]
    balls = discs(
        *(
            (60 + 41.6 * apart * x, 100 + 48 * apart * y, 24)
            for x, y in places[: 2 if apart < 0.9 else 6]
        )
    )
    labels = label_masks(np.max(balls, axis=0), 200, 300)[0]
    assert labels.max() == len(balls)
    assert all(np.bincount(labels[ball > 0]).max() > 0.9 * (ball > 0).sum() for ball in balls)


def test_the_racks_union_gives_sixteen_balls():
    truth = read_mask(shared("photos/rack/masks.png"))
    labels = label_masks(255 * (truth > 0).astype(np.uint8), *truth.shape)[0]
    assert labels.max() == 16
    assert all(
        np.bincount(labels[truth == n]).max() > 0.95 * (truth == n).sum() for n in range(1, 17)
    )


def test_one_object_with_a_waist_a_neck_or_holes_stays_whole():
    dumbbell = np.max(discs((60, 100, 30), (200, 100, 30)), axis=0)
    dumbbell[92:108, 60:200] = 255
    bottle = np.zeros((200, 300), np.uint8)
    bottle[80:190, 120:180] = bottle[30:80, 140:160] = bottle[15:30, 137:163] = 255
    holed = discs((150, 100, 70))[0] * (np.random.default_rng(0).random((200, 300)) > 0.001)
    assert [label_masks(mask, 200, 300)[0].max() for mask in (dumbbell, bottle, holed)] == [1, 1, 1]


def test_repeats_and_a_mask_around_the_group_are_left_out():
    first, second, almost_first = discs((70, 100, 30), (200, 100, 40), (72, 101, 28))
    labels, notes = label_masks([first, second, almost_first, first | second], 200, 300)
    assert np.array_equal(labels, first // 255 + 2 * (second // 255))
    assert [note[:6] for note in notes] == ["Mask 3", "Mask 4"]


def test_a_line_survives_the_reduction_of_a_large_picture():
    labels = np.zeros((3000, 6000), np.uint8)
    labels[1000:2000, 1000:2000], labels[500:2500, 4000] = 1, 7
    assert set(np.unique(label_masks(labels, 3000, 6000)[0])) == {0, 1, 7}


@pytest.mark.parametrize("number", [1, 7])
def test_a_label_picture_with_one_object_is_never_split(number):
    snowman = np.max(discs((150, 60, 35), (150, 135, 45), (40, 100, 20)), axis=0)
    labels, notes = label_masks(snowman // 255 * number, 200, 300)
    assert set(np.unique(labels)) == {0, number} and not notes
    labels, notes = label_masks(snowman > 0, 200, 300)
    assert labels.max() == 3 and "cutting 2, 3 apart" in notes[0]


@pytest.mark.parametrize("batch", [False, True])
@pytest.mark.parametrize("gap", [1, 2])
def test_the_seam_of_a_paint_bucket_changes_nothing(gap, batch):
    whole, outer, inner = discs((150, 100, 70), (150, 100, 50), (150, 100, 50 - gap))
    seamed = whole - outer + inner
    labels, notes = label_masks([seamed] if batch else seamed, 200, 300)
    assert np.array_equal(labels, whole // 255) and not notes


def test_touching_colours_on_a_layer_stay_apart_and_a_shaded_cut_out_stays_whole(tmp_path):
    stack = np.repeat([0, 1, 2, 3, 0], 30)[:, None] * np.repeat([0, 1, 0], 40)
    colours = np.vstack([COLOURS[:3], (0, 0, 0)]).astype(np.uint8)[stack]
    shading = np.repeat(np.arange(100, 250, 5, dtype=np.uint8), 5)[:, None, None] + 0 * colours
    for channels, count in ((colours, 3), (shading * np.array([1, 0, 1], np.uint8), 1)):
        layer = np.dstack([channels, 255 * (stack > 0).astype(np.uint8)])
        Image.fromarray(layer).save(tmp_path / "layer.png")
        assert label_masks(read_mask(tmp_path / "layer.png"), *stack.shape)[0].max() == count


def test_masks_of_a_turned_or_another_photo_get_a_message():
    photo = Image.open(EXAMPLE_SHOT.with_name("photo.jpg"))
    labels = read_mask(EXAMPLE_SHOT.with_name("masks.png"))
    assert not mask_doubts(photo, labels)
    assert not mask_doubts(photo, ndimage.maximum_filter(labels, 9))
    with pytest.raises(InputError, match="turned by 180 degrees.*EXIF"):
        mask_doubts(photo, labels[::-1, ::-1])
    with pytest.raises(InputError, match="mirrored left to right"):
        mask_doubts(photo, labels[:, ::-1])
    other = read_mask(EXAMPLE_SHOT.parent / "cups" / "masks.png")
    assert "another picture" in mask_doubts(photo, other)[0]
