"""`Frame` against rays, and the Warp kernels' loading."""

import os
import subprocess
import sys
import weakref

import numpy as np
import pytest
import trimesh
from helpers import body, scene

import vimf_core
from vimf_core.common import spread_directions
from vimf_core.example.studio import nearest_bodies
from vimf_core.geometry.camera import pixel_centres
from vimf_core.geometry.detail import mesh_for
from vimf_core.geometry.frame import Frame
from vimf_core.geometry.shapes import from_mesh
from vimf_core.render.layer import KERNELS

CUP = from_mesh(trimesh.creation.annulus(0.03, 0.05, 0.1))[0]


def jumble(seed):
    """Bodies that cross each other and the picture's sides, and a rod that passes the camera."""
    random = np.random.default_rng(seed)
    things = [
        body(shape, size, random.normal((0, 0.05, -0.7), 0.1), turn=random.uniform(0, 180, 3))
        for shape, size in [
            ("box", 0.15),
            ("sphere", 0.1),
            ("cylinder", (0.05, 0.2, 0.05)),
            (CUP, 0),
        ]
    ]
    return scene(*things, body("box", (0.02, 0.02, 3), (0.1, 0.15, -0.5)))


@pytest.mark.parametrize("seed", range(5))
def test_pixels_and_rays_meet_what_a_ray_caster_does(seed):
    world = jumble(seed)
    view = Frame(world.camera, world.posed())
    index, depth = nearest_bodies(world.camera, world.shapes, world.positions, world.rotations)
    same = view.index() == index
    assert (~same).sum() <= 2 and (index >= 0).mean() > 0.1
    assert view.depth()[same] == pytest.approx(depth[same], rel=1e-4)
    hits = view.first_hit(pixel_centres(*np.indices(index.shape)).reshape(-1, 2))
    assert (hits.body != view.index().ravel()).sum() <= 2


@pytest.mark.parametrize("seed", range(3))
def test_the_size_of_the_squares_changes_no_hit(seed):
    world = jumble(seed)
    view, size = Frame(world.camera, world.posed()), (world.camera.width, world.camera.height)
    pixels = np.random.default_rng(seed).random((5000, 2)) * size
    assert np.array_equal(view.first_hit(pixels, 2).depth, view.first_hit(pixels, 16).depth)


@pytest.mark.parametrize("seed", range(3))
def test_a_coarse_mesh_keeps_the_outline_with_few_faces(seed):
    world = jumble(seed)
    ball = world.posed()[1]
    coarse = ball._replace(mesh=ball.mesh.coarse)
    full, few = (Frame(world.camera, [each]).index() == 0 for each in (ball, coarse))
    assert len(coarse.mesh.faces) < len(ball.mesh.faces) / 8
    assert (full & few).sum() > 0.95 * (full | few).sum()


@pytest.mark.parametrize("pixels", [10, 33, 60, 130, 200])
def test_a_balls_level_of_detail_keeps_its_outline_within_a_third_of_a_pixel(pixels):
    ball = body("sphere", 0.1, (0, 0.05, -0.7)).shape
    mesh = mesh_for(ball, pixels)
    extents = (mesh.vertices @ spread_directions(2000).T).max(axis=0)
    assert np.abs(extents / 0.05 - 1).max() * pixels <= 1 / 3
    assert mesh.closed and (len(mesh.faces) < len(ball.mesh.faces)) == (pixels <= 130)


def test_a_kernel_checks_each_calls_arrays_and_keeps_none():
    picture, source = np.zeros((4, 6, 3), np.uint8), np.full((4, 6, 3), 200, np.uint8)
    shares = np.full((4, 6), 255, np.uint8)
    KERNELS.mix(source, shares, 0.5, picture)
    KERNELS.mix(source[:2, :3], shares[:2, :3], 1.0, picture[1:3, 2:5])
    assert (picture == 200).sum() == 18 == (picture[1:3, 2:5] == 200).sum()
    with pytest.raises(RuntimeError, match="convert"):
        KERNELS.mix(source.astype(np.float32), shares, 1.0, picture)
    KERNELS.mix(source, shares, 1.0, picture)
    source[:] = 100
    KERNELS.mix(source, shares, 1.0, picture)
    gone = weakref.ref(source)
    del source
    assert gone() is None and (picture == 100).all()


def test_a_point_under_a_pixel_is_found_there_again():
    world = jumble(0)
    view, pixels = Frame(world.camera, world.posed()), np.random.default_rng(0).random((999, 2))
    points, which = view.points_under(pixels * (480, 320))
    assert len(which) > 99 and view.locate(points).facing.all()
    assert view.locate(points)[0] == pytest.approx(pixels[which] * (480, 320), abs=1e-3)


def test_both_sides_of_an_open_mesh_show():
    half = trimesh.creation.icosphere(2, 0.1)
    half.update_faces(half.triangles_center[:, 2] < 0)
    world = scene(body(from_mesh(half)[0], 0, (0, 0.05, -0.8)))
    assert (Frame(world.camera, world.posed()).index() == 0).mean() > 0.1


def python(code, **environment):
    done = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True
    )
    assert not done.returncode and not done.stderr, done.stderr
    return done.stdout


DRAW = """
import logging, sys
logging.basicConfig(level="INFO", stream=sys.stdout)
from vimf_core.example.scenarios import SCENARIOS
from vimf_core.geometry.frame import Frame
assert "warp" not in sys.modules
scene = SCENARIOS["collision"].scene()
print(Frame(scene.camera, scene.posed()).index().max())
"""


def test_kernels_compile_on_first_use_and_say_so_even_without_a_writable_cache(tmp_path):
    (tmp_path / "file").touch()
    printed = python(DRAW, WARP_CACHE_PATH=str(tmp_path / "file" / "cache"))
    assert "Compiling" in printed and printed.split()[-1] == "1"


def test_two_processes_can_fill_one_cache_at_once(tmp_path):
    environment = os.environ | {"WARP_CACHE_PATH": str(tmp_path)}
    command = [sys.executable, "-c", DRAW]
    both = [subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) for _ in range(2)]
    assert [each.communicate()[0].split()[-1] for each in both] == [b"1", b"1"]
    assert python(DRAW, WARP_CACHE_PATH=str(tmp_path)).split()[-1] == "1"
    assert len(list(tmp_path.glob("*/wp_vimf_frame*"))) == 1


def test_the_public_api_is_lazy_and_whole():
    assert python("import sys, vimf_core; print('numpy' in sys.modules)").strip() == "False"
    source = open(vimf_core.__file__, encoding="utf-8").read()  # noqa: SIM115
    for name in vimf_core.__all__:
        assert not isinstance(getattr(vimf_core, name), type(sys)) and f" as {name}" in source
