"""The rules that several stages share: connectivity, contact events, aspects and slabs."""

import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial.transform import Rotation

from vimf_core.common import InputError
from vimf_core.geometry.aspect import check_aspect
from vimf_core.geometry.connectivity import flood, reachable
from vimf_core.lift.slabs import fixed_slab
from vimf_core.scene.rollout import Contact
from vimf_core.scene.scene import NO_FLOOR, Surroundings
from vimf_core.scene.video_models import VIDEO_MODELS, WAN_LENGTHS
from vimf_core.simulate.contact_events import ContactEvents


@pytest.mark.parametrize("seed", range(5))
def test_both_searches_find_the_connected_component(seed):
    random = np.random.default_rng(seed)
    pairs, passable = random.integers(30, size=(35, 2)), random.random(30) < 0.8
    start = int(np.bincount(pairs[passable[pairs]]).argmax())
    open_pairs = pairs[passable[pairs].all(axis=1)]
    links = coo_array((np.ones(len(open_pairs)), tuple(open_pairs.T)), (30, 30))
    component = connected_components(links, directed=False)[1]
    wanted = np.flatnonzero(component == component[start]).tolist()

    assert np.flatnonzero(flood(np.arange(30) == start, pairs, passable)).tolist() == wanted
    found = reachable(start, lambda k: open_pairs[(open_pairs == k).any(axis=1)].ravel().tolist())
    assert found[0] == start and sorted(found) == wanted


def test_a_pair_meets_again_only_after_it_has_separated():
    events = ContactEvents([4, 7, 0], separation_s=0.1, min_speed=0)
    new = [bool(events.press(now, 0, 1)) for now in (0, 0.08, 0.16, 0.3)]
    assert new == [True, False, False, True]


def test_an_event_has_its_fastest_contact_and_stays_in_its_world():
    events = ContactEvents([4, 7, 0], separation_s=0.1, min_speed=0.5, worlds=2)
    first, second, speeds = np.array([0, 4, 4]), np.array([1, 5, 5]), np.array([0.4, 2.0, 1.0])
    events.record(np.array([0.1, 0.2, 0.2]), first, second, speeds)
    assert events.by_world == [[], [Contact(0.2, 7, 0, 2.0)]]


def test_a_mask_of_another_aspect_is_told_from_a_turned_one():
    check_aspect("mask", (241, 320), 480, 640)
    with pytest.raises(InputError, match="turn it to match"):
        check_aspect("mask", (640, 480), 480, 640)
    with pytest.raises(InputError, match="make it from this photo"):
        check_aspect("mask", (480, 480), 480, 640)


def test_only_a_slab_at_the_ground_covers_what_is_over_it():
    plank = np.array([(-2, -0.1), (2, -0.1), (2, 0.1), (-2, 0.1)])
    yawed = Rotation.from_euler("y", 90, degrees=True).as_matrix().round()
    points = np.array([(1.5, 1, 0), (0, 1, 1.5)])

    def covered(height, rotation):
        slab = fixed_slab(plank, np.array([0, height, 0]), rotation, 0.1)
        return Surroundings(NO_FLOOR, (slab,)).covers(points).tolist()

    assert covered(0, np.eye(3)) == [True, False]
    assert covered(0, yawed) == [False, True]
    assert covered(0.3, np.eye(3)) == [False, False]


def test_lengths_round_to_four_n_plus_one():
    assert [WAN_LENGTHS.within(frames) for frames in (1, 4, 5, 8, 121)] == [1, 1, 5, 5, 121]
    assert [WAN_LENGTHS.spanning(intervals) for intervals in (0, 0.1, 4, 4.1)] == [1, 5, 5, 9]


@pytest.mark.parametrize("model", VIDEO_MODELS.values(), ids=VIDEO_MODELS)
def test_lengths_round_to_those_that_each_model_takes(model):
    taken = np.arange(40) * model.lengths.step + model.lengths.first
    assert model.frames in taken
    for frames in range(1, 140):
        nearest = model.lengths.nearest(frames)
        assert nearest in taken and abs(nearest - frames) == np.abs(taken - frames).min()
        assert model.lengths.spanning(frames - 1) == taken[taken >= frames][0]
