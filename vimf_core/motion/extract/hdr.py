"""Tone-maps HDR video (ITU-R BT.2100) to the 8-bit sRGB that the video models take."""

from functools import cache

import numpy as np

from ...common import Array

HDR_TRANSFERS = {16: "PQ", 18: "HLG"}
"""The keys are the numbers of the transfer characteristics in ITU-T H.273."""
REFERENCE_WHITE = 203.0
"""White paper in an HDR picture has this many cd/m² (ITU-R BT.2408). It is the unit of light
here."""
PQ_PEAK, HLG_PEAK = 10_000.0, 1000.0
"""PQ, and HLG on the reference display, peak at these many cd/m²."""
PQ_M1, PQ_M2 = 2610 / 16384, 2523 / 32
PQ_C1, PQ_C2, PQ_C3 = 3424 / 4096, 2413 / 128, 2392 / 128
HLG_A, HLG_B, HLG_C, HLG_GAMMA = 0.17883277, 0.28466892, 0.55991073, 1.2
LUMINANCE = np.array([0.2627, 0.6780, 0.0593], np.float32)
"""These weights turn BT.2020's red, green and blue into luminance."""
TO_BT709 = np.array(
    [(1.6605, -0.5876, -0.0728), (-0.1246, 1.1329, -0.0083), (-0.0182, -0.1006, 1.1187)], np.float32
)
"""This converts linear light from BT.2020's primaries to BT.709's (ITU-R BT.2407)."""
KNEE = 0.8
"""Light up to this is kept as it is, and all that is brighter shares the rest of the range."""
LEVELS = 2**16
ROWS = 32
"""This many rows are mapped at a time, so that they stay in the processor's cache."""


def tone_mapped(signal: Array, transfer: str) -> Array:
    """Converts [H,W,3] uint16 in BT.2020's primaries and "PQ" or "HLG" to uint8 in sRGB."""
    bands = (signal[top : top + ROWS] for top in range(0, len(signal), ROWS))
    return np.concatenate([_mapped(band, transfer) for band in bands])


def _mapped(signal: Array, transfer: str) -> Array:
    light = _linear(transfer).take(signal.reshape(-1, 3).T)
    if transfer == "HLG":
        light *= HLG_PEAK / REFERENCE_WHITE * (LUMINANCE @ light) ** (HLG_GAMMA - 1)
    light = np.maximum(TO_BT709 @ light, 0)
    # All three channels shrink by one factor, which keeps a highlight's hue.
    over = np.maximum(light.max(axis=0) - KNEE, 0)
    light *= (LEVELS - 1) * (KNEE + (1 - KNEE) * over / (over + 1 - KNEE)) / (KNEE + over)
    return _srgb().take(light.astype(np.uint16)).T.reshape(signal.shape)


@cache
def _linear(transfer: str) -> Array:
    """Returns [LEVELS] each level's light: on the display for PQ, in the scene (0 to 1) for HLG."""
    signal = np.linspace(0, 1, LEVELS)
    if transfer == "HLG":
        bright = (np.exp((signal - HLG_C) / HLG_A) + HLG_B) / 12
        return np.where(signal <= 0.5, signal**2 / 3, bright).astype(np.float32)
    root = signal ** (1 / PQ_M2)
    light = (np.maximum(root - PQ_C1, 0) / (PQ_C2 - PQ_C3 * root)) ** (1 / PQ_M1)
    return (PQ_PEAK / REFERENCE_WHITE * light).astype(np.float32)


@cache
def _srgb() -> Array:
    """Returns [LEVELS] the sRGB level of light from 0 to 1."""
    light = np.linspace(0, 1, LEVELS)
    signal = np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    return np.rint(255 * signal).astype(np.uint8)
