"""Bodies that break, and loose heaps."""

import json
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from helpers import G, body, push, scene, velocities

from vimf_core.cli import main
from vimf_core.common import InputError, length
from vimf_core.direct.direct import direct
from vimf_core.direct.story import what_happens
from vimf_core.example.studio import photograph
from vimf_core.geometry.fracture import fragments
from vimf_core.geometry.shapes import from_mesh, lathe, primitive
from vimf_core.lift.lift import lift
from vimf_core.motion.draft import draft_frames
from vimf_core.motion.tracks import emergent_tracks
from vimf_core.render.passes import Passes
from vimf_core.scene.framing import make_clip
from vimf_core.scene.saved import read_scene, write_scene
from vimf_core.scene.spec import MAX_GRAINS, LiftSpec, TakeSpec, VideoSpec
from vimf_core.simulate.simulators import load_simulator

SMALL = VideoSpec(width=320, height=192, frames=13)
BOX = primitive("box", np.array([0.2, 0.1, 0.1]))
BOWL = from_mesh(
    lathe(np.array([(0, 0), (4, 0), (6, 6), (5.6, 6), (3.8, 0.4), (0, 0.4)]) / 100, 32)
)[0]


def test_lumps_fill_the_body_and_are_finer_near_the_hit():
    found = fragments(BOX, np.array([0.1, 0, 0]), 40, solid=True)
    volumes, places = np.array([(each.surface.volume, each.centre[0]) for each in found]).T
    assert len(found) == 40 and volumes.sum() == pytest.approx(BOX.volume, rel=1e-6)
    assert volumes[places > 0.05].mean() < volumes[places < -0.05].mean() / 3


@pytest.mark.parametrize(
    "shape", [BOWL, primitive("sphere", np.full(3, 0.1))], ids=["bowl", "ball"]
)
def test_shards_are_closed_and_keep_the_outer_surface(shape):
    found = fragments(shape, shape.mesh.vertices[5], 25, solid=False)
    assert all(
        length(f.surface.area_faces @ f.surface.face_normals) < 1e-6 * f.surface.area for f in found
    )
    points = np.vstack([each.surface.sample(3000) for each in found])
    nearest = length(shape.sample_surface(200)[0][:, None] - points).min(axis=1)
    assert nearest.max() < 0.002 and all(each.surface.volume > 0 for each in found)


@pytest.mark.parametrize(
    ("material", "metres", "breaks"),
    [("glass", 0.01, False), ("glass", 0.3, True), ("wood", 0.3, False), ("wood", 1.5, True)],
)
def test_only_a_hit_that_is_hard_for_the_material_breaks(material, metres, breaks):
    falling = body("box", 0.1, (0, 0.05 + metres, -1), material=material, breaks=True)
    rollout = push(scene(falling), seconds=0.6).rollout
    assert bool(rollout.breaks) == bool(rollout.deforming) == breaks
    if breaks:
        assert rollout.breaks[0].time == pytest.approx(np.sqrt(2 * metres / G), abs=0.002)


def test_a_light_thing_does_not_break_a_heavy_one():
    pane = body("box", 0.1, (0, 9, -1), material="glass", breaks=True)
    for mass, breaks in ((0.003, False), (3, True)):
        ball = body("sphere", 0.04, (-0.2, 9, -1), (4, 0, 0), mass=mass)
        assert bool(push(scene(pane, ball), seconds=0.06).rollout.breaks) == breaks


def test_shards_keep_their_bodys_mass_and_momentum():
    vase = body("sphere", 0.1, (0, 9, -1), (0, 0, 0.5), (0, 3, 0), breaks=True, mass=0.4)
    stone = body("sphere", 0.04, (-0.2, 9.01, -1), (4, 0, 0.5), mass=0.2)
    rollout = push(scene(vase, stone), seconds=0.2).rollout
    assert rollout.breaks and len(rollout.deforming[0].parts) > 15
    assert (0.4, 0.2) @ velocities(rollout, 0.15)[:, ::2] == pytest.approx((0.8, 0.3), rel=0.005)


@pytest.fixture(scope="module")
def shattering():
    world = scene(body(BOWL, 0, (0, BOWL.size[1] / 2, -0.7), breaks=True))
    world = world.with_body(
        replace(
            world.bodies[0].moved(-np.array([0, world.bodies[0].clearance, 0])),
            offset=np.zeros(3),
            resting=True,
        )
    )
    photo, labels, _ = photograph(world, 1)
    return push(replace(world, photo=photo, labels=labels), {"object": 1, "action": "drop"})


def test_a_drop_is_aimed_to_break_and_every_output_shows_the_pieces(shattering):
    clip = make_clip(shattering.rollout, SMALL)
    assert shattering.pushes[0]["met"] and what_happens(clip).endswith("and shatters.")
    last, whole = Passes(clip).labels(12) == 1, clip.labels == 1
    assert np.ptp(np.nonzero(last)[1]) > 1.3 * np.ptp(np.nonzero(whole)[1])
    frames = list(draft_frames(clip))
    assert np.abs(frames[12].astype(int) - frames[0])[last].mean() > 20
    assert (emergent_tracks(clip).objects == 1).sum() > 20
    assert min(posed.vertices[:, 1].min() for (posed,) in clip.posed) > -0.005


