"""Makes random scenes of the seven Physion kinds, and of the paper's compositions."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from ..common import UP, Array
from ..geometry.camera import Camera
from ..geometry.shapes import Shape, primitive
from ..scene.scene import Body, Scene
from ..scene.spec import PhysicalSpec, SurfaceSpec
from .shapes import SEEN, Family, Maker, sphere

RIGHT = np.array([1.0, 0.0, 0.0])
SIZES = (0.02, 3.0)
"""A scene's scale lies in this range. At 1, its bodies are 0.3 to 1 m long, as Physion's are."""


def episode(
    seed: int, number: int, shapes: Family = SEEN, scale: float | None = None
) -> tuple[Scene, Generator]:
    """Returns scene `number` of an endless series of the scenarios in turn, and its generator."""
    random = np.random.default_rng([seed, number])
    return random_scene(random, list(SCENARIOS)[number % len(SCENARIOS)], shapes, scale), random


def random_scene(
    random: Generator, scenario: str, shapes: Family = SEEN, scale: float | None = 1.0
) -> Scene:
    """Returns one scene of a kind in `ALL_SCENARIOS`. A `scale` of None is drawn from `SIZES`."""
    made = ALL_SCENARIOS[scenario](_SceneBuilder(random, shapes))
    scale = scale or float(np.exp(random.uniform(*np.log(SIZES))))
    common, spread = _surface(random), random.choice([0.5, 0.5, 2.3])
    bodies = []
    for number, body in enumerate(made, 1):
        surface = common if random.random() < 0.7 else _surface(random)
        mass = 100 * scale**3 * float(np.exp(random.uniform(-spread, spread)))
        spec = PhysicalSpec(mass=mass, fixed=body.spec.fixed, **surface.model_dump())
        body = replace(body, velocity=body.velocity * scale**0.5, spin=body.spin / scale**0.5)
        bodies.append(replace(body.scaled(scale), number=number, spec=spec))
    return Scene(Camera.from_lens(64, 64), tuple(bodies), common)


def _surface(random: Generator) -> SurfaceSpec:
    return SurfaceSpec(
        friction=float(np.exp(random.uniform(np.log(0.05), np.log(1.2)))),
        restitution=random.uniform(0, 0.95) * (1 if random.random() < 0.6 else 0.4),
        rolling_friction=random.uniform(0, 0.08) * (random.random() < 0.5),
    )


class _SceneBuilder:
    """Places random bodies, in the ways that the scenarios share."""

    def __init__(self, random: Generator, shapes: Family) -> None:
        self.random, self.shapes = random, shapes

    def pick(self, makers: tuple[Maker, ...]) -> Shape:
        return makers[self.random.integers(len(makers))](self.random)

    def stand(
        self, shape: Shape, x: float = 0, floor: float = 0, yaw: float = 3, aside: float = 0.08
    ) -> Body:
        """Stands a shape at about `x`, on `floor`. `yaw` and `aside` are standard deviations."""
        turn = Rotation.from_euler("y", self.random.normal(0, yaw))
        return self.put(shape, x, floor, turn, aside)

    def put(self, shape: Shape, x: float, floor: float, turn: Rotation, aside: float) -> Body:
        body = Body(0, shape, np.array([x, 0, self.random.normal(0, aside)]), turn.as_matrix())
        return replace(body, position=body.position + UP * (floor - body.clearance))

    def tumbling(self, shape: Shape, x: float, floor: float) -> Body:
        random = self.random
        body = self.put(shape, x, floor, Rotation.from_quat(random.normal(size=4)), 0.08)
        lively = random.choice([0, 0.2, 0.6])
        return _moving(body, random.normal(0, lively, 3), random.normal(0, 4 * lively, 3))

    def row(self, x: float) -> list[Body]:
        random = self.random
        size = np.array([random.uniform(0.1, 0.22), 0.9, random.uniform(0.35, 0.6)])
        shape, pitch = primitive("box", size), size[0] + random.uniform(0.2, 0.6)
        count = random.integers(3, 6)
        return [self.stand(shape, x + pitch * i, yaw=0.08, aside=0.03) for i in range(count)]

    def tower(self, x: float, most: int) -> list[Body]:
        bodies, top = [], 0.0
        for _ in range(self.random.integers(2, most + 1)):
            shape = self.pick(self.shapes.standing)
            bodies.append(self.stand(shape, x + self.random.normal(0, 0.05), top, 0.3, 0.05))
            top += shape.size[1]
        return bodies

    def striker(self, x: float, floor: float = 0) -> Body:
        body = self.stand(self.pick((sphere, *self.shapes.rolling)), x, floor)
        return _moving(body, RIGHT * self.random.uniform(2.5, 5.5))


def _moving(body: Body, velocity: Array, spin: Array | None = None) -> Body:
    return replace(body, velocity=velocity, spin=np.zeros(3) if spin is None else spin)


def _fixed(body: Body, fixed: bool = True) -> Body:
    return replace(body, spec=PhysicalSpec(fixed=bool(fixed)))


def _dominoes(builder: _SceneBuilder) -> list[Body]:
    first, *rest = builder.row(0)
    spin = np.array([0, 0, -builder.random.uniform(1.5, 3)])
    end = builder.stand(builder.pick(builder.shapes.standing), rest[-1].position[0] + 0.95)
    return [_moving(first, np.cross(spin, first.shape.size * (-0.5, 0.5, 0)), spin), *rest, end]


def _collide(builder: _SceneBuilder) -> list[Body]:
    random = builder.random
    count = random.integers(2, 4)
    bodies = [builder.stand(builder.pick(builder.shapes.solids), 1.45 * i) for i in range(count)]
    bodies[0] = _moving(bodies[0], RIGHT * random.uniform(3, 6))
    bodies[-1] = _fixed(bodies[-1], random.random() < 0.3)
    return bodies


def _support(builder: _SceneBuilder) -> list[Body]:
    """Makes a tower that stands, falls by itself or is hit."""
    hit = (
        [builder.striker(-1.6, builder.random.uniform(0, 1))]
        if builder.random.random() < 0.6
        else []
    )
    return [*builder.tower(0, 5), *hit]


def _link(builder: _SceneBuilder) -> list[Body]:
    """Rings fall onto a post, which may then be hit."""
    post = builder.stand(primitive("cylinder", np.array([0.22, 1.1, 0.22])), aside=0)
    count = builder.random.integers(1, 3)
    rings = [
        builder.stand(builder.shapes.link(builder.random), 0, 0.2 + 0.45 * i, aside=0.025)
        for i in range(count)
    ]
    hit = [builder.striker(-2.2)] if builder.random.random() < 0.6 else []
    return [_fixed(post, builder.random.random() < 0.6), *rings, *hit]


def _contain(builder: _SceneBuilder) -> list[Body]:
    container = _fixed(
        builder.stand(builder.shapes.container(builder.random)), builder.random.random() < 0.4
    )
    things = [
        builder.pick(builder.shapes.solids).scaled(0.6)
        for _ in range(builder.random.integers(1, 3))
    ]
    return [container, *(builder.tumbling(shape, 0, 0.8 + i) for i, shape in enumerate(things))]


def _roll(builder: _SceneBuilder) -> list[Body]:
    """Makes something roll or slide, on the level or down a fixed ramp."""
    random = builder.random
    shape = builder.pick((*builder.shapes.rolling, *builder.shapes.standing))
    lying = Rotation.from_euler("xy", [np.pi / 2 * random.integers(2), random.normal(0, 0.3)])
    if random.random() < 0.5:
        spin = UP * random.normal(0, 2) * random.integers(2)
        return [_moving(builder.put(shape, 0, 0, lying, 0), RIGHT * random.uniform(0.5, 5), spin)]
    slope = Rotation.from_euler("z", -random.uniform(0.15, 0.5))
    ramp = builder.put(primitive("box", np.array([3, 0.2, 2.0])), 0, -0.2, slope, 0)
    body = Body(0, shape, ramp.position, (slope * lying).as_matrix())
    normal = slope.apply(UP)
    place = ramp.position + normal * (0.1 + body.extent_along(-normal)) - slope.apply(RIGHT)
    return [_fixed(ramp), replace(body, position=place)]


def _drop(builder: _SceneBuilder) -> list[Body]:
    falling = builder.tumbling(
        builder.pick(builder.shapes.solids), 0, builder.random.uniform(1.3, 2)
    )
    below = (
        [builder.stand(builder.pick(builder.shapes.solids), 0.1)]
        if builder.random.random() < 0.5
        else []
    )
    return [falling, *below]


def _composition(builder: _SceneBuilder) -> list[Body]:
    """Makes a free fall that leads to a collision, and then to dominoes."""
    thrown = builder.tumbling(
        builder.pick(builder.shapes.solids), -2.6, builder.random.uniform(0.3, 0.9)
    )
    thrown = _moving(thrown, RIGHT * builder.random.uniform(3, 5), thrown.spin)
    return [
        thrown,
        builder.stand(builder.pick((sphere, *builder.shapes.rolling)), -1),
        *builder.row(0),
    ]


def _falling_on(builder: _SceneBuilder, below: Body) -> Body:
    """Lets a body fall onto another, anywhere from its middle to where the two just miss."""
    random = builder.random
    shape = builder.pick((sphere, sphere, *builder.shapes.solids))
    top = below.position[1] + below.extent_along(UP)
    falling = builder.tumbling(shape, 0, top + random.uniform(0.05, 1))
    reach = below.extent_along(-RIGHT) + falling.extent_along(RIGHT)
    return replace(falling, position=falling.position - RIGHT * reach * random.uniform(0, 1))


def _fall_on_a_row(builder: _SceneBuilder) -> list[Body]:
    row = builder.row(0)
    return [_falling_on(builder, row[0]), *row]


def _fall_on_a_body(builder: _SceneBuilder) -> list[Body]:
    """Makes a glancing fall, which may send what it hits into a third body."""
    makers = (sphere, sphere, *builder.shapes.solids)
    below, beyond = (builder.stand(builder.pick(makers), x) for x in (0, 1.3))
    return [_falling_on(builder, below), below, beyond]


SCENARIOS: dict[str, Callable[[_SceneBuilder], list[Body]]] = {
    "dominoes": _dominoes,
    "collide": _collide,
    "support": _support,
    "link": _link,
    "contain": _contain,
    "roll": _roll,
    "drop": _drop,
    "composition": _composition,
}
ALL_SCENARIOS = SCENARIOS | {"fall on a row": _fall_on_a_row, "fall on a body": _fall_on_a_body}
"""The paper's network trains on these too, since it learns only the hits that it is shown."""
