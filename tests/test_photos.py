"""The real photographs, and what should happen in each."""

import numpy as np
import pytest
from helpers import shared
from photos import outline_iou, pixels_moved, takes


def fall_left_in_order(rollout):
    tipped = rollout.rotations[:, :, 1, 1] < 0.9
    travel = rollout.positions[-1] - rollout.positions[0]
    return (
        (rollout.rotations[-1, :, 1, 1] < 0.6).all()
        and (np.diff(tipped.argmax(axis=0)) <= 0).all()
        and (travel[:, 0] < 0).all()
    )


def scatters_once_hit(rollout):
    before = rollout.times < next(contact.time for contact in rollout.contacts if contact.other)
    return (
        not np.ptp(rollout.positions[before, 1:], axis=0).max() > 1e-4
        and (pixels_moved(rollout) > 10).sum() > 12
    )


EVENTS = {
    "pool": lambda r: r.positions[-1, 1, 0] > r.positions[0, 1, 0] + 0.1,
    "melons": lambda r: r.positions[-1, 0, 0] < r.positions[0, 0, 0] - 0.1,
    "dominoes": fall_left_in_order,
    "rack": scatters_once_hit,
    "cans": lambda r: r.rotations[-1, 0, 1, 1] < 0.8 and pixels_moved(r)[3] == 0,
    "tubs": lambda r: r.positions[-1, 2, 1] < -0.3 and not pixels_moved(r)[:2].any(),
}


@pytest.mark.parametrize("name", EVENTS)
def test_the_outlines_match_and_the_event_happens(name):
    pushed, still = takes(shared(f"photos/{name}"))
    assert outline_iou(still.rollout.scene).min() > 0.9
    assert not pixels_moved(still.rollout).any()
    assert pushed.pushes[0]["met"] and EVENTS[name](pushed.rollout)
