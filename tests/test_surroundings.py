"""Tables, walls, shelves and things in front, from the depth of rendered rooms."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import body, push, scene

from vimf_core.direct.direct import direct
from vimf_core.example.studio import photograph
from vimf_core.lift.depth import Geometry
from vimf_core.lift.lift import Extras, lift
from vimf_core.motion.draft import draft_frames
from vimf_core.motion.tracks import visible_tracks
from vimf_core.scene.framing import make_clip
from vimf_core.scene.spec import LiftSpec, TakeSpec, VideoSpec
from vimf_core.simulate.simulators import load_simulator

TABLE = body("box", (0.5, 0.3, 0.3), (0, 0.15, -0.8))


def lifted(objects, furniture, ground=None, marked=None, **view):
    truth = scene(*objects, *furniture, size=(640, 480), **view)
    photo, labels, depth = photograph(truth, 1)
    noisy = depth * np.random.default_rng(0).normal(1, 0.001, depth.shape)
    settings = LiftSpec(camera={"fov_deg": truth.camera.fov_deg, "pitch_deg": 20}, ground=ground)
    extras = Extras(ground_mask=None if marked is None else 255 * (labels == marked))
    return lift(photo, labels * (labels <= len(objects)), Geometry(noisy), settings, extras=extras)


def on_table(kind="box", **options):
    return lifted(
        [body(kind, 0.07, (0.05, 0.335, -0.8))], [TABLE], fov=55, pitch=32, height=0.8, **options
    )


@pytest.mark.parametrize("simulator", ["contact", "teacher"])
@pytest.mark.parametrize("kind", ["box", "sphere"])
def test_things_fall_where_the_table_ends(kind, simulator):
    found = on_table(kind)
    assert found.surroundings.floor == pytest.approx(-0.3, abs=0.01)
    spec = TakeSpec(pushes=[{"object": 1, "direction": "right", "speed": 1.5}])
    path = direct(found, spec, 3, simulator=load_simulator(simulator)).rollout.sample(
        np.linspace(0, 3, 600)
    )[0][:, 0]
    assert np.abs(path[path[:, 0] < 0.235, 1] - path[0, 1]).max() < 0.002
    assert path[-1, 1] == pytest.approx(-0.265, abs=0.012)


@pytest.mark.parametrize(("overhang", "falls"), [(-0.015, False), (0.015, True)])
def test_a_box_tips_once_its_centre_is_past_the_edge(overhang, falls):
    found = on_table()
    table = found.surroundings.slabs[0]
    edge = table.placed(table.shape.mesh.vertices)[:, 0].max()
    box = found.bodies[0]
    moved = replace(found, bodies=(box.moved(np.array([edge + overhang - box.position[0], 0, 0])),))
    assert (push(moved, seconds=2).rollout.positions[-1, 0, 1] < -0.2) == falls


def test_the_ground_can_be_endless_or_set_by_hand():
    assert not on_table(ground={"endless": True}).surroundings.slabs
    found = on_table(ground={"ignore_depth": True})
    assert found.camera.pitch_deg == pytest.approx(20)
    assert found.shapes[0].size.max() == pytest.approx(0.08, abs=0.015)


def test_the_ground_is_what_the_objects_stand_on_not_the_largest_plane():
    stool = body("cylinder", (0.16, 0.3, 0.16), (0, 0.15, -0.6))
    found = lifted([body("box", 0.06, (0, 0.33, -0.6))], [stool], fov=55, pitch=45, height=0.9)
    assert found.camera.position[1] == pytest.approx(0.6, abs=0.01)


def test_a_ground_mask_chooses_the_plane_and_a_shelf_bears_what_is_on_it():
    shelf = body("box", (0.3, 0.1, 0.25), (0.17, 0.05, -0.8))
    things = [body("sphere", 0.07, (-0.15, 0.035, -0.75)), body("box", 0.06, (0.17, 0.13, -0.8))]
    found = lifted(things, [shelf], marked=0, fov=50, pitch=35, height=0.6)
    assert found.positions[:, 1] == pytest.approx([0.035, 0.13], abs=0.006) and not found.notes
    nudged = push(found, {"object": 2, "direction": "back", "speed": 0.3}).rollout
    assert nudged.positions[-1, 1, 1] == pytest.approx(0.13, abs=0.006)


def test_a_wall_stops_a_ball():
    found = lifted([body("sphere", 0.08, (0, 0.04, -0.8))], [], pitch=15)
    path = push(found, {"object": 1, "direction": "forward", "speed": 1.0}).rollout.positions
    assert path[:, 0, 2].min() == pytest.approx(-1.25 + 0.04, abs=0.02)
    assert path[-1, 0, 2] > -1.1


def test_a_thing_in_front_hides_what_passes_behind_it():
    post = body("box", (0.09, 0.2, 0.03), (0, 0.1, -0.6))
    found = lifted([body("sphere", 0.06, (-0.2, 0.03, -0.85))], [post], pitch=12, height=0.2)
    rollout = push(found, {"object": 1, "direction": "right", "speed": 0.5}).rollout
    clip = make_clip(rollout, VideoSpec(width=640, frames=21, fps=20, time_scale=1))
    behind = np.abs(clip.poses[0][:, 0, 0]).argmin()
    tracks, frames = visible_tracks(clip), list(draft_frames(clip))
    shown = tracks.shown[:, tracks.objects == 1].any(axis=1)
    assert shown[0] and not shown[behind] and shown[-3:].any()
    assert np.array_equal(frames[behind][:, 285:355], clip.photo[:, 285:355])
    assert clip.poses[0][-1, 0, 0] > 0.15
