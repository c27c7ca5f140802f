import numpy as np

from ...scene.selection import Selection
from .sam import EncodedPhoto


def whole_object(seen: EncodedPhoto, spot: tuple[float, float]) -> tuple[Selection, int]:
    logits, scores = seen.candidates(prompt := Selection(on=(spot,)))
    stable = (logits > 1).sum(axis=(1, 2)) / np.maximum((logits > -1).sum(axis=(1, 2)), 1)
    return prompt, int((scores + stable + 0.3 * np.log((logits > 0).sum(axis=(1, 2)) + 1)).argmax())
