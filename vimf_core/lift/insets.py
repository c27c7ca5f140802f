"""Measures how far inside a mask each of its pixels lies."""

from ..common import Array
from ..lazy_imports import cv2


def inset_of(mask: Array) -> Array:
    """Returns [h,w] the exact distance in pixels to the nearest false one of a mask [h,w] bool."""
    inset = cv2.distanceTransform(mask.view("uint8"), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    return inset.astype(float)
