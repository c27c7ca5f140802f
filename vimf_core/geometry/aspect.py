"""Tells whether two pictures have the same aspect, and so can show the same view."""

from collections.abc import Sequence

from ..common import InputError

ASPECT_TOLERANCE = 0.03
"""The aspect of a picture that a user makes from the photo may be off by this share."""
TURN_CURE = (
    "turn it to match, since a photo is first turned upright by its EXIF orientation and some "
    "programs skip that"
)


def aspect_error(size: Sequence[float], reference: Sequence[float]) -> float:
    """Returns the share by which the aspect of a width and height differs from the reference's."""
    return abs(size[0] * reference[1] / (size[1] * reference[0]) - 1)


def check_aspect(what: str, shape: tuple[int, ...], height: int, width: int) -> None:
    """Refuses an array [h,w,...] that cannot show the same view as a photo of this size."""
    rows, columns = shape[:2]
    if aspect_error((columns, rows), (width, height)) > ASPECT_TOLERANCE:
        turned = aspect_error((rows, columns), (width, height)) <= ASPECT_TOLERANCE
        cure = TURN_CURE if turned else "make it from this photo"
        raise InputError(
            f"The {what} is {columns}x{rows} and the photo is {width}x{height}, so they "
            f"cannot show the same view; {cure}."
        )
