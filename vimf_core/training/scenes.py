"""Random scenes for the teacher engine, with bodies of about a metre."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import trimesh
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from ..common import UP, Array
from ..scene.camera import Camera
from ..scene.scene import Body, Scene
from ..scene.shape import Shape, from_mesh, primitive
from ..scene.spec import PhysicalSpec, SurfaceSpec

RIGHT = np.array([1.0, 0.0, 0.0])


def random_scene(random: Generator, scenario: str) -> Scene:
    """One scene of a kind in `SCENARIOS`, with random shapes, masses and materials."""
    common = _surface(random)
    bodies = []
    for number, body in enumerate(SCENARIOS[scenario](random), 1):
        surface = common if random.random() < 0.7 else _surface(random)
        mass = body.shape.volume * float(np.exp(random.normal(0, 0.5)))
        spec = PhysicalSpec(mass=mass, fixed=body.spec.fixed, **surface.model_dump())
        bodies.append(replace(body, number=number, spec=spec))
    return Scene(Camera.from_lens(64, 64), tuple(bodies), common)


def _surface(random: Generator) -> SurfaceSpec:
    return SurfaceSpec(
        friction=float(np.exp(random.uniform(np.log(0.05), np.log(1.3)))),
        restitution=random.uniform(0, 0.97) * (1 if random.random() < 0.6 else 0.4),
        rolling_friction=random.uniform(0, 0.08) * (random.random() < 0.5),
    )


def _shape(random: Generator, kinds: tuple[str, ...] = ("box", "sphere", "cylinder")) -> Shape:
    kind = kinds[random.integers(len(kinds))]
    x, y, z = random.uniform(0.25, 1.0, 3)
    if kind == "mesh":
        cloud = trimesh.PointCloud(random.uniform(-0.6, 0.6, (14, 3)) * (x, y, z))
        return from_mesh(cloud.convex_hull)[0]
    size = {"box": (x, y, z), "sphere": (x, x, x), "cylinder": (x, y * 1.3, x)}[kind]
    return primitive(kind, np.array(size))


def _standing(shape: Shape, x: float, z: float, turn: Rotation, floor: float = 0) -> Body:
    body = Body(0, shape, np.array([x, 0.0, z]), turn.as_matrix())
    return replace(body, position=body.position + UP * (floor - body.clearance))


def _yaw(random: Generator, spread: float = 3.0) -> Rotation:
    return Rotation.from_euler("y", random.normal(0, spread))


def _moving(body: Body, velocity: Array, spin: Array | None = None) -> Body:
    return replace(body, velocity=velocity, spin=np.zeros(3) if spin is None else spin)


def _drop(random: Generator) -> list[Body]:
    """A tumbling body lands on the ground or on another."""
    shape = _shape(random, ("box", "sphere", "cylinder", "mesh"))
    turn = Rotation.from_quat(random.normal(size=4)) if random.random() < 0.8 else _yaw(random)
    falling = _standing(
        shape, random.normal(0, 0.1), random.normal(0, 0.1), turn, floor=random.uniform(1.4, 2.2)
    )
    lively = random.choice([0, 0.3, 1])
    bodies = [_moving(falling, random.normal(0, lively, 3), random.normal(0, 3 * lively, 3))]
    if random.random() < 0.5:
        bodies.append(_standing(_shape(random), 0, 0, _yaw(random)))
    return bodies


def _slide(random: Generator) -> list[Body]:
    """Separate bodies slide, roll or tip on the ground."""
    bodies = []
    for lane in range(3):
        lying = Rotation.from_euler("x", np.pi / 2 * random.integers(2))
        body = _standing(_shape(random), 0, 6.0 * lane, _yaw(random, 0.5) * lying)
        spin = UP * random.normal(0, 2) * random.integers(2)
        bodies.append(_moving(body, RIGHT * random.uniform(0.3, 5), spin))
    return bodies


def _collide(random: Generator) -> list[Body]:
    """A fast body runs into a few others, of which one may be fixed."""
    bodies = [
        _standing(_shape(random), 1.45 * place, random.normal(0, 0.15), _yaw(random))
        for place in range(random.integers(2, 5))
    ]
    bodies[0] = _moving(bodies[0], RIGHT * random.uniform(3, 7))
    bodies[-1] = replace(bodies[-1], spec=PhysicalSpec(fixed=bool(random.random() < 0.3)))
    return bodies


def _dominoes(random: Generator) -> list[Body]:
    size = np.array([random.uniform(0.1, 0.25), 1.0, random.uniform(0.35, 0.6)])
    shape, pitch = primitive("box", size), size[0] + random.uniform(0.2, 0.65)
    bodies = [
        _standing(shape, pitch * place, random.normal(0, 0.03), _yaw(random, 0.08))
        for place in range(random.integers(2, 6))
    ]
    spin = np.array([0, 0, -random.uniform(1.2, 3)])
    bodies[0] = _moving(bodies[0], np.cross(spin, size * (-0.5, 0.5, 0)), spin)
    return bodies


def _stack(random: Generator) -> list[Body]:
    """A stack that stands, falls by itself or is hit by a ball."""
    bodies, top = [], 0.0
    for _ in range(random.integers(2, 6)):
        shape = primitive("box", random.uniform((0.5, 0.2, 0.5), (1.0, 0.6, 1.0)))
        bodies.append(
            _standing(
                shape, random.normal(0, 0.1), random.normal(0, 0.1), _yaw(random, 0.3), floor=top
            )
        )
        top += shape.size[1]
    if random.random() < 0.6:
        ball = _standing(_shape(random, ("sphere",)), -2, 0, _yaw(random), random.uniform(0, top))
        bodies.append(_moving(ball, RIGHT * random.uniform(3, 6)))
    return bodies


SCENARIOS: dict[str, Callable[[Generator], list[Body]]] = {
    "drop": _drop,
    "slide": _slide,
    "collide": _collide,
    "dominoes": _dominoes,
    "stack": _stack,
}
