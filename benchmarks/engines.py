"""The default simulator against Rapier and MuJoCo, on one thread: python benchmarks/engines.py

Each engine has its default settings, and in each scene the longest step that keeps its overlap
under 2%. Only its stepping is timed. Ours is timed with its set-up and its recording. It needs the
`teacher` and `benchmark` extras.
"""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import count, islice
from typing import Any, NamedTuple

import numpy as np
import rapier3d as rapier
from common import print_table
from physics import pyramid
from scipy.spatial.transform import Rotation
from stability import deepest_overlap
from trimesh.convex import convex_hull

from vimf_core.common import GRAVITY, UP, Array
from vimf_core.geometry.camera import Camera
from vimf_core.geometry.shapes import from_mesh, lathe, primitive
from vimf_core.scene.rollout import Rollout
from vimf_core.scene.scene import Body, Scene
from vimf_core.scene.spec import PhysicalSpec
from vimf_core.simulate.pgds import roll_out
from vimf_core.simulate.system import System
from vimf_core.simulate.teacher import ENGINE_SIZE
from vimf_core.training.scenes import episode

STEPS = 0.512 / 2 ** (np.arange(15) / 2)
"""The engines' steps that are tried, in units of sqrt(size / g)."""
MAX_OVERLAP = 0.02
MOMENTS = 60
RANDOM_SCENES, SEED = 32, 4000


class Case(NamedTuple):
    scene: Scene
    seconds: float = 5.0
    sleep: bool = True


type Engine = Callable[[Case, float], tuple[Callable[[], None], Callable[[], Array]]]
"""A case and a step -> functions that take one step, and that read poses [K,7] (xyz, xyzw)."""


def placed(parts: list[tuple[str, Any, Any]], first: dict[str, Any] | None = None) -> Scene:
    """Makes a scene of each part's kind, size and position. `first` has more on the first body."""
    shapes = {(kind, *size): primitive(kind, np.array(size)) for kind, size, _ in parts}
    bodies = [
        Body(k + 1, shapes[kind, *size], np.array(position, float), np.eye(3))
        for k, (kind, size, position) in enumerate(parts)
    ]
    bodies[0] = replace(bodies[0], **first or {})
    return Scene(Camera.from_lens(64, 64), tuple(bodies))


def dominoes() -> Scene:
    sides, spin = np.array([0.02, 0.13, 0.065]), np.array([0, 0, -6.0])
    row = [("box", sides, (0.085 * i, 0.065, 0)) for i in range(15)]
    return placed(row, {"spin": spin, "velocity": np.cross(spin, sides * (-0.5, 0.5, 0))})


def wall() -> Scene:
    """A steel ball rolls at 3 m/s into six courses of ten bricks."""
    bricks = [
        ("box", (0.1, 0.05, 0.05), (0.102 * i + 0.05 * (row % 2), 0.025 + 0.05 * row, 0))
        for row in range(6)
        for i in range(10)
    ]
    ball = {"velocity": np.array([0, 0, -3.0]), "spin": np.array([-50.0, 0, 0])}
    ball["spec"] = PhysicalSpec(material="metal")
    return placed([("sphere", (0.12,) * 3, (0.5, 0.06, 0.5)), *bricks], ball)


