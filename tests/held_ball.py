"""A picture of a hand that holds a ball over a table, with a box standing by."""

import numpy as np
from helpers import body, scene

from vimf_core.example.studio import photograph

BALL = np.array([0.0, 0.14, -0.8])


def held_ball(size=(832, 480), samples=1):
    """The true scene, photo, labels (1 the ball, 2 the box), mask of the hand, and depth."""
    fingers = [
        body("cylinder", (0.013, 0.065, 0.013), BALL + (x, 0.03, 0.034), turn=(0, 0, -x * 400))
        for x in (-0.018, 0.0, 0.018)
    ]
    arm = body("cylinder", (0.045, 0.3, 0.045), BALL + (0.11, 0.085, 0.02), turn=(0, 0, -80))
    things = body("sphere", 0.07, BALL), body("box", 0.06, (-0.16, 0.03, -0.8))
    truth = scene(*things, *fingers, arm, size=size, pitch=11)
    photo, labels, depth = photograph(truth, samples)
    hand = labels > 2
    photo[hand] = photo[hand].max(axis=1, keepdims=True) * np.array([1, 0.78, 0.66])
    return truth, photo, np.where(hand, 0, labels), hand * np.uint8(255), depth