def test_a_topple_is_aimed_to_break():
    vase = replace(body("cylinder", (0.04, 0.14, 0.04), (0, 0.07, -0.8), breaks=True), resting=True)
    take = push(scene(vase), {"object": 1, "action": "topple", "direction": "left"})
    assert take.pushes[0]["met"] and "tips over to the left and shatters" in what_happens(take)


def test_the_files_of_a_run_follow_the_pieces_and_what_stays_whole(tmp_path):
    cube = {"shape": "box", "size": [0.1] * 3, "breaks": True}
    bodies = [cube | {"position": [0, 0.4, 0]}, cube | {"position": [2, 0.05, 0]}]
    shot = {"bodies": bodies, "video": {"frames": 13, "time_scale": 1}}
    (tmp_path / "shot.json").write_text(json.dumps(shot))
    assert main(["simulate", str(tmp_path / "shot.json"), "-o", str(tmp_path / "out")]) == 0
    found = np.load(tmp_path / "out" / "rollout.npz")
    spreads = [np.ptp(found[f"points_{number}"], axis=1)[:, 0] for number in (1, 2)]
    assert spreads[0][:6] == pytest.approx(0.1, abs=1e-3) and spreads[0][-1] > 0.15
    assert spreads[1] == pytest.approx(0.1, abs=1e-3)
    model = trimesh.load(tmp_path / "out" / "scene.glb")
    pieces = [name for name in model.geometry if name.startswith("object 1, piece")]
    assert len(pieces) > 15 and "object 2" in model.geometry
    assert model.bounds == pytest.approx(
        np.array([(-0.05, 0, -0.05), (2.05, 0.45, 0.05)]), abs=1e-3
    )


@pytest.fixture(scope="module")
def bowl_of_sweets():
    random = np.random.default_rng(0)
    bowl = body(BOWL, 0, (0, -BOWL.mesh.bounds[0, 1], -0.6))
    places = [
        (x, z)
        for x in np.arange(-2, 3) / 50
        for z in np.arange(-2, 3) / 50
        if np.hypot(x, z) < 0.046
    ]
    sweets = [
        body("sphere", 0.019, (x, 0.052 + random.uniform(0, 0.004), z - 0.6)) for x, z in places
    ]
    photo, labels, _ = photograph(scene(bowl, *sweets, pitch=20), 1)

    def lifting(**settings):
        given = {"camera": {"fov_deg": 40}, "size_m": 0.12, "objects": {"2": {"loose": True}}}
        return lift(photo, labels.clip(0, 2), None, LiftSpec(**given | settings))

    return lifting


def test_a_heap_rests_as_photographed_and_spills_when_its_bowl_tips(bowl_of_sweets, tmp_path):
    write_scene(bowl_of_sweets(), tmp_path / "sweets.vimf")
    world = read_scene(tmp_path / "sweets.vimf")
    heap = world.bodies[1]
    assert heap.stands_on == 1 and 20 < len(heap.grains) <= MAX_GRAINS
    assert world.camera.pitch_deg == pytest.approx(20, abs=5)
    still = make_clip(push(world).rollout, SMALL)
    assert all(np.array_equal(frame, still.photo) for frame in draft_frames(still))

    take = push(world, {"object": 1, "action": "topple", "direction": "left"})
    places = take.rollout.deforming[1].pieces(np.array([5.0]))[0][0]
    assert "heap spills out" in what_happens(take) and np.ptp(places[:, 0]) > 0.12
    assert places[:, 1].min() > 0.9 * heap.grains[0, 3]


def test_a_heap_stays_in_a_bowl_that_is_moved_gently(bowl_of_sweets):
    move = {"object": 1, "action": "move", "direction": "right", "distance": 0.1, "duration_s": 1}
    rollout = push(bowl_of_sweets(), move, seconds=1.2).rollout
    places = rollout.deforming[1].pieces(np.array([1.2]))[0][0]
    assert length(places - rollout.positions[-1, 0]).max() < 0.07


def test_what_cannot_be_loose_or_break_is_refused(bowl_of_sweets):
    with pytest.raises(InputError, match="Nothing holds object 2"):
        bowl_of_sweets(pick=[2])
    world = bowl_of_sweets()
    with pytest.raises(InputError, match="push what holds it"):
        push(world, {"object": 2, "direction": "left"})
    with pytest.raises(InputError, match="cannot simulate the loose grains of object 2"):
        direct(world, TakeSpec(), 1, simulator=load_simulator("paper"))
    with pytest.raises(InputError, match="cannot simulate the breaking of object 1"):
        direct(
            scene(body("box", 1, (0, 1, 0), breaks=True)),
            TakeSpec(),
            1,
            simulator=load_simulator("paper"),
        )