def poured(bodies: int) -> Scene:
    """Balls, boxes and cylinders of 2 cm fall in layers of 25 into a fixed bowl of 36 cm."""
    arc = np.array([(np.sin(a), 1 - np.cos(a)) for a in np.linspace(0, np.pi / 2, 12)])
    bowl, centre = from_mesh(lathe(0.18 * np.vstack([arc, 0.94 * arc[::-1] + (0, 0.06)]), 32))
    random = np.random.default_rng(SEED)
    places = 0.036 * np.array([(k % 5 - 2, k // 25 + 2, k // 5 % 5 - 2) for k in range(bodies)])
    kinds = ("sphere", "box", "cylinder")
    scene = placed([(kinds[k % 3], (0.02,) * 3, place) for k, place in enumerate(places)])
    turns = Rotation.random(bodies, rng=random).as_matrix()
    loose = (replace(body, rotation=turn) for body, turn in zip(scene.bodies, turns, strict=True))
    fixed = Body(bodies + 1, bowl, centre, np.eye(3), spec=PhysicalSpec(fixed=True))
    return replace(scene, bodies=(*loose, fixed))


def shards() -> Scene:
    """Sixty convex shards of about 4 cm fly together, and fall in a heap."""
    random, bodies = np.random.default_rng(SEED), []
    for k in range(60):
        corners = random.normal(0, (0.012, 0.004, 0.009), (10, 3)).clip(-0.017, 0.017)
        place = 0.05 * np.array([k % 4 - 1.5, k // 16 + 1, k // 4 % 4 - 1.5])
        shape, turn = from_mesh(convex_hull(corners))[0], Rotation.random(rng=random).as_matrix()
        bodies.append(Body(k + 1, shape, place, turn, velocity=-6 * place * (1, 0, 1) - UP))
    return Scene(Camera.from_lens(64, 64), tuple(bodies))


def random_cases() -> list[Case]:
    """Scenes like those of training, without the hollow shapes that the engines would fill in."""
    scenes = (episode(SEED, number)[0] for number in count())
    solid = (scene for scene in scenes if not any(shape.hollow for shape in scene.shapes))
    return [Case(scene, 16 * System(scene).time_unit) for scene in islice(solid, RANDOM_SCENES)]


def engine_scale(scene: Scene) -> float:
    """The engines' tolerances are in metres, so they get each scene at a size that suits them."""
    return float(ENGINE_SIZE / (GRAVITY * System(scene).time_unit ** 2))


def with_rapier(
    case: Case, step: float, recycle: bool = True
) -> tuple[Callable[[], None], Callable[[], Array]]:
    world, scale = rapier.PhysicsWorld(gravity=(0, -GRAVITY, 0)), engine_scale(case.scene)
    world.set_num_threads(1)
    world.integration_parameters.dt = step * scale**0.5
    world.integration_parameters.contact_recycling = recycle
    # A ground without values leaves each body its own.
    least = rapier.CoefficientCombineRule.MIN
    ground = rapier.Collider.halfspace((0, 1, 0)).friction(9).restitution(1)
    world.add_collider(ground.friction_combine_rule(least).restitution_combine_rule(least).build())
    handles = []
    for body in case.scene.bodies:
        x, y, z = body.shape.size / 2 * scale
        collider = {
            "box": rapier.Collider.cuboid(x, y, z),
            "sphere": rapier.Collider.ball(x),
            "cylinder": rapier.Collider.cylinder(y, x),
        }.get(body.shape.kind) or rapier.Collider.convex_hull(
            np.array(body.shape.mesh.vertices * scale, np.float32)
        )
        collider = collider.friction(body.material_value("friction"))
        collider = collider.restitution(body.material_value("restitution"))
        builder = (
            (rapier.RigidBody.fixed() if body.spec.fixed else rapier.RigidBody.dynamic())
            .translation(tuple(body.position * scale))
            .rotation(tuple(Rotation.from_matrix(body.rotation).as_rotvec()))
            .linvel(tuple(body.velocity * scale**0.5))
            .angvel(tuple(body.spin / scale**0.5))
            .can_sleep(case.sleep)
        )
        handles.append(world.add_body(builder, [collider.density(body.mass / body.shape.volume)]))

    def poses() -> Array:
        found = [(b.translation, b.rotation) for b in map(world.rigid_bodies.__getitem__, handles)]
        return np.array([(*np.divide(p.to_tuple(), scale), q.i, q.j, q.k, q.w) for p, q in found])

    return world.step, poses


def with_mujoco(case: Case, step: float) -> tuple[Callable[[], None], Callable[[], Array]]:
    """Its contacts are as stiff as its step allows."""
    import mujoco

    spec: Any = mujoco.MjSpec()
    scale = engine_scale(case.scene)
    spec.option.timestep, spec.option.gravity = step * scale**0.5, (0, -GRAVITY, 0)
    spec.option.enableflags = mujoco.mjtEnableBit.mjENBL_SLEEP.value * case.sleep
    spec.default.geom.solref = (2 * spec.option.timestep, 1)
    upright, kinds = (1, -1, 0, 0), mujoco.mjtGeom
    spec.worldbody.add_geom(type=kinds.mjGEOM_PLANE, size=(0, 0, 1), quat=upright, friction=[0] * 3)
    velocities = []
    for body in case.scene.bodies:
        half, kind = body.shape.size / 2 * scale, body.shape.kind
        turn = Rotation.from_matrix(body.rotation).as_quat(scalar_first=True)
        part = spec.worldbody.add_body(pos=body.position * scale, quat=turn)
        geom = part.add_geom(type=getattr(kinds, f"mjGEOM_{kind.upper()}"), size=half)
        geom.density, geom.friction[0] = (
            body.mass / body.shape.volume,
            body.material_value("friction"),
        )
        if kind == "cylinder":
            geom.quat = upright
        if kind == "mesh":
            geom.meshname = str(body.number)
            spec.add_mesh(name=geom.meshname, uservert=np.ravel(body.shape.mesh.vertices * scale))
        if not body.spec.fixed:
            part.add_freejoint()
            velocities += [*body.velocity * scale**0.5, *body.spin @ body.rotation / scale**0.5]
    model = spec.compile()
    data = mujoco.MjData(model)
    data.qvel[:] = velocities
    mujoco.mj_forward(model, data)
    return (
        lambda: mujoco.mj_step(model, data),
        lambda: np.hstack([data.xpos[1:] / scale, np.roll(data.xquat[1:], -1, axis=1)]),
    )


ENGINES: list[list[Engine]] = [[with_rapier, partial(with_rapier, recycle=False)], [with_mujoco]]
"""The settings that are tried for each engine."""


def run_engine(engine: Engine, case: Case, step: float) -> tuple[float, Rollout]:
    """Returns the CPU seconds of an engine's stepping, and its poses at even moments."""
    advance, poses = engine(case, step)
    counts = np.linspace(0, case.seconds / step, MOMENTS).round().astype(int)
    spent, rows = 0.0, [poses()]
    for steps in np.diff(counts):
        start = time.process_time()
        for _ in range(steps):
            advance()
        spent += time.process_time() - start
        rows.append(poses())
    table, times = np.array(rows), np.linspace(0, case.seconds, MOMENTS)
    turns = Rotation.from_quat(table[..., 3:].reshape(-1, 4)).as_matrix()
    return spent, Rollout.from_poses(
        case.scene, times, table[..., :3], turns.reshape(MOMENTS, -1, 3, 3)
    )


def engine_seconds(settings: list[Engine], case: Case) -> tuple[float, float]:
    """Returns the CPU seconds and the overlap of the quickest run whose overlap is small enough.

    If there is none, it takes the quickest that comes near the least overlap.
    """
    runs = []
    for engine in settings:
        for step in STEPS * System(case.scene).time_unit:
            spent, rollout = run_engine(engine, case, step)
            runs.append((spent, deepest_overlap(rollout)))
            if runs[-1][1] < MAX_OVERLAP:
                break
    least = min(overlap for _, overlap in runs)
    return min(
        run for run in runs if run[1] < (MAX_OVERLAP if least < MAX_OVERLAP else 1.25 * least)
    )


def our_seconds(case: Case) -> tuple[float, float]:
    """Returns the CPU seconds and the overlap, once the shapes have their particles."""
    roll_out(case.scene, [[]], 1e-6)
    start = time.process_time()
    rollout = roll_out(case.scene, [[]], case.seconds, sleep=case.sleep)[0]
    return time.process_time() - start, deepest_overlap(rollout)


def cell(results: list[tuple[float, float]]) -> str:
    seconds, overlap = np.transpose(results)
    return f"{seconds.sum():.3f} ({overlap.max():.1%})"


def cases() -> dict[str, list[Case]]:
    boxes = placed([("box", b["size"], b["position"]) for b in pyramid(0.13)])
    return {
        f"{RANDOM_SCENES} random scenes": random_cases(),
        "15 dominoes": [Case(dominoes())],
        "Pyramid of 21, awake": [Case(boxes, sleep=False)],
        "Wall of 60 bricks": [Case(wall())],
    }


if __name__ == "__main__":
    print_table(
        ["CPU seconds (deepest overlap)", "Ours", "Rapier", "MuJoCo"],
        (
            [
                name,
                cell([our_seconds(case) for case in group]),
                *(cell([engine_seconds(e, c) for c in group]) for e in ENGINES),
            ]
            for name, group in cases().items()
        ),
    )
    heaps = {f"{count} bodies poured into a bowl": poured(count) for count in (30, 300)}
    print_table(
        ["5 s of", "CPU seconds (deepest overlap)"],
        (
            [name, cell([our_seconds(Case(scene))])]
            for name, scene in (heaps | {"60 shards": shards()}).items()
        ),
    )
